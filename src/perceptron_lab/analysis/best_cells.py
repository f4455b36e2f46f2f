"""Findings about whole cells: the result of a single one, the best, the worst and the failed."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from perceptron_lab.analysis.estimators import compute_t_quantile
from perceptron_lab.analysis.factor_effects import (
    ORDER_SENSITIVE_FACTORS,
    describe_pair,
    is_quotable,
)
from perceptron_lab.analysis.family import ALPHA, ComparisonFamilies
from perceptron_lab.analysis.groups import LIMIT_FACTORS, DatasetGroup
from perceptron_lab.analysis.records import CENSORED, Finding, FindingKind, Scope, Verdict
from perceptron_lab.analysis.scopes import find_scope, get_bounding_scope, match_scope
from perceptron_lab.analysis.summaries import summarize_cells
from perceptron_lab.base.arrays import Flags
from perceptron_lab.base.metrics import COUNT, METRICS, TEST, TRAINING, VALIDATION
from perceptron_lab.base.options import CAPPED, CONVERGED, DIVERGED, STALLED, STATUSES

DIFFICULTY_FACTORS = frozenset(
    f"dataset.{name}" for name in ("n", "n_test", "dim", "margin", "noise", "test_fraction")
)
"""These change how hard the problem is, so their best level is no recommendation."""

_MAX_REFERENCE_COUNT = 50
_MAX_TIE_WIDTH = 0.5  # relative to the best mean
_MAX_EXCEPTION_SHARE = 1 / 7


def find_result(group: DatasetGroup, metric: str) -> Finding | None:
    """Return the mean of the cell nearest to the baseline, with its t interval."""
    statistics, cell = group.statistics, group.sort_by_baseline_distance()[0]
    mean, sd = summarize_cells(statistics, np.array([cell]), metric).iloc[0][["mean", "sd"]]
    if math.isnan(mean) or statistics.get_censored_shares(cell, metric) >= 0.5:
        return None
    is_only_cell = len(np.unique(statistics.equivalent_cell[group.cell_array])) == 1
    count = int(statistics.trial_counts[cell])
    margin = compute_t_quantile(count - 1, np.array([ALPHA]))[0] * sd / math.sqrt(count)
    maximum = math.inf if METRICS[metric].kind == COUNT else 1
    low, high = np.clip([mean - margin, mean + margin], 0, maximum).tolist()
    finding = Finding(
        FindingKind.RESULT,
        group.index,
        metric,
        (cell,),
        float(mean),
        (low, high),
        scope={} if is_only_cell else group.get_scope(cell),
        cell=cell,
        is_lower_bound=bool(statistics.is_lower_bound(cell, metric)),
    )
    if not (is_only_cell and metric == group.primary_metric and _expects_convergence(group)):
        return None if metric == "failures" else finding
    return replace(finding, count=int(statistics.status_counts[cell, CONVERGED]), total=count)


def find_best(group: DatasetGroup, leaderboard: pd.DataFrame) -> Finding | None:
    """Describe the cells that no other beats. `leaderboard` holds the rows of `group`."""
    statistics, metric, cells = group.statistics, group.primary_metric, group.cell_array
    best, beaten = leaderboard[leaderboard["is_best"]], leaderboard[~leaderboard["is_best"]]
    means = statistics.means[metric]
    is_comparable = ~np.isnan(means[beaten.index])
    if metric != "modifications" and not statistics.has_single_update_epochs[best.index].any():
        is_comparable &= ~statistics.has_single_update_epochs[beaten.index]
    beaten = beaten[is_comparable]
    # Where all cells are tied, the first one's held-out score is still what the sweep asks for.
    is_scored = METRICS[metric].kind in (TEST, VALIDATION) and len(best) > 2
    if (beaten.empty and not is_scored) or not leaderboard["is_best"].iloc[0]:
        return None
    if (statistics.get_censored_shares(best.index, metric) >= 0.5).any():
        return None
    is_best = np.isin(statistics.equivalent_cell[cells], best.index)
    first = int(best.index[0])
    description = None if beaten.empty else _describe_best_cells(group, is_best)
    scope, exception = description or (group.get_scope(first), {})
    is_in_scope = match_scope(group, scope)
    named = cells[is_in_scope & is_best]
    factors = scope.keys() | exception.keys()
    trivial_factors = DIFFICULTY_FACTORS | (
        LIMIT_FACTORS if METRICS[metric].kind == COUNT else set()
    )
    if factors <= trivial_factors or _depends_on_row_order(group, factors, is_in_scope):
        return None

    is_measured = statistics.get_censored_shares(beaten.index, metric) < 0.5
    is_behind = statistics.get_losses(metric)[beaten.index] > statistics.get_losses(metric)[first]
    runners_up = beaten.index[is_measured & is_behind & np.isfinite(means[beaten.index])].tolist()
    named_levels = get_bounding_scope(group, named)
    finding = Finding(
        FindingKind.BEST,
        group.index,
        metric,
        tuple(named.tolist()),
        float(means[first]),
        scope=scope,
        exception=exception,
        free_factors=tuple(
            factor
            for factor, levels in named_levels.items()
            if factor not in scope and len(levels) == len(group.levels[factor])
        ),
        cell=first,
        means=(float(means[first]), math.nan),
        mean_range=(float(means[named].min()), float(means[named].max())),
        count=len(best),
        total=len(leaderboard),
        unnamed_count=len(best) - len(np.unique(statistics.equivalent_cell[named])),
        is_lower_bound=bool(statistics.is_lower_bound(named, metric).any()),
    )
    if not runners_up:
        return finding
    return replace(
        finding,
        reference_cell=runners_up[0],
        means=(float(means[first]), float(means[runners_up[0]])),
        is_reference_lower_bound=bool(statistics.is_lower_bound(runners_up[0], metric)),
    )


def _describe_best_cells(group: DatasetGroup, is_best: Flags) -> tuple[Scope, Scope] | None:
    """Return a scope and an exception within it that leave exactly the marked cells.

    The result is None if that would mislead, as where a cell is tied only for its large variance.
    """
    statistics, cells, metric = group.statistics, group.cell_array, group.primary_metric
    is_measured = statistics.get_censored_shares(cells, metric) < 0.5
    losses = np.where(is_measured, statistics.get_losses(metric)[cells], np.inf)
    lowest, highest = losses[is_best].min(), losses[is_best].max()
    if (losses[~is_best] < highest).any():
        return None
    # A wide tie shows only a lack of power, and does not show that a factor is free to choose.
    is_narrow = highest - lowest <= _MAX_TIE_WIDTH * abs(lowest)
    bounds = get_bounding_scope(group, cells[is_best])
    tied_factors = {factor for factor, levels in bounds.items() if len(levels) > 1}
    if tied_factors & DIFFICULTY_FACTORS:
        return None
    if (scope := find_scope(group, cells[is_best], cells[~is_best])) is not None:
        return (scope, {}) if is_narrow or tied_factors <= scope.keys() else None

    is_enclosed = match_scope(group, bounds)
    is_exception = is_enclosed & ~is_best
    # An exception is a small part, stands apart, and is not the chance of one row order.
    if (
        not (is_narrow and 0 < is_exception.sum() <= _MAX_EXCEPTION_SHARE * is_enclosed.sum())
        or (losses[is_exception] - highest < highest - lowest).any()
        or statistics.has_fixed_order[cells[is_exception]].any()
    ):
        return None
    scope = find_scope(group, cells[is_enclosed], cells[~is_enclosed])
    exception = find_scope(group, cells[is_exception], cells[is_best])
    return None if scope is None or exception is None else (scope, exception)


def _depends_on_row_order(group: DatasetGroup, factors: set[str], is_included: Flags) -> bool:
    """Return whether a statement on `factors` in the marked cells could be one order's chance."""
    has_fixed_order = group.statistics.has_fixed_order[group.cell_array[is_included]].any()
    return bool(has_fixed_order and factors & ORDER_SENSITIVE_FACTORS)


def find_cells_to_avoid(
    families: ComparisonFamilies, group: DatasetGroup, best: Finding
) -> Finding | None:
    """Say what the exception of `best` costs, against the best cell nearest to the baseline."""
    if not best.exception:
        return None
    scope = best.scope | best.exception
    avoided = group.cell_array[match_scope(group, scope)].tolist()
    ordered, best_cells = group.sort_by_baseline_distance(), set(best.cells)
    cell = next(filter(set(avoided).__contains__, ordered))
    references = [each for each in ordered if each in best_cells][:_MAX_REFERENCE_COUNT]
    rows = families.compare_cells(np.array([[cell] * len(references), references]), best.metric)
    rows = rows[(rows["verdict"] == Verdict.WORSE) & is_quotable(rows)]
    if rows.empty:
        return None
    pair = describe_pair(group, rows.iloc[0], best.metric)
    if METRICS[best.metric].kind == COUNT:
        cells = np.array([pair["cell"], pair["reference_cell"]])
        median, reference_median = summarize_cells(group.statistics, cells, best.metric)["median"]
        pair["has_lower_median"] = median < reference_median
    return Finding(FindingKind.AVOID, group.index, best.metric, tuple(avoided), scope=scope, **pair)


def _expects_convergence(group: DatasetGroup) -> bool:
    """Return whether the sweep asks about convergence, and not about a budget of its choice."""
    if not group.has_metric("failures"):
        return False
    if group.primary_metric in ("epochs", "failures"):
        return True
    metric = METRICS[group.primary_metric]
    return not group.is_one_pass and (metric.until_converged or metric.kind == TRAINING)


def find_failures(group: DatasetGroup) -> list[Finding]:
    """Return a finding for each way in which trials ended that the user did not ask for."""
    statistics = group.statistics
    statuses = [DIVERGED, STALLED, CAPPED] if _expects_convergence(group) else [DIVERGED]
    can_fail = ~np.isnan(statistics.means["failures"])
    counts = {STATUSES[x]: statistics.status_counts[:, x] * can_fail for x in statuses}
    if statistics.is_lower_bound(group.cell_array, group.primary_metric).any():
        counts[CENSORED] = statistics.still_updating_counts
    findings = (_find_failure(group, status, x[group.cell_array]) for status, x in counts.items())
    return [finding for finding in findings if finding]


def _find_failure(group: DatasetGroup, status: str, counts: np.ndarray) -> Finding | None:
    """Describe cells in which every trial has `status`, or else the cell with the largest share."""
    if not counts.any():
        return None
    cells = group.cell_array
    totals = group.statistics.trial_counts[cells]
    is_complete = counts == totals
    scope = None
    if is_complete.any():
        scope = find_scope(group, cells[is_complete], cells[~is_complete])
        scope = _find_largest_level(group, is_complete) if scope is None else scope
    if scope is None:
        position = np.lexsort((group.baseline_distance, -counts / totals))[0]
        scope = group.get_scope(int(cells[position]))
    is_named = match_scope(group, scope)
    is_chance = group.statistics.has_fixed_order[cells[is_named]].all()
    if is_chance and scope.keys() & ORDER_SENSITIVE_FACTORS and status != STATUSES[DIVERGED]:
        return None
    count, total = int(counts[is_named].sum()), int(totals[is_named].sum())
    return Finding(
        FindingKind.FAILURE,
        group.index,
        "failures",
        tuple(cells[is_named].tolist()),
        count / total,
        scope=scope,
        count=count,
        total=total,
        unnamed_count=int(np.count_nonzero(counts[~is_named])),
        status=status,
    )


def _find_largest_level(group: DatasetGroup, is_inside: Flags) -> Scope | None:
    """Return the levels of one factor that select the most cells, and only marked ones."""
    best_scope, best_count = None, 0
    for factor, codes in zip(group.levels, group.level_codes.T, strict=True):
        is_selected = (codes >= 0) & ~np.isin(codes, codes[~is_inside])
        if is_selected.sum() > best_count:
            levels = get_bounding_scope(group, group.cell_array[is_selected])[factor]
            best_scope, best_count = {factor: levels}, is_selected.sum()
    return best_scope
