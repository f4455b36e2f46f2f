"""Reduce stopped runs to their results. Every error rate comes from the model's predictions."""

from collections.abc import Iterator

import numpy as np

from perceptron_lab.base.arrays import Flags, Floats, Records
from perceptron_lab.base.metrics import TEST, VALIDATION
from perceptron_lab.base.options import CAPPED, CONVERGED, DIVERGED, STALLED
from perceptron_lab.base.predictions import TIE, Predictions
from perceptron_lab.core.batch import Batch
from perceptron_lab.core.prediction import predict_classes
from perceptron_lab.core.problem import Problem, Shape
from perceptron_lab.core.results import MIN_SAFE_MAGNITUDE, list_held_out_metrics, store_weights
from perceptron_lab.core.rule import predict_sign
from perceptron_lab.core.scores import (
    compute_returned_weights,
    compute_scores,
    estimate_nets,
    extract_weights,
    get_score_thresholds,
    get_thresholds,
)

_MAX_CHUNK_SCORES = 1_000_000
_MAX_SAFE_MAGNITUDE = 1e300


def create_results(trial_count: int, dtype: np.dtype[np.void]) -> Records:
    """Return zeroed results whose error rates and other metrics are NaN."""
    results = np.zeros(trial_count, dtype)
    _clear_metrics(results, slice(None))
    return results


def evaluate_batch(problem: Problem, batch: Batch, dtype: np.dtype[np.void]) -> Records:
    """Return a result for each trial. The weights are in training units."""
    results = create_results(batch.trial_count, dtype)
    if not batch.trial_count:
        return results
    weights = compute_returned_weights(batch)
    if results["weights"].size:
        _store_returned_weights(results, problem, batch, weights)
    _store_counts(results, problem, batch)

    may_overflow, is_out_of_range = _check_magnitudes(problem, batch)
    has_errors, has_overflow = _evaluate_training_rows(
        results, problem, batch, weights, may_overflow
    )
    is_out_of_range |= has_overflow
    for kind, rows in get_held_out_rows(problem.shape).items():
        is_out_of_range |= _evaluate_held_out_rows(results, problem, batch, weights, kind, rows)
    _store_statuses(results, batch, has_errors)
    is_out_of_range &= results["status"] != DIVERGED
    if is_out_of_range.any():
        results["status"][is_out_of_range] = DIVERGED
        _clear_metrics(results, is_out_of_range)
    return results


def get_held_out_rows(shape: Shape) -> dict[str, range]:
    """Return where a split lists its test rows and its validation rows, if it has any."""
    test_stop = shape.train_count + shape.test_count
    ranges = {
        TEST: range(shape.train_count, test_stop),
        VALIDATION: range(test_stop, shape.row_count),
    }
    return {kind: rows for kind, rows in ranges.items() if rows}


def store_held_out_metrics(
    results: Records, shape: Shape, kind: str, predictions: Predictions
) -> None:
    """Fill in the fields of `results` that come from the test rows, or from the validation rows."""
    field_names, labels = results.dtype.names or (), predictions.labels
    for name, metric in list_held_out_metrics(shape).items():
        if metric.compute and metric.kind == kind and name in field_names:
            results[name] = metric.compute(predictions)
    if kind == TEST and "confusion" in field_names:
        predicted = np.where(predictions.predicted == TIE, 1 - labels, predictions.predicted)
        results["confusion"] = predictions.count_by_label(predicted, shape.class_count)
    if kind == TEST and "test_row_errors" in field_names:
        class_order = np.argsort(labels[0], kind="stable")
        results["test_row_errors"] = np.packbits(
            predictions.is_misclassified[:, class_order], axis=1
        )


def _clear_metrics(results: Records, trials: Flags | slice) -> None:
    for name in results.dtype.names or ():
        if results.dtype[name] == np.float64:
            results[name][trials] = np.nan


def _store_returned_weights(
    results: Records, problem: Problem, batch: Batch, weights: Floats
) -> None:
    """Store all trials at once, or one at a time where their features differ."""
    chunk_count = 1 if problem.feature_masks is None else batch.trial_count
    chunks = (np.split(each, chunk_count) for each in (results, weights, batch.runs["split_index"]))
    for chunk_results, chunk_weights, splits in zip(*chunks, strict=True):
        extracted = extract_weights(problem, batch, chunk_weights, splits)
        store_weights(chunk_results, extracted.reshape(len(chunk_results), -1))


def _store_counts(results: Records, problem: Problem, batch: Batch) -> None:
    results["epochs"] = batch.get_field("epochs").max(axis=1)
    results["modifications"] = batch.get_field("modifications").sum(axis=1)
    results["mistakes"] = batch.get_field("mistakes").sum(axis=1)
    if step_count := batch.model.mistake_curve.shape[2]:
        curves = batch.model.mistake_curve[:, 0].reshape(batch.trial_count, -1, step_count)
        results["mistake_curve"][:, :step_count] = curves.sum(axis=1).cumsum(axis=1)
        results["train_count"] = problem.train_count


def _store_statuses(results: Records, batch: Batch, has_errors: Flags) -> None:
    """Give each trial the worst status of its runs. `has_errors` is [trial, binary problem]."""
    statuses = batch.get_field("status")
    # A mistake-driven learner that has no errors would not have moved again.
    could_move = has_errors | (not batch.learner.tags.is_mistake_driven)
    results["is_censored"] = ((statuses == CAPPED) & could_move).any(axis=1)
    statuses = np.where(has_errors | (statuses == DIVERGED), statuses, CONVERGED)
    results["status"] = CONVERGED
    for status in (STALLED, CAPPED, DIVERGED):
        results["status"][(statuses == status).any(axis=1)] = status


def _check_magnitudes(problem: Problem, batch: Batch) -> tuple[Flags, Flags]:
    """Return the trials whose net inputs may overflow, and those whose products all underflow."""
    table, weights = problem.table, batch.model.weights
    max_net = max(weights.max(), -weights.min()) * max(table.max_abs_value, 1) * table.width
    may_overflow = np.full(batch.trial_count, not max_net < _MAX_SAFE_MAGNITUDE)
    if batch.learner.tags.is_kernel or not 0 < table.max_abs_value < 1e-100:
        return may_overflow, np.zeros_like(may_overflow)
    max_weights = np.abs(weights[..., 1:]).reshape(batch.trial_count, -1).max(axis=1)
    return may_overflow, (max_weights > 0) & (
        max_weights * table.max_abs_value < MIN_SAFE_MAGNITUDE
    )


def _evaluate_training_rows(
    results: Records, problem: Problem, batch: Batch, weights: Floats, may_overflow: Flags
) -> tuple[Flags, Flags]:
    """Fill in `train_error`. Return which runs' current weights err, and which trials overflow."""
    statuses, problem_count = batch.get_field("status"), batch.binary_problem_count
    has_errors, has_overflow = np.zeros(statuses.shape, np.bool_), np.zeros_like(may_overflow)
    error_counts = np.zeros(batch.trial_count, np.int64)
    # A mistake-driven learner that stopped by itself has just classified every sample correctly.
    is_confirmed = (statuses == STALLED).all(axis=1) & batch.learner.tags.is_mistake_driven
    has_other_model = batch.rule in ("averaged", "voted") or problem_count > 1
    is_checked = ~is_confirmed | may_overflow | has_other_model
    if is_checked.any():
        batch, weights = _select_trials(batch, weights, is_checked)
        for rows in _split_rows(problem, weights, range(problem.train_count)):
            labels = problem.labels[batch.get_field("split_index")[:, 0], rows]
            scores = nets = compute_scores(problem, batch, weights, rows)
            predicted = predict_classes(scores, *get_score_thresholds(batch))
            error_counts[is_checked] += np.count_nonzero(predicted != labels, axis=1)
            if batch.rule not in ("online", "batch"):
                nets = estimate_nets(problem, batch, batch.model.weights, rows).reshape(
                    scores.shape
                )
            has_errors[is_checked] |= _find_runs_with_errors(batch, nets, labels)
            has_overflow[is_checked] |= ~np.isfinite(nets).all(axis=(1, 2))
    results["train_error"] = error_counts / problem.train_count
    return has_errors, has_overflow


def _select_trials(batch: Batch, weights: Floats, is_selected: Flags) -> tuple[Batch, Floats]:
    if is_selected.all():
        return batch, weights
    return batch.select_trials(is_selected), weights[is_selected.repeat(batch.binary_problem_count)]


def _find_runs_with_errors(batch: Batch, nets: Floats, labels: np.ndarray) -> Flags:
    """Return [trial, binary problem] from `nets` [trial, class or 1, row]."""
    thresholds, labels = get_thresholds(batch), labels[:, None]
    if batch.binary_problem_count > 1:
        signs = np.where(labels == np.arange(batch.binary_problem_count)[:, None], 1, -1)
        return np.asarray((predict_sign(nets, *thresholds) != signs).any(axis=2))
    return np.asarray((predict_classes(nets, *thresholds)[:, None] != labels).any(axis=2))


def _evaluate_held_out_rows(
    results: Records, problem: Problem, batch: Batch, weights: Floats, kind: str, rows: range
) -> Flags:
    """Fill in the test or the validation metrics. Return the trials whose scores overflow."""
    has_overflow = np.zeros(batch.trial_count, np.bool_)
    chunk_length = max(1, _MAX_CHUNK_SCORES // len(rows))
    for start in range(0, batch.trial_count, chunk_length):
        trials, is_selected = slice(start, start + chunk_length), np.zeros_like(has_overflow)
        is_selected[trials] = True
        selected = _select_trials(batch, weights, is_selected)
        predictions, has_overflow[trials] = _predict_rows(problem, *selected, rows)
        store_held_out_metrics(results[trials], problem.shape, kind, predictions)
    return has_overflow


def _predict_rows(
    problem: Problem, batch: Batch, weights: Floats, rows: range
) -> tuple[Predictions, Flags]:
    """Return the predictions on `rows`, and the trials that have a score that is not finite."""
    class_count = problem.shape.class_count
    is_binary = class_count == 2  # AUC ranks the scores, so they must not vary with the batch
    predicted, binary_scores, has_overflow = [], [], np.zeros(batch.trial_count, np.bool_)
    for chunk in _split_rows(problem, weights, rows):
        scores = compute_scores(problem, batch, weights, chunk, is_exact=is_binary)
        predicted.append(predict_classes(scores, *get_score_thresholds(batch)))
        has_overflow |= ~np.isfinite(scores).all(axis=(1, 2))
        if is_binary:
            binary_scores.append(
                scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]
            )
    labels = problem.labels[batch.get_field("split_index")[:, 0], rows.start : rows.stop]
    all_scores = np.hstack(binary_scores) if is_binary else None
    return Predictions(
        labels.astype(np.int64), np.hstack(predicted), all_scores, class_count
    ), has_overflow


def _split_rows(problem: Problem, weights: Floats, rows: range) -> Iterator[slice]:
    """Yield slices of `rows` whose scores and gathered features take bounded memory."""
    row_size = weights.shape[0] * weights.shape[1]
    if not problem.table.is_sparse:
        row_size = max(row_size, problem.table.feature_count)
    chunk_length = max(32, _MAX_CHUNK_SCORES // row_size)
    for start in rows[::chunk_length]:
        yield slice(start, min(start + chunk_length, rows.stop))
