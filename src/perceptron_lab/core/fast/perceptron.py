"""The training loop with the two-class perceptron's step built in, on dense rows.

Where mistakes are rare, it can also cache every row's net input and move them all at a mistake.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from perceptron_lab.base.arrays import (
    Floats,
    Indices,
    Integers,
    allocate_aligned,
    round_up_to_vector,
)
from perceptron_lab.base.options import AVERAGED, BATCH, POCKET, VOTED
from perceptron_lab.core.batch import Batch, ModelState
from perceptron_lab.core.classification import (
    compute_error_bound,
    has_misclassified_sample,
    skip_clear_samples,
)
from perceptron_lab.core.context import (
    BATCH_SUM,
    LoopContext,
    Workspace,
    create_evaluation_contexts,
    create_loop_context,
    create_workspace,
)
from perceptron_lab.core.epochs import count_mistake
from perceptron_lab.core.fast.pocket_queue import (
    PocketQueue,
    create_pocket_queue,
    enqueue_weights,
    flush_queue,
)
from perceptron_lab.core.fast.specialization import call_loop
from perceptron_lab.core.jit import compile_inline
from perceptron_lab.core.loop import build_training_loop, visits_only_mistakes
from perceptron_lab.core.panels import cast_votes
from perceptron_lab.core.problem import Problem
from perceptron_lab.core.rows import dot_row
from perceptron_lab.core.rule import compute_error_size, count_held_visits, is_misclassified
from perceptron_lab.core.step_calls import get_class_weight
from perceptron_lab.core.table import Table
from perceptron_lab.core.updates import propagate_infinite_step
from perceptron_lab.core.vectors import add_scaled, bound_norm, clear_vector, estimate_dot

_UPDATES_BEFORE_REFRESH = 30_000
_UPDATE_COUNT, _NORM_BOUND = range(2)


class NetCache(NamedTuple):
    """Every row's net input. With no rows in `gram`, nothing is cached."""

    gram: Floats  # [i, j]: how far a unit step on row i moves the net input of row j
    nets: Floats
    drift: Floats  # [_UPDATE_COUNT since the nets were computed, _NORM_BOUND of the weights]
    max_norm: float


class PerceptronState(NamedTuple):
    net_cache: NetCache
    pocket_queue: PocketQueue


def train_perceptron(
    problem: Problem, batch: Batch, queue: Integers, visit_budget: int, caches_nets: bool = False
) -> None:
    table, evaluations = problem.table, None  # Numba leaves out the code for None
    if batch.rule not in ("online", "averaged") or batch.order == "random_mistake":
        evaluations = create_evaluation_contexts(problem, batch)
    gram = table.get_cached(_compute_gram_matrix) if caches_nets else np.empty((0, 0))
    max_norm = table.max_norm if caches_nets else 0.0
    net_cache = NetCache(gram, allocate_aligned(gram.shape[1]), np.array([math.inf, 0]), max_norm)
    state = PerceptronState(net_cache, create_pocket_queue(problem, batch))
    context, workspace = create_loop_context(problem, batch), create_workspace(problem, batch)
    arguments = evaluations, batch.runs, batch.model, queue, workspace, state, visit_budget
    call_loop(_train_queue, evaluations is None, context, *arguments)


def _compute_gram_matrix(table: Table) -> Floats:
    gram: Floats = allocate_aligned(table.row_count, round_up_to_vector(table.row_count))
    gram[:, : table.row_count] = table.rows.values @ table.rows.values.T
    return gram


@compile_inline
def _run_epoch(
    context: LoopContext,
    evaluations: Any,
    run: np.void,
    model: ModelState,
    workspace: Workspace,
    state: PerceptronState,
    visits: Indices,
) -> bool:
    """Update on the misclassified samples among `visits`, and return whether there was one."""
    data, weights, cache = context.data, model.weights[0], state.net_cache
    is_batch, has_cache = context.rule == BATCH, len(cache.gram) > 0
    are_all_mistakes, mistakes = visits_only_mistakes(context, model), run["mistakes"]
    target = workspace.weight_buffers[BATCH_SUM, 0] if is_batch else weights
    if is_batch:
        clear_vector(target)
    error_bound = (
        _bound_cache_error(cache, data.rows.values, weights)
        if has_cache
        else compute_error_bound(context, weights)
    )
    index, margin = 0, 0.0
    while index < len(visits) and run["modifications"] < run["max_modifications"]:
        if has_cache:
            index, margin = _skip_by_cache(
                cache, data.labels, workspace, visits, index, error_bound
            )
        elif not are_all_mistakes:
            index, margin = skip_clear_samples(
                data, weights, 1.0, workspace, visits, index, error_bound
            )
        if index == len(visits):
            break
        row, index = visits[np.uint64(index)], index + 1
        sign, threshold = (
            workspace.signs[data.labels[row]],
            workspace.skip_margins[data.labels[row]],
        )
        is_certain = are_all_mistakes or error_bound == 0 or margin + error_bound < threshold
        if run["uses_output_error"] or not is_certain:
            margin = sign * dot_row(data.rows, row, weights)
            if not is_misclassified(margin, threshold):
                continue
        count_mistake(context, run, model, index - 1)
        error = sign * compute_error_size(run, margin, sign > 0)
        step_size = get_class_weight(context, run, row) * (run["learning_rate"] * error)
        _record_held_weights(context, evaluations, run, model, index - 1)
        _add_dense_row(target, data.rows, row, step_size)
        if is_batch:
            continue
        propagate_infinite_step(context, weights, step_size)
        run["modifications"] += 1
        _offer_to_pocket(context, evaluations, run, model, state.pocket_queue)
        if has_cache:
            add_scaled(cache.nets, step_size, cache.gram[row])
            cache.drift[_UPDATE_COUNT] += 1
            cache.drift[_NORM_BOUND] += abs(step_size) * cache.max_norm
            error_bound = _bound_cache_error(cache, data.rows.values, weights)
        elif error_bound:
            error_bound += abs(step_size) * context.max_norm * context.error_factor
    run["epoch_visits"] += index
    if is_batch and run["mistakes"] > mistakes:
        add_scaled(weights, 1.0, target)
        run["modifications"] += 1
    return bool(run["mistakes"] > mistakes)


@compile_inline
def _add_dense_row(weights: Floats, rows: Any, row: Any, step_size: float) -> None:
    if rows.feature_count == 2:  # the same, unrolled
        for column in range(3):
            weights[column] += step_size * rows.values[row, column]
    else:
        add_scaled(weights, step_size, rows.values[row])


@compile_inline
def _record_held_weights(
    context: LoopContext, evaluations: Any, run: np.void, model: ModelState, visit_index: int
) -> None:
    if context.rule == AVERAGED:
        add_scaled(
            model.saved_weights[0], float(count_held_visits(run, visit_index)), model.weights[0]
        )
    if evaluations is None:  # Numba prunes the rest
        return
    if context.rule == VOTED:
        held_visits = count_held_visits(run, visit_index)
        cast_votes(evaluations[0], context.data.rows, run, model.weights, model.votes, held_visits)


@compile_inline
def _offer_to_pocket(
    context: LoopContext, evaluations: Any, run: np.void, model: ModelState, queue: PocketQueue
) -> None:
    if evaluations is None:  # Numba prunes the rest
        return
    if context.rule == POCKET and enqueue_weights(queue, model.weights[0]):
        flush_queue(queue, evaluations[1], context.data.rows, run, model.saved_weights)


@compile_inline
def _bound_cache_error(cache: NetCache, values: Floats, weights: Floats) -> float:
    """Return how far a cached net can be from its sum. Refresh the cache after many updates.

    In units of 2⁻⁵³ · ‖row‖ · ‖weights‖, a dot product errs by the width (three count: the sum, the
    first estimate and the Gram matrix), and each update adds 4. The bound is twice that or more.
    """
    drift = cache.drift
    if drift[_UPDATE_COUNT] >= _UPDATES_BEFORE_REFRESH:
        drift[_UPDATE_COUNT], drift[_NORM_BOUND] = 0, bound_norm(weights)
        for row in range(len(values)):
            cache.nets[row] = estimate_dot(weights, values[row])
    return float(
        cache.max_norm * drift[_NORM_BOUND] * (len(weights) + drift[_UPDATE_COUNT]) * 2.0**-50
    )


@compile_inline
def _skip_by_cache(
    cache: NetCache,
    labels: Indices,
    workspace: Workspace,
    visits: Indices,
    index: int,
    error_bound: float,
) -> tuple[int, float]:
    """As `skip_clear_samples`, from the cached net inputs."""
    margin = 0.0
    while index < len(visits):
        row = visits[np.uint64(index)]
        margin = workspace.signs[labels[row]] * cache.nets[row]
        if not margin - error_bound > workspace.skip_margins[labels[row]]:
            break
        index += 1
    return index, margin


@compile_inline
def probe_perceptron(
    context: LoopContext,
    evaluations: Any,
    run: np.void,
    model: ModelState,
    workspace: Workspace,
    state: Any,
    visits: Indices,
) -> bool:
    """The perceptron would update if and only if a sample is misclassified."""
    return len(visits) > 0 and has_misclassified_sample(context.data, run, model.weights[0])


@compile_inline
def is_never_failed(state: Any) -> bool:
    return False


@compile_inline
def _release_run(
    context: LoopContext, evaluations: Any, run: np.void, model: ModelState, state: PerceptronState
) -> None:
    state.net_cache.drift[_UPDATE_COUNT] = math.inf
    if evaluations is None:  # Numba prunes the rest
        return
    if context.rule == POCKET:
        flush_queue(state.pocket_queue, evaluations[1], context.data.rows, run, model.saved_weights)


_train_queue = build_training_loop(
    "the perceptron's loop", _run_epoch, probe_perceptron, is_never_failed, _release_run
)
