"""The two-class perceptron for many runs at once, on narrow dense data. Each run is a SIMD lane."""

import numpy as np

from perceptron_lab.base.arrays import (
    VECTOR_LENGTH,
    Floats,
    Indices,
    Integers,
    Records,
    allocate_aligned,
    round_up_to_vector,
)
from perceptron_lab.base.options import RUNNING
from perceptron_lab.core.batch import Batch
from perceptron_lab.core.classification import has_misclassified_sample
from perceptron_lab.core.columns import compute_column_height, copy_to_column
from perceptron_lab.core.fast.lanes import allocate_visits, divide_evenly, has_same_visits
from perceptron_lab.core.fast.specialization import call_loop
from perceptron_lab.core.fast.tiles import Tile, run_gathered_epoch, run_shared_order_epoch
from perceptron_lab.core.jit import compile_entry, compile_inline, compile_shared
from perceptron_lab.core.orders import OrderSpec, fill_run_visits, get_order_spec
from perceptron_lab.core.problem import Problem, TrainingData
from perceptron_lab.core.rule import finish_epoch
from perceptron_lab.core.table import Table
from perceptron_lab.core.vectors import clear_vector, copy_vector

_MAX_GATHERED_LANES = 64
_TILE_VALUES = 2048  # with the rows beside them, these stay in the first-level cache


def train_in_lanes(
    problem: Problem, batch: Batch, queue: Integers, visit_budget: int, gathers_rows: bool
) -> None:
    """All lanes see the same samples, unless each `gathers_rows` of its own."""
    height, order = compute_column_height(problem.table.feature_count), get_order_spec(batch.order)
    max_lanes = _MAX_GATHERED_LANES if gathers_rows else max(128, _TILE_VALUES // height)
    lane_count = round_up_to_vector(divide_evenly(len(queue), max_lanes))
    tile = Tile(
        np.zeros(lane_count, np.int64),
        allocate_aligned(height, lane_count),
        allocate_aligned(2, lane_count),
        *allocate_aligned(5, lane_count),
        allocate_aligned(height + 1 if gathers_rows else 0, lane_count),  # type: ignore[call-arg]
    )
    tile.thresholds[:] = -np.inf
    visits = allocate_visits(lane_count if gathers_rows else 1, problem.train_count)
    data, signed_rows = (
        problem.get_training_data(order.code),
        problem.table.get_cached(_build_signed_rows),
    )
    weights = batch.model.weights[:, 0]
    arguments = signed_rows, order, batch.runs, weights, queue, tile, visits, visit_budget
    call_loop(_train_tile, None, data, *arguments)


def _build_signed_rows(table: Table) -> Floats:
    """Return the rows in the layout of columns, times their signs, so that a sum is a margin."""
    signed_rows = np.zeros((table.row_count, compute_column_height(table.feature_count)))
    signs = 2.0 * table.labels - 1
    np.multiply(table.features, signs[:, None], out=signed_rows[:, -1 - table.feature_count : -1])
    signed_rows[:, -1] = signs * table.has_bias
    return signed_rows


@compile_entry("the SIMD loop")
def _train_tile(
    data: TrainingData,
    signed_rows: Floats,
    order: OrderSpec,
    runs: Records,
    weights: Floats,
    queue: Integers,
    tile: Tile,
    visits: Indices,
    visit_budget: int,
) -> None:
    """Train for about `visit_budget` visits. A waiting run takes each lane that becomes free."""
    gathers_rows, uses_output_error = len(visits) > 1, False
    run_indices, train_count = tile.run_indices, data.train_indices.shape[1]
    lane_count, admitted_count = 0, 0
    while visit_budget > 0 and (lane_count or admitted_count < len(queue)):
        first_stale_lane = 0 if order.changes_each_epoch else lane_count
        while lane_count < len(run_indices) and admitted_count < len(queue):
            run = runs[queue[admitted_count]]
            if lane_count and not (
                gathers_rows or has_same_visits(runs[run_indices[0]], run, order)
            ):
                break
            _load_lane(
                tile, lane_count, queue[admitted_count], run, weights, data.rows.feature_count
            )
            uses_output_error |= run["uses_output_error"]
            lane_count, admitted_count = lane_count + 1, admitted_count + 1
        for lane in range(first_stale_lane, lane_count if gathers_rows else 1):
            fill_run_visits(visits[lane], data, order, runs[run_indices[lane]])
        # `_finish_lanes` costs O(lane_count), so defer it until a run can have ended.
        max_epochs, epoch_count = 1, 0
        if not order.changes_each_epoch:
            max_epochs = visit_budget // train_count // lane_count
            for lane in range(lane_count):
                run = runs[run_indices[lane]]
                max_epochs = min(max_epochs, run["max_epochs"] - run["epochs"])
        while epoch_count == 0 or (
            epoch_count < max_epochs and _can_all_continue(tile, lane_count)
        ):
            copy_vector(tile.earlier_mistakes, tile.mistakes)
            if gathers_rows:
                run_gathered_epoch(signed_rows, data.labels, tile, lane_count, visits, train_count)
            else:
                run_shared_order_epoch(
                    signed_rows,
                    data.labels,
                    runs,
                    tile,
                    lane_count,
                    visits[0, :train_count],
                    uses_output_error,
                )
            epoch_count += 1
        visit_budget -= (lane_count + VECTOR_LENGTH) * train_count * epoch_count
        lane_count = _finish_lanes(
            data, order, runs, weights, tile, lane_count, visits, epoch_count
        )
    for lane in range(lane_count):
        _store_lane(tile, lane, weights, data.rows.feature_count)


@compile_inline
def _can_all_continue(tile: Tile, lane_count: int) -> bool:
    """Return whether every lane made a mistake in the latest epoch, and has finite weights."""
    stop_count = 0
    for lane in range(lane_count):
        stop_count += tile.mistakes[lane] == tile.earlier_mistakes[lane]
    for row in range(len(tile.weights)):
        for lane in range(lane_count):
            stop_count += not abs(tile.weights[row, lane]) < np.inf
    return stop_count == 0


@compile_shared
def _finish_lanes(
    data: TrainingData,
    order: OrderSpec,
    runs: Records,
    weights: Floats,
    tile: Tile,
    lane_count: int,
    visits: Indices,
    epoch_count: int,
) -> int:
    """Count the epochs in each lane, and move the last lane into each that ends. Count the rest."""
    run_indices, feature_count = tile.run_indices, data.rows.feature_count
    train_count = data.train_indices.shape[1]
    for lane in range(lane_count - 1, -1, -1):
        run, mistakes = runs[run_indices[lane]], int(tile.mistakes[lane])
        run["modifications"] += mistakes
        run["mistakes"] += mistakes
        run["epochs"] += epoch_count - 1
        run["visits"] += (epoch_count - 1) * train_count
        needs_another_epoch = mistakes > tile.earlier_mistakes[lane]
        if not (needs_another_epoch or order.visits_all):
            _store_lane(tile, lane, weights, feature_count)
            needs_another_epoch = has_misclassified_sample(data, run, weights[run_indices[lane]])
        tile.mistakes[lane] = 0
        finish_epoch(run, tile.weights[:, lane], train_count, needs_another_epoch)
        if run["status"] == RUNNING:
            continue
        lane_count -= 1
        last_run = run_indices[lane_count]
        _store_lane(tile, lane, weights, feature_count)
        _store_lane(tile, lane_count, weights, feature_count)
        _load_lane(tile, lane, last_run, runs[last_run], weights, feature_count)
        if len(visits) > 1 and not order.changes_each_epoch:
            copy_vector(visits[lane], visits[lane_count])
        clear_vector(tile.weights[:, lane_count])
        tile.thresholds[0, lane_count] = tile.thresholds[1, lane_count] = -np.inf
    return lane_count


@compile_inline
def _load_lane(
    tile: Tile, lane: int, run_index: int, run: np.void, weights: Floats, feature_count: int
) -> None:
    tile.run_indices[lane], tile.learning_rates[lane] = run_index, run["learning_rate"]
    tile.thresholds[0, lane] = run["negative_threshold"]
    tile.thresholds[1, lane] = run["positive_threshold"]
    clear_vector(tile.weights[: -1 - feature_count, lane])
    copy_to_column(tile.weights[:, lane], weights[run_index], feature_count)


@compile_inline
def _store_lane(tile: Tile, lane: int, weights: Floats, feature_count: int) -> None:
    """Copy a lane's weights back to its run, bias first."""
    run_weights, offset = weights[tile.run_indices[lane]], len(tile.weights) - 1 - feature_count
    for feature in range(feature_count):
        run_weights[1 + feature] = tile.weights[offset + feature, lane]
    run_weights[0] = tile.weights[-1, lane]
