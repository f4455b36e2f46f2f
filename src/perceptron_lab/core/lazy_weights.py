"""Shrink and average weights, and follow their norm, at the cost of a row's non-zeros.

Within an epoch, a class's true weights are `scale · weights`, and the sum for their average is
`saved_weights + pending_sum · weights`. Each epoch ends with scale 1 and nothing pending, so a
paused run stores plain arrays. Sparse rows and learners that shrink their weights use this.
"""

from typing import Any

from perceptron_lab.base.arrays import Floats
from perceptron_lab.core.batch import ModelState
from perceptron_lab.core.context import SCALED_WEIGHTS, LoopContext, Workspace
from perceptron_lab.core.jit import compile_inline, compile_view
from perceptron_lab.core.rows import dot_row
from perceptron_lab.core.vectors import add_scaled, scale_vector

_MIN_SCALE = 1e-6  # a smaller one would cost the average too many digits
_MAX_SQUARE_ERROR = 2**12  # relative, in units of 2⁻⁵³


@compile_inline
def flush_class_row(model: ModelState, workspace: Workspace, class_row: Any) -> None:
    """Apply one class row's pending sum and scale."""
    weights = model.weights[class_row]
    if workspace.pending_sums[class_row]:
        add_scaled(model.saved_weights[class_row], workspace.pending_sums[class_row], weights)
    if workspace.scales[class_row] != 1:
        scale_vector(weights, workspace.scales[class_row])
    workspace.pending_sums[class_row], workspace.scales[class_row] = 0.0, 1.0


@compile_inline
def shrink_weights(
    model: ModelState, workspace: Workspace, class_row: Any, shrink: float, includes_bias: bool
) -> None:
    """Multiply a class's weights by `shrink`."""
    weights, scale = model.weights[class_row], workspace.scales[class_row] * shrink
    if not _MIN_SCALE < abs(scale) < 1 / _MIN_SCALE:
        flush_class_row(model, workspace, class_row)
        scale_vector(weights[0 if includes_bias else 1 :], shrink)
        return
    workspace.scales[class_row] = scale
    if includes_bias:
        return
    bias = weights[0] / shrink  # cancels the new scale
    if workspace.pending_sums[class_row]:
        model.saved_weights[class_row, 0] -= workspace.pending_sums[class_row] * (bias - weights[0])
    weights[0] = bias


@compile_inline
def sum_weight_squares(
    context: LoopContext, model: ModelState, workspace: Workspace, class_row: Any
) -> None:
    """Compute a class's ‖weights‖², in an order that no layout of the rows changes."""
    total, weights = 0.0, model.weights[class_row]
    for column in context.weight_columns:
        total += (workspace.scales[class_row] * weights[column]) ** 2
    workspace.weight_squares[class_row], workspace.weight_square_errors[class_row] = total, 0.0


@compile_inline
def update_weight_squares(
    context: LoopContext,
    model: ModelState,
    workspace: Workspace,
    class_row: Any,
    row: Any,
    shrink: float,
    step_size: float,
) -> None:
    """Follow ‖weights‖² after they were multiplied by `shrink` and took a step on `row`.

    A rule such as ROMMA amplifies the rounding errors, so they are bounded by a new sum.
    """
    net = workspace.scales[class_row] * dot_row(context.data.rows, row, model.weights[class_row])
    shrunk = shrink**2 * workspace.weight_squares[class_row]
    cross_term, step_square = 2 * step_size * net, step_size**2 * context.squared_norms[row]
    total = shrunk + cross_term - step_square  # `net` already includes the step
    error = shrink**2 * workspace.weight_square_errors[class_row]
    error += shrunk + abs(cross_term) + step_square
    workspace.weight_squares[class_row], workspace.weight_square_errors[class_row] = total, error
    if not error <= _MAX_SQUARE_ERROR * total:
        sum_weight_squares(context, model, workspace, class_row)


@compile_view
def get_true_weights(context: LoopContext, model: ModelState, workspace: Workspace) -> Floats:
    """Return the current weights with their scales applied, and leave the model as it is."""
    if not context.tags.shrinks_weights:
        return model.weights
    scaled: Floats = workspace.weight_buffers[SCALED_WEIGHTS]
    for class_row in range(len(scaled)):
        for column in range(scaled.shape[1]):
            scaled[class_row, column] = (
                workspace.scales[class_row] * model.weights[class_row, column]
            )
    return scaled
