"""The two-class perceptron on sparse rows, online or averaged.

Net inputs are estimated from compact rows. Close calls and updates use the exact values, so this
never changes a result. Where all values and weights are small integers, as on word counts from a
zero start, no sum is rounded even in float32, and the estimates are exact.
"""

import math

import numpy as np

from perceptron_lab.base.arrays import Floats, Indices, Integers
from perceptron_lab.base.options import AVERAGED
from perceptron_lab.core.batch import Batch, ModelState
from perceptron_lab.core.context import (
    LoopContext,
    Workspace,
    create_loop_context,
    create_workspace,
)
from perceptron_lab.core.epochs import count_mistake
from perceptron_lab.core.fast.compact_rows import (
    CompactRows,
    are_integers,
    build_compact_rows,
    build_unary_rows,
    estimate_compact_row,
    prefetch_compact_row,
)
from perceptron_lab.core.fast.perceptron import is_never_failed, probe_perceptron
from perceptron_lab.core.fast.specialization import call_loop
from perceptron_lab.core.general import release_nothing
from perceptron_lab.core.intrinsics import prefetch_element
from perceptron_lab.core.jit import allow_compiled_calls, compile_inline
from perceptron_lab.core.lazy_weights import flush_class_row
from perceptron_lab.core.loop import build_training_loop
from perceptron_lab.core.problem import Problem
from perceptron_lab.core.rows import add_row, dot_row
from perceptron_lab.core.rule import count_held_visits, is_misclassified
from perceptron_lab.core.step_calls import get_class_weight
from perceptron_lab.core.vectors import estimate_dot

_U = np.uint64  # unsigned indices need no check for negative values
_PREFETCH_DISTANCE = 3  # in visits
_MAX_FLOAT32_INTEGER, _MAX_FLOAT64_INTEGER = 2**24, 2**53


def train_sparse_perceptron(
    problem: Problem, batch: Batch, queue: Integers, visit_budget: int
) -> None:
    table, model = problem.table, batch.model
    if _has_small_integer_sums(problem, batch, visit_budget + problem.train_count) and (
        compact := table.get_cached(build_unary_rows)
    ):
        model = model._replace(weights=model.weights.astype(np.float32))
    else:
        compact = table.get_cached(build_compact_rows)
    context = create_loop_context(problem, batch, rows=compact.rows)._replace(
        max_norm=table.max_norm
    )
    arguments = None, batch.runs, model, queue, create_workspace(problem, batch), compact
    variant = compact.column_pairs.dtype, model.weights.dtype
    call_loop(_train_queue, variant, context, *arguments, visit_budget)
    if model is not batch.model:
        batch.model.weights[:] = model.weights


def _has_small_integer_sums(problem: Problem, batch: Batch, visit_count: int) -> bool:
    """Return whether `visit_count` more visits of rows of integers would round no sum."""
    runs, max_norm = batch.runs, problem.table.max_norm
    weights, weight_sums = batch.model.weights, batch.model.saved_weights
    if batch.class_weights.size or (runs["learning_rate"] != 1).any():
        return False
    threshold = np.abs([runs["positive_threshold"], runs["negative_threshold"]]).max()
    growth = visit_count * _bound_growth(1.0, max_norm, threshold)
    max_net = math.sqrt(np.vecdot(weights, weights).max() + growth) * max_norm
    # Within an epoch, a lazy sum also holds a correction of up to twice what it has gained.
    total_visits = float(runs["visits"].max()) + visit_count
    max_sum = max(weight_sums.max(initial=0), -weight_sums.min(initial=0))
    return bool(
        max_net < _MAX_FLOAT32_INTEGER
        and max_sum + 4 * total_visits * max_net < _MAX_FLOAT64_INTEGER
        and are_integers(weights)
        and are_integers(weight_sums)
    )


@allow_compiled_calls
def _bound_growth(step_size: float, max_norm: float, threshold: float) -> float:
    """Return the most that a mistake adds to the weights' squared norm, as in Novikoff's proof."""
    return (step_size * max_norm) ** 2 + 2 * abs(step_size * threshold)


@compile_inline
def _run_epoch(
    context: LoopContext,
    evaluations: None,
    run: np.void,
    model: ModelState,
    workspace: Workspace,
    compact: CompactRows,
    visits: Indices,
) -> bool:
    """Update on the misclassified samples among `visits`, and return whether there was one."""
    rows, labels, weights = compact.rows, context.data.labels, model.weights[0]
    index, mistakes = 0, run["mistakes"]
    squared_norm = estimate_dot(weights, weights) if compact.error_factor else 0.0
    while run["modifications"] < run["max_modifications"]:
        # The constant covers products that underflow.
        error_bound = (math.sqrt(squared_norm) + 1e-100) * compact.error_factor
        index, margin = _skip_clear_samples(
            compact, labels, weights, workspace, visits, index, error_bound
        )
        if index == len(visits):
            break
        row, index = visits[_U(index)], index + 1
        sign, threshold = workspace.signs[labels[row]], workspace.skip_margins[labels[row]]
        is_certain = margin + error_bound <= threshold
        if not (is_certain or is_misclassified(sign * dot_row(rows, row, weights), threshold)):
            continue
        count_mistake(context, run, model, index - 1)
        class_weight, step_size = get_class_weight(context, run, row), run["learning_rate"] * sign
        if context.rule == AVERAGED:
            workspace.pending_sums[0] += count_held_visits(run, index - 1)
            correction = -workspace.pending_sums[0] * class_weight * step_size
            add_row(rows, row, model.saved_weights[0], correction)
        step_size *= class_weight
        add_row(rows, row, weights, weights.dtype.type(step_size))
        run["modifications"] += 1
        squared_norm += _bound_growth(step_size, context.max_norm, threshold)
    run["epoch_visits"] += index
    flush_class_row(model, workspace, _U(0))
    return bool(run["mistakes"] > mistakes)


@compile_inline
def _skip_clear_samples(
    compact: CompactRows,
    labels: Indices,
    weights: Floats,
    workspace: Workspace,
    visits: Indices,
    index: int,
    error_bound: float,
) -> tuple[int, float]:
    """As `classification.skip_clear_samples`."""
    offset, stop, margin = _U(index), _U(len(visits)), 0.0
    bias_term = weights.dtype.type(weights[0] * compact.rows.bias)
    while offset < stop:
        if offset + _U(2 * _PREFETCH_DISTANCE) < stop:
            later_row = visits[offset + _U(2 * _PREFETCH_DISTANCE)]
            prefetch_element(compact.rows.offsets, later_row)
            prefetch_element(labels, later_row)
            prefetch_compact_row(compact, visits[offset + _U(_PREFETCH_DISTANCE)])
        row = visits[offset]
        margin = workspace.signs[labels[row]] * estimate_compact_row(
            compact, row, weights, bias_term
        )
        if not margin > workspace.skip_margins[labels[row]] + error_bound:
            break
        offset += _U(1)
    return int(np.int64(offset)), margin


_train_queue = build_training_loop(
    "the sparse perceptron's loop", _run_epoch, probe_perceptron, is_never_failed, release_nothing
)
