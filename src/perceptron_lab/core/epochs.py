"""One epoch of any learner: online, or summed under rule=batch."""

import math

import numpy as np

from perceptron_lab.base.arrays import Indices
from perceptron_lab.base.options import BATCH, POCKET
from perceptron_lab.core.batch import ModelState
from perceptron_lab.core.classification import compute_error_bound, find_next_visit
from perceptron_lab.core.context import BATCH_SUM, WEIGHT_BACKUP, LoopContext, Workspace
from perceptron_lab.core.jit import compile_inline, compile_shared
from perceptron_lab.core.lazy_weights import flush_class_row, get_true_weights, sum_weight_squares
from perceptron_lab.core.panels import EvaluationContext, update_pocket
from perceptron_lab.core.rows import get_point
from perceptron_lab.core.rule import count_curve_mistake
from perceptron_lab.core.step import PROPOSED_WEIGHTS
from perceptron_lab.core.step_calls import (
    Step,
    call_step,
    count_sides,
    get_side_row,
    has_failed,
    request_update,
)
from perceptron_lab.core.tracing import record_update
from perceptron_lab.core.updates import (
    add_change,
    apply_update,
    is_modification,
    propagate_infinite_step,
    record_held_weights,
)
from perceptron_lab.core.vectors import (
    add_scaled,
    are_equal,
    clear_vector,
    copy_vector,
    flatten_array,
)

type Evaluations = tuple[EvaluationContext, EvaluationContext]


@compile_shared
def run_epoch(
    context: LoopContext,
    evaluations: Evaluations,
    run: np.void,
    model: ModelState,
    workspace: Workspace,
    step: Step,
    visits: Indices,
) -> bool:
    """Make the visits, and return whether they give a reason for another epoch.

    A modification does. So does a mistake, if the learner is random or its state has changed.
    """
    modifications, mistakes = run["modifications"], run["mistakes"]
    state = flatten_array(model.learner_state)
    copy_vector(step.buffers.state_backup, state)
    if context.rule == BATCH:
        _run_batch_epoch(context, run, model, workspace, step, visits)
    else:
        _run_online_epoch(context, evaluations, run, model, workspace, step, visits)
    if run["modifications"] > modifications:
        return True
    may_act_later = context.tags.is_random or not are_equal(state, step.buffers.state_backup)
    return bool(run["mistakes"] > mistakes and may_act_later)


@compile_inline
def probe_epoch(
    context: LoopContext,
    evaluations: Evaluations,
    run: np.void,
    model: ModelState,
    workspace: Workspace,
    step: Step,
    visits: Indices,
) -> bool:
    """Return what `run_epoch` would, and leave the run as it was."""
    weights = flatten_array(model.weights)
    weight_backup = flatten_array(workspace.weight_buffers[WEIGHT_BACKUP])
    copy_vector(weight_backup, weights)
    counts = run["modifications"], run["mistakes"], run["epoch_visits"], run["max_modifications"]
    run["is_probing"], run["max_modifications"] = True, run["modifications"] + 1
    needs_another_epoch = run_epoch(context, evaluations, run, model, workspace, step, visits)
    run["modifications"], run["mistakes"], run["epoch_visits"], run["max_modifications"] = counts
    run["is_probing"] = False
    copy_vector(weights, weight_backup)
    copy_vector(flatten_array(model.learner_state), step.buffers.state_backup)
    return needs_another_epoch


@compile_inline
def _run_online_epoch(
    context: LoopContext,
    evaluations: Evaluations,
    run: np.void,
    model: ModelState,
    workspace: Workspace,
    step: Step,
    visits: Indices,
) -> None:
    """Update the weights after each sample."""
    index, error_bound = 0, compute_error_bound(context, model.weights)
    if context.tags.needs_weights_square:
        for class_row in range(len(model.weights)):
            sum_weight_squares(context, model, workspace, np.uint64(class_row))
    while run["modifications"] < run["max_modifications"]:
        visit = find_next_visit(context, run, model.weights, workspace, visits, index, error_bound)
        index = min(visit.index + 1, len(visits))
        if visit.index == len(visits):
            break
        if visit.is_misclassified:
            count_mistake(context, run, model, visit.index)
        update = request_update(context, run, model, workspace, step, visit)
        if has_failed(step):
            break
        if not is_modification(context, model.weights, step.buffers, visit, update):
            continue
        record_held_weights(context, evaluations[0], run, model, workspace, visit.index)
        apply_update(context, model, workspace, step.buffers, visit, update)
        run["modifications"] += 1
        step_size = update.step_size * update.class_weight
        propagate_infinite_step(context, model.weights[0], step_size)
        if update.is_proposal:
            error_bound = compute_error_bound(context, model.weights)
        else:
            error_bound += 2 * abs(step_size) * context.max_norm * context.error_factor
        if (context.trace.updates.size or context.rule == POCKET) and not run["is_probing"]:
            weights = get_true_weights(context, model, workspace)
            visit_number = float(run["visits"] + run["epoch_visits"] + index)
            error, competing_class = step.buffers.frame[0]["error"], float(visit.competing_class)
            details = visit_number, float(visit.row), error, step_size, competing_class
            record_update(context.trace, run, details, flatten_array(weights))
            if context.rule == POCKET:
                update_pocket(evaluations[1], context.data.rows, run, weights, model.saved_weights)
    run["epoch_visits"] += index
    for class_row in range(len(model.weights)):
        flush_class_row(model, workspace, np.uint64(class_row))


@compile_inline
def _run_batch_epoch(
    context: LoopContext,
    run: np.void,
    model: ModelState,
    workspace: Workspace,
    step: Step,
    visits: Indices,
) -> None:
    """Ask for every update with the epoch's first weights, and apply their sum."""
    total, buffers = workspace.weight_buffers[BATCH_SUM], step.buffers
    clear_vector(flatten_array(total))
    index, point_count, is_modified = 0, 0, False
    error_bound = compute_error_bound(context, model.weights)
    while not has_failed(step):
        visit = find_next_visit(context, run, model.weights, workspace, visits, index, error_bound)
        index = visit.index + 1
        if visit.index == len(visits):
            break
        if visit.is_misclassified:
            count_mistake(context, run, model, visit.index)
        if context.tags.is_batch_function:
            point, length = get_point(
                context.data.rows, visit.row, buffers.row, buffers.columns, buffers.is_compact
            )
            copy_vector(buffers.points[point_count * length :][:length], point)
            buffers.sample_values[2 * point_count] = visit.sign
            buffers.sample_values[2 * point_count + 1] = visit.is_misclassified
            point_count += 1
            continue
        update = request_update(context, run, model, workspace, step, visit)
        if is_modification(context, model.weights, buffers, visit, update):
            is_modified = True
            for side in range(count_sides(visit)):
                class_row = get_side_row(visit, side)
                weights = model.weights[class_row]
                add_change(context, weights, buffers, visit, update, side, total[class_row], 1.0)
    if point_count:
        is_modified = _call_batch_function(run, model, step, point_count, len(visits))
    elif is_modified:
        add_scaled(flatten_array(model.weights), 1.0, flatten_array(total))
    run["epoch_visits"] += len(visits)
    if is_modified:
        count_batch_modification(context, run, model)


@compile_inline
def _call_batch_function(
    run: np.void, model: ModelState, step: Step, point_count: int, visit_count: int
) -> bool:
    """Give the gathered samples to the learner in one call. Return whether the weights changed."""
    buffers, frame = step.buffers, step.buffers.frame[0]
    weights = model.weights[0, buffers.first_column :][: len(buffers.columns)]
    frame["weight_count"], frame["point_count"] = len(weights), point_count
    call_step(run, step, visit_count, weights, buffers.points, model.learner_state[0])
    if frame["outcome"] != PROPOSED_WEIGHTS or are_equal(weights, buffers.proposal):
        return False
    copy_vector(weights, buffers.proposal)
    return True


@compile_inline
def count_mistake(context: LoopContext, run: np.void, model: ModelState, visit_index: int) -> None:
    run["mistakes"] += 1
    if not run["is_probing"]:
        train_count = context.data.train_indices.shape[1]
        epoch_index = run["epoch_visits"] + visit_index
        count_curve_mistake(model.mistake_curve[0], run, epoch_index, train_count)


@compile_inline
def count_batch_modification(context: LoopContext, run: np.void, model: ModelState) -> None:
    run["modifications"] += 1
    if not run["is_probing"]:
        details = float(run["visits"] + run["epoch_visits"]), -1.0, math.nan, math.nan, -1.0
        record_update(context.trace, run, details, flatten_array(model.weights))
