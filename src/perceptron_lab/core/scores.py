"""The model that a run returns, and its scores on the rows of its split."""

import numpy as np

from perceptron_lab.base.arrays import Floats, Integers
from perceptron_lab.core.batch import Batch
from perceptron_lab.core.net_inputs import compute_exact_nets
from perceptron_lab.core.prediction import predict_classes, predict_votes
from perceptron_lab.core.problem import Problem

_MIN_ESTIMATED_FEATURES = 32
_MAX_LOSS_VALUES = 10_000_000


def compute_returned_weights(batch: Batch) -> Floats:
    """Return [run, class row, weight]. rule=voted has no single set, so it gives the last."""
    weights, saved_weights = batch.model.weights, batch.model.saved_weights
    if batch.rule == "averaged":
        visit_counts, held_visits = _count_visits(batch)
        return np.asarray((saved_weights + held_visits * weights) / visit_counts)
    return saved_weights if batch.rule == "pocket" else weights


def _count_visits(batch: Batch) -> tuple[Integers, Integers]:
    """Return the counted visits (at least 1), and how many of them held the last weights."""
    visit_counts = np.maximum(batch.runs["visits"], 1)[:, None, None]
    return visit_counts, visit_counts - batch.runs["last_update_visit"][:, None, None]


def extract_weights(problem: Problem, batch: Batch, weights: Floats, splits: Integers) -> Floats:
    """Return `weights` without padding: bias first or, for a kernel, one per training row.

    All `splits` must have the same features.
    """
    if batch.learner.tags.is_kernel:
        pool_indices = problem.train_indices[splits, None] % problem.table.pool_size
        return np.take_along_axis(weights, pool_indices, axis=2)
    return weights.take(problem.table.get_weight_columns(problem.get_features(splits[0])), axis=-1)


def compute_nets(
    problem: Problem, batch: Batch, weights: Floats, splits: Integers, rows: slice
) -> Floats:
    """Return the exact net inputs [run, class row, row] on those `rows` of each run's split."""
    table, row_indices = problem.table, problem.row_indices[:, rows]
    if batch.learner.tags.is_kernel:
        net_indices = table.pool_size + row_indices[splits, None] % table.pool_size
        return np.take_along_axis(weights, net_indices, axis=2)
    return compute_exact_nets(table, weights, splits, row_indices)


def estimate_nets(problem: Problem, batch: Batch, weights: Floats, rows: slice) -> Floats:
    """Return net inputs that are exact wherever rounding could change a prediction."""
    table, splits = problem.table, batch.runs["split_index"]
    is_wide_and_dense = table.feature_count >= _MIN_ESTIMATED_FEATURES and not table.is_sparse
    if batch.learner.tags.is_kernel or not is_wide_and_dense or len(problem.row_indices) > 1:
        return compute_nets(problem, batch, weights, splits, rows)
    row_indices, planes = problem.row_indices[:, rows], weights.reshape(-1, table.width)
    nets: Floats = (planes @ table.rows.values[row_indices[0]].T).reshape(*weights.shape[:2], -1)
    norms = np.sqrt((planes**2).sum(axis=1)).reshape(batch.trial_count, -1).max(axis=1) + 1e-100
    error_bounds = (norms * table.max_norm * table.width * 2.0**-49)[:, None, None]
    trial_nets = nets.reshape(batch.trial_count, -1, nets.shape[2])
    is_certain = (np.abs(trial_nets - get_thresholds(batch)[0]) > error_bounds).all(axis=(0, 1))
    if trial_nets.shape[1] > 1:
        is_contender = trial_nets >= trial_nets.max(axis=1, keepdims=True) - error_bounds
        is_certain &= (is_contender.sum(axis=1) == 1).all(axis=0)
    if not is_certain.all():
        uncertain_rows = row_indices[:, ~is_certain]
        nets[..., ~is_certain] = compute_exact_nets(table, weights, splits, uncertain_rows)
    return nets


def compute_scores(
    problem: Problem, batch: Batch, weights: Floats, rows: slice, is_exact: bool = False
) -> Floats:
    """Return [trial, class or 1, row]: the net inputs of `weights`, or the mean votes."""
    if is_exact:
        scores = compute_nets(problem, batch, weights, batch.runs["split_index"], rows)
    else:
        scores = estimate_nets(problem, batch, weights, rows)
    if batch.rule == "voted":
        thresholds = (each.repeat(batch.binary_problem_count, 0) for each in get_thresholds(batch))
        visit_counts, held_visits = _count_visits(batch)
        last_votes = held_visits * predict_votes(scores, *thresholds)
        scores = (batch.model.votes[..., rows] + last_votes) / visit_counts
    return scores.reshape(batch.trial_count, -1, scores.shape[2])


def get_thresholds(batch: Batch) -> tuple[Floats, Floats]:
    """Return the positive and the negative threshold on the net input, each [trial, 1, 1]."""
    runs = batch.runs[:: batch.binary_problem_count]
    return runs["positive_threshold"][:, None, None], runs["negative_threshold"][:, None, None]


def get_score_thresholds(batch: Batch) -> tuple[Floats, Floats]:
    """Return the same for the returned model. A vote has the threshold 0, and the run's tie."""
    if batch.rule != "voted":
        return get_thresholds(batch)
    tie, below_zero = batch.get_field("tie")[:, :1, None], np.nextafter(0, -1)
    return np.where(tie > 0, below_zero, 0.0), np.where(tie < 0, below_zero, 0.0)


def compute_losses(problem: Problem, batch: Batch, snapshots: Floats) -> tuple[Floats, Integers]:
    """Return the perceptron loss and the error count of each snapshot of a one-trial batch.

    `snapshots` is [snapshot, run, class row, weight]. The loss is the sum of how far each
    sample's margin is below 0.
    """
    split_index, rows = batch.runs["split_index"][0], slice(problem.train_count)
    labels = problem.labels[split_index, rows].astype(np.int64)
    chunk_length = max(1, _MAX_LOSS_VALUES // (problem.shape.class_count * len(labels)))
    losses, error_counts = [], []
    for start in range(0, len(snapshots), chunk_length):
        chunk = snapshots[start : start + chunk_length]
        weights = chunk.reshape(-1, *chunk.shape[2:])
        nets = compute_nets(problem, batch, weights, np.full(len(weights), split_index), rows)
        nets = nets.reshape(len(chunk), -1, len(labels))
        error_counts.append((predict_classes(nets, *get_thresholds(batch)) != labels).sum(axis=1))
        if problem.is_joint:
            margins = (nets[:, labels, np.arange(len(labels))] - nets.max(axis=1))[:, None]
        else:
            margins = np.where(labels == batch.runs["positive_label"][:, None], nets, -nets)
        losses.append(np.maximum(-margins, 0).sum(axis=(1, 2)))
    return np.concatenate(losses), np.concatenate(error_counts)
