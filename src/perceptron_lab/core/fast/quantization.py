"""A small copy of dense rows to estimate net inputs from, and bounds on those estimates' errors."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron_lab.base.arrays import Float32s, Floats, allocate_aligned
from perceptron_lab.core.intrinsics import prefetch_element
from perceptron_lab.core.jit import (
    compile_counting,
    compile_entry,
    compile_estimate,
    compile_inline,
)
from perceptron_lab.core.table import Table
from perceptron_lab.core.vectors import estimate_dot

BOUND_INTERVAL = 256  # visits between two measurements of the weights' norm
_ANY_WIDTH: tuple[int, ...] = (0,)
_MAX_FIXED_WIDTH = 128
_CACHE_BYTES = 300_000
_NEGLIGIBLE_LOSS = 2.0**-20


class QuantizedRows(NamedTuple):
    """Row r is approximately `scale` · `values[r * width:][:width]`."""

    values: NDArray[Any]
    scale: float
    quantization_error: float  # of any estimate with float32 weights of norm 1
    max_norm: float
    is_exact: bool  # bytes that lose nothing
    line_length: int  # the values in a cache line, if prefetching pays; else 0


def is_float32_safe(table: Table) -> bool:
    """Return whether the rows can be scaled into float32's range."""
    return 1e-50 < table.max_norm < 1e50


def quantize_rows(table: Table, reuse_count: int) -> QuantizedRows:
    """Use float32 if that fits the processor's cache, else lossless bytes, else 16 bits.

    `reuse_count` is how often a row is summed once it has been fetched.
    """
    values, max_value = table.rows.values, max(table.max_abs_value, table.has_bias)
    if 4 * values.size <= reuse_count * _CACHE_BYTES:
        return _quantize_as(table, values, np.float32, compute_byte_scale(table))
    if table.features.min() >= 0:
        max_error = bound_quantization_error(table, _NEGLIGIBLE_LOSS)
        for scale in (compute_byte_scale(table), max_value / 255):
            if _quantize_as(table, values[:64], np.uint8, scale).quantization_error <= max_error:
                quantized = _quantize_as(table, values, np.uint8, scale)
                if quantized.quantization_error <= max_error:
                    return quantized
    return _quantize_as(table, values, np.int16, max_value / 32767)


def compute_byte_scale(table: Table) -> float:
    """Return the smallest power of two of which no value in a row is more than 255."""
    return float(2.0 ** math.ceil(math.log2(max(table.max_abs_value, table.has_bias) / 255)))


def bound_quantization_error(table: Table, relative_loss: float) -> float:
    """Add to the copy's `relative_loss` what a float32 sum in any order can lose."""
    summation_loss = math.expm1((table.width + 8) * 2.0**-24)
    return table.max_norm * (relative_loss + (1 + relative_loss) * summation_loss)


def precompile_quantization() -> None:
    for dtype in (np.float32, np.uint8, np.int16):
        _fill_quantized(np.zeros((1, 1), dtype), np.zeros((1, 1)), 1.0, True)


def _quantize_as(table: Table, rows: Floats, dtype: Any, scale: float) -> QuantizedRows:
    values = allocate_aligned(*rows.shape, dtype=dtype)
    loss = math.sqrt(_fill_quantized(values, rows, scale, dtype is not np.float32))
    is_exact = dtype is np.uint8 and loss == 0 and math.frexp(scale)[0] == 0.5
    line_length = 64 // values.itemsize if values.nbytes > 3 * _CACHE_BYTES else 0
    error = bound_quantization_error(table, loss / table.max_norm)
    return QuantizedRows(values.ravel(), scale, error, table.max_norm, is_exact, line_length)


@compile_entry("the quantized rows")
def _fill_quantized(values: Any, rows: Floats, scale: float, is_integer: bool) -> float:
    """Return the largest squared distance between a row and its copy."""
    max_distance, inverse_scale = 0.0, 1 / scale
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            scaled = rows[row, column] * inverse_scale
            values[row, column] = np.int32(np.rint(scaled)) if is_integer else scaled
        max_distance = max(max_distance, _measure_distance(values[row], rows[row], scale))
    return max_distance


@compile_estimate
def _measure_distance(values: Any, row: Floats, scale: float) -> float:
    squared_distance, differs = 0.0, False
    for column in range(len(row)):
        difference = row[column] - scale * np.float64(values[column])
        squared_distance += difference * difference
        differs |= difference != 0
    return squared_distance + (1e-300 if differs else 0.0)  # a square can underflow


def encode_width(table: Table) -> tuple[int, ...]:
    """Return a tuple as long as the columns to sum, or of length 1 if those are many.

    Numba compiles for each length of a tuple, and can then unroll the loops over a row.
    """
    if table.width > _MAX_FIXED_WIDTH:
        return _ANY_WIDTH
    return (0,) * (1 + table.feature_count if table.feature_count in (4, 32, 64) else table.width)


@compile_inline
def decode_width(width_code: tuple[int, ...], rows: Floats) -> int:
    """Return the padded width, as a compile-time constant unless the code has length 1."""
    length = len(width_code)
    return rows.shape[1] if length == 1 else length + length % 2 * (3 if length < 8 else 7)


@compile_inline
def estimate_quantized_net(
    weights: Float32s, weight_offset: Any, values: Any, row_offset: Any, width_code: Any, width: Any
) -> Any:
    even_count = width if len(width_code) == 1 else np.uint64(len(width_code) // 2 * 2)
    net = _sum_float32_products(weights, weight_offset, values, row_offset, np.int64(even_count))
    if len(width_code) > 1 and len(width_code) % 2:
        net += weights[weight_offset + even_count] * np.float32(values[row_offset + even_count])
    return net


@compile_estimate
def _sum_float32_products(
    weights: Float32s, weight_offset: Any, values: Any, row_offset: Any, count: Any
) -> Any:
    """A function of its own is vectorised before `count` is known. Else it is only unrolled."""
    net = np.float32(0)
    for column in range(count):
        index = np.uint64(column)
        net += weights[weight_offset + index] * np.float32(values[row_offset + index])
    return net


@compile_counting
def multiply_first_rows(row_count: int, left: Float32s, right: Float32s, product: Float32s) -> None:
    """Write the product of the first `row_count` rows of `left` with `right`, by BLAS."""
    np.dot(left[:row_count], right, product[:row_count])


@compile_inline
def bound_future_error(
    quantized: QuantizedRows, weights: Floats, learning_rate: float, threshold: float
) -> float:
    """Return how far an estimate can err in the next BOUND_INTERVAL visits, in quantized units.

    As in Novikoff's proof, a mistake adds at most (lr · ‖row‖)² + 2 · lr · threshold to ‖w‖².
    """
    growth = (learning_rate * quantized.max_norm) ** 2 + 2 * learning_rate * threshold
    norm_bound = 1.01 * math.sqrt(estimate_dot(weights, weights) + BOUND_INTERVAL * growth)
    error = norm_bound * quantized.quantization_error + threshold * 2.0**-22
    return error / quantized.scale + 1e-30 if norm_bound < 1e28 else math.inf


@compile_inline
def prefetch_quantized_row(quantized: QuantizedRows, row_offset: Any, width: Any) -> None:
    index = row_offset
    while index < row_offset + width:
        prefetch_element(quantized.values, index)
        index += np.uint64(quantized.line_length)


@compile_inline
def add_row_to_both(
    weights: Floats,
    float32_weights: Float32s,
    step_size: float,
    rows: Floats,
    quantized: QuantizedRows,
    row_offset: Any,
    width: Any,
) -> None:
    """Update the weights and their float32 copy. An exact quantized row is nearer in memory."""
    if quantized.is_exact:
        for column in range(width):
            value = quantized.scale * quantized.values[row_offset + column]
            weights[column] = float32_weights[column] = weights[column] + step_size * value
    else:
        for column in range(width):
            value = rows[row_offset + column]
            weights[column] = float32_weights[column] = weights[column] + step_size * value
