"""Ask a learner for the update at one visit.

Under multiclass=joint the learner sees the weights of the sample's class and of the competing
class as one vector, and the point as (p, −p). This is Kesler's construction: a two-class rule then
adds to one class what it takes from the other. The two classes are called sides here.
"""

from typing import Any, NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Floats
from perceptron_lab.base.streams import draw_bits
from perceptron_lab.core.batch import ModelState
from perceptron_lab.core.classification import Visit
from perceptron_lab.core.context import LoopContext, StepBuffers, Workspace
from perceptron_lab.core.jit import compile_inline
from perceptron_lab.core.rows import get_point
from perceptron_lab.core.rule import compute_error_size
from perceptron_lab.core.step import FAILED, PROPOSED_WEIGHTS


class Step(NamedTuple):
    """A learner's step: a pointer to it, a pointer to call if that fails, and its buffers."""

    pointer: Any
    fallback_pointer: Any
    buffers: StepBuffers


class Update(NamedTuple):
    """A learner's answer: a step size, or new weights in `StepBuffers.proposal`."""

    step_size: float
    is_proposal: bool
    point_length: int  # for each side
    class_weight: float  # still to be applied


@compile_inline
def count_sides(visit: Visit) -> int:
    return 2 if visit.competing_class >= 0 else 1


@compile_inline
def get_side_row(visit: Visit, side: int) -> Any:
    return np.uint64(visit.competing_class if side else visit.class_row)


@compile_inline
def get_class_weight(context: LoopContext, run: np.void, row: Any) -> float:
    if not run["uses_class_weights"]:
        return 1.0
    return float(context.class_weights[run["split_index"], context.data.labels[row]])


@compile_inline
def has_failed(step: Step) -> bool:
    return bool(step.buffers.frame[0]["outcome"] == FAILED)


@compile_inline
def request_update(
    context: LoopContext,
    run: np.void,
    model: ModelState,
    workspace: Workspace,
    step: Step,
    visit: Visit,
) -> Update:
    """Call the learner on one sample. Only its state changes; the caller applies the update."""
    tags, buffers, frame = context.tags, step.buffers, step.buffers.frame[0]
    side_count, class_weight = count_sides(visit), get_class_weight(context, run, visit.row)
    frame["net"], frame["error"] = visit.sign * visit.margin, 0.0
    if tags.needs_error and visit.is_misclassified:
        frame["error"] = visit.sign * compute_error_size(run, visit.margin, visit.sign > 0)
    if tags.needs_squared_norm:
        frame["square"] = context.squared_norms[visit.row] * side_count
    if tags.needs_weights_square:
        frame["weights_square"] = 0.0
        for side in range(side_count):
            frame["weights_square"] += workspace.weight_squares[get_side_row(visit, side)]
    if tags.applies_class_weight:
        frame["sample_weight"], class_weight = class_weight, 1.0
    buffers.sample_values[0], buffers.sample_values[1] = visit.sign, visit.is_misclassified

    weights, point, state = buffers.weights, buffers.points, buffers.state
    point_length, is_gathered = 0, False
    if tags.needs_arrays:
        row, point_length = get_point(
            context.data.rows, visit.row, buffers.row, buffers.columns, buffers.is_compact
        )
        is_gathered = side_count > 1 or buffers.is_compact
        if is_gathered:
            _gather_arguments(model, buffers, visit, row[:point_length])
        else:
            weights, point, state = (
                model.weights[0, buffers.first_column :],
                row,
                model.learner_state[0],
            )
    frame["weight_count"], frame["point_count"] = side_count * point_length, 1
    step_size = call_step(run, step, visit.index + 1, weights, point, state)
    if is_gathered:
        _copy_state(model, buffers, visit, point_length, is_gathering=False)
    return Update(step_size, frame["outcome"] == PROPOSED_WEIGHTS, point_length, class_weight)


@compile_inline
def call_step(
    run: np.void, step: Step, visit_count: int, weights: Floats, points: Floats, state: Floats
) -> float:
    """Fill in the frame's counters and call the step. `visit_count` includes the current visit."""
    buffers, frame = step.buffers, step.buffers.frame[0]
    frame["learning_rate"], frame["modifications"] = run["learning_rate"], run["modifications"]
    frame["step"] = run["visits"] + run["epoch_visits"] + visit_count
    frame["epoch"] = run["epochs"] + 1
    if run["learner_key"]:
        key = draw_bits(run["learner_key"], np.uint64(frame["step"]))
        frame["random_key"] = key >> np.uint64(11)
    addresses = (
        buffers.frame.ctypes, buffers.parameters.ctypes,
        weights.ctypes, points.ctypes, state.ctypes, buffers.proposal.ctypes,
    )  # fmt: skip
    step_size: float = step.pointer(*addresses)
    if has_failed(step):
        step_size = step.fallback_pointer(*addresses)
    return step_size


@compile_inline
def _gather_arguments(model: ModelState, buffers: StepBuffers, visit: Visit, point: Floats) -> None:
    """Copy the weights, point and state of both sides into contiguous buffers."""
    length = len(point)
    for side in range(count_sides(visit)):
        class_weights, sign = model.weights[get_side_row(visit, side)], -1.0 if side else 1.0
        for index in range(length):
            target = np.uint64(side * length + index)
            buffers.weights[target] = class_weights[buffers.columns[index]]
            buffers.points[target] = sign * point[index]
    _copy_state(model, buffers, visit, length, is_gathering=True)


@compile_inline
def _copy_state(
    model: ModelState, buffers: StepBuffers, visit: Visit, length: int, is_gathering: bool
) -> None:
    """Copy the state of the point's weights into `buffers.state`, or back from there."""
    weight_count, side_count = len(buffers.columns), count_sides(visit)
    for state_row in range(model.learner_state.shape[1] // weight_count):
        for side in range(side_count):
            stored = model.learner_state[get_side_row(visit, side), state_row * weight_count :]
            gathered = buffers.state[(state_row * side_count + side) * length :]
            for index in range(length):
                column = np.uint64(buffers.columns[index] - buffers.first_column)
                if is_gathering:
                    gathered[index] = stored[column]
                else:
                    stored[column] = gathered[index]
