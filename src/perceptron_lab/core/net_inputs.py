"""Exact net inputs of many sets of weights on many rows."""

import numpy as np

from perceptron_lab.base.arrays import (
    Floats,
    Indices,
    Integers,
    allocate_aligned,
    round_up_to_vector,
)
from perceptron_lab.core.columns import compute_column_height, copy_to_column, sum_columns
from perceptron_lab.core.jit import compile_entry
from perceptron_lab.core.panels import compute_block_size
from perceptron_lab.core.rows import DenseRows, SparseRows, dot_row
from perceptron_lab.core.rows.sparse import dot_two_binary_rows
from perceptron_lab.core.table import Table
from perceptron_lab.core.vectors import copy_vector


def compute_exact_nets(
    table: Table, weights: Floats, split_indices: Integers, row_indices: Indices
) -> Floats:
    """Return [run, class row, row]: run r's net inputs on `row_indices[split_indices[r]]`."""
    row_indices, split_indices = np.ascontiguousarray(row_indices), np.array(split_indices)
    nets = np.empty((*weights.shape[:2], row_indices.shape[1]))
    if table.is_sparse:
        _fill_sparse_nets(
            nets, table.rows, row_indices, split_indices, np.ascontiguousarray(weights)
        )
        return nets
    feature_count = table.feature_count
    block_size = min(compute_block_size(feature_count), round_up_to_vector(nets.shape[2]))
    vectors = np.zeros((*weights.shape[:2], compute_column_height(feature_count)))
    vectors[..., -1 - feature_count : -1] = weights[..., 1 : 1 + feature_count]
    vectors[..., -1] = weights[..., 0]
    columns, sums = allocate_aligned(vectors.shape[2], block_size), allocate_aligned(block_size)
    if nets.size:
        _fill_dense_nets(nets, table.rows, row_indices, split_indices, vectors, columns, sums)
    return nets


@compile_entry("the net inputs of dense rows")
def _fill_dense_nets(
    nets: Floats,
    rows: DenseRows,
    row_indices: Indices,
    split_indices: Integers,
    vectors: Floats,
    columns: Floats,
    sums: Floats,
) -> None:
    """Blocks of rows are the outer loop, so that each is fetched from memory once."""
    block_size = len(sums)
    for start in range(0, row_indices.shape[1], block_size):
        for run in range(len(split_indices)):
            if run == 0 or split_indices[run] != split_indices[run - 1]:
                block = row_indices[split_indices[run], start : start + block_size]
                for column, row in enumerate(block):
                    copy_to_column(columns[:, column], rows.values[row], rows.feature_count)
            for class_row in range(vectors.shape[1]):
                sum_columns(sums, columns, block_size, vectors[run, class_row])
                copy_vector(nets[run, class_row, start : start + block_size], sums)


@compile_entry("the net inputs of sparse rows")
def _fill_sparse_nets(
    nets: Floats, rows: SparseRows, row_indices: Indices, split_indices: Integers, weights: Floats
) -> None:
    for run in range(len(split_indices)):
        split_rows = row_indices[split_indices[run]]
        paired_count = 0 if len(rows.values) else len(split_rows) // 2 * 2
        for class_row in range(weights.shape[1]):
            plane, plane_nets = weights[run, class_row], nets[run, class_row]
            for index in range(0, paired_count, 2):
                plane_nets[index], plane_nets[index + 1] = dot_two_binary_rows(
                    rows, split_rows[index], split_rows[index + 1], plane
                )
            for index in range(paired_count, len(split_rows)):
                plane_nets[index] = dot_row(rows, split_rows[index], plane)
