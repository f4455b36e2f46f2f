"""The inputs and buffers of the training loop."""

from typing import NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Floats, Indices, Integers, Records, allocate_aligned
from perceptron_lab.base.options import RULES
from perceptron_lab.core.batch import Batch
from perceptron_lab.core.columns import compute_column_height
from perceptron_lab.core.learner import LearnerTags
from perceptron_lab.core.orders import OrderSpec, get_order_spec
from perceptron_lab.core.panels import (
    EMPTY_PANEL,
    EvaluationContext,
    build_file_order_panel,
    build_hardest_first_panel,
    create_evaluation_context,
)
from perceptron_lab.core.problem import Problem, TrainingData
from perceptron_lab.core.rows import Rows
from perceptron_lab.core.step import FRAME_DTYPE
from perceptron_lab.core.table import Table
from perceptron_lab.core.tracing import NO_TRACE, Trace

_MIN_ESTIMATED_FEATURES = 8
_NO_SEGMENT, _NO_COLUMNS = np.empty(0, np.uint32), np.empty(0, np.int64)


class LoopContext(NamedTuple):
    """What all runs of one call share."""

    data: TrainingData
    order: OrderSpec
    rule: int
    tags: LearnerTags
    class_weights: Floats  # [split, class]; empty unless a run uses them
    squared_norms: Floats  # empty unless the learner needs them
    weight_columns: Integers  # in the order of the features; empty unless ‖weights‖² is needed
    max_norm: float
    error_factor: float  # times ‖weights‖, bounds an estimate's error; 0 means no estimates
    is_lazy: bool  # see `lazy_weights`
    has_lane_padding: bool  # see `updates.propagate_infinite_step`
    trace: Trace
    segment: Indices  # if not empty, make only these visits of the epoch
    ends_epoch: bool


class Workspace(NamedTuple):
    """Buffers that belong to the run that is being trained."""

    visits: Indices
    signs: Floats  # for each label
    skip_margins: Floats  # for each label: a sample with a larger margin needs no visit
    nets: Floats  # this and the next four have a value for each class row
    scales: Floats
    pending_sums: Floats
    weight_squares: Floats
    weight_square_errors: Floats  # bounds, in units of 2⁻⁵³
    weight_buffers: Floats  # [BATCH_SUM, SCALED_WEIGHTS or WEIGHT_BACKUP, class row, weight]


BATCH_SUM, SCALED_WEIGHTS, WEIGHT_BACKUP = range(3)


class StepBuffers(NamedTuple):
    """The arguments of a learner's step, where they are not views of the model and the data."""

    frame: Records
    parameters: Floats
    sample_values: Floats  # the end of `parameters`
    columns: Indices  # the weight that each element of a point belongs to
    row: Floats  # a sparse row as a point
    weights: Floats
    points: Floats
    state: Floats
    proposal: Floats  # new weights, then room for the step to copy its points
    state_backup: Floats
    first_column: int  # the first weight that the learner sees: 0, or 1 without a bias
    is_compact: bool  # points hold only the non-zeros of sparse rows


def compute_error_factor(table: Table) -> float:
    """A sum errs by under width · 2⁻⁵³ · ‖weights‖ · ‖row‖. This is four times the error of two."""
    return float(table.max_norm * (table.feature_count + 2) * 2.0**-50)


def create_loop_context(
    problem: Problem, batch: Batch, trace: Trace = NO_TRACE, rows: Rows | None = None
) -> LoopContext:
    """`rows` replace those of the table."""
    table, tags, order = problem.table, batch.learner.tags, get_order_spec(batch.order)
    is_wide_and_dense = table.feature_count >= _MIN_ESTIMATED_FEATURES and not table.is_sparse
    always_needs_net = tags.needs_net and tags.idle_above == np.inf
    uses_estimates = is_wide_and_dense and not (
        always_needs_net or tags.is_kernel or tags.shrinks_weights
    )
    needs_row_norms = (tags.needs_squared_norm or tags.needs_weights_square) and not tags.is_kernel
    has_padding = compute_column_height(table.feature_count) > 1 + table.feature_count
    return LoopContext(
        data=problem.get_training_data(order.code, rows),
        order=order,
        rule=RULES[batch.rule].code,
        tags=tags,
        class_weights=batch.class_weights,
        squared_norms=table.squared_norms if needs_row_norms else np.empty(0),
        weight_columns=table.get_weight_columns() if tags.needs_weights_square else _NO_COLUMNS,
        max_norm=table.max_norm if uses_estimates else 0.0,
        error_factor=compute_error_factor(table) if uses_estimates else 0.0,
        is_lazy=table.is_sparse or tags.shrinks_weights,
        has_lane_padding=tags.is_perceptron and has_padding and not problem.is_joint,
        trace=trace,
        segment=_NO_SEGMENT,
        ends_epoch=True,
    )


def create_evaluation_contexts(
    problem: Problem, batch: Batch
) -> tuple[EvaluationContext, EvaluationContext]:
    """Return one for the samples in file order and one for the pocket; empty where not needed."""
    is_dense = not (problem.table.is_sparse or batch.learner.tags.is_kernel)
    file_panel = pocket_panel = EMPTY_PANEL
    if batch.rule in ("batch", "voted") or batch.order == "random_mistake":
        file_panel = problem.get_cached(build_file_order_panel, batch.rule == "voted", is_dense)
    if batch.rule == "pocket":
        pocket_panel = problem.get_cached(build_hardest_first_panel, is_dense)
    return (
        create_evaluation_context(problem, file_panel),
        create_evaluation_context(problem, pocket_panel),
    )


def create_workspace(problem: Problem, batch: Batch) -> Workspace:
    shape = problem.shape
    return Workspace(
        visits=np.empty(shape.train_count, np.uint32),
        signs=np.empty(shape.class_count),
        skip_margins=np.empty(shape.class_count),
        nets=np.empty(shape.class_row_count),
        scales=np.ones(shape.class_row_count),
        pending_sums=np.zeros(shape.class_row_count),
        weight_squares=np.empty(shape.class_row_count),
        weight_square_errors=np.empty(shape.class_row_count),
        weight_buffers=allocate_aligned(3, *batch.model.weights.shape[1:]),
    )


def create_step_buffers(problem: Problem, batch: Batch) -> StepBuffers:
    learner, shape, tags = batch.learner, problem.shape, batch.learner.tags
    weight_count = shape.weight_count if tags.needs_arrays else 0
    side_count = 2 if problem.is_joint else 1
    point_count = shape.train_count if batch.rule == "batch" and tags.is_batch_function else 1
    fixed_parameters = learner.get_parameters(shape.weight_count)
    parameters = np.append(fixed_parameters, np.zeros(2 * point_count))
    is_compact = shape.is_sparse and tags.is_sparse and learner.has_per_weight_state()
    state_size = batch.model.learner_state.shape[2]
    return StepBuffers(
        frame=np.zeros(1, FRAME_DTYPE),
        parameters=parameters,
        sample_values=parameters[len(fixed_parameters) :],
        columns=np.arange(weight_count, dtype=np.uint32) + np.uint32(not shape.has_bias),
        row=allocate_aligned(weight_count),
        weights=allocate_aligned(side_count * weight_count),
        points=allocate_aligned(side_count * weight_count * point_count),
        state=allocate_aligned(side_count * state_size),
        proposal=allocate_aligned(side_count * weight_count * (1 + point_count)),
        state_backup=allocate_aligned(shape.class_row_count * state_size),
        first_column=int(not shape.has_bias),
        is_compact=is_compact and point_count == 1,
    )
