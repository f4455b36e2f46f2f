"""Sparse rows in a form from which a net input is estimated quickly.

An estimate is a few independent sums over narrow indices and float32 values. The number of loads
limits its speed, so the indices are loaded in pairs.
"""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import csr_array

from perceptron_lab.base.arrays import Float32s, Floats, allocate_aligned
from perceptron_lab.core.context import compute_error_factor
from perceptron_lab.core.intrinsics import prefetch_element
from perceptron_lab.core.jit import compile_inline
from perceptron_lab.core.rows.sparse import CHUNK_LENGTH, SparseRows
from perceptron_lab.core.table import Table, build_sparse_rows

_U = np.uint64  # unsigned indices need no check for negative values
_LINE_BYTES = 64
_MAX_PREFETCHED_BYTES = 256  # the processor fetches the rest of a longer row by itself
_MAX_MEAN_COUNT = 2  # a value costs about as much as a repeated index
_CHECKED_VALUES = 1 << 15  # at a time, within the processor's cache


class CompactRows(NamedTuple):
    rows: SparseRows  # with uint16 columns where that is enough
    column_pairs: Any  # a view of the columns
    values: Float32s  # padded as the columns are; empty if all are 1
    error_factor: float  # times ‖weights‖, bounds an estimate's error
    column_bytes: int  # to prefetch for a row
    value_bytes: int


def build_compact_rows(table: Table) -> CompactRows:
    rows, error_factor = table.rows, compute_error_factor(table)
    values = allocate_aligned(len(rows.columns) if len(rows.values) else 0, dtype=np.float32)
    if len(values):
        values[rows.columns <= table.feature_count] = rows.values
        error_factor += table.max_norm * 2.0**-23  # twice the rounding to float32
    return _create_compact_rows(table, rows, values, error_factor)


def build_unary_rows(table: Table) -> CompactRows | None:
    """Return rows of ones that list a column k times for a value k, if all are small counts.

    They stand for the table's rows only where no sum is rounded, so they declare no error.
    """
    rows, matrix = table.rows, table.features
    if len(counts := rows.values):
        if not (counts.min() >= 0 and counts.mean() <= _MAX_MEAN_COUNT and are_integers(counts)):
            return None
        indices = matrix.indices.repeat(counts.astype(np.intp))
        lengths = matrix @ np.ones(table.feature_count)
        offsets = np.cumulative_sum(lengths, dtype=np.int32, include_initial=True)
        repeated = csr_array((np.ones(len(indices), np.int8), indices, offsets), matrix.shape)
        rows = build_sparse_rows(table, repeated)
    return _create_compact_rows(table, rows, np.empty(0, np.float32), error_factor=0.0)


def are_integers(values: Floats) -> bool:
    chunks = np.array_split(values.ravel(), 1 + values.size // _CHECKED_VALUES)
    return all((np.rint(chunk) == chunk).all() for chunk in chunks)


def _create_compact_rows(
    table: Table, rows: SparseRows, values: Float32s, error_factor: float
) -> CompactRows:
    if table.width <= 2**16:
        rows = rows._replace(columns=rows.columns.astype(np.uint16))
    column_pairs = rows.columns.view(f"u{2 * rows.columns.itemsize}")
    column_bytes, value_bytes = (
        min(array.nbytes // table.row_count, _MAX_PREFETCHED_BYTES)
        for array in (rows.columns, values)
    )
    return CompactRows(rows, column_pairs, values, error_factor, column_bytes, value_bytes)


@compile_inline
def prefetch_compact_row(compact: CompactRows, row: Any) -> None:
    """Ask for a row of the mean length: a loop over its own length would be mispredicted."""
    columns, start = compact.rows.columns, compact.rows.offsets[row]
    _prefetch_lines(columns, start, np.iinfo(columns.dtype).bits // 8, compact.column_bytes)
    if len(compact.values):
        _prefetch_lines(compact.values, start, 4, compact.value_bytes)


@compile_inline
def _prefetch_lines(array: Any, start: Any, item_bytes: int, byte_count: int) -> None:
    """Cover `byte_count` bytes from `array[start]`, two cache lines at a time."""
    line_length = _U(_LINE_BYTES // item_bytes)
    while True:
        prefetch_element(array, start)
        prefetch_element(array, start + line_length)
        start, byte_count = start + _U(2) * line_length, byte_count - 2 * _LINE_BYTES
        if byte_count <= 0:
            return


@compile_inline
def estimate_compact_row(compact: CompactRows, row: Any, weights: Any, net: Any) -> Any:
    """Add the row's products to `net`, in the type of `weights`."""
    pair, stop = compact.rows.offsets[row] // _U(2), compact.rows.offsets[row + _U(1)] // _U(2)
    if len(compact.values):
        while pair < stop:
            second_half = _sum_products(compact, pair + _U(2), weights)
            net += _sum_products(compact, pair, weights) + second_half
            pair += _U(CHUNK_LENGTH // 2)
        return net
    while pair < stop:
        net += _sum_weights(compact, pair, weights) + _sum_weights(compact, pair + _U(2), weights)
        pair += _U(CHUNK_LENGTH // 2)
    return net


@compile_inline
def _gather_weights(compact: CompactRows, pair: Any, weights: Any) -> tuple[Any, Any, Any, Any]:
    """Return the weights of two pairs of columns. A pair's first column is in its low bits."""
    column_type = np.iinfo(compact.rows.columns.dtype)
    mask, shift = _U(column_type.max), _U(column_type.bits)
    low, high = compact.column_pairs[pair], compact.column_pairs[pair + _U(1)]
    return weights[low & mask], weights[low >> shift], weights[high & mask], weights[high >> shift]


@compile_inline
def _sum_weights(compact: CompactRows, pair: Any, weights: Any) -> Any:
    a, b, c, d = _gather_weights(compact, pair, weights)
    return (a + b) + (c + d)


@compile_inline
def _sum_products(compact: CompactRows, pair: Any, weights: Any) -> Any:
    a, b, c, d = _gather_weights(compact, pair, weights)
    values, entry = compact.values, _U(2) * pair
    first_sum = a * values[entry] + b * values[entry + _U(1)]
    return first_sum + (c * values[entry + _U(2)] + d * values[entry + _U(3)])
