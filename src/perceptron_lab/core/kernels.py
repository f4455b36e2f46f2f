"""Train kernel learners: from a cached kernel matrix, or in segments where that is too large."""

from dataclasses import replace

import numpy as np

from perceptron_lab.base.arrays import Floats, Indices, Integers
from perceptron_lab.base.errors import LabError
from perceptron_lab.core.batch import Batch, ModelState
from perceptron_lab.core.context import LoopContext, create_loop_context
from perceptron_lab.core.general import train_with_step
from perceptron_lab.core.learner import Kernel
from perceptron_lab.core.orders import draw_visits
from perceptron_lab.core.problem import Problem
from perceptron_lab.core.rows import KernelRows
from perceptron_lab.core.table import Table
from perceptron_lab.core.tracing import NO_TRACE, Trace

MAX_KERNEL_VALUES = 64_000_000  # of one pool, in 512 MB
_BLOCK_VALUES = 4_200_000  # bounds the kernel function's temporary arrays
_SEGMENT_LENGTH = 1024


def train_kernel_runs(
    problem: Problem,
    batch: Batch,
    queue: Integers,
    visit_budget: int,
    trace: Trace = NO_TRACE,
    max_kernel_values: int = MAX_KERNEL_VALUES,
) -> None:
    """Train the runs in `queue` for about `visit_budget` visits, or for one epoch of one trial."""
    table = problem.table
    if table.trainable_count * table.pool_size <= max_kernel_values:
        rows, diagonal = table.get_cached(_compute_kernel_matrix, batch.learner.kernel)
        context = _create_context(problem, batch, trace, rows, diagonal)
        train_with_step(problem, batch, context, queue, visit_budget)
        return
    if batch.rule == "batch" or batch.order == "random_mistake":
        raise LabError(
            f"A kernel under rule=batch or order=random_mistake takes up to "
            f"{max_kernel_values**0.5:,.0f} rows. Got {table.pool_size:,}. "
            "Set dataset.n, or use another rule and order."
        )
    trials = queue // batch.binary_problem_count
    segment_length = min(_SEGMENT_LENGTH, max(1, 2 * max_kernel_values // table.pool_size))
    _run_kernel_epoch(problem, batch, queue[trials == trials[0]], trace, segment_length)


def _create_context(
    problem: Problem, batch: Batch, trace: Trace, rows: KernelRows, diagonal: Floats
) -> LoopContext:
    return create_loop_context(problem, batch, trace, rows)._replace(squared_norms=diagonal)


def _compute_kernel_matrix(table: Table, kernel: Kernel) -> tuple[KernelRows, Floats]:
    """Return each trainable row's kernel values against its pool, and K(x, x) for those rows."""
    pools = table.features.reshape(-1, table.pool_size, table.feature_count)
    trainable_count, block_length = table.trainable_count, max(1, _BLOCK_VALUES // table.pool_size)
    values, diagonal = (
        np.empty((len(pools), trainable_count, table.pool_size)),
        np.ones(pools.shape[:2]),
    )
    for pool, pool_values in zip(pools, values, strict=True):
        for start in range(0, trainable_count, block_length):
            block = pool[start : min(start + block_length, trainable_count)]
            pool_values[start : start + len(block)] = kernel(block, pool)
    diagonal[:, :trainable_count] = values.diagonal(axis1=1, axis2=2)
    pool_indices, row_indices = np.divmod(np.arange(table.row_count), table.pool_size)
    slots = (pool_indices * trainable_count + row_indices).astype(np.uint32)
    return KernelRows(values.reshape(-1, table.pool_size), slots), diagonal.ravel()


def _run_kernel_epoch(
    problem: Problem, batch: Batch, queue: Integers, trace: Trace, segment_length: int
) -> None:
    """Run one epoch of one trial without its whole kernel matrix.

    Each segment of visits is first simulated on its own rows. That shows which rows will be
    updated, and one matrix product then gives only their kernel values against the whole pool.
    """
    table, run, kernel = problem.table, batch.runs[queue[0]], batch.learner.kernel
    assert kernel is not None
    visits = draw_visits(problem, batch.order, run["split_index"], run["order_key"], run["epochs"])
    pool_start = int(visits[0]) // table.pool_size * table.pool_size
    pool, diagonal = table.features[pool_start:][: table.pool_size], np.ones(table.row_count)
    for start in range(0, len(visits), segment_length):
        segment = visits[start : start + segment_length]
        rows, local_visits = np.unique(segment, return_inverse=True)
        local_values = kernel(table.features[rows], table.features[rows])
        updated = _find_updated_rows(problem, batch, queue, rows, local_visits, local_values)
        updated = np.union1d(updated, 0)  # every slot must be readable
        values = kernel(table.features[rows[updated]], pool)
        values[:, rows - pool_start] = local_values[updated]  # equal bits keep the simulation true
        slots = np.zeros(table.row_count, np.uint32)
        slots[rows[updated]], diagonal[rows] = np.arange(len(updated)), local_values.diagonal()
        context = _create_context(problem, batch, trace, KernelRows(values, slots), diagonal)
        context = context._replace(
            segment=segment, ends_epoch=start + segment_length >= len(visits)
        )
        train_with_step(problem, batch, context, queue)


def _find_updated_rows(
    problem: Problem,
    batch: Batch,
    queue: Integers,
    rows: Indices,
    local_visits: Integers,
    local_values: Floats,
) -> Integers:
    """Return the indices of the `rows` that the runs update when they make `local_visits`."""
    pool_size, row_count = problem.table.pool_size, len(rows)
    nets = batch.model.weights[queue][..., pool_size + rows % pool_size]
    weights = np.ascontiguousarray(np.concatenate([np.zeros_like(nets), nets], axis=2))
    runs, unused = batch.runs.take(queue), np.empty((*weights.shape[:2], 0))
    simulation = replace(batch, rule="online", runs=runs, model=ModelState(weights, *[unused] * 4))
    local_problem = problem.select_rows(rows)
    local_rows = KernelRows(local_values, np.arange(row_count, dtype=np.uint32))
    context = _create_context(
        local_problem, simulation, NO_TRACE, local_rows, local_values.diagonal().copy()
    )._replace(segment=local_visits.astype(np.uint32), ends_epoch=False)
    if len(context.class_weights):
        context = context._replace(class_weights=batch.class_weights[runs["split_index"][:1]])
    runs["split_index"] = 0
    train_with_step(local_problem, simulation, context, np.arange(len(queue)))
    return np.flatnonzero(weights[..., :row_count].any(axis=(0, 1)))
