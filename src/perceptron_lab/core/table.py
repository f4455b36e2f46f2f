"""Labelled rows, laid out for compiled code."""

import threading
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, cast

import numpy as np

from perceptron_lab.base.arrays import (
    Floats,
    Indices,
    Integers,
    allocate_aligned,
    round_up_to_vector,
)
from perceptron_lab.core.jit import compile_entry
from perceptron_lab.core.rows import DenseRows, Rows, SparseRows, add_row, dot_row
from perceptron_lab.core.rows.sparse import CHUNK_LENGTH

_RANKED_ENTRIES_PER_FEATURE = 8  # a sample is enough to find the frequent features


class Memoizer:
    def __init__(self) -> None:
        self._values: dict[tuple[Any, ...], Any] = {}
        self._lock = threading.RLock()

    def get_cached[T](self, build: Callable[..., T], *arguments: Hashable) -> T:
        """Return `build(self, *arguments)`, which is computed once and shared between threads."""
        with self._lock:
            if (key := (build, *arguments)) not in self._values:
                self._values[key] = build(self, *arguments)
            return cast(T, self._values[key])


def compute_row_width(feature_count: int, is_sparse: bool) -> int:
    """Return the length of a row of weights: the bias, the features, then padding."""
    if is_sparse:
        return round_up_to_vector(1 + feature_count) + CHUNK_LENGTH  # see SparseRows
    # Few dense widths are in use, because the float32 filter is compiled for each.
    if feature_count in (32, 64):
        return feature_count + 8
    widths = (width for width in (4, 8, 16, 32, 64) if width > feature_count)
    return next(widths, (feature_count + 32) // 32 * 32)


class Table(Memoizer):
    """Rows in pools of equal size: one pool that all trials share, or one for each trial.

    `features` is dense [pool, row, feature], or one pool as a CSR matrix with sorted indices.
    Rows are numbered through all pools. The first `trainable_count` of a pool may be trained on.

    Feature f has its weight at `feature_columns[f]`. That is 1 + f unless `ranks_features`, which
    sorts a sparse table's weights by frequency, so that most reads hit the processor's cache.
    """

    def __init__(
        self,
        features: Any,
        labels: Any,
        trainable_count: int,
        has_bias: bool,
        ranks_features: bool = False,
    ) -> None:
        super().__init__()
        self.is_sparse = not isinstance(features, np.ndarray)
        self.pool_size, self.feature_count = features.shape[-2:]
        self.features = features if self.is_sparse else features.reshape(-1, self.feature_count)
        self.labels: Indices = np.array(labels, np.uint32).ravel()
        self.row_count = len(self.labels)
        self.trainable_count, self.has_bias = trainable_count, has_bias
        self.width = compute_row_width(self.feature_count, self.is_sparse)
        self.feature_columns = np.arange(1, 1 + self.feature_count, dtype=np.uint32)
        if ranks_features:
            self.feature_columns[_sort_by_frequency(features)] = self.feature_columns.copy()

    @property
    def rows(self) -> Any:
        """DenseRows, or SparseRows."""
        return self.get_cached(build_sparse_rows if self.is_sparse else _build_dense_rows)

    @cached_property
    def squared_norms(self) -> Floats:
        """‖p‖² of each row, bias included, summed as a net input is."""
        squared_norms = np.empty(self.row_count)
        _fill_squared_norms(squared_norms, self.rows, np.zeros(self.width))
        return squared_norms

    @cached_property
    def max_norm(self) -> float:
        """No row is longer. The small term keeps that true where squares underflow."""
        values = self.rows.values
        squares = self.squared_norms if self.is_sparse else np.einsum("rf,rf->r", values, values)
        return float(np.sqrt(squares.max())) + 1e-100

    @cached_property
    def max_abs_value(self) -> float:
        values = self.features.data if self.is_sparse else self.features
        return float(max(values.max(initial=0), -values.min(initial=0)))

    def get_weight_columns(self, features: Any = slice(None)) -> Integers:
        """Return the columns of the bias, if there is one, and of the weights of `features`."""
        return np.append(0, self.feature_columns[features])[1 - self.has_bias :]

    def gather_features(self, row_indices: Any) -> Floats:
        """Return dense features of the shape [*row_indices.shape, feature]."""
        if not self.is_sparse:
            return np.asarray(self.features[row_indices])
        features: Floats = self.features[row_indices.ravel()].toarray()
        return features.reshape(*row_indices.shape, -1)


def _sort_by_frequency(matrix: Any) -> Any:
    sample_size = 1 + _RANKED_ENTRIES_PER_FEATURE * matrix.shape[1]
    sample = matrix.indices[:: 1 + matrix.nnz // sample_size]
    return np.argsort(-np.bincount(sample, minlength=matrix.shape[1]), kind="stable")


def _build_dense_rows(table: Table) -> DenseRows:
    values: Floats = allocate_aligned(table.row_count, table.width)
    values[:, 0], values[:, 1 : 1 + table.feature_count] = table.has_bias, table.features
    return DenseRows(values, table.feature_count)


def build_sparse_rows(table: Table, matrix: Any = None) -> SparseRows:
    """Lay out the table's features, or another CSR `matrix` with the same columns."""
    matrix = table.features if matrix is None else matrix
    chunk_counts = -(-np.diff(matrix.indptr) // CHUNK_LENGTH)
    offsets = np.cumulative_sum(CHUNK_LENGTH * chunk_counts, dtype=np.uint64, include_initial=True)
    columns = allocate_aligned(int(offsets[-1]), dtype=np.uint32)
    columns.reshape(-1, CHUNK_LENGTH)[:] = np.arange(table.width - CHUNK_LENGTH, table.width)
    values = np.empty(0) if (matrix.data == 1).all() else matrix.data
    values = np.require(values, np.float64, ["C", "W"])
    rows = SparseRows(
        offsets, columns, matrix.indptr.astype(np.uint64), values, float(table.has_bias)
    )
    features = np.require(matrix.indices, np.int32, ["C", "W"]).view(np.uint32)
    _fill_columns(rows, features, table.feature_columns)
    return rows


@compile_entry("the layout of sparse rows")
def _fill_columns(rows: SparseRows, features: Indices, feature_columns: Indices) -> None:
    for row in range(len(rows.offsets) - 1):
        shift = rows.offsets[row] - rows.value_offsets[row]
        for entry in range(rows.value_offsets[row], rows.value_offsets[row + 1]):
            rows.columns[entry + shift] = feature_columns[features[entry]]


@compile_entry("the row norms")
def _fill_squared_norms(squared_norms: Floats, rows: Rows, zeros: Floats) -> None:
    for row in range(len(squared_norms)):
        add_row(rows, row, zeros, 1.0)
        squared_norms[row] = dot_row(rows, row, zeros)
        add_row(rows, row, zeros, -1.0)
