"""Runs that train together, and their whole state. (This is unrelated to rule=batch.)"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from perceptron_lab.base.arrays import Flags, Floats, Integers, Records, allocate_aligned
from perceptron_lab.base.options import CAPPED, ORDERS, RUNNING
from perceptron_lab.base.streams import INIT_STREAM, LEARNER_STREAM, ORDER_STREAM, derive_trial_keys
from perceptron_lab.core.canonical import CanonicalConfig, TransferCurve, compute_thresholds
from perceptron_lab.core.initializers import INITIALIZERS, InitRequest
from perceptron_lab.core.learner import StepLearner
from perceptron_lab.core.problem import Problem, Shape
from perceptron_lab.core.results import get_curve_steps
from perceptron_lab.core.run_record import COUNTER_FIELDS, RUN_DTYPE
from perceptron_lab.core.table import compute_row_width


class ModelState(NamedTuple):
    """Each array is [run, class row, value], and has no values where the runs do not need it."""

    weights: Floats
    saved_weights: Floats  # the best weights for a pocket; their sum so far for an average
    votes: Floats  # for each row of the split
    learner_state: Floats
    mistake_curve: Floats  # in class row 0: the mistakes in each interval of the first epoch


class RunIds(NamedTuple):
    """Run r is trial `trials[r]` of `configs[config_indices[r]]` on split `split_indices[r]`."""

    configs: Sequence[CanonicalConfig]
    config_indices: Integers
    seed: int
    trials: Integers
    split_indices: Integers


@dataclass(frozen=True)
class Batch:
    """Trials with one learner, order and rule. They can pause between any two epochs.

    Under multiclass=one_vs_rest a trial has a run for each class, and these are adjacent.
    """

    learner: StepLearner
    order: str
    rule: str
    binary_problem_count: int
    runs: Records
    model: ModelState
    class_weights: Floats  # [split, class]; empty unless a run uses them

    @property
    def trial_count(self) -> int:
        return len(self.runs) // self.binary_problem_count

    @property
    def is_running(self) -> Flags:
        """For each trial."""
        return np.asarray((self.get_field("status") == RUNNING).any(axis=1))

    @property
    def is_at_epoch_limit(self) -> Flags:
        """[trial, binary problem]: the runs that a higher `max_epochs` would train further."""
        can_modify = self.get_field("modifications") < self.get_field("max_modifications")
        return np.asarray((self.get_field("status") == CAPPED) & can_modify)

    def get_field(self, name: str) -> Integers:
        """Return a view [trial, binary problem] of one field of the runs."""
        return np.asarray(self.runs[name].reshape(-1, self.binary_problem_count))

    def set_epoch_limits(self, max_epochs: Integers | int) -> None:
        """Set each trial's limit. Runs that a lower limit had stopped continue."""
        limits, statuses = self.get_field("max_epochs"), self.get_field("status")
        limits[:] = np.reshape(max_epochs, (-1, 1))
        is_unfinished = self.is_at_epoch_limit | (statuses == RUNNING)
        new_statuses = np.where(self.get_field("epochs") < limits, RUNNING, CAPPED)
        np.copyto(statuses, new_statuses, where=is_unfinished)

    def select_trials(self, is_selected: Flags) -> Self:
        if is_selected.all():
            return self
        # np.take copies records as bytes, many times faster than indexing does.
        indices = np.flatnonzero(is_selected.repeat(self.binary_problem_count))
        model = ModelState(*(array.take(indices, axis=0) for array in self.model))
        return replace(self, runs=self.runs.take(indices), model=model)

    def export_states(self, dtype: np.dtype[np.void]) -> Records:
        """Return a record for each trial. `dtype` may have room for a larger problem."""
        states = np.zeros(self.trial_count, dtype)
        for name, _ in COUNTER_FIELDS:
            states[name] = self.get_field(name)
        for name, array in self.model._asdict().items():
            stored = states[name][..., : array.shape[-1]]
            stored[:] = array.reshape(stored.shape)
        return states

    def restore_states(self, states: Records) -> None:
        for name, _ in COUNTER_FIELDS:
            self.runs[name] = states[name].ravel()
        for name, array in self.model._asdict().items():
            array[:] = states[name][..., : array.shape[-1]].reshape(array.shape)


def compute_model_sizes(
    shape: Shape, learner: StepLearner, rule: str, records_mistake_curve: bool
) -> list[int]:
    """Return the length of the last axis of each array of ModelState."""
    width = compute_row_width(shape.feature_count, shape.is_sparse)
    if learner.tags.is_kernel:
        width = 2 * shape.pool_size
    return [
        width,
        width if rule in ("pocket", "averaged") else 0,
        shape.row_count if rule == "voted" else 0,
        learner.get_initial_state(shape.weight_count).size,
        len(get_curve_steps(shape.train_count)) if records_mistake_curve else 0,
    ]


def get_state_dtype(shape: Shape, model_sizes: Sequence[int]) -> np.dtype[np.void]:
    """Return the type of the record that holds one paused trial."""
    run_count, class_row_count = shape.binary_problem_count, shape.class_row_count
    counters = [(name, dtype, (run_count,)) for name, dtype in COUNTER_FIELDS]
    arrays = [
        (name, np.float64, (run_count, class_row_count, size))
        for name, size in zip(ModelState._fields, model_sizes, strict=True)
    ]
    return np.dtype([*counters, *arrays])


def create_batch(
    problem: Problem,
    learner: StepLearner,
    ids: RunIds,
    states: Records | None = None,
    records_mistake_curve: bool = False,
) -> Batch:
    """Return a batch that continues from `states`, or else starts from its initial weights."""
    order, rule, shape = ids.configs[0].order, ids.configs[0].rule, problem.shape
    repeats = shape.binary_problem_count
    runs = _build_run_templates(ids.configs).take(ids.config_indices.repeat(repeats))
    runs["split_index"] = ids.split_indices.repeat(repeats)
    runs["positive_label"] = np.tile(np.arange(repeats), len(ids.trials)) if repeats > 1 else 1
    if ORDERS[order].random:
        runs["order_key"] = derive_trial_keys(ids.seed, ORDER_STREAM, ids.trials).repeat(repeats)
    if learner.tags.is_random:
        learner_keys = derive_trial_keys(ids.seed, LEARNER_STREAM, ids.trials)
        runs["learner_key"] = learner_keys.repeat(repeats)
    sizes = compute_model_sizes(shape, learner, rule, records_mistake_curve)
    arrays = (allocate_aligned(len(runs), shape.class_row_count, size) for size in sizes)
    batch = Batch(
        learner, order, rule, repeats, runs, ModelState(*arrays), _get_class_weights(problem, ids)
    )
    if states is not None:
        batch.restore_states(states)
    elif not learner.tags.is_kernel:
        batch.model.learner_state[:] = learner.get_initial_state(shape.weight_count).ravel()
        _initialize_weights(problem, batch, ids)
    return batch


def _get_class_weights(problem: Problem, ids: RunIds) -> Floats:
    choices = {config.class_weight for config in ids.configs} - {"none"}
    if not choices:
        return np.empty((0, 0))
    (choice,) = choices
    if choice == "balanced":
        return problem.class_weights
    return np.tile(np.array(choice, np.float64), (len(problem.row_indices), 1))


def _initialize_weights(problem: Problem, batch: Batch, ids: RunIds) -> None:
    weights, repeats, table = batch.model.weights, batch.binary_problem_count, problem.table
    config_indices, trials = ids.config_indices.repeat(repeats), ids.trials.repeat(repeats)
    groups: dict[tuple[str, object], int] = {}
    config_groups = [
        groups.setdefault((each.init, each.start), len(groups)) for each in ids.configs
    ]
    run_groups, splits = np.array(config_groups)[config_indices], batch.runs["split_index"]
    divisors = np.array([each.init_divisor for each in ids.configs])[config_indices, None, None]
    for (init, option), group in groups.items():
        initializer = INITIALIZERS[init]
        if initializer.build is None:
            continue
        for indices in _group_by_features(problem, splits, run_groups == group):
            keys, features = None, problem.get_features(splits[indices[0]])
            if initializer.random:
                keys = derive_trial_keys(ids.seed, INIT_STREAM, trials[indices])
            request = InitRequest(problem, splits[indices], features, option, keys)
            values = np.asarray(initializer.build(request))[..., 1 - table.has_bias :]
            columns = table.get_weight_columns(features)
            targets = np.ix_(indices, np.arange(weights.shape[1]), columns)
            weights[targets] = values / divisors[indices]


def _group_by_features(problem: Problem, splits: Integers, is_selected: Flags) -> list[Integers]:
    """Divide the indices of the selected runs into groups that have the same features."""
    if problem.feature_masks is None:
        return [np.flatnonzero(is_selected)] if is_selected.any() else []
    selected_splits = np.unique(splits[is_selected])
    return [np.flatnonzero(is_selected & (splits == split)) for split in selected_splits]


def _build_run_templates(configs: Sequence[CanonicalConfig]) -> Records:
    runs = np.zeros(len(configs), RUN_DTYPE)
    runs["status"], runs["pocket_errors"] = RUNNING, -1
    runs["learning_rate"] = [config.learning_rate for config in configs]
    runs["max_modifications"] = [config.max_modifications for config in configs]
    runs["positive_threshold"], runs["negative_threshold"] = np.transpose(
        [compute_thresholds(config.threshold, config.tie) for config in configs]
    )
    runs["tie"] = [{"positive": 1, "negative": -1}.get(config.tie, 0) for config in configs]
    runs["uses_class_weights"] = [config.class_weight != "none" for config in configs]
    runs["uses_output_error"] = [config.curve is not None for config in configs]
    if runs["uses_output_error"].any():
        for name in TransferCurve._fields:
            runs[name] = [getattr(config.curve, name, 0) for config in configs]
    return runs
