"""Sparse rows. Skipping the zeros changes no sum, so the counts equal those of dense rows."""

from typing import Any, NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Floats, Indices, Keys
from perceptron_lab.core.intrinsics import prefetch_element
from perceptron_lab.core.jit import allow_compiled_calls, compile_inline
from perceptron_lab.core.vectors import clear_vector

CHUNK_LENGTH = 8
_U = np.uint64  # unsigned indices need no check for negative values


class SparseRows(NamedTuple):
    """Each row lists its non-zeros in the order of their features.

    `columns` index the weights. Each row of them is padded to whole chunks, which makes a loop's
    length easier to predict. Padding indexes the last CHUNK_LENGTH weights, which are kept at 0:
    one for each position in a chunk, so that their updates do not wait for one another.
    """

    offsets: Keys
    columns: Indices
    value_offsets: Keys
    values: Floats  # without padding; empty if all are 1
    bias: float  # 1, or 0 without a bias


@compile_inline
def _count_entries(rows: SparseRows, row: Any) -> Any:
    return rows.value_offsets[_U(row) + _U(1)] - rows.value_offsets[row]


@compile_inline
def _get_entry(rows: SparseRows, row: Any, index: Any) -> tuple[Any, float]:
    """Return the column and the value of one of the row's non-zeros."""
    value = rows.values[rows.value_offsets[row] + _U(index)] if len(rows.values) else 1.0
    return rows.columns[rows.offsets[row] + _U(index)], value


@compile_inline
def _add_chunk_weights(rows: SparseRows, entry: Any, weights: Floats, net: float) -> float:
    """Continue the sum `net` of a row of ones over the chunk that starts at `entry`."""
    for offset in range(CHUNK_LENGTH):
        net += weights[rows.columns[entry + _U(offset)]]
    return net


@compile_inline
def _finish_binary_sum(
    rows: SparseRows, row: Any, entry: Any, weights: Floats, net: float
) -> float:
    """Continue the sum `net` of a row of ones from `entry` to its end, and add the bias."""
    while entry < rows.offsets[_U(row) + _U(1)]:
        net = _add_chunk_weights(rows, entry, weights, net)
        entry += _U(CHUNK_LENGTH)
    return float(net + weights[0] * rows.bias)


@allow_compiled_calls
def dot_row(rows: SparseRows, row: Any, weights: Floats) -> float:
    if not len(rows.values):
        return _finish_binary_sum(rows, row, rows.offsets[row], weights, 0.0)
    net = 0.0
    for index in range(_count_entries(rows, row)):
        column, value = _get_entry(rows, row, index)
        net += weights[column] * value
    return float(net + weights[0] * rows.bias)


@compile_inline
def dot_two_binary_rows(
    rows: SparseRows, first_row: Any, second_row: Any, weights: Floats
) -> tuple[float, float]:
    """Return `dot_row` of two rows of ones. Each sum proceeds while the other waits for an add."""
    first, first_stop = rows.offsets[first_row], rows.offsets[first_row + _U(1)]
    second, second_stop = rows.offsets[second_row], rows.offsets[second_row + _U(1)]
    first_net = second_net = 0.0
    while first < first_stop and second < second_stop:
        first_net = _add_chunk_weights(rows, first, weights, first_net)
        second_net = _add_chunk_weights(rows, second, weights, second_net)
        first, second = first + _U(CHUNK_LENGTH), second + _U(CHUNK_LENGTH)
    return (
        _finish_binary_sum(rows, first_row, first, weights, first_net),
        _finish_binary_sum(rows, second_row, second, weights, second_net),
    )


def estimate_row(rows: SparseRows, row: Any, weights: Floats) -> float:
    return dot_row(rows, row, weights)


def add_row(rows: SparseRows, row: Any, weights: Floats, step_size: float) -> None:
    weights[0] += step_size * rows.bias
    if len(rows.values):
        for index in range(_count_entries(rows, row)):
            column, value = _get_entry(rows, row, index)
            weights[column] += step_size * value
        return
    entry, stop = rows.offsets[row], rows.offsets[_U(row) + _U(1)]
    while entry < stop:
        for offset in range(CHUNK_LENGTH):
            weights[rows.columns[entry + _U(offset)]] += step_size
        entry += _U(CHUNK_LENGTH)
    for offset in range(CHUNK_LENGTH):
        weights[_U(len(weights) - CHUNK_LENGTH + offset)] = 0.0


def can_change_weights(rows: SparseRows, row: Any, weights: Floats, step_size: float) -> bool:
    for index in range(_count_entries(rows, row)):
        column, value = _get_entry(rows, row, index)
        if weights[column] + step_size * value != weights[column]:
            return True
    return bool(weights[0] + step_size * rows.bias != weights[0])


def prefetch_row(rows: SparseRows, visits: Indices, index: Any) -> None:
    if index + 6 < len(visits):
        later_row, row = visits[_U(index + 6)], visits[_U(index + 3)]
        prefetch_element(rows.offsets, later_row)
        for line in range(2):
            prefetch_element(rows.columns, rows.offsets[row] + _U(16 * line))
        if len(rows.values):
            prefetch_element(rows.value_offsets, later_row)
            for line in range(3):
                prefetch_element(rows.values, rows.value_offsets[row] + _U(8 * line))


def get_point(
    rows: SparseRows, row: Any, buffer: Floats, columns: Indices, is_compact: bool
) -> tuple[Floats, int]:
    """Unless `is_compact`, the table's features must not be ranked."""
    length = int(rows.bias)
    if not is_compact:
        clear_vector(buffer)
    buffer[0] = rows.bias
    for index in range(_count_entries(rows, row)):
        column, value = _get_entry(rows, row, index)
        if is_compact:
            buffer[length], columns[length] = value, column
            length += 1
        else:
            buffer[column - columns[0]] = value
    return buffer, length if is_compact else len(buffer)
