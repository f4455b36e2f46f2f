"""Apply a learner's update, and do what each rule needs before and after a modification."""

import math
from typing import Any

import numpy as np

from perceptron_lab.base.arrays import Floats
from perceptron_lab.base.options import AVERAGED, VOTED
from perceptron_lab.core.batch import ModelState
from perceptron_lab.core.classification import Visit
from perceptron_lab.core.context import LoopContext, StepBuffers, Workspace
from perceptron_lab.core.jit import compile_inline
from perceptron_lab.core.lazy_weights import get_true_weights, shrink_weights, update_weight_squares
from perceptron_lab.core.panels import EvaluationContext, cast_votes
from perceptron_lab.core.rows import add_row, can_change_weights
from perceptron_lab.core.rule import count_held_visits
from perceptron_lab.core.step_calls import Update, count_sides, get_side_row
from perceptron_lab.core.vectors import add_scaled, copy_vector, flatten_array


@compile_inline
def is_modification(
    context: LoopContext, weights: Floats, buffers: StepBuffers, visit: Visit, update: Update
) -> bool:
    """Return whether the update counts: it changes a weight, or the learner is mistake-driven."""
    if context.tags.is_mistake_driven:
        return True
    if context.tags.shrinks_weights:
        return bool(buffers.frame[0]["shrink"] != 1 or update.step_size != 0)
    if not (update.is_proposal or update.step_size != 0):
        return False
    for side in range(count_sides(visit)):
        side_weights = weights[get_side_row(visit, side)]
        if update.is_proposal:
            proposal = buffers.proposal[side * update.point_length :]
            for index in range(update.point_length):
                if proposal[index] != side_weights[buffers.columns[index]]:
                    return True
        else:
            step_size = update.class_weight * (-update.step_size if side else update.step_size)
            if can_change_weights(context.data.rows, visit.row, side_weights, step_size):
                return True
    return False


@compile_inline
def add_change(
    context: LoopContext,
    weights: Floats,
    buffers: StepBuffers,
    visit: Visit,
    update: Update,
    side: int,
    target: Floats,
    factor: float,
) -> None:
    """Add `factor` times the change that the update makes to one side's `weights` to `target`."""
    factor *= update.class_weight
    if update.is_proposal:
        proposal = buffers.proposal[side * update.point_length :]
        for index in range(update.point_length):
            column = buffers.columns[index]
            target[column] += factor * (proposal[index] - weights[column])
    else:
        step_size = -update.step_size if side else update.step_size
        add_row(context.data.rows, visit.row, target, factor * step_size)


@compile_inline
def apply_update(
    context: LoopContext,
    model: ModelState,
    workspace: Workspace,
    buffers: StepBuffers,
    visit: Visit,
    update: Update,
) -> None:
    """Change the weights of both sides, and keep a lazy average consistent with them."""
    tags, shrink = context.tags, buffers.frame[0]["shrink"]
    for side in range(count_sides(visit)):
        class_row, factor = get_side_row(visit, side), 1.0
        weights = model.weights[class_row]
        if tags.shrinks_weights:
            shrink_weights(model, workspace, class_row, shrink, tags.shrinks_bias)
            factor = 1 / workspace.scales[class_row]
            if update.step_size == 0 and not tags.needs_weights_square:
                continue
        pending_sum = workspace.pending_sums[class_row]
        if pending_sum:
            weight_sum = model.saved_weights[class_row]
            add_change(
                context, weights, buffers, visit, update, side, weight_sum, -pending_sum * factor
            )
        if update.is_proposal and update.class_weight == 1:
            _assign_proposal(weights, buffers, side, update.point_length)
        else:
            add_change(context, weights, buffers, visit, update, side, weights, factor)
        if tags.needs_weights_square:
            step_size = update.class_weight * (-update.step_size if side else update.step_size)
            update_weight_squares(
                context, model, workspace, class_row, visit.row, shrink, step_size
            )


@compile_inline
def propagate_infinite_step(context: LoopContext, weights: Floats, step_size: float) -> None:
    """Match a SIMD lane, whose zeros of padding turn an infinite step into net inputs of NaN."""
    if context.has_lane_padding and math.isinf(step_size):
        weights[0] = math.nan


@compile_inline
def _assign_proposal(weights: Floats, buffers: StepBuffers, side: int, length: int) -> None:
    proposal = buffers.proposal[side * length :]
    if buffers.is_compact:
        for index in range(length):
            weights[buffers.columns[index]] = proposal[index]
    else:
        copy_vector(weights[buffers.first_column : buffers.first_column + length], proposal)


@compile_inline
def record_held_weights(
    context: LoopContext,
    evaluation: EvaluationContext,
    run: np.void,
    model: ModelState,
    workspace: Workspace,
    visit_index: Any,
) -> None:
    """Add the current weights to the average or the votes, once for each visit that held them."""
    if context.rule not in (AVERAGED, VOTED) or run["is_probing"]:
        return
    held_visits = count_held_visits(run, run["epoch_visits"] + visit_index)
    if context.rule == VOTED:
        if held_visits:
            weights = get_true_weights(context, model, workspace)
            cast_votes(evaluation, context.data.rows, run, weights, model.votes, held_visits)
    elif context.is_lazy:
        add_scaled(workspace.pending_sums, float(held_visits), workspace.scales)
    else:
        weight_sum = flatten_array(model.saved_weights)
        add_scaled(weight_sum, float(held_visits), flatten_array(model.weights))
