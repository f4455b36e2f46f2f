"""What the trials show about one factor on one data set."""

import math
from typing import Any

import numpy as np
import pandas as pd

from perceptron_lab.analysis.family import ComparisonFamilies
from perceptron_lab.analysis.groups import DatasetGroup
from perceptron_lab.analysis.records import Finding, FindingKind, Reason, Scope, Shortage, Verdict
from perceptron_lab.analysis.scopes import find_scope
from perceptron_lab.base.arrays import Flags, Integers

ORDER_SENSITIVE_FACTORS = frozenset({"init", "start", "init_range", "lr", "transfer"})
"""Under one fixed row order, these change a count by chance, as another order would."""

_SIGNIFICANT = (Verdict.BETTER, Verdict.WORSE)
# A factor is shown nearest to the baseline among its effects of at least this share of the largest.
_MIN_EFFECT_SHARE = 0.5


def rank_factors(families: ComparisonFamilies) -> pd.DataFrame:
    """Return a row for each data set and factor, largest effect on the primary metric first.

    `cell` shows that effect, and `modifier` is a factor that it needs away from its baseline.
    """
    groups, plan = families.groups, families.plan
    sizes, distances = np.zeros(len(plan)), np.zeros(families.statistics.cell_count, np.int64)
    for group in groups:
        distances[group.cell_array] = group.baseline_distance
    primary_metrics = np.array([group.primary_metric for group in groups])[plan["group"]]
    for metric in set(primary_metrics.tolist()):
        rows = families.get_effects(metric)
        rows = rows[rows["verdict"].isin(_SIGNIFICANT) & (primary_metrics[rows.index] == metric)]
        sizes[rows.index] = _compute_effect_sizes(rows)
    is_sensitive = plan["factor"].isin(ORDER_SENSITIVE_FACTORS)
    sizes[is_sensitive & families.statistics.has_fixed_order[plan["cell"]]] = 0

    table = plan.assign(size=sizes, distance=distances[plan["reference_cell"]])
    table["largest"] = table.groupby(["group", "factor"])["size"].transform("max")
    table = table[table["size"] >= _MIN_EFFECT_SHARE * table["largest"]]
    table = table.sort_values(["largest", "distance"], ascending=[False, True], kind="stable")
    table = table.drop_duplicates(["group", "factor"], ignore_index=True)
    modifiers = [
        _find_modifier(groups[index], cell) if distance else None
        for index, cell, distance in table[["group", "reference_cell", "distance"]].to_numpy()
    ]
    return table[["group", "factor", "cell"]].assign(
        modifier=pd.Series(modifiers, dtype=object), is_significant=table["largest"] > 0
    )


def _compute_effect_sizes(rows: pd.DataFrame) -> np.ndarray:
    """Return |log ratio|, with a factor of 10 standing in for a ratio that is not known."""
    with np.errstate(divide="ignore"):
        sizes = np.abs(np.log(rows["ratio"].to_numpy()))
    return np.asarray(np.nan_to_num(sizes, nan=math.log(10), posinf=math.log(10)))


def _find_modifier(group: DatasetGroup, cell: int) -> str:
    return list(group.levels)[int(np.argmax(group.level_codes[group.get_positions(cell)] > 0))]


def is_quotable(rows: pd.DataFrame) -> pd.Series:
    """Return where the two means say what the verdict says, and neither is mostly a limit."""
    is_ordered = np.sign(rows["level_mean"] - rows["baseline_mean"]) == np.sign(rows["ratio"] - 1)
    return pd.Series(rows["ratio"].notna() & is_ordered)


def describe_pair(group: DatasetGroup, row: pd.Series, metric: str) -> dict[str, Any]:
    """Return the fields of a `Finding` that come from one row of `compare_cells`."""
    cells = [int(row["cell"]), int(row["reference_cell"])]
    is_bound = group.statistics.is_lower_bound(cells, metric).tolist()
    # Mistakes within a cell's own limit are exact, yet a bound against a cell that ran longer.
    is_bound[0] |= row["reason"] in (Reason.LOWER_BOUND, Reason.COMMON_LIMIT) and not is_bound[1]
    has_ratio = row["reason"] != Reason.COMMON_LIMIT and 0 < row["ratio"] < math.inf
    return {
        "cell": cells[0],
        "reference_cell": cells[1],
        "means": (float(row["level_mean"]), float(row["baseline_mean"])),
        "estimate": float(row["ratio"]) if has_ratio else math.nan,
        "interval": (float(row["low"]), float(row["high"])) if has_ratio else (math.nan, math.nan),
        "is_lower_bound": is_bound[0],
        "is_reference_lower_bound": is_bound[1],
    }


class FactorAnalysis:
    """Finds the one statement that best describes a factor's effect on a metric."""

    def __init__(
        self, families: ComparisonFamilies, group: DatasetGroup, factor: str, metric: str
    ) -> None:
        self.families, self.group, self.factor, self.metric = families, group, factor, metric
        self.statistics = group.statistics
        plan, effects = families.plan, families.get_effects(metric)
        is_own = ((plan["group"] == group.index) & (plan["factor"] == factor)).to_numpy()
        self.planned = effects[is_own[effects.index]]

    def describe_factor(self) -> Finding | None:
        """Return an EFFECT, NO_EFFECT or UNDECIDED, or None if limits or failures hide it."""
        if self.planned.empty:
            return None
        if (self.planned["reason"] == Reason.SAME_ALGORITHM).all():
            return self._describe_no_effect(self.planned)
        planned = self.planned[self._is_eligible(self.planned["cell"].to_numpy())]
        if planned.empty:
            cells = tuple(np.concatenate(self.group.get_settings(self.factor)).tolist())
            return self._build_finding(FindingKind.UNDECIDED, cells, shortage=Shortage.ROW_ORDERS)

        extremes = self._find_extreme_cells()
        compared = self._compare_levels(*extremes) if extremes else planned[:0]
        if finding := self._describe_effect(compared):
            return finding
        significant = planned[planned["verdict"].isin(_SIGNIFICANT)]
        if len(quotable := significant[is_quotable(significant)]):
            largest = quotable.iloc[int(_compute_effect_sizes(quotable).argmax())]
            rows = self._compare_levels(largest["cell"], largest["reference_cell"])
            return self._describe_effect(rows)
        if len(significant) or compared["verdict"].isin(_SIGNIFICANT).any():
            return None
        if planned["verdict"].isin([Verdict.SAME, Verdict.EQUIVALENT]).all():
            return self._describe_no_effect(planned)
        return self._describe_undecided(compared) or self._describe_undecided(planned)

    def _build_finding(self, kind: FindingKind, cells: tuple[int, ...], **fields: Any) -> Finding:
        return Finding(kind, self.group.index, self.metric, cells, factor=self.factor, **fields)

    def _is_eligible(self, cells: Integers) -> Flags:
        """Return where an effect of the factor would not be the chance of one row order."""
        is_sensitive = self.factor in ORDER_SENSITIVE_FACTORS
        return np.asarray(~(self.statistics.has_fixed_order[cells] & is_sensitive))

    def _get_eligible_scope(self) -> Scope:
        cells = self.group.cell_array
        is_eligible = self._is_eligible(cells)
        return find_scope(self.group, cells[is_eligible], cells[~is_eligible]) or {}

    def _find_extreme_cells(self) -> tuple[int, int] | None:
        """Return the worst and the best level's cells in the first setting that measures two."""
        statistics, texts = self.statistics, self.statistics.level_texts[self.factor]
        losses = statistics.get_losses(self.metric)
        for cells in self.group.get_settings(self.factor):
            is_measured = np.isfinite(losses[cells]) & self._is_eligible(cells)
            is_measured &= statistics.get_censored_shares(cells, self.metric) < 0.5
            if self.metric == "epochs" and self.factor == "order":
                is_measured &= ~statistics.has_single_update_epochs[cells]
            ranked = sorted(cells[is_measured].tolist(), key=losses.__getitem__)
            if others := [cell for cell in ranked if texts[cell] != texts[ranked[0]]]:
                return max(others, key=losses.__getitem__), ranked[0]
        return None

    def _compare_levels(self, cell: int, reference_cell: int) -> pd.DataFrame:
        """Compare the levels of the two cells in every eligible setting."""
        texts = self.statistics.level_texts[self.factor]
        pairs = self.group.list_pairs(self.factor, texts[cell], texts[reference_cell])[:2]
        return self.families.compare_cells(pairs[:, self._is_eligible(pairs[0])], self.metric)

    def _get_row_nearest_baseline(self, rows: pd.DataFrame) -> pd.Series:
        positions = self.group.get_positions(rows[["cell", "reference_cell"]].to_numpy())
        return rows.iloc[int(self.group.baseline_distance[positions].sum(axis=1).argmin())]

    def _describe_pair(self, kind: FindingKind, row: pd.Series, **fields: Any) -> Finding:
        pair = describe_pair(self.group, row, self.metric)
        cells = pair["cell"], pair["reference_cell"]
        first, second = (self.group.get_scope(cell) for cell in cells)
        held = {key: levels for key, levels in first.items() if second.get(key) == levels}
        pair_scopes = tuple(self.group.get_scope(cell, held) for cell in cells)
        return self._build_finding(
            kind, cells, held=held, pair_scopes=pair_scopes, **pair, **fields
        )

    def _describe_effect(self, rows: pd.DataFrame) -> Finding | None:
        """Describe the more common direction of the significant differences among `rows`."""
        is_worse, is_better = rows["verdict"] == Verdict.WORSE, rows["verdict"] == Verdict.BETTER
        if is_better.sum() > is_worse.sum():
            reversed_pairs = rows[["reference_cell", "cell"]].to_numpy().T
            rows = self.families.compare_cells(reversed_pairs, self.metric)
            is_worse, is_better = (rows["verdict"] == x for x in (Verdict.WORSE, Verdict.BETTER))
        quotable = rows[is_worse & is_quotable(rows)]
        if quotable.empty:
            return None
        cells, ratio_range = rows[["cell", "reference_cell"]].to_numpy(), (math.nan, math.nan)
        is_bound = self.statistics.is_lower_bound(cells.ravel(), self.metric).any()
        is_bound |= rows["reason"].isin([Reason.LOWER_BOUND, Reason.COMMON_LIMIT]).any()
        if len(quotable) == len(rows) and not is_bound:
            ratio_range = float(rows["ratio"].min()), float(rows["ratio"].max())
        return self._describe_pair(
            FindingKind.EFFECT,
            self._get_row_nearest_baseline(quotable),
            scope=self._get_eligible_scope(),
            count=int(is_worse.sum()),
            opposite_count=int(is_better.sum()),
            total=len(rows),
            ratio_range=ratio_range,
        )

    def _describe_no_effect(self, rows: pd.DataFrame) -> Finding | None:
        """Describe `rows` if they cover every level in every setting of some scope."""
        cells = np.unique(rows[["cell", "reference_cell"]].to_numpy())
        others = np.setdiff1d(self.group.cell_array, cells)
        scope = find_scope(self.group, cells, others, [self.factor])
        if scope is None:
            return None
        return self._build_finding(
            FindingKind.NO_EFFECT,
            tuple(cells.tolist()),
            scope=scope,
            is_exact=bool((rows["verdict"] == Verdict.SAME).all()),
            total=len(rows),
        )

    def _describe_undecided(self, rows: pd.DataFrame) -> Finding | None:
        rows = rows[rows["shortage"].isin([Shortage.TRIALS, Shortage.TEST_ROWS])]
        rows = rows[rows["level_mean"] != rows["baseline_mean"]]
        if rows.empty:
            return None
        row = self._get_row_nearest_baseline(rows)
        return self._describe_pair(FindingKind.UNDECIDED, row, shortage=Shortage(row["shortage"]))
