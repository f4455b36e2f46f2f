"""Train some runs of one batch key for a slice of time."""

import threading
import time
from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from perceptron_lab.base.arrays import Flags, Floats, Integers, Records
from perceptron_lab.base.errors import LabError
from perceptron_lab.base.options import RUNNING, SORTED
from perceptron_lab.core.batch import Batch, RunIds, create_batch
from perceptron_lab.core.canonical import CanonicalConfig
from perceptron_lab.core.evaluation import evaluate_batch
from perceptron_lab.core.problem import Problem, Shape
from perceptron_lab.core.scores import compute_returned_weights
from perceptron_lab.core.table import Table
from perceptron_lab.core.training import advance_batch, train_batch
from perceptron_lab.datasets.source import DataSource
from perceptron_lab.learners.contract import check_contract
from perceptron_lab.learners.importing import clear_import_cache
from perceptron_lab.runner.batch_key import (
    BatchKey,
    build_state_dtype,
    get_layout,
    get_run_result_dtype,
    get_run_state_dtype,
)
from perceptron_lab.runner.classifier_trainer import evaluate_classifier, fit_classifier
from perceptron_lab.runner.curves import CURVE_POINT, CurveRecorder, count_tracked_trials
from perceptron_lab.runner.problems import clear_problem_cache, open_problem, release_problem

_CONTRACT_ROWS, _CONTRACT_EPOCHS = 24, 8
_contract_lock = threading.Lock()
_checked_epochs: WeakKeyDictionary[Any, int] = WeakKeyDictionary()


class TrainingResult(NamedTuple):
    """Where each run stands. `results` has only the stopped runs, in training units."""

    states: Records
    epochs: Integers
    is_stopped: Flags  # it has ended, or is at its limit
    can_continue: Flags  # a higher max_epochs would train it further
    results: Records
    curve_points: Records


def train_runs(
    source: DataSource,
    key: BatchKey,
    configs: Sequence[CanonicalConfig],
    config_indices: Integers,
    trials: Integers,
    max_epochs: Integers,
    states: Records | None,
    seconds: float,
    records_curves: bool = False,
) -> TrainingResult:
    """Train trial `trials[r]` of `configs[config_indices[r]]`, for each run r.

    It continues from `states[r]` until it ends, reaches `max_epochs[r]`, or about `seconds` pass.
    """
    layout, is_resumable = get_layout(source, key), key.learner.tags.is_resumable
    groups = [np.arange(len(trials))]
    if not is_resumable:
        groups = list(groups[0][:, None])
    elif layout.is_per_trial:
        groups = np.split(groups[0], 1 + np.flatnonzero(np.diff(trials)))
    tracked_trial_count = count_tracked_trials(source, key) if records_curves else 0
    outputs = []
    with np.errstate(all="ignore"):  # overflow is a result here: the run has diverged
        for group in groups:
            problem, split_indices = open_problem(layout, trials[group])
            ids = RunIds(configs, config_indices[group], key.seed, trials[group], split_indices)
            if not is_resumable:
                outputs.append(
                    _train_classifier(source, key, problem, ids, int(max_epochs[group[0]]))
                )
                continue
            curves = CurveRecorder(problem, ids, max_epochs[group], tracked_trial_count)
            group_states = None if states is None else states.take(group)
            outputs.append(_train_group(source, key, curves, group_states, seconds / len(groups)))
    if len(outputs) == 1:
        return outputs[0]
    return TrainingResult(*map(np.concatenate, zip(*outputs, strict=True)))


def _train_group(
    source: DataSource, key: BatchKey, curves: CurveRecorder, states: Records | None, seconds: float
) -> TrainingResult:
    """Train the runs of one problem. `curves` holds them, and sets their limits as they go."""
    problem, ids = curves.problem, curves.ids
    _validate_learner(problem, key, ids, int(curves.max_epochs.max()))
    start_time = time.monotonic()
    batch = create_batch(problem, key.learner, ids, states, key.records_mistake_curve)
    curves.start_recording(batch)
    # A call's set-up must stay a small part of it.
    deadline = start_time + max(seconds, min(20 * (time.monotonic() - start_time), 10 * seconds))
    while batch.is_running.any():
        advance_batch(problem, batch)
        curves.record_checkpoints(batch)
        if time.monotonic() >= deadline:
            break
    is_stopped = ~batch.is_running
    results = evaluate_batch(
        problem, batch.select_trials(is_stopped), get_run_result_dtype(source, key)
    )
    if source.fresh and key.learner.tags.is_kernel and is_stopped.all():
        release_problem(problem)  # its kernel matrix can take 512 MB
    return TrainingResult(
        states=batch.export_states(get_run_state_dtype(source, key)),
        epochs=batch.get_field("epochs").max(axis=1),
        is_stopped=is_stopped,
        can_continue=~is_stopped | batch.is_at_epoch_limit.any(axis=1),
        results=results,
        curve_points=curves.collect_points(),
    )


def _train_classifier(
    source: DataSource, key: BatchKey, problem: Problem, ids: RunIds, max_epochs: int
) -> TrainingResult:
    classifier = fit_classifier(problem, key, ids, max_epochs)
    results = evaluate_classifier(problem, classifier, ids, get_run_result_dtype(source, key))
    return TrainingResult(
        states=np.zeros(1, get_run_state_dtype(source, key)),
        epochs=np.maximum(results["epochs"], 0),
        is_stopped=np.ones(1, np.bool_),
        can_continue=results["is_censored"].copy(),
        results=results,
        curve_points=np.empty(0, CURVE_POINT),
    )


def identify_trial(config: CanonicalConfig, seed: int, trial: int, split_index: int = 0) -> RunIds:
    return RunIds([config], np.zeros(1, np.int64), seed, np.array([trial]), np.array([split_index]))


def train_on_rows(
    features: Any,
    labels: Integers,
    class_count: int,
    key: BatchKey,
    config: CanonicalConfig,
    state: Records | None,
) -> tuple[Records, Floats]:
    """Make one pass over scaled rows, in their order, continuing from `state` whatever its status.

    Return the new state, and the returned weights [class or 1, weight] in training units.
    """
    row_count = len(labels)
    table = Table(features, labels, row_count, key.bias)
    sizes = row_count, 0, 0, row_count, class_count
    shape = Shape(table.feature_count, key.bias, table.is_sparse, *sizes, key.multiclass)
    problem = Problem(table, np.arange(row_count)[None], shape)
    state_dtype = build_state_dtype(shape, key._replace(records_mistake_curve=False))
    ids = identify_trial(config._replace(order="file"), key.seed, trial=0)
    batch = create_batch(problem, key.learner, ids, state)
    runs, previous_visits = batch.runs, batch.runs["visits"].copy()
    runs["status"], runs["max_epochs"] = RUNNING, runs["epochs"] + 1
    with np.errstate(all="ignore"):
        train_batch(problem, batch)
        # A pass without an update counts here, since the next rows will differ.
        runs["epochs"], runs["visits"] = runs["max_epochs"], previous_visits + row_count
        weights = compute_returned_weights(batch)[..., table.get_weight_columns()]
    return batch.export_states(state_dtype), weights.reshape(-1, shape.weight_count)


def _validate_learner(problem: Problem, key: BatchKey, ids: RunIds, max_epochs: int) -> None:
    """Hold a user's learner to the contract, once, on some rows from all over the data."""
    learner, config = key.learner, ids.configs[ids.config_indices[0]]
    is_weighted = any(each.class_weight != "none" for each in ids.configs)
    if is_weighted and key.rule == "batch" and learner.tags.is_batch_function:
        raise LabError(
            f"The learner {learner.function.__name__} takes a whole batch in one call, so it "
            "cannot honour class_weight under rule=batch. Set class_weight=none or rule=online."
        )
    with _contract_lock:
        if learner.is_builtin or _checked_epochs.get(learner, 0) >= max_epochs:
            return
        rows_by_class = problem.get_train_indices(SORTED)[0]
        picks = np.linspace(0, len(rows_by_class) - 1, _CONTRACT_ROWS).astype(np.int64)
        small_problem = problem.select_rows(np.unique(rows_by_class[picks]))
        batch: Batch = create_batch(
            small_problem, learner, identify_trial(config, key.seed, trial=0)
        )
        batch.set_epoch_limits(min(max_epochs, _CONTRACT_EPOCHS))
        check_contract(learner, small_problem, batch, max_epochs, problem.train_count)
        _checked_epochs[learner] = max_epochs


def clear_caches() -> None:
    """Free the laid-out data, and users' imported files, once a sweep is over."""
    clear_problem_cache()
    build_state_dtype.cache_clear()
    clear_import_cache()
