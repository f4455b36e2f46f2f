"""Predict from a trained model, with the rounding of training. Weights are in training units."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Floats, Integers
from perceptron_lab.base.predictions import TIE
lazy from perceptron_lab.core.net_inputs import compute_exact_nets
lazy from perceptron_lab.core.rule import predict_sign
lazy from perceptron_lab.core.table import Table

_MAX_CHUNK_VALUES = 4_000_000


class Voters(NamedTuple):
    """The successive weights of rule=voted. Each votes once for every visit that held it.

    A kernel's voters are stored as updates: voter v is the one before it in its binary problem,
    plus `kernel_steps[v]` on one training row's coefficient. Under multiclass=joint the step is
    added for one class and subtracted for the competing class.
    """

    counts: Integers
    binary_problems: Integers  # the class of each voter under one_vs_rest, else 0
    weights: Floats  # [voter, class row, weight]; empty for a kernel
    kernel_updates: Integers  # [voter, (training row, class row, competing class or −1)]
    kernel_steps: Floats


class TrainedModel(NamedTuple):
    """`weights` are [class or 1, weight], as in trials.parquet."""

    weights: Floats
    voters: Voters | None = None
    classifier: Any = None


def predict_classes(scores: Floats, positive_threshold: Any, negative_threshold: Any) -> Integers:
    """Turn [trial, class or 1, row] into class indices [trial, row], or TIE."""
    if scores.shape[1] > 1:
        return np.asarray(scores.argmax(axis=1))
    signs = predict_sign(scores, positive_threshold, negative_threshold)[:, 0]
    return np.asarray((signs > 0) + np.int8(TIE) * (signs == 0))


def predict_votes(nets: Floats, positive_threshold: Any, negative_threshold: Any) -> Integers:
    """Turn [voter, class row, row] into votes: ±1 or 0 for two classes, else 1 for the top one."""
    if nets.shape[1] > 1:
        return np.asarray(nets.argmax(axis=1, keepdims=True) == np.arange(nets.shape[1])[:, None])
    return np.asarray(predict_sign(nets, positive_threshold, negative_threshold))


def compute_net_inputs(weights: Floats, features: Any, has_bias: bool) -> Floats:
    """Return [class or 1, row] for dense or CSR `features`."""
    return np.asarray(_compute_table_nets(_build_table(features, has_bias), weights[None])[0])


def compute_linear_votes(
    voters: Voters, features: Any, has_bias: bool, thresholds: tuple[float, float]
) -> Floats:
    """Return the mean votes [class or 1, row] for dense or CSR `features`."""
    table, class_row_count = _build_table(features, has_bias), voters.weights.shape[1]
    totals = np.zeros((voters.binary_problems.max() + 1, class_row_count, table.row_count))
    voter_size = class_row_count * max(table.row_count, table.width)
    for problem, indices in _iter_voter_chunks(voters, voter_size):
        votes = predict_votes(_compute_table_nets(table, voters.weights[indices]), *thresholds)
        totals[problem] += np.tensordot(voters.counts[indices].astype(float), votes, 1)
    return _average_votes(voters, totals)


def compute_kernel_votes(
    voters: Voters,
    support: Integers,
    kernel_values: Floats,
    class_row_count: int,
    thresholds: tuple[float, float],
) -> Floats:
    """Return the mean votes [class or 1, row] from `kernel_values` [row of `support`, row]."""
    problem_count = voters.binary_problems.max() + 1
    shape = problem_count, class_row_count if problem_count == 1 else 1, kernel_values.shape[1]
    totals, last_nets = np.zeros(shape), np.zeros(shape)
    for problem, indices in _iter_voter_chunks(voters, totals[0].size):
        rows, class_rows, competing_classes = voters.kernel_updates[indices].T
        changes = voters.kernel_steps[indices, None] * kernel_values[support.searchsorted(rows)]
        nets, voter_range = np.zeros((len(indices), *shape[1:])), np.arange(len(indices))
        if shape[1] > 1:
            nets[voter_range, competing_classes] = -changes
        nets[voter_range, class_rows] = changes
        nets[0] += last_nets[problem]
        last_nets[problem] = np.cumsum(nets, axis=0, out=nets)[-1]
        votes = predict_votes(nets, *thresholds)
        totals[problem] += np.tensordot(voters.counts[indices].astype(float), votes, 1)
    return _average_votes(voters, totals)


def _iter_voter_chunks(voters: Voters, voter_size: int) -> Iterator[tuple[int, Integers]]:
    """Yield each binary problem with its voters' indices, in order and a few at a time."""
    chunk_length = max(1, _MAX_CHUNK_VALUES // max(voter_size, 1))
    for problem in range(voters.binary_problems.max() + 1):
        indices = np.flatnonzero(voters.binary_problems == problem)
        for start in range(0, len(indices), chunk_length):
            yield problem, indices[start : start + chunk_length]


def _average_votes(voters: Voters, totals: Floats) -> Floats:
    vote_counts = np.bincount(voters.binary_problems, voters.counts)
    return np.concatenate(totals / vote_counts[:, None, None])


def _build_table(features: Any, has_bias: bool) -> Table:
    return Table(features, np.zeros(features.shape[0]), 0, has_bias)


def _compute_table_nets(table: Table, weights: Floats) -> Floats:
    padded = np.zeros((*weights.shape[:2], table.width))
    padded[..., table.get_weight_columns()] = weights
    all_rows = np.arange(table.row_count, dtype=np.uint32)[None]
    return compute_exact_nets(table, padded, np.zeros(len(weights), np.int64), all_rows)
