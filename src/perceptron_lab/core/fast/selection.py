"""Estimate what a visit costs on each backend that can train a batch, in nanoseconds."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Integers, round_up_to_vector
from perceptron_lab.base.options import NO_LIMIT, ORDERS
from perceptron_lab.core.batch import Batch
from perceptron_lab.core.columns import compute_column_height
from perceptron_lab.core.fast.block_products import train_in_blocks
from perceptron_lab.core.fast.float32_filter import train_with_filter
from perceptron_lab.core.fast.perceptron import train_perceptron
from perceptron_lab.core.fast.quantization import is_float32_safe
from perceptron_lab.core.fast.simd import train_in_lanes
from perceptron_lab.core.fast.sparse_perceptron import train_sparse_perceptron
from perceptron_lab.core.general import estimate_visit_cost, measure_update_rate
from perceptron_lab.core.problem import Problem

_MAX_GATHERED_SAMPLES = 20_000
_MAX_CACHED_NETS = 6000  # their Gram matrix takes 288 MB
_MAX_SIMD_HEIGHT = 32
_EPOCHS_TO_REPAY_BLOCKS = 200


class Backend(NamedTuple):
    """`train(problem, batch, queue, visit_budget)` trains the runs whose indices are in `queue`."""

    name: str
    train: Callable[[Problem, Batch, Integers, int], None]


PERCEPTRON = Backend("perceptron", train_perceptron)
CACHED_NETS = Backend("cached_nets", partial(train_perceptron, caches_nets=True))
SPARSE = Backend("sparse", train_sparse_perceptron)
SHARED_ORDER_SIMD = Backend("shared_order_simd", partial(train_in_lanes, gathers_rows=False))
GATHERED_SIMD = Backend("gathered_simd", partial(train_in_lanes, gathers_rows=True))
FLOAT32_FILTER = Backend("float32_filter", train_with_filter)
BLOCK_PRODUCTS = Backend("block_products", train_in_blocks)


def estimate_backend_costs(problem: Problem, batch: Batch, queue: Integers) -> dict[Backend, float]:
    """Return the fast backends that can train the batch. Each is faster than the general one."""
    if not batch.learner.tags.is_perceptron:
        return {}
    table, runs = problem.table, batch.runs
    is_sequential = batch.rule != "batch" and batch.order != "random_mistake"
    is_online = is_sequential and batch.rule in ("online", "averaged")
    if table.is_sparse:
        is_supported = is_online and not (problem.is_joint or runs["uses_output_error"].any())
        is_safe = 1e-10 < table.max_abs_value < 1e10  # in float32, unscaled
        return {SPARSE: estimate_visit_cost(problem, batch) / 6} if is_supported and is_safe else {}
    costs = {} if problem.is_joint else {PERCEPTRON: estimate_visit_cost(problem, batch)}
    repays_gram_matrix = runs["epochs"].sum() >= table.row_count / 4
    can_cache_nets = table.feature_count > 2 and table.row_count <= _MAX_CACHED_NETS
    if is_sequential and repays_gram_matrix and can_cache_nets and not problem.is_joint:
        row_cost = 0.08 if table.row_count < 300 else 0.15 if table.row_count < 1500 else 0.4
        update_cost = 20 + 0.2 * table.width + row_cost * table.row_count  # by cache level
        costs[CACHED_NETS] = (
            _estimate_shuffle_cost(batch) + 1 + measure_update_rate(batch) * update_cost
        )
    has_plain_steps = runs["max_modifications"].min() == NO_LIMIT and not batch.class_weights.size
    if is_online and has_plain_steps and (ORDERS[batch.order].visits_all or not problem.is_joint):
        keys, splits = runs["order_key"][queue], runs["split_index"][queue]
        order_count = 1 + np.count_nonzero((keys[1:] != keys[:-1]) | (splits[1:] != splits[:-1]))
        costs |= _estimate_filter_costs(problem, batch, len(queue), len(queue) / order_count)
        costs |= _estimate_simd_costs(problem, batch, len(queue), len(queue) / order_count)
    return costs


def _estimate_shuffle_cost(batch: Batch) -> float:
    return 1.4 if ORDERS[batch.order].changes_each_epoch else 0.0


def _estimate_filter_costs(
    problem: Problem, batch: Batch, run_count: int, runs_per_order: float
) -> dict[Backend, float]:
    table, runs, update_rate = problem.table, batch.runs, measure_update_rate(batch)
    if table.feature_count <= 2 or runs["uses_output_error"].any() or not is_float32_safe(table):
        return {}
    costs = {
        FLOAT32_FILTER: _estimate_shuffle_cost(batch) / runs_per_order
        + problem.shape.class_row_count * (1.5 + 0.06 * table.width)
        + update_rate * (10 + 0.25 * table.width)
        + 3 / run_count
    }
    has_one_order = not ORDERS[batch.order].random and len(problem.row_indices) == 1
    repays_blocks = runs["epochs"].sum() + len(runs) >= _EPOCHS_TO_REPAY_BLOCKS
    is_plain = batch.rule == "online" and not (problem.is_joint or batch.model.mistake_curve.size)
    if has_one_order and repays_blocks and is_plain and (runs["learning_rate"] == 1).all():
        product_cost = 1 + 0.03 * table.width + (72 + 0.4 * table.width) / runs_per_order
        costs[BLOCK_PRODUCTS] = product_cost + update_rate * (4 + 0.15 * table.width)
    return costs


def _estimate_simd_costs(
    problem: Problem, batch: Batch, run_count: int, runs_per_order: float
) -> dict[Backend, float]:
    height = compute_column_height(problem.table.feature_count)
    uses_output_error = batch.runs["uses_output_error"].any()
    is_plain = batch.rule == "online" and problem.shape.multiclass == "none"
    if (
        not is_plain
        or batch.model.mistake_curve.size
        or (height >= _MAX_SIMD_HEIGHT and not uses_output_error)
    ):
        return {}
    shuffle_cost, value_cost = (
        _estimate_shuffle_cost(batch),
        0.06 + 0.06 * min(1, 4 * measure_update_rate(batch)),
    )
    sample_cost = (round_up_to_vector(round(runs_per_order)) + 16) * height * value_cost
    costs = {SHARED_ORDER_SIMD: (shuffle_cost + sample_cost) / runs_per_order}
    if problem.train_count <= _MAX_GATHERED_SAMPLES and not uses_output_error:
        costs[GATHERED_SIMD] = shuffle_cost + height * (0.7 + 3 / run_count)
    return costs
