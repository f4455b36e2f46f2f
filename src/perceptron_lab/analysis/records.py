"""The enums and records that the analysis returns. The report turns them into text."""

import math
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import Any

import numpy as np
import pandas as pd

from perceptron_lab.config.claims import Claim
from perceptron_lab.datasets.separability import Geometry

type Scope = dict[str, tuple[Any, ...]]
"""Selects the cells that have one of the listed levels of every listed factor."""

CENSORED = "censored"
"""The `status` of a FAILURE whose trials had no training error, but still changed at the limit."""


class Verdict(StrEnum):
    """The result of comparing a cell with a reference cell."""

    BETTER = auto()
    WORSE = auto()
    SAME = auto()
    EQUIVALENT = auto()
    UNDECIDED = auto()


class Reason(StrEnum):
    """The special case that determined a comparison's method. The first that applies is given."""

    SAME_ALGORITHM = auto()
    EPOCHS_NOT_COMPARABLE = auto()  # an epoch of order=random_mistake is one update
    LIMITS_NOT_COMPARABLE = auto()  # max_epochs allows order=random_mistake far fewer updates
    NEITHER_FINISHED = auto()  # every trial on both sides was censored, diverged or stalled
    DIVERGED_OR_STALLED = auto()  # a sign test, with no ratio
    SINGLE_TRIAL = auto()
    LOWER_BOUND = auto()  # only the slower side has censored trials
    COMMON_LIMIT = auto()  # both sides are truncated at the smallest censored count
    DETERMINISTIC = auto()  # exact, for this row order
    BOTH_ZERO = auto()
    EQUAL_IN_EVERY_TRIAL = auto()
    SHARED_TEST_ROWS = auto()  # the interval includes the sampling error of the test rows
    MCNEMAR = auto()
    ONE_SIDE_ZERO = auto()  # a sign test
    NONE = ""


class Shortage(StrEnum):
    """What an undecided comparison lacks."""

    TRIALS = auto()
    TEST_ROWS = auto()
    CONVERGED_TRIALS = auto()  # raise max_epochs or max_modifications
    ROW_ORDERS = auto()  # only in findings: one fixed row order is a sample of size 1
    NONE = ""


class FindingKind(StrEnum):
    """What a finding states. Each comment lists the fields of `Finding` that the kind sets."""

    # `estimate` is the mean of `metric` in `cell`, which is `scope` (empty if there is no other
    # distinct cell). `count` of `total` trials converged; `total` is 0 where that is not asked.
    RESULT = auto()
    # `cells`, which are `scope` without `exception`, are tied for best, whatever the levels of
    # `free_factors`. `cell` has the best mean, `estimate`; `mean_range` spans the means of `cells`.
    # `count` of the `total` distinct cells are tied for best, and `unnamed_count` of those are not
    # among `cells`. `reference_cell` is the best cell that is not tied, and `means` has both means.
    BEST = auto()
    # `cells`, which are `scope`, are the exception of BEST. `estimate` is the ratio of `cell` (one
    # of them) to `reference_cell` (a best cell), and `means` has both means. With
    # `has_lower_median`, the medians rank the two the other way.
    AVOID = auto()
    # `cell` is worse than `reference_cell`, and differs from it in `factor`; the other factors are
    # at `held`. `estimate` is the ratio of `means`. The same two levels give that verdict in
    # `count` of the `total` settings in `scope`, and the opposite one in `opposite_count`.
    # `ratio_range` spans the settings' ratios, if all are significant and none is only a bound.
    EFFECT = auto()
    # All levels of `factor` are equivalent to its baseline within `tolerance` in every setting of
    # `scope`. With `is_exact`, they give equal values in every trial.
    NO_EFFECT = auto()
    # No comparison of `factor` is significant. `cell` and `reference_cell` are an undecided pair
    # of its levels at `held`, with `means`, `estimate`, `interval` and `shortage`. Under
    # Shortage.ROW_ORDERS only `factor` is set, and the means are not to be quoted.
    UNDECIDED = auto()
    # `count` of the `total` trials in `cells`, which are `scope`, ended with `status`. Either
    # count == total, or there is one cell. `unnamed_count` other cells also have such trials.
    FAILURE = auto()
    # `estimate` is the largest ratio of modifications to Novikoff's bound on `total` data sets.
    MISTAKE_BOUND = auto()
    # In `cell`, the share `estimate` converged, and Cover's formula gives `expected`. The formula
    # is within the sampling error in `count` of the `total` cells.
    CAPACITY = auto()
    # The method `scope` has the best mean rank, `estimate`, on all `total` data sets, and is tied
    # for best on `count`. `unnamed_count` other methods are within the critical difference.
    MEAN_RANK = auto()


@dataclass(frozen=True)
class Finding:
    """One statement about one data set, `SweepAnalysis.groups[group]`."""

    kind: FindingKind
    group: int
    metric: str
    cells: tuple[int, ...]
    estimate: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)
    scope: Scope = field(default_factory=dict)
    exception: Scope = field(default_factory=dict)
    free_factors: tuple[str, ...] = ()
    factor: str | None = None
    held: Scope = field(default_factory=dict)
    cell: int | None = None
    reference_cell: int | None = None
    # The levels in which `cell` and `reference_cell` differ, in EFFECT and UNDECIDED.
    pair_scopes: tuple[Scope, ...] = ()
    means: tuple[float, float] = (math.nan, math.nan)
    mean_range: tuple[float, float] = (math.nan, math.nan)
    ratio_range: tuple[float, float] = (math.nan, math.nan)
    expected: float = math.nan
    count: int = 0
    total: int = 0
    opposite_count: int = 0
    unnamed_count: int = 0
    status: str | None = None
    shortage: Shortage = Shortage.NONE
    is_exact: bool = False
    has_lower_median: bool = False
    # A limit stopped trials of `cell`, so its mean and `estimate` are lower bounds.
    is_lower_bound: bool = False
    # The same for `reference_cell`, in BEST.
    is_reference_lower_bound: bool = False
    # Other groups on which the same kind, metric, scope and levels hold, with other numbers.
    other_groups: tuple[int, ...] = ()


class ClaimOutcome(StrEnum):
    HOLDS = auto()
    FAILS = auto()
    UNDECIDED = auto()


@dataclass(frozen=True)
class ClaimEvidence:
    """A claim's outcomes on one data set. A setting is a combination of the other factors."""

    group: int
    metric: str
    counts: dict[ClaimOutcome, int]
    # The settings with each outcome, or None if there are none or no short scope selects them.
    scopes: dict[ClaimOutcome, Scope | None]
    # A row for each setting: `outcome`, `held` (its factors as typed), and the columns of
    # `compare_cells` for the pair that is least favourable to the claim.
    settings: pd.DataFrame


@dataclass(frozen=True)
class ClaimResult:
    """`evidence` is empty if the grid lacks the claim's levels or metric."""

    claim: Claim
    evidence: list[ClaimEvidence]

    @property
    def counts(self) -> dict[ClaimOutcome, int]:
        """The number of settings with each outcome, over all data sets."""
        return {key: sum(each.counts[key] for each in self.evidence) for key in ClaimOutcome}


@dataclass(frozen=True)
class MeanMedianConflict:
    """`cell` is not among the best, yet has a better median than `reference_cell`, the first."""

    group: int
    metric: str
    cell: int
    reference_cell: int
    means: tuple[float, float]
    medians: tuple[float, float]


@dataclass(frozen=True)
class DatasetRanking:
    """The methods that ran on every data set. Arrays are [group, method] unless stated."""

    metrics: list[str]  # [group]: the primary metric
    methods: list[Scope]  # one level of each factor
    cells: np.ndarray
    means: np.ndarray
    sds: np.ndarray
    is_lower_bound: np.ndarray
    is_best: np.ndarray  # no other cell on the data set is significantly better
    mean_ranks: np.ndarray  # [method]; 1 is best
    # Friedman's test and Nemenyi's critical difference at 5%. NaN below three data sets.
    p_value: float
    critical_difference: float


@dataclass(frozen=True)
class DatasetGeometry:
    """One data set under one `scale` and `bias`. None means too large to compute, or undefined."""

    dataset_index: int
    scale: str
    bias: bool
    is_separable: bool | None
    geometry: Geometry | None
    # The largest count in the cells that Novikoff's theorem covers.
    max_modifications: int | None
