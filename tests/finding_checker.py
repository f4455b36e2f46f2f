"""Recompute findings from the rows of trials.parquet, with pandas and none of the analysis code."""

import math

import numpy as np
import pandas as pd
from pytest import approx

COUNTS = ("epochs", "modifications", "mistakes")
HIGHER_IS_BETTER = ("test_precision", "test_recall", "test_auc")
ORDER_SENSITIVE = {"init", "lr", "transfer"}


def select_rows(rows, scope):
    is_selected = np.ones(len(rows), bool)
    for key, levels in scope.items():
        is_selected &= rows[key].isin(levels).to_numpy()
    return rows[is_selected]


class FindingChecker:
    """`rows` are one data set's. `settings` has each cell's swept settings, by cell index."""

    def __init__(self, rows, settings, config):
        self.rows = rows.assign(failures=rows.status != "converged")
        self.settings, self.config = settings, config
        self.cell_rows = {cell: select_rows(self.rows, scope) for cell, scope in settings.items()}

    def check(self, finding):
        getattr(self, f"check_{finding.kind}")(finding)

    def get_cells(self, scope):
        index = select_rows(self.rows, scope).index
        return {cell for cell, rows in self.cell_rows.items() if rows.index[0] in index}

    def get_mean(self, cell, metric):
        """Return NaN where a trial has no value."""
        rows = self.cell_rows[cell]
        undefined = {"failures": []}.get(metric, ["diverged"])
        if metric in COUNTS:
            undefined = ["diverged", "stalled"]
        if rows.status.isin(undefined).any():
            return math.nan
        return rows[metric].astype(float).mean(skipna=False)

    def get_loss(self, cell, metric):
        return self.get_mean(cell, metric) * (-1 if metric in HIGHER_IS_BETTER else 1)

    def get_censored_share(self, cell, metric):
        rows = self.cell_rows[cell]
        is_one_pass = np.all(rows.get("max_epochs", self.config.get("max_epochs")) == 1)
        if metric == "epochs" or (metric == "modifications" and not is_one_pass):
            return rows.is_censored.mean()
        return 0

    def has_fixed_order(self, cell):
        row = self.cell_rows[cell].iloc[0]
        return (
            row.order in ("file", "sorted") and row.rule != "batch" and not self.config["is_fresh"]
        )

    def count_trials(self, cell, status=None):
        """Count a cell in which nothing is random as one trial."""
        rows = self.cell_rows[cell]
        row = rows.iloc[0]
        has_no_order = row.rule == "batch" and row.order not in ("replacement", "random_mistake")
        is_fixed = row.order in ("file", "sorted") or has_no_order
        if is_fixed and row.init in ("zero", "mean") and not self.config["is_fresh"]:
            assert rows.modifications.nunique() == 1
            rows = rows[:1]
        if status == "censored":
            return (rows.is_censored & (rows.status == "converged")).sum()
        return len(rows) if status is None else (rows.status == status).sum()

    def check_result(self, finding):
        for cell in self.get_cells(finding.scope):
            assert finding.estimate == approx(self.get_mean(cell, finding.metric))
        assert finding.is_lower_bound == (self.get_censored_share(finding.cell, finding.metric) > 0)
        if finding.total:
            assert finding.count == self.count_trials(finding.cell, "converged")
            assert finding.total == self.count_trials(finding.cell)

    def check_best(self, finding):
        metric, cells = finding.metric, self.get_cells(finding.scope)
        if finding.exception:
            cells -= self.get_cells(finding.exception)
        assert cells == set(finding.cells) and finding.cell in cells
        means = [self.get_mean(cell, metric) for cell in cells]
        assert finding.mean_range == approx((min(means), max(means)))
        assert finding.estimate == approx(self.get_mean(finding.cell, metric))
        shares = [self.get_censored_share(cell, metric) for cell in cells]
        assert finding.is_lower_bound == any(shares) and max(shares) < 0.5
        for cell in self.settings:
            is_single_update = self.cell_rows[cell].order.iloc[0] == "random_mistake"
            if self.get_censored_share(cell, metric) < 0.5 and not is_single_update:
                assert not self.get_loss(cell, metric) < self.get_loss(finding.cell, metric) - 1e-9
        for factor in finding.free_factors:
            levels = {self.settings[cell][factor][0] for cell in cells}
            assert levels == set(self.rows[factor].dropna())
        if finding.reference_cell is not None:
            assert finding.reference_cell not in cells
            assert finding.means[1] == approx(self.get_mean(finding.reference_cell, metric))
        if ORDER_SENSITIVE & {*finding.scope, *finding.exception}:
            assert not any(map(self.has_fixed_order, cells))

    def check_pair(self, finding):
        cells = finding.cell, finding.reference_cell
        means = [self.get_mean(cell, finding.metric) for cell in cells]
        assert finding.means == approx(means)
        shares = [self.get_censored_share(cell, finding.metric) for cell in cells]
        assert max(shares) < 0.5, "the ratio is only the limit"
        assert finding.is_lower_bound >= (shares[0] > 0)
        assert finding.is_reference_lower_bound == (shares[1] > 0)
        if not math.isnan(finding.estimate):
            assert finding.estimate == approx(means[0] / means[1]) and not shares[1]
            low, high = finding.interval
            assert not low > finding.estimate + 1e-9 and not high < finding.estimate - 1e-9
        if finding.factor:
            for cell, scope in zip(cells, finding.pair_scopes, strict=True):
                assert self.settings[cell] == finding.held | scope and finding.factor in scope
        if finding.factor in ORDER_SENSITIVE:
            assert not any(map(self.has_fixed_order, cells))

    def check_worse(self, finding):
        self.check_pair(finding)
        losses = [self.get_loss(x, finding.metric) for x in (finding.cell, finding.reference_cell)]
        assert losses[0] > losses[1]
        low, high = finding.interval
        assert not low < 1 < high

    def check_avoid(self, finding):
        self.check_worse(finding)
        assert self.get_cells(finding.scope) == set(finding.cells) and finding.cell in finding.cells
        if finding.has_lower_median:
            rows, reference_rows = (
                self.cell_rows[x] for x in (finding.cell, finding.reference_cell)
            )
            assert rows[finding.metric].median() < reference_rows[finding.metric].median()

    def check_effect(self, finding):
        """Also recount the settings, and require the stated direction in as many as it claims."""
        self.check_worse(finding)
        factor, pairs = finding.factor, []
        cells, references = (
            self.get_cells({**finding.scope, factor: scope[factor]})
            for scope in finding.pair_scopes
        )
        for cell in cells:
            for reference in references:
                first, second = self.settings[cell], self.settings[reference]
                keys = (first.keys() & second.keys()) - {factor}
                is_chance = factor in ORDER_SENSITIVE and self.has_fixed_order(cell)
                if all(first[key] == second[key] for key in keys) and not is_chance:
                    pairs.append((cell, reference))
        assert finding.total == len(pairs) >= finding.count + finding.opposite_count
        if finding.metric in COUNTS and math.isfinite(finding.ratio_range[1]):
            means = np.array([[self.get_mean(x, finding.metric) for x in pair] for pair in pairs])
            ratios = means[:, 0] / means[:, 1]
            assert finding.ratio_range == approx((ratios.min(), ratios.max()))
        better_count = sum(
            self.get_loss(cell, finding.metric) <= self.get_loss(reference, finding.metric)
            and not self.get_censored_share(cell, finding.metric)
            for cell, reference in pairs
        )
        assert finding.opposite_count <= finding.count <= finding.total - better_count

    def check_no_effect(self, finding):
        rows = select_rows(self.rows, finding.scope).dropna(subset=finding.factor)
        assert set(rows[finding.factor]) == set(self.rows[finding.factor].dropna())
        owned = f"{finding.factor}."
        keys = {
            key for scope in self.settings.values() for key in scope if not key.startswith(owned)
        }
        others = [*keys - {finding.factor}, "dataset"]
        if finding.is_exact:
            values = rows.groupby([*others, "trial"], dropna=False)[finding.metric]
            assert values.nunique(dropna=False).max() == 1
        else:
            means = rows.groupby([*others, finding.factor], dropna=False)[finding.metric].mean()
            by_setting = means.groupby(level=others, dropna=False)
            assert (by_setting.max() <= 1.1**2 * by_setting.min()).all()

    def check_undecided(self, finding):
        if finding.shortage == "row_orders":
            assert finding.factor in ORDER_SENSITIVE and all(
                map(self.has_fixed_order, finding.cells)
            )
            return
        self.check_pair(finding)
        low, high = finding.interval
        assert not (low > 1 or high < 1)
        first, second = (self.cell_rows[cell][finding.metric].to_numpy() for cell in finding.cells)
        if finding.shortage == "test_rows":
            assert finding.metric.startswith(("test_", "validation_"))
        elif len(first) > 1:
            assert not np.array_equal(first, second), "equal by construction"

    def check_failure(self, finding):
        assert self.get_cells(finding.scope) == set(finding.cells)
        counts = pd.Series(
            {cell: self.count_trials(cell, finding.status) for cell in self.settings}
        )
        assert finding.count == counts[list(finding.cells)].sum() > 0
        assert finding.total == sum(map(self.count_trials, finding.cells))
        assert finding.count == finding.total or len(finding.cells) == 1
        assert finding.unnamed_count == np.count_nonzero(counts.drop(list(finding.cells)))
        if self.config["max_epochs"] == 1 and self.config.get("metric") not in (
            "epochs",
            "failures",
        ):
            assert finding.status == "diverged", "one pass is not expected to converge"
