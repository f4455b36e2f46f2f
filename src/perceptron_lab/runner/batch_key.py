"""What runs must share to train in one call, and the sizes that follow from it."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Integers
from perceptron_lab.base.errors import LabError
from perceptron_lab.base.options import ORDERS
from perceptron_lab.base.streams import INIT_STREAM, derive_trial_keys, draw_uniform
from perceptron_lab.core.batch import compute_model_sizes, get_state_dtype
from perceptron_lab.core.canonical import CanonicalConfig
from perceptron_lab.core.initializers import pick_samples
from perceptron_lab.core.kernels import MAX_KERNEL_VALUES
from perceptron_lab.core.problem import Shape
from perceptron_lab.core.results import get_result_dtype
from perceptron_lab.datasets.source import DataSource
from perceptron_lab.learners.state import check_state_size
from perceptron_lab.runner.problems import Layout

_MAX_BATCH_RUNS = 32_768
_MAX_BATCH_VALUES = 2_000_000
_MAX_SPARSE_BATCH_VALUES = 400_000  # these runs share no work, so their copies should stay cached
_MAX_CACHED_DTYPES = 4096
_SPARSE_COPY_FACTOR = 4  # values and indices, in a trial's parts, its table and a backend's layout


class BatchKey(NamedTuple):
    scale: str
    bias: bool
    seed: int
    learner: Any  # a `core.learner.StepLearner` or, unless `tags.is_resumable`, a classifier
    order: str
    rule: str
    multiclass: str
    counts_modifications: bool
    records_mistake_curve: bool = False


def get_layout(source: DataSource, key: BatchKey) -> Layout:
    dense_reason = None
    if source.is_sparse and key.scale != "none":
        dense_reason = f"scale={key.scale}"
    elif source.is_sparse and key.learner.tags.is_kernel:
        dense_reason = "A kernel learner"
    elif source.is_sparse and key.learner.tags.is_batch_function and key.rule == "batch":
        dense_reason = "rule=batch with a learner that takes `points`"
    sees_only_nonzeros = source.is_sparse and not dense_reason and key.learner.sees_only_nonzeros
    return Layout(source, key.scale, key.bias, key.multiclass, dense_reason, sees_only_nonzeros)


def get_run_result_dtype(source: DataSource, key: BatchKey) -> np.dtype[np.void]:
    shape, is_kernel = get_layout(source, key).max_shape, key.learner.tags.is_kernel
    return get_result_dtype(shape, is_kernel, source.has_fixed_test_set, key.records_mistake_curve)


def get_run_state_dtype(source: DataSource, key: BatchKey) -> np.dtype[np.void]:
    return build_state_dtype(get_layout(source, key).max_shape, key)


@lru_cache(maxsize=_MAX_CACHED_DTYPES)  # it inspects the learner, and every task needs it
def build_state_dtype(shape: Shape, key: BatchKey) -> np.dtype[np.void]:
    """Return the type of a paused trial. Raise LabError if the learner's state does not fit."""
    learner = key.learner
    if not learner.tags.is_resumable:
        return np.dtype([("epochs", np.int64)])
    if key.multiclass == "joint" and not learner.has_per_weight_state():
        raise LabError(
            f"The learner {learner.function.__name__} cannot honour multiclass=joint, which needs "
            "a state with a column for each weight, such as a diagonal covariance. "
            "Set multiclass=one_vs_rest."
        )
    class_count = shape.class_row_count * shape.binary_problem_count
    check_state_size(learner.function, learner.arguments, shape.weight_count, class_count)
    return get_state_dtype(
        shape, compute_model_sizes(shape, learner, key.rule, key.records_mistake_curve)
    )


def compute_batch_size(source: DataSource, key: BatchKey, config_count: int) -> int:
    """Return how many runs one call should hold."""
    layout = get_layout(source, key)
    trial_values = _count_trial_values(layout, key)
    run_values = get_run_state_dtype(source, key).itemsize // 8 + trial_values // config_count
    max_runs = config_count if layout.is_per_trial else _MAX_BATCH_RUNS
    max_values = _MAX_SPARSE_BATCH_VALUES if layout.is_sparse else _MAX_BATCH_VALUES
    return max(1, min(max_runs, max_values // run_values))


def estimate_task_bytes(source: DataSource, key: BatchKey) -> int:
    """Return roughly the memory that one task needs beyond what all tasks share."""
    state_values = get_run_state_dtype(source, key).itemsize // 8
    trial_values = _count_trial_values(get_layout(source, key), key)
    return 8 * (trial_values + 4 * max(state_values, _MAX_BATCH_VALUES))


def _count_trial_values(layout: Layout, key: BatchKey) -> int:
    """Count the data values that belong to one trial alone."""
    source, shape = layout.source, layout.max_shape
    if not source.fresh:
        return 0
    value_count = source.value_count if layout.is_sparse else shape.row_count * shape.feature_count
    if layout.shares_table:
        needs_panel = key.rule not in ("online", "averaged") and not layout.is_sparse
        return value_count if needs_panel else shape.row_count
    if layout.is_sparse:
        value_count *= _SPARSE_COPY_FACTOR
    if key.learner.tags.is_kernel:
        value_count += min(shape.pool_size**2, MAX_KERNEL_VALUES)
    return value_count


def is_run_random(source: DataSource, key: BatchKey, config: CanonicalConfig) -> bool:
    """If not, one run stands for all trials."""
    return config.is_random or source.fresh or key.learner.tags.is_random


def is_determined_by_initial_sample(
    source: DataSource, key: BatchKey, config: CanonicalConfig
) -> bool:
    """Return whether trials that start from the same sample are the same run."""
    has_other_draws = source.fresh or ORDERS[key.order].random or key.learner.tags.is_random
    return config.init == "sample" and key.multiclass != "joint" and not has_other_draws


def draw_initial_samples(source: DataSource, key: BatchKey, trials: Integers) -> Integers:
    """Return the sample that each trial starts from under init=sample."""
    keys = derive_trial_keys(key.seed, INIT_STREAM, trials)
    return pick_samples(draw_uniform(keys, np.zeros_like(keys)), source.max_shape.train_count)
