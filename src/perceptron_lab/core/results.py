"""The record that a stopped run is reduced to."""

import numpy as np

from perceptron_lab.base.arrays import Floats, Integers, Records
from perceptron_lab.base.metrics import METRICS, TEST, VALIDATION, Metric
from perceptron_lab.base.options import DIVERGED
lazy from perceptron_lab.core.problem import Shape

NOT_REPORTED = -1
MAX_CONFUSION_CLASSES = 30
MAX_STORED_FEATURES = 100_000
MIN_SAFE_MAGNITUDE = 1e-290  # products below this may have underflowed
_MAX_CURVE_STEPS = 100


def get_curve_steps(train_count: int) -> Integers:
    """Return the visit counts of the first epoch at which the mistakes so far are recorded."""
    step_count = min(train_count, _MAX_CURVE_STEPS)
    return -(-np.arange(1, step_count + 1) * train_count // step_count)


def list_held_out_metrics(shape: Shape) -> dict[str, Metric]:
    """Return the metrics that a problem of this shape has the rows and the classes for."""
    row_counts = {TEST: shape.test_count, VALIDATION: shape.validation_count}
    return {
        name: metric
        for name, metric in METRICS.items()
        if metric.compute and row_counts[metric.kind]
        if shape.class_count == 2 or not metric.needs_two_classes
    }


def get_result_dtype(
    shape: Shape, is_kernel: bool, has_fixed_test_set: bool, records_mistake_curve: bool
) -> np.dtype[np.void]:
    """Return the type of one trial's result. It has only the fields that apply.

    Counts may be NOT_REPORTED. Only the first `weight_count` weights are valid. `confusion` is
    [actual, predicted], and `test_row_errors` has a bit for each test row, in class order.
    """
    weight_count = shape.train_count if is_kernel else shape.weight_count
    weight_count *= shape.binary_problem_count * shape.class_row_count
    if shape.feature_count > MAX_STORED_FEATURES:
        weight_count = 0
    fields: list[tuple[object, ...]] = [
        ("weights", np.float64, (weight_count,)),
        ("status", np.int8),
        ("is_censored", np.bool_),
        ("weight_count", np.int32),
        *((name, np.int64) for name in ("epochs", "modifications", "mistakes")),
        *((name, np.float64) for name in ("train_error", *list_held_out_metrics(shape))),
    ]
    if shape.test_count and shape.class_count <= MAX_CONFUSION_CLASSES:
        fields.append(("confusion", np.int32, (shape.class_count, shape.class_count)))
    if has_fixed_test_set:
        fields.append(("test_row_errors", np.uint8, (-(-shape.test_count // 8),)))
    if records_mistake_curve:
        step_count = len(get_curve_steps(shape.train_count))
        fields += [("train_count", np.int32), ("mistake_curve", np.int32, (step_count,))]
    # NumPy is slow on unaligned weights, and copies records slowly if their padding has no field.
    return np.dtype([*fields, ("padding", np.uint8, (-np.dtype(fields).itemsize % 8,))])


def store_weights(results: Records, weights: Floats) -> None:
    """Copy `weights` [trial, weight] into `results`, unless those have no room for weights."""
    if results["weights"].shape[1]:
        results["weights"][:, : weights.shape[1]] = weights
        results["weight_count"] = weights.shape[1]


def rescale_weights(results: Records, weight_scales: Floats | float) -> None:
    """Convert weights from training units, in place. A run whose weights do not fit diverged."""
    weights, scales = results["weights"], np.reshape(weight_scales, (-1, 1))
    was_nonzero = weights != 0 if scales.min(initial=1) < 1e-10 else None
    with np.errstate(all="ignore"):
        if (scales != 1).any():
            weights *= scales
        weights += 0.0  # a SIMD lane's zero steps turn -0.0 into 0.0, so all backends must
    is_finite = np.isfinite(weights)
    if not is_finite.all():
        results["status"][~is_finite.all(axis=1)] = DIVERGED
    if was_nonzero is not None:
        is_tiny = np.abs(weights).max(axis=1, initial=0) < MIN_SAFE_MAGNITUDE
        results["status"][is_tiny & (was_nonzero & (weights == 0)).any(axis=1)] = DIVERGED
