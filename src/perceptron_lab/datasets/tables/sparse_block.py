"""The features of a sparse source: one CSR matrix, with no Python object for each column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy from scipy import sparse

from perceptron_lab.base.arrays import Flags, Floats, Integers
from perceptron_lab.base.errors import LabError
from perceptron_lab.datasets import limits
from perceptron_lab.datasets.columns import NumberedNames, select_names
from perceptron_lab.datasets.matrices import FeatureMatrix
from perceptron_lab.datasets.tables.messages import format_items

COLUMN_PREFIX = "column "  # for a matrix, whose columns count from 1
FEATURE_PREFIX = "feature "  # for index:value pairs, which keep the file's indices
_MAX_SMALL_SIZE = 100_000
_MIN_DENSE_FILL = 0.25

type _CsrMatrix = sparse.csr_array  # an alias is evaluated lazily, so it does not import SciPy


@dataclass(frozen=True, eq=False)
class SparseBlock:
    matrix: _CsrMatrix  # float64, with sorted indices and no duplicates
    names: Sequence[str]
    is_vocabulary: bool = False  # a column exists only because some row has a value in it
    declared_width: int | None = None  # None where the source omits columns of zeros

    def find_column(self, reference: str | int, option: str) -> int:
        """Return the index of the column with this name, or else at this 1-based position."""
        text, width = str(reference), len(self.names)
        for name in (text, text.lower()):
            if name in self.names:
                return self.names.index(name)
        if text.removeprefix("-").isdecimal() and 0 < abs(int(text)) <= width:
            return int(text) - 1 if int(text) > 0 else width + int(text)
        raise LabError(
            f"{option}={text} is not a column. Give a number from 1 to {width} or a name: "
            f"{format_items(self.names)}."
        )

    def select_columns(self, indices: Integers) -> SparseBlock:
        matrix = self.matrix[:, indices]
        matrix.sort_indices()
        return replace(self, matrix=matrix, names=select_names(self.names, indices))

    def align_columns(self, names: Sequence[str], is_vocabulary: bool) -> SparseBlock:
        """Return these rows with the training columns `names`: others are dropped or all zeros.

        Columns are matched by name if both sides have names, and otherwise by position.
        """
        if isinstance(names, NumberedNames) or isinstance(self.names, NumberedNames):
            source_keys, target_keys = self._get_position_keys(names, is_vocabulary)
        else:
            source_keys, target_keys = (pa.array(n, pa.string()) for n in (self.names, names))
        targets = pc.index_in(pa.array(source_keys), pa.array(target_keys))
        sources = np.flatnonzero(targets.is_valid())
        if self.declared_width is not None and not self.is_vocabulary and len(sources) < len(names):
            absent = sorted({*names} - {*self.names})
            raise LabError(f"It lacks the training columns {format_items(absent)}.")
        # Multiplying by a 0/1 selection matrix is exact, and costs the non-zeros.
        entries = np.ones(len(sources)), (sources, targets.drop_null().to_numpy())
        matrix = self.matrix @ sparse.csr_array(entries, shape=(len(self.names), len(names)))
        matrix.sort_indices()
        return SparseBlock(matrix, names, is_vocabulary)

    def _get_position_keys(self, names: Sequence[str], is_vocabulary: bool) -> tuple[Any, Any]:
        """Return keys for this block's columns and for `names`, equal where the columns match."""
        if self.is_vocabulary and not isinstance(self.names, NumberedNames):
            raise LabError("Its features have names, but the training features are numbered.")
        if is_vocabulary and not isinstance(names, NumberedNames):
            raise LabError(
                f"Its features are numbered, but the training features have names: "
                f"{format_items(names, 3)}."
            )
        positions = _get_positions(names)
        width = int(positions.max(initial=-1)) + 1
        is_complete = width == len(names) and not is_vocabulary
        if self.declared_width is not None and (
            self.declared_width < width or (is_complete and self.declared_width > width)
        ):
            raise LabError(
                f"It has {self.declared_width:,} feature columns, but the training data has "
                f"{width:,}."
            )
        match self.names, names:
            case NumberedNames() as own, NumberedNames() as other if own.prefix == other.prefix:
                return own.numbers, other.numbers
        return _get_positions(self.names), positions

    def find_missing_rows(self, row_numbers: Any) -> Flags:
        """Return which rows hold a NaN. An infinite value is an error."""
        values = self.matrix.data
        entries = np.flatnonzero(~np.isfinite(values))
        rows = np.searchsorted(self.matrix.indptr, entries, side="right") - 1
        if (is_infinite := np.isinf(values[entries])).any():
            first = np.argmax(is_infinite)
            name = self.names[self.matrix.indices[entries[first]]]
            raise LabError(
                f"Row {row_numbers[rows[first]]}, {name!r}: the value is infinite. Correct it or "
                "delete the row."
            )
        has_nan = np.zeros(self.matrix.shape[0], np.bool_)
        has_nan[rows] = True
        return has_nan

    def is_better_dense(self) -> bool:
        """Return whether the matrix is small or mostly filled, so that dense rows train faster."""
        row_count, width = self.matrix.shape
        size = row_count * width
        is_cheap = size <= _MAX_SMALL_SIZE or self.matrix.nnz >= _MIN_DENSE_FILL * size
        return is_cheap and not self.is_vocabulary and limits.fits_dense_limits(row_count, width)

    def get_features(self, is_dense: bool) -> FeatureMatrix:
        if not is_dense:
            return self.matrix
        limits.check_size(*self.matrix.shape)
        return self.matrix.toarray()


def convert_sparse_matrix(matrix: Any) -> SparseBlock:
    """Convert any SciPy sparse matrix, without modifying it. Duplicate entries are summed."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise LabError(
            f"A sparse matrix must be 2-D and hold real numbers. Got shape {matrix.shape} and "
            f"dtype {matrix.dtype}."
        )
    row_count, width = matrix.shape
    limits.check_sparse_size(row_count, 0, matrix.nnz)
    matrix = sparse.csr_array(matrix, dtype=np.float64)
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    arrays = matrix.data, matrix.indices, matrix.indptr
    block = build_numbered_block(*arrays, range(width), COLUMN_PREFIX, name_offset=1)
    return replace(block, declared_width=width)


def build_numbered_block(
    values: Floats,
    keys: NDArray[Any],
    row_offsets: NDArray[Any],
    key_range: range,
    prefix: str,
    name_offset: int = 0,
) -> SparseBlock:
    """Build a block from CSR arrays whose integer `keys` ascend within each row.

    Each key of `key_range` gets a column, named `prefix + str(key + name_offset)`. Where those are
    too many, as for hashed features, only the keys in use do.
    """
    is_vocabulary = key_range.stop - key_range.start > limits.MAX_FEATURES
    if is_vocabulary:
        numbers, indices = _rank_keys(keys)
        pa.default_memory_pool().release_unused()  # or it would keep several copies' worth
    else:
        numbers = np.arange(key_range.start, key_range.stop)
        indices = np.subtract(keys, key_range.start, dtype=np.int32, casting="unsafe")
    matrix = build_csr_matrix(values, indices, row_offsets, len(numbers))
    return SparseBlock(matrix, NumberedNames(prefix, numbers + name_offset), is_vocabulary)


def _rank_keys(keys: NDArray[Any]) -> tuple[Integers, NDArray[np.int32]]:
    """As `np.unique` with `return_inverse`, which sorts all keys and takes many times as long."""
    encoded = pa.array(keys).dictionary_encode()
    distinct = encoded.dictionary.to_numpy().astype(np.int64)
    order = np.argsort(distinct)
    ranks = pa.array(np.argsort(order).astype(np.int32))
    return distinct[order], np.array(ranks.take(encoded.indices), copy=True)


def build_csr_matrix(
    values: Floats, indices: NDArray[np.int32], row_offsets: NDArray[Any], width: int
) -> sparse.csr_array:
    shape = len(row_offsets) - 1, width
    limits.check_sparse_size(*shape, len(values))
    # With 64-bit offsets, SciPy would copy the indices to 64 bits too.
    return sparse.csr_array((values, indices, row_offsets.astype(np.int32)), shape=shape)


def _get_positions(names: Sequence[str]) -> Integers:
    """Return each column's 0-based position in its source."""
    if not isinstance(names, NumberedNames):
        return np.arange(len(names))
    return names.numbers - names.numbers.min(initial=1)
