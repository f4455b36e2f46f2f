"""Lay out the data of some trials for the core, and cache the latest layouts."""

import os
import threading
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
lazy import scipy.sparse

from perceptron_lab.base.arrays import Integers
from perceptron_lab.base.errors import LabError
from perceptron_lab.core.problem import Problem, Shape
from perceptron_lab.core.scaling import convert_to_dense, fit_scaling
from perceptron_lab.core.table import Table
from perceptron_lab.datasets.dataset import Dataset, Samples
from perceptron_lab.datasets.limits import MAX_FEATURES, MAX_VALUES, fits_dense_limits
from perceptron_lab.datasets.source import DataSource

_CACHE_LENGTH = 1 + (os.process_cpu_count() or 1)
# With a smaller part of the rows, the weights of the unused features cost more than a copy.
_MIN_SHARED_FRACTION = 0.1


class Layout(NamedTuple):
    """The settings that decide how data are laid out.

    `dense_reason` names the setting that needs dense rows, if there is one. If the rows are
    sparse and the learner `sees_only_nonzeros`, the table ranks its features, and may have some
    that a trial's training rows lack.
    """

    source: DataSource
    scale: str
    has_bias: bool
    multiclass: str
    dense_reason: str | None
    sees_only_nonzeros: bool

    @property
    def is_sparse(self) -> bool:
        return self.source.is_sparse and not self.dense_reason

    @property
    def shares_table(self) -> bool:
        """Whether all trials' rows are rows of one table, so that a split is a list of indices."""
        source = self.source
        if not (source.split and source.has_fixed_values and self.scale == "none"):
            return not source.fresh
        train_fraction = source.max_shape.train_count / source.whole.train.row_count
        if source.has_uniform_shape:
            return self.is_sparse or train_fraction >= 0.5
        return self.sees_only_nonzeros and train_fraction >= _MIN_SHARED_FRACTION

    @property
    def is_per_trial(self) -> bool:
        """Whether each trial needs a problem of its own."""
        if self.shares_table:
            return not self.source.has_uniform_row_counts
        return self.source.is_sparse or not self.source.has_uniform_shape

    @property
    def max_shape(self) -> Shape:
        """An upper bound on the shape of any trial's problem."""
        source, (*row_counts, feature_count) = self.source, self.source.max_shape
        pool_size = sum(row_counts)
        if source.fresh and self.shares_table:
            pool_size = sum(part.row_count for part in source.whole.parts.values())
        if (
            source.is_sparse
            and self.dense_reason
            and not fits_dense_limits(pool_size, feature_count)
        ):
            raise LabError(
                f"{self.dense_reason} needs dense rows, and these sparse data have {pool_size:,} "
                f"rows × {feature_count:,} features. The limits are {MAX_FEATURES:,} features and "
                f"{MAX_VALUES:,} values. Change that setting, or use fewer rows or features."
            )
        return self.build_shape(feature_count, row_counts, pool_size)

    def build_shape(self, feature_count: int, row_counts: list[int], pool_size: int) -> Shape:
        train_count, test_count, validation_count = row_counts
        return Shape(
            feature_count, self.has_bias, self.is_sparse, train_count, test_count, validation_count,
            pool_size, len(self.source.whole.classes), self.multiclass,
        )  # fmt: skip


_recent_problems: list[tuple[Layout, Integers, Problem]] = []
_recent_problems_lock = threading.Lock()
_shared_table_lock = threading.Lock()


def open_problem(layout: Layout, trials: Integers) -> tuple[Problem, Integers]:
    """Return a problem that holds the data of `trials`, and each trial's split index in it."""
    if not layout.source.fresh:
        trials = np.zeros_like(trials)
    distinct_trials = np.unique(trials) if layout.source.fresh else trials[:1]
    for cached_layout, cached_trials, problem in list(_recent_problems):
        if cached_layout == layout and np.isin(distinct_trials, cached_trials).all():
            return problem, np.searchsorted(cached_trials, trials)
    problem = _build_problem(layout, distinct_trials)
    with _recent_problems_lock:
        _recent_problems.append((layout, distinct_trials, problem))
        del _recent_problems[:-_CACHE_LENGTH]
    return problem, np.searchsorted(distinct_trials, trials)


def release_problem(problem: Problem) -> None:
    """Drop a problem from the cache, to free its memory before a newer one would."""
    with _recent_problems_lock:
        _recent_problems[:] = [entry for entry in _recent_problems if entry[2] is not problem]


def clear_problem_cache() -> None:
    _recent_problems.clear()
    _build_shared_table.cache_clear()


def _build_problem(layout: Layout, trials: Integers) -> Problem:
    source = layout.source
    row_counts = list(source.max_shape[:3])
    if layout.shares_table:
        with _shared_table_lock:
            table = _build_shared_table(layout._replace(multiclass="none"))
        if source.fresh:
            return _split_shared_table(layout, table, trials)
    elif layout.is_per_trial:
        (trial,) = trials
        parts = _list_parts(source.get_trial_dataset(trial))
        table, row_counts = (
            _build_table(layout, parts),
            [part.row_count if part else 0 for part in parts],
        )
    else:
        table = _build_table(layout, list(source.draw_samples(trials)))
    row_indices = np.arange(table.row_count).reshape(-1, table.pool_size)
    return Problem(
        table, row_indices, layout.build_shape(table.feature_count, row_counts, table.pool_size)
    )


def _split_shared_table(layout: Layout, table: Table, trials: Integers) -> Problem:
    """Return a split for each trial. Test and validation files follow the rows that are split."""
    source = layout.source
    train, *drawn_parts = source.draw_row_indices(trials)
    parts, start = [train], source.whole.train.row_count
    for drawn, fixed in zip(drawn_parts, _list_parts(source.whole)[1:], strict=True):
        stop = start + (fixed.row_count if fixed else 0)
        parts.append(np.hstack([drawn, np.tile(np.arange(start, stop), (len(trials), 1))]))
        start = stop
    row_counts = [part.shape[1] for part in parts]
    shape = layout.build_shape(table.feature_count, row_counts, table.pool_size)
    feature_masks = None if source.has_uniform_shape else source.find_trial_features(train)
    return Problem(table, np.hstack(parts), shape, feature_masks)


@lru_cache(maxsize=_CACHE_LENGTH)
def _build_shared_table(layout: Layout) -> Table:
    source = layout.source
    return _build_table(
        layout, _list_parts(source.encoded_whole if source.fresh else source.dataset)
    )


def _list_parts(dataset: Dataset) -> list[Samples | None]:
    return [dataset.train, dataset.test, dataset.validation]


def _build_table(layout: Layout, optional_parts: list[Samples | None]) -> Table:
    """Join the training rows and the held-out rows, and scale all as fitted on the former."""
    parts = [part for part in optional_parts if part]
    blocks: list[Any] = [part.features for part in parts]
    if not layout.is_sparse:
        blocks = list(map(convert_to_dense, blocks))
    features = blocks[0]
    if len(blocks) > 1:
        features = (
            scipy.sparse.vstack(blocks, "csr")
            if layout.is_sparse
            else np.concatenate(blocks, axis=-2)
        )
    if layout.scale != "none":
        features = fit_scaling(layout.scale, blocks[0]).apply(features)
    labels = np.concatenate([part.labels for part in parts], axis=-1)
    return Table(features, labels, parts[0].row_count, layout.has_bias, layout.sees_only_nonzeros)
