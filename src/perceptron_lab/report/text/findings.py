"""One sentence template for each kind of finding."""

import math
from collections.abc import Callable

from perceptron_lab.analysis.records import (
    CENSORED,
    Finding,
    FindingKind,
    MeanMedianConflict,
    Scope,
    Shortage,
)
from perceptron_lab.analysis.sweep import SweepAnalysis
from perceptron_lab.base.formatting import (
    format_count,
    format_list,
    format_number,
    format_percent,
    format_range,
)
from perceptron_lab.base.options import CAPPED, STATUSES
from perceptron_lab.report.dataset_text import build_group_titles
from perceptron_lab.report.text.metrics import format_metric, format_quantity, get_label, is_count
from perceptron_lab.report.text.settings import describe_scope, format_scope

MAX_WORD_COUNT = 30

SHORTAGE_TEXTS = {
    Shortage.TRIALS: "more trials",
    Shortage.TEST_ROWS: "more test rows",
    Shortage.CONVERGED_TRIALS: "a higher limit on training",
    Shortage.ROW_ORDERS: "shuffled rows",
}
_FAILURE_TEXTS = {
    "capped": "did not converge within the limit",
    "diverged": "diverged",
    "stalled": "stalled with samples still misclassified",
    CENSORED: "reached zero training error but kept updating until the limit",
}
_SHORT_FAILURE_TEXTS = {
    "capped": "did not converge",
    "diverged": "diverged",
    "stalled": "stalled",
    CENSORED: "kept updating",
}
_MAX_NAMED_DATASETS = 2
_MIN_MULTIPLE = 1.5  # a smaller ratio reads better as a percentage
_MIN_RATIO_SPREAD = 2  # from here on, one setting's ratio does not stand for the others

type _Wordings = list[str]
"""Wordings of one statement, from the fullest to the shortest. Each is true by itself."""


def describe_finding(analysis: SweepAnalysis, finding: Finding) -> str:
    """Return the fullest wording of `finding` that has at most 30 words."""
    wordings = _TEMPLATES[finding.kind](analysis, finding)
    if len(analysis.groups) == 1 or finding.kind is FindingKind.MEAN_RANK:
        sentences = [f"{_capitalize_sentence(wording)}." for wording in wordings]
    else:
        titles, endings = build_group_titles(analysis.groups), ["."]
        if others := [titles[index] for index in finding.other_groups]:
            if len(others) > _MAX_NAMED_DATASETS:
                others = [f"{len(others):,} other data sets"]
            endings.insert(0, f". {_describe_repetition(finding)} on {format_list(others)}.")
        opening = f"On {titles[finding.group]}, "
        sentences = [opening + wording + ending for ending in endings for wording in wordings]
    fitting = (sentence for sentence in sentences if len(sentence.split()) <= MAX_WORD_COUNT)
    return next(fitting, sentences[-1])


def describe_conflict(analysis: SweepAnalysis, conflict: MeanMedianConflict) -> str:
    """State that the mean and the median rank a cell and the leaderboard's first oppositely."""
    cell = analysis.groups[conflict.group].format_cell(conflict.cell)
    medians = _format_pair(conflict.medians, conflict.metric)
    means = _format_pair(conflict.means, conflict.metric)
    return (
        f"Mean and median disagree: {cell} beats the first row on the median ({medians}), "
        f"and loses on the mean ({means})."
    )


def _describe_repetition(finding: Finding) -> str:
    """Say what also holds on other data sets, where the quoted numbers do not."""
    if finding.kind is FindingKind.EFFECT and not is_count(finding.metric):
        return "Also better"
    return "Also worse" if finding.kind in (FindingKind.EFFECT, FindingKind.AVOID) else "Likewise"


def _capitalize_sentence(text: str) -> str:
    """Capitalize the first word, unless it is a setting as typed."""
    return text if "=" in text.split()[0] else text[0].upper() + text[1:]


def _format_pair(values: tuple[float, float], metric: str) -> str:
    first, second = (format_metric(value, metric) for value in values)
    return f"{first} each" if values[0] == values[1] else f"{first} against {second}"


def _describe_share(count: int, total: int, noun: str) -> str:
    if count == 0:
        return f"neither {noun}" if total == 2 else f"none of the {format_count(total, noun)}"
    if count < total:
        return f"{count:,} of {format_count(total, noun)}"
    return {1: f"the one {noun}", 2: f"both {noun}s"}.get(total, f"all {total:,} {noun}s")


def _describe_condition(scope: Scope) -> str:
    if not scope:
        return ""
    return f"with {describe_scope(scope) if len(scope) == 1 else format_scope(scope)}, "


def _describe_held(held: Scope) -> str:
    return f", both with {format_scope(held)}" if held else ""


def _get_learner_scope(analysis: SweepAnalysis, finding: Finding) -> Scope:
    """Return the one learner that a scope of learner options implies, if `learner` is swept."""
    group = analysis.groups[finding.group]
    has_option = any(key.startswith("learner.") for key in finding.scope)
    if not has_option or "learner" in finding.scope or "learner" not in group.levels:
        return {}
    learners = {analysis.results.cells["learner"][cell] for cell in finding.cells}
    return {"learner": tuple(learners)} if len(learners) == 1 else {}


def _get_verb(metric: str) -> str:
    if not is_count(metric):
        return "has"
    return "takes" if metric == "epochs" else "makes"


def _describe_mean(mean: float, metric: str, is_lower_bound: bool = False) -> str:
    """Return a predicate such as "takes 186 epochs" or "has 3% test error"."""
    if metric == "failures":
        return f"converges in {format_percent(1 - mean)} of trials"
    bound = "at least " if is_lower_bound else ""
    return f"{_get_verb(metric)} {bound}{format_quantity(format_metric(mean, metric), metric)}"


def _describe_ratio(finding: Finding, worse: str, better: str) -> _Wordings:
    """State how much larger the count of `cell`, named `worse`, is than that of `better`."""
    ratio, label = finding.estimate, get_label(finding.metric)
    if ratio < _MIN_MULTIPLE:
        gap = f"{_round_ratio(100 * (ratio - 1), finding)}% more {label} than"
    else:
        multiple = _round_ratio(ratio, finding)
        gap = f"{'twice' if multiple == '2' else f'{multiple} times'} as many {label} as"
    if finding.is_lower_bound:
        return [f"{worse} {_get_verb(finding.metric)} at least {gap} {better}"]
    statement = f"{worse} {_get_verb(finding.metric)} {gap} {better}"
    return [f"{statement} ({_format_pair(finding.means, finding.metric)})", statement]


def _describe_loss(finding: Finding, worse: str, better: str) -> _Wordings:
    """Compare `cell`, named `worse` and the subject, with `reference_cell`, named `better`."""
    metric, (worse_mean, better_mean) = finding.metric, finding.means
    if is_count(metric) and finding.estimate > 1:
        return _describe_ratio(finding, worse, better)
    reference = format_metric(1 - better_mean if metric == "failures" else better_mean, metric)
    if finding.is_reference_lower_bound:
        reference = f"at least {reference}"
    result = _describe_mean(worse_mean, metric, finding.is_lower_bound)
    return [f"{worse} {result}, against {reference} for {better}"]


def _describe_win(finding: Finding, worse: str, better: str) -> _Wordings:
    """Compare two cells on a rate, with the better one as the subject."""
    metric, (worse_mean, better_mean) = finding.metric, finding.means
    if metric == "failures":
        shares = _format_pair((1 - better_mean, 1 - worse_mean), metric)
        return [f"{better} converges more often than {worse} ({shares} of trials)"]
    direction = "higher" if better_mean > worse_mean else "lower"
    means = _format_pair((better_mean, worse_mean), metric)
    return [f"{better} has a {direction} {get_label(metric)} than {worse} ({means})"]


def _round_ratio(value: float, finding: Finding) -> str:
    """Keep two significant digits or the integer part, rounding a lower bound down."""
    scale = 10 ** max(1 - math.floor(math.log10(value)), 0)
    rounded = math.floor(value * scale) if finding.is_lower_bound else round(value * scale)
    return format_number(rounded / scale)


def _describe_result(analysis: SweepAnalysis, finding: Finding) -> _Wordings:
    metric, cell = finding.metric, finding.cells[0]
    if finding.total == 1:
        convergence = "converges" if finding.count else "does not converge"
    else:
        convergence = f"converges in {_describe_share(finding.count, finding.total, 'trial')}"
    subject = "training" if is_count(metric) else "the model"
    if metric == "failures":
        statement = f"training {convergence}"
    elif math.isinf(finding.estimate):
        statement = f"the mean {get_label(metric)} is undefined, as trials diverged or stalled"
    else:
        statement = f"{subject} {_describe_mean(finding.estimate, metric, finding.is_lower_bound)}"
        if analysis.cells.trial_counts[cell] > 1:
            statement += " on average"
        if analysis.groups[finding.group].is_one_pass:
            statement += " in one pass"
        elif finding.total:
            statement += f", and {convergence}"
    return [_describe_condition(finding.scope) + statement]


def _describe_best(analysis: SweepAnalysis, finding: Finding) -> _Wordings:
    metric, scope = finding.metric, finding.scope
    if metric == "failures":
        shares = format_range((1 - mean for mean in finding.mean_range), format_percent)
        quantity = f"{shares} of trials converge"
    else:
        means = format_range(finding.mean_range, lambda mean: format_metric(mean, metric))
        quantity = format_quantity(f"at least {means}" if finding.is_lower_bound else means, metric)
    learner = _get_learner_scope(analysis, finding)
    if finding.unnamed_count:
        others = format_count(finding.unnamed_count, "other setting")
        verb = "is" if finding.unnamed_count == 1 else "are"
        subject = describe_scope(learner | scope)
        return [f"{subject} ranks first ({quantity}), but {others} {verb} tied with it"]

    if finding.free_factors and finding.count > 1:
        subject = f"all values of {format_list(finding.free_factors)}"
        statement = f"{_describe_condition(learner | scope)}{subject} are tied for best"
    elif finding.count == 1:
        statement = f"{describe_scope(learner | scope)} is best"
    elif len(scope) == 1:
        subject = describe_scope(scope, "and")
        statement = f"{_describe_condition(learner)}{subject} are tied for best"
    else:
        statement = f"the settings with {format_scope(learner | scope)} are tied for best"
    statement += f" ({quantity})"
    if finding.exception:
        return [f"{statement}, except {describe_scope(finding.exception)}"]
    has_one_runner_up = not (finding.free_factors or finding.other_groups)
    if finding.reference_cell is None or not has_one_runner_up or metric == "failures":
        return [statement]
    runner_up = describe_scope(analysis.groups[finding.group].get_scope(finding.reference_cell))
    result = _describe_mean(finding.means[1], metric, finding.is_reference_lower_bound)
    return [f"{statement}; next comes {runner_up}, which {result}", statement]


def _describe_avoid(analysis: SweepAnalysis, finding: Finding) -> _Wordings:
    assert finding.cell is not None and finding.reference_cell is not None
    group = analysis.groups[finding.group]
    example, reference = group.get_scope(finding.cell), group.get_scope(finding.reference_cell)
    shared = {key: levels for key, levels in example.items() if reference.get(key) == levels}
    condition = {key: levels for key, levels in finding.scope.items() if shared.get(key) == levels}
    avoided = {key: levels for key, levels in finding.scope.items() if key not in condition}
    # The numbers are those of one cell, which is named where `avoided` does not determine it.
    named = {
        key: levels
        for key, levels in example.items()
        if avoided.get(key) != levels and (key in avoided or key not in shared)
    }
    subject = f"with {format_scope(named)} it" if named else "it"
    better = describe_scope({key: levels for key, levels in reference.items() if key not in shared})
    held = _describe_held({key: x for key, x in shared.items() if key not in finding.scope})
    opening = f"{_describe_condition(condition)}avoid {describe_scope(avoided or condition)}"
    gaps = _describe_loss(finding, subject, better)
    if finding.has_lower_median:
        statement = f"{opening}: on average {gaps[-1]}"
        caveat = ", though its median is lower"
        return [statement + held + caveat, statement + caveat, statement]
    if held:
        return [f"{opening}: {gaps[-1]}{held}", f"{opening}: {gaps[-1]}"]
    return [f"{opening}: {gap}" for gap in gaps]


def _describe_effect(analysis: SweepAnalysis, finding: Finding) -> _Wordings:
    describe_pair = _describe_loss if is_count(finding.metric) else _describe_win
    gaps = describe_pair(finding, *map(format_scope, finding.pair_scopes))
    if finding.held:
        gaps = gaps[-1:]  # the held settings and both means are too much for one sentence
    statements = [gap + _describe_held(finding.held) for gap in gaps]
    if finding.total == 1:
        return statements
    settings = _describe_share(finding.count, finding.total, "setting")
    if finding.scope:
        settings += f" with {format_scope(finding.scope)}"
    if finding.count == finding.total:
        extent = f"It is {'worse' if is_count(finding.metric) else 'better'} in {settings}"
    else:
        extent = f"The gap is significant in {settings}"
    if finding.opposite_count:
        extent += f", and reversed in {finding.opposite_count:,}"
    extents, (low, high) = [extent], finding.ratio_range
    if is_count(finding.metric) and _MIN_RATIO_SPREAD * low <= high < math.inf:
        extents.insert(
            0, f"{extent} ({_round_ratio(low, finding)}–{_round_ratio(high, finding)} times)"
        )
    return [*(f"{each}. {extent}" for extent in extents for each in statements), *statements]


def _describe_no_effect(analysis: SweepAnalysis, finding: Finding) -> _Wordings:
    subject = f"{_describe_condition(finding.scope)}the choice of {finding.factor}"
    label = get_label(finding.metric)
    if finding.is_exact:
        return [f"{subject} does not change the {label} in any trial"]
    return [f"{subject} changes the {label} by less than {format_percent(analysis.tolerance)}"]


def _describe_undecided(analysis: SweepAnalysis, finding: Finding) -> _Wordings:
    if finding.shortage is Shortage.ROW_ORDERS:
        return [
            f"one fixed row order cannot show whether {finding.factor} matters; "
            "use order=shuffled or order=grouped"
        ]
    metric = finding.metric
    pair = " and ".join(map(format_scope, finding.pair_scopes))
    aspect = "how often they converge" if metric == "failures" else get_label(metric)
    statement = f"{pair} do not differ significantly in {aspect}"
    held = _describe_held(finding.held)
    statements = [statement + held]
    is_bound = finding.is_lower_bound or finding.is_reference_lower_bound
    if all(map(math.isfinite, finding.means)) and not is_bound:
        first, second = finding.means
        means = (1 - first, 1 - second) if metric == "failures" else (first, second)
        statements.insert(0, f"{statement} ({_format_pair(means, metric)}){held}")
    remedy = f"Telling them apart needs {SHORTAGE_TEXTS[finding.shortage]}"
    return [*(f"{each}. {remedy}" for each in statements), *statements]


def _describe_failure(analysis: SweepAnalysis, finding: Finding) -> _Wordings:
    assert finding.status is not None
    outcome = _FAILURE_TEXTS[finding.status]
    if finding.total == 1:
        statement = f"training {outcome}"
    elif finding.status == STATUSES[CAPPED] and finding.count == finding.total:
        statement = f"{_describe_share(0, finding.total, 'trial')} converged within the limit"
    else:
        statement = f"{_describe_share(finding.count, finding.total, 'trial')} {outcome}"
    condition = _get_learner_scope(analysis, finding) | finding.scope
    statement = _describe_condition(condition) + statement
    if not finding.unnamed_count:
        return [statement]
    others = format_count(finding.unnamed_count, "other setting")
    return [
        f"{statement}. {others} also had trials that {_SHORT_FAILURE_TEXTS[finding.status]}",
        statement,
    ]


def _describe_mistake_bound(analysis: SweepAnalysis, finding: Finding) -> _Wordings:
    return [
        f"on {_describe_share(finding.total, finding.total, 'data set')}, the modifications reach "
        f"at most {format_percent(finding.estimate)} of Novikoff's bound"
    ]


def _describe_capacity(analysis: SweepAnalysis, finding: Finding) -> _Wordings:
    assert finding.cell is not None
    cell = analysis.groups[finding.group].format_cell(finding.cell)
    example = (
        f"at {cell}, {format_percent(finding.estimate)} of trials converge, and it predicts "
        f"{format_percent(finding.expected)}"
    )
    agreement = _describe_share(finding.count, finding.total, "setting")
    statement = f"Cover's formula fits within sampling error in {agreement}"
    return [f"{statement}: {example}", statement] if cell else [statement]


def _describe_mean_rank(analysis: SweepAnalysis, finding: Finding) -> _Wordings:
    statement = (
        f"over {finding.total:,} data sets, {format_scope(finding.scope)} has the best mean rank "
        f"({format_number(finding.estimate)})"
    )
    if not finding.unnamed_count:
        return [f"{statement}, significantly ahead of every other setting"]
    others = format_count(finding.unnamed_count, "other setting")
    return [f"{statement}, but its lead over {others} is not significant"]


_TEMPLATES: dict[FindingKind, Callable[[SweepAnalysis, Finding], _Wordings]] = {
    FindingKind.RESULT: _describe_result,
    FindingKind.BEST: _describe_best,
    FindingKind.AVOID: _describe_avoid,
    FindingKind.EFFECT: _describe_effect,
    FindingKind.NO_EFFECT: _describe_no_effect,
    FindingKind.UNDECIDED: _describe_undecided,
    FindingKind.FAILURE: _describe_failure,
    FindingKind.MISTAKE_BOUND: _describe_mistake_bound,
    FindingKind.CAPACITY: _describe_capacity,
    FindingKind.MEAN_RANK: _describe_mean_rank,
}
