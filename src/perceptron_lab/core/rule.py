"""The rule: when a sample is misclassified, how large its error is, and when a run stops.

Every backend calls these functions or rounds as they do, so all give the same bits. A sample's
margin is its net input times its sign, ±1, so that it is large for a correct prediction.
"""

import math
from typing import Any

import numpy as np

from perceptron_lab.base.arrays import Floats
from perceptron_lab.base.options import CAPPED, DIVERGED, LOGISTIC, RAMP, STALLED, STEP
from perceptron_lab.core.jit import allow_compiled_calls, compile_inline


@compile_inline
def get_threshold(run: np.void, is_positive: Any) -> float:
    return float(run["positive_threshold"] if is_positive else run["negative_threshold"])


@compile_inline
def is_misclassified(margin: float, threshold: float) -> bool:
    """The threshold already accounts for ties. A margin of NaN is misclassified."""
    return not margin > threshold


@compile_inline
def is_net_misclassified(run: np.void, net: float, label: Any) -> bool:
    is_positive = label == run["positive_label"]
    return is_misclassified(net if is_positive else -net, get_threshold(run, is_positive))


@allow_compiled_calls
def predict_sign(net: Any, positive_threshold: Any, negative_threshold: Any) -> Any:
    """Return 1 for positive, −1 for negative, and 0 for neither. Takes scalars or arrays."""
    return np.int8(net > positive_threshold) - np.int8(net < -negative_threshold)


@compile_inline
def find_top_class(nets: Any, excluded_class: Any) -> int:
    """Return the first class with the highest net input, other than `excluded_class`."""
    top_class = 1 if excluded_class == 0 else 0
    for candidate in range(top_class + 1, len(nets)):
        if candidate != excluded_class and nets[candidate] > nets[top_class]:
            top_class = candidate
    return top_class


@compile_inline
def compute_error_size(run: np.void, margin: float, is_positive: Any) -> float:
    """Return a misclassified sample's error e, times the sample's sign."""
    if not run["uses_output_error"]:
        return 1.0
    output = _apply_transfer(run, margin if is_positive else -margin)
    return 1.0 - output if is_positive else float(output - run["negative_target"])


@compile_inline
def _apply_transfer(run: np.void, net: float) -> float:
    floor, ceiling = float(run["floor"]), float(run["ceiling"])
    if run["shape"] == STEP:
        return ceiling if net >= 0 else floor
    if run["shape"] == RAMP:
        return floor if net < floor else ceiling if net > ceiling else net
    if run["shape"] == LOGISTIC:
        decay = math.exp(-abs(net))
        return (1.0 if net >= 0 else decay) / (1.0 + decay)
    return math.tanh(net)


@compile_inline
def count_held_visits(run: np.void, visit_index: int) -> int:
    """Return for how many visits the weights were held that this epoch's `visit_index` replaces."""
    held_visits: int = run["visits"] + visit_index - run["last_update_visit"]
    run["last_update_visit"] += held_visits
    return held_visits


@compile_inline
def count_curve_mistake(curve: Floats, run: np.void, visit_index: int, train_count: int) -> None:
    """Add a mistake of the first epoch to its interval of `curve`, which may be empty."""
    if len(curve) and run["epochs"] == 0:
        curve[visit_index * len(curve) // train_count] += 1


@compile_inline
def finish_epoch(run: np.void, weights: Floats, visit_count: int, needs_another_epoch: Any) -> None:
    """Count the epoch, unless it only confirmed the weights, and update the run's status.

    Evaluation turns STALLED or CAPPED into CONVERGED if no sample is misclassified.
    """
    if not needs_another_epoch:
        run["status"] = STALLED
        return
    run["epochs"] += 1
    run["visits"] += visit_count
    if run["epochs"] >= run["max_epochs"] or run["modifications"] >= run["max_modifications"]:
        run["status"] = CAPPED
    has_diverged = False
    for column in range(len(weights)):
        has_diverged |= not abs(weights[column]) < math.inf
    if has_diverged:
        run["status"] = DIVERGED
