"""Sparse matrices as lists of coordinates: Matrix Market, and plain row-column-value triplets."""

from pathlib import Path

import numpy as np
lazy from scipy import io as scipy_io

from perceptron_lab.base.errors import LabError
from perceptron_lab.datasets.limits import check_size, check_sparse_size
from perceptron_lab.datasets.tables.conversion import convert_to_table
from perceptron_lab.datasets.tables.sparse_block import FEATURE_PREFIX, build_numbered_block
from perceptron_lab.datasets.tables.table import Table, build_sparse_table

_MIN_ENTRIES = 20


def read_matrix_market(path: Path) -> Table:
    row_count, column_count, entry_count, layout, *_ = scipy_io.mminfo(path)
    if layout == "array":
        check_size(row_count, column_count)
    else:
        check_sparse_size(row_count, 0, entry_count)
    return convert_to_table(scipy_io.mmread(path, spmatrix=False))


def has_triplet_columns(table: Table) -> bool:
    """Return whether the table has two columns of indices and one of values."""
    if len(table.columns) != 3 or table.label or not all(c.is_finite for c in table.columns):
        return False
    return all(c.is_integral and c.plain_numbers.min() >= 0 for c in table.columns[:2])


def is_triplet_list(table: Table) -> bool:
    """Return whether a table is a sorted list of triplets, judging by its values alone."""
    if table.has_header or table.row_count < _MIN_ENTRIES or not has_triplet_columns(table):
        return False
    rows, columns, values = (column.plain_numbers.astype(np.float64) for column in table.columns)
    row_steps = np.diff(rows)
    is_sorted = np.all((row_steps > 0) | ((row_steps == 0) & (np.diff(columns) > 0)))
    row_count = np.count_nonzero(row_steps) + 1
    has_all_rows = rows[0] <= 1 and row_count > 0.9 * rows[-1]
    # The points of a grid are also sorted, but they fill most of it.
    is_sparse = 2 * row_count <= len(rows) <= row_count * np.ptp(columns) / 2
    return bool(is_sorted and has_all_rows and is_sparse and np.all(values > 0))


def convert_triplets(table: Table) -> Table:
    """Convert triplets to sparse rows. Indices count from 1, or from 0 where a 0 occurs."""
    rows, columns = (column.plain_numbers.astype(np.int64) for column in table.columns[:2])
    values = table.columns[2].plain_numbers.astype(np.float64)
    rows -= min(rows.min(), 1)
    check_sparse_size(int(rows.max()) + 1, 0, len(values))
    order = np.lexsort((columns, rows))
    if len(repeats := order[1:][(np.diff(rows[order]) == 0) & (np.diff(columns[order]) == 0)]):
        raise LabError(
            f"Row {table.row_numbers[repeats.min()]} repeats the row and column index of an "
            "earlier triplet. Give each pair once."
        )
    order = order[values[order] != 0]
    row_lengths = np.bincount(rows[order], minlength=rows.max() + 1)
    block = build_numbered_block(
        values[order],
        columns[order],
        np.cumulative_sum(row_lengths, include_initial=True),
        range(min(int(columns.min()), 1), int(columns.max()) + 1),
        FEATURE_PREFIX,
    )
    return build_sparse_table(block)


def count_triplet_rows(table: Table) -> int:
    """Return the number of sparse rows that `convert_triplets` would give."""
    rows = table.columns[0].plain_numbers
    return int(rows.max()) + 1 - min(int(rows.min()), 1)
