"""Train one trial again: to replay its steps, or to get a model that its row does not hold."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from perceptron_lab.base.arrays import Floats, Integers, Records
from perceptron_lab.base.errors import LabError
from perceptron_lab.core import tracing
from perceptron_lab.core.batch import Batch, RunIds, create_batch
from perceptron_lab.core.evaluation import evaluate_batch
from perceptron_lab.core.prediction import TrainedModel, Voters
from perceptron_lab.core.problem import Problem
from perceptron_lab.core.results import MAX_STORED_FEATURES, rescale_weights
from perceptron_lab.core.scores import compute_losses, compute_returned_weights, extract_weights
from perceptron_lab.core.tracing import NO_TRACE, Trace
from perceptron_lab.core.training import train_batch
from perceptron_lab.datasets.limits import MAX_VALUES
from perceptron_lab.runner.batch_key import build_state_dtype, get_layout, get_run_result_dtype
from perceptron_lab.runner.classifier_trainer import fit_classifier
from perceptron_lab.runner.plan import RunSpec
from perceptron_lab.runner.problems import open_problem
from perceptron_lab.runner.trainer import identify_trial

MAX_RECORDED_ROWS = 1_000_000
_MAX_RECORDED_VALUES = 10_000_000
_MAX_LOSS_PRODUCTS = 2_000_000_000


class Recording(NamedTuple):
    """`weights` are those at the start and after each row of `updates`, as in trials.parquet.

    Past MAX_STORED_FEATURES features, neither `weights` nor `updates` holds any weight.
    """

    updates: pa.Table
    epochs: pa.Table
    weights: Floats
    result: Records


def record_trial(
    spec: RunSpec, lr: float, trial: int, epochs: int, modifications: int
) -> Recording:
    """Train for at most `epochs`, with room for `modifications`. A long run is thinned evenly."""
    learner = spec.batch_key.learner
    if not learner.tags.is_resumable:
        raise LabError("A scikit-learn classifier does not show its updates, so it has no replay.")
    problem, ids = _open_trial(spec, trial)
    batch = _start_batch(problem, spec, ids, epochs)
    initial_weights = batch.model.weights.copy()
    trace = _allocate_trace(problem, batch, epochs, modifications)
    with np.errstate(all="ignore"):
        train_batch(problem, batch, trace)
        result = evaluate_batch(problem, batch, get_run_result_dtype(spec.source, spec.batch_key))
        rescale_weights(result, spec.weight_scale)
        entries, binary_problems = _merge_updates(trace)
        # Under error=output, hardlims' error of 2 is trained as a doubled learning rate.
        error_scale = spec.config.learning_rate * spec.weight_scale / lr
        columns = _build_update_columns(
            problem,
            batch,
            entries,
            binary_problems,
            error_scale if learner.tags.needs_error else np.nan,
        )
        weights = np.empty((1 + len(entries), 0))
        if entries.shape[1] > tracing.WEIGHTS:
            snapshots = _build_snapshots(initial_weights, entries, binary_problems)
            weights = _extract_snapshots(problem, batch, snapshots).reshape(len(snapshots), -1)
            weights = weights * spec.weight_scale + 0.0
            columns |= dict(zip(_list_weight_names(problem, batch), weights[1:].T, strict=True))
        history = _build_epoch_table(problem, batch, trace, initial_weights, spec.weight_scale)
    return Recording(pa.table(columns), history, weights, result)


def retrain_model(spec: RunSpec, trial: int, epochs: int | None) -> TrainedModel:
    """Return the model that `trial` has after `epochs`, which is None for a single `fit`."""
    key, (problem, ids) = spec.batch_key, _open_trial(spec, trial)
    class_row_count = problem.shape.class_row_count * problem.shape.binary_problem_count
    if not key.learner.tags.is_resumable:
        classifier = fit_classifier(problem, key, ids, epochs or 1)
        return TrainedModel(classifier.weights.reshape(class_row_count, -1), classifier=classifier)
    assert epochs is not None
    batch = _start_batch(problem, spec, ids, epochs)
    with np.errstate(all="ignore"):
        train_batch(problem, batch)
        weights = _extract_snapshots(problem, batch, compute_returned_weights(batch)[None])[0]
        voters = None
        if key.rule == "voted":
            update_count = int(batch.runs["modifications"].max())
            voters = _record_voters(problem, _start_batch(problem, spec, ids, epochs), update_count)
    return TrainedModel(weights.reshape(class_row_count, -1), voters)


def retrain_state(spec: RunSpec, epochs: int) -> Records:
    """Return the state of trial 0 after `epochs`, from which `train_on_rows` can continue."""
    problem, ids = _open_trial(spec, 0, keeps_feature_order=True)
    batch = _start_batch(problem, spec, ids, epochs)
    with np.errstate(all="ignore"):
        train_batch(problem, batch)
    return batch.export_states(build_state_dtype(problem.shape, spec.batch_key))


def _open_trial(
    spec: RunSpec, trial: int, keeps_feature_order: bool = False
) -> tuple[Problem, RunIds]:
    layout = get_layout(spec.source, spec.batch_key)
    if keeps_feature_order:
        layout = layout._replace(sees_only_nonzeros=False)
    problem, (split_index,) = open_problem(layout, np.array([trial]))
    return problem, identify_trial(spec.config, spec.batch_key.seed, trial, split_index)


def _start_batch(problem: Problem, spec: RunSpec, ids: RunIds, epochs: int) -> Batch:
    key = spec.batch_key
    batch = create_batch(problem, key.learner, ids, None, key.records_mistake_curve)
    batch.set_epoch_limits(max(epochs, 1))
    return batch


def _allocate_trace(problem: Problem, batch: Batch, epochs: int, modifications: int) -> Trace:
    weights, is_kernel = batch.model.weights, batch.learner.tags.is_kernel
    run_count, run_size = len(weights), weights[0].size
    recorded_size = run_size if problem.shape.feature_count <= MAX_STORED_FEATURES else 0
    max_updates = min(MAX_RECORDED_ROWS, _MAX_RECORDED_VALUES // max(run_count * recorded_size, 1))
    row_cost = 1 if is_kernel else problem.table.features.size // problem.table.row_count + 1
    loss_products = problem.train_count * run_count * weights.shape[1] * row_cost
    max_epochs = min(
        _MAX_RECORDED_VALUES // weights.size, max(100, _MAX_LOSS_PRODUCTS // loss_products)
    )
    return Trace(
        *_allocate_entries(run_count, modifications, max_updates, tracing.WEIGHTS + recorded_size),
        *_allocate_entries(run_count, epochs, min(max_epochs, MAX_RECORDED_ROWS), run_size),
    )


def _allocate_entries(
    run_count: int, event_count: int, max_entries: int, column_count: int
) -> tuple[Floats, int]:
    """Return room for up to `max_entries` of `event_count` events, and the stride between them."""
    stride = max(1, -(-event_count // max(max_entries, 1)))
    return np.zeros((run_count, -(-event_count // stride), column_count)), stride


def _merge_updates(trace: Trace) -> tuple[Floats, Integers]:
    """Return all runs' entries by visit, numbered through all runs, and the run of each."""
    runs, indices = np.nonzero(trace.updates[..., tracing.MODIFICATION])
    visit_order = np.argsort(trace.updates[runs, indices, tracing.VISIT], kind="stable")
    runs, entries = runs[visit_order], trace.updates[runs[visit_order], indices[visit_order]]
    counts = np.zeros((len(entries), len(trace.updates)))
    counts[np.arange(len(entries)), runs] = entries[:, tracing.MODIFICATION]
    entries[:, tracing.MODIFICATION] = np.maximum.accumulate(counts).sum(axis=1)
    return entries, runs


def _build_snapshots(initial_weights: Floats, entries: Floats, runs: Integers) -> Floats:
    """Return [1 + entry, run, class row, weight]: all weights at the start and after each entry."""
    snapshots = np.empty((1 + len(entries), *initial_weights.shape))
    for run, first in enumerate(initial_weights):
        versions = np.vstack([first.ravel(), entries[runs == run, tracing.WEIGHTS :]])
        snapshots[:, run] = versions[np.append(0, np.cumsum(runs == run))].reshape(-1, *first.shape)
    return snapshots


def _extract_snapshots(problem: Problem, batch: Batch, snapshots: Floats) -> Floats:
    """Drop the padding of [snapshot, run, class row, weight], and merge the two middle axes."""
    weights = snapshots.reshape(len(snapshots), -1, snapshots.shape[-1])
    return extract_weights(problem, batch, weights, batch.runs["split_index"][:1])


def _find_samples(problem: Problem, batch: Batch, rows: Any) -> Integers:
    """Turn table rows into indices among the trial's training rows."""
    return np.asarray(np.searchsorted(problem.train_indices[batch.runs["split_index"][0]], rows))


def _build_update_columns(
    problem: Problem, batch: Batch, entries: Floats, binary_problems: Integers, error_scale: float
) -> dict[str, Any]:
    rows, errors = entries[:, tracing.ROW].astype(np.int64), error_scale * entries[:, tracing.ERROR]
    columns = {
        "modification": entries[:, tracing.MODIFICATION].astype(np.int64),
        "epoch": entries[:, tracing.EPOCH].astype(np.int64),
        "sample": pa.array(_find_samples(problem, batch, rows), mask=rows < 0),
        "error": pa.array(errors, mask=np.isnan(errors)),
    }
    if problem.shape.multiclass == "one_vs_rest":
        columns["class"] = binary_problems
    return columns


def _list_weight_names(problem: Problem, batch: Batch) -> list[str]:
    shape = problem.shape
    feature_count = len(problem.get_features(batch.runs["split_index"][0]))
    names = ["bias", *(f"w_{1 + index}" for index in range(feature_count))][not shape.has_bias :]
    if batch.learner.tags.is_kernel:
        names = [f"c_{sample}" for sample in range(shape.train_count)]
    if shape.multiclass == "none":
        return names
    return [f"class_{label}_{name}" for label in range(shape.class_count) for name in names]


def _build_epoch_table(
    problem: Problem, batch: Batch, trace: Trace, initial_weights: Floats, weight_scale: float
) -> pa.Table:
    last_epochs, stride, run_count = batch.runs["epochs"], trace.epoch_stride, len(batch.runs)
    indices = np.arange(1 + -(-last_epochs.max() // stride))
    traced = np.hstack([initial_weights.reshape(run_count, 1, -1), trace.epochs])
    # A run that has ended keeps its weights.
    snapshots = traced[
        np.arange(run_count), np.minimum(indices[:, None], -(-last_epochs // stride))
    ]
    losses, error_counts = compute_losses(
        problem, batch, snapshots.reshape(-1, *initial_weights.shape)
    )
    epochs = np.minimum(indices * stride, last_epochs.max())
    return pa.table({"epoch": epochs, "loss": losses * weight_scale + 0.0, "errors": error_counts})


def _record_voters(problem: Problem, batch: Batch, update_count: int) -> Voters:
    """Train a new batch, whose runs make up to `update_count` updates, and keep all its weights."""
    initial_weights, is_kernel = batch.model.weights.copy(), batch.learner.tags.is_kernel
    run_count, recorded_size = len(batch.runs), 0 if is_kernel else initial_weights[0].size
    if (value_count := run_count * update_count * recorded_size) > MAX_VALUES:
        raise LabError(
            f"Under rule=voted this model holds {value_count:,} weights, and the limit is "
            f"{MAX_VALUES:,}. Use rule=averaged, which predicts almost alike with one set."
        )
    updates = np.zeros((run_count, 1 + update_count, tracing.WEIGHTS + recorded_size))
    # The general loop needs a contiguous trace, so the initial weights take the last entry.
    train_batch(problem, batch, NO_TRACE._replace(updates=updates))
    updates[:, -1, tracing.WEIGHTS :] = initial_weights.reshape(run_count, -1)[:, :recorded_size]
    updates[:, -1, [tracing.VISIT, tracing.ROW]] = (
        1,
        problem.train_indices[batch.runs["split_index"][0], 0],
    )
    runs = np.repeat(np.arange(run_count), 1 + batch.runs["modifications"])
    indices = np.concatenate([np.arange(-1, count) for count in batch.runs["modifications"]])
    details = updates[runs, indices, : tracing.WEIGHTS]
    first_visits = details[:, tracing.VISIT].astype(np.int64)
    is_last = np.append(np.diff(runs) > 0, True)
    next_visits = np.where(
        is_last, np.maximum(batch.runs["visits"], 1)[runs] + 1, np.roll(first_visits, -1)
    )
    if not is_kernel:
        weights = updates[..., tracing.WEIGHTS :].reshape(
            *updates.shape[:2], *initial_weights.shape[1:]
        )
        weights = extract_weights(problem, batch, weights[runs, indices], batch.runs["split_index"])
        return Voters(
            next_visits - first_visits, runs, weights, np.empty((0, 3), np.int64), np.empty(0)
        )
    rows = details[:, tracing.ROW].astype(np.int64)
    class_rows = problem.table.labels[rows] if problem.is_joint else np.zeros_like(rows)
    columns = _find_samples(problem, batch, rows), class_rows, details[:, tracing.COMPETING_CLASS]
    kernel_updates = np.column_stack(columns).astype(np.int64)
    return Voters(
        next_visits - first_visits,
        runs,
        np.empty((0, 0, 0)),
        kernel_updates,
        details[:, tracing.STEP_SIZE],
    )
