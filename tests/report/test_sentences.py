"""The wording of findings, claims and titles."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest
from made_up import draw_counts, make_analysis

from perceptron_lab.analysis.records import ClaimOutcome, Finding, FindingKind
from perceptron_lab.base.options import CAPPED, CONVERGED, DIVERGED
from perceptron_lab.report.dataset_text import build_dataset_titles, describe_dataset
from perceptron_lab.report.html import highlight_settings
from perceptron_lab.report.text.claims import describe_outcome_counts, summarize_claim
from perceptron_lab.report.text.findings import describe_finding

RANDOM_AXES = {
    "dataset": ["bands", "iris", "wine"],
    "order": ["shuffled", "replacement", "sorted"],
    "lr": [1.0, 0.1, 0.01, 10.0],
    "scale": ["none", "center", "standard"],
}


def list_findings(analysis):
    return [describe_finding(analysis, finding) for finding in analysis.findings]


def make_scaled_analysis(*scales, **keywords):
    """Return an analysis whose cells have a mean of exactly 100 × each of `scales` epochs."""
    counts = np.outer(scales, np.resize([90, 110], 100))
    return make_analysis(counts, **keywords)


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        (1.2, "lr=2 takes 20% more epochs than lr=1 (120 against 100)."),
        (2, "lr=2 takes twice as many epochs as lr=1 (200 against 100)."),
        (152.4, "lr=2 takes 152 times as many epochs as lr=1 (15,240 against 100)."),
        (1, "The choice of lr does not change the epochs in any trial."),
    ],
)
def test_effect_states_both_means(scale, expected):
    assert expected in list_findings(make_scaled_analysis(1, scale))


def test_best_settings_and_their_exception_are_named():
    axes = {
        "order": ["shuffled", "replacement"],
        "init": ["sample", "uniform"],
        "lr": [1.0, 10.0, 5.0, 2.0, 0.1, 0.01],
    }
    analysis = make_scaled_analysis(*[1] * 11, 2.4, *[50] * 12, **axes)
    assert list_findings(analysis)[:3] == [
        "order=replacement takes 50 times as many epochs as order=shuffled, both with init=sample "
        "lr=1. It is worse in all 12 settings (21–50 times).",
        "With order=shuffled, all values of init and lr are tied for best (100 epochs), except "
        "init=uniform with lr=0.01.",
        "With order=shuffled, avoid init=uniform with lr=0.01: it takes 2.4 times as many epochs "
        "as init=sample with lr=1 (240 against 100).",
    ]


def test_effect_gives_the_range_of_ratios_that_differ_widely():
    axes = {"order": ["shuffled", "replacement"], "scale": ["none", "center"]}
    sentences = list_findings(make_scaled_analysis(1, 1, 50, 3.14, init=["sample"], **axes))
    assert any(each.endswith("It is worse in both settings (3.1–50 times).") for each in sentences)


def test_setting_to_avoid_is_qualified_where_its_median_is_lower():
    axes = {"init": ["sample", "uniform"], "lr": [1.0, 10.0, 5.0, 2.0, 0.1, 0.01]}
    counts = np.resize([90, 110], (12, 400))
    counts[-1] = np.resize([20, 20, 20, 1140], 400)
    assert (
        "Avoid init=uniform with lr=0.01: on average it takes 3 times as many epochs as "
        "init=sample with lr=1, though its median is lower."
    ) in list_findings(make_analysis(counts, **axes))


def test_lower_bound_is_worded_as_such_and_rounded_down():
    pair_scopes = ({"lr": (2,)}, {"lr": (1,)})
    finding = Finding(
        FindingKind.EFFECT, 0, "epochs", (1, 0), 2.98, pair_scopes=pair_scopes,
        means=(298, 100), total=1, is_lower_bound=True,
    )  # fmt: skip
    sentence = describe_finding(make_scaled_analysis(1, 3), finding)
    assert sentence == "lr=2 takes at least 2.9 times as many epochs as lr=1."


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (CAPPED, "With lr=2, none of the 100 trials converged within the limit."),
        (DIVERGED, "With lr=2, all 100 trials diverged."),
    ],
)
def test_failed_cell_is_named_without_a_ratio(status, expected):
    counts = np.array([np.resize([90, 110], 100), np.full(100, 1000)])
    sentences = list_findings(make_analysis(counts, status=[[CONVERGED], [status]]))
    assert expected in sentences
    assert not any("times" in sentence or "1,000" in sentence for sentence in sentences)


@pytest.mark.parametrize("seed", range(25))
def test_findings_of_random_grids_are_short_complete_sentences(seed):
    rng = random.Random(seed)
    keys = sorted(rng.sample(list(RANDOM_AXES), rng.randint(1, 3)), key=list(RANDOM_AXES).index)
    axes = {key: RANDOM_AXES[key][: rng.randint(2, 3)] for key in keys}
    cell_count = int(np.prod([len(levels) for levels in axes.values()]))
    counts = draw_counts(seed, *rng.choices([1, 1, 1, 1.3, 5], k=cell_count), trials=30)
    statuses = rng.choices([CONVERGED, CAPPED, DIVERGED], [8, 1, 1], k=cell_count)
    analysis = make_analysis(counts, np.array(statuses)[:, None], init=["sample"], **axes)
    for sentence in list_findings(analysis):
        assert len(sentence.split()) <= 30
        assert sentence.endswith(".")
        assert not re.search(r"\b(nan|inf|None)\b|∞|  |\(\)| [,.]|= ", sentence), sentence


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ((20, 28, 0), "holds in 20 and fails in 28 of 48 settings"),
        ((1, 2, 3), "holds in 1, fails in 2 and is undecided in 3 of 6 settings"),
        ((0, 2, 0), "fails in both settings"),
        ((96, 0, 0), "holds in all 96 settings"),
    ],
)
def test_claim_outcomes_are_counted(counts, expected):
    assert describe_outcome_counts(dict(zip(ClaimOutcome, counts, strict=True))) == expected


def test_claim_names_the_cells_to_which_it_is_limited():
    claim = {"text": "Slower", "factor": "lr", "level": 2, "above": 2, "where": {"scale": "center"}}
    analysis = make_scaled_analysis(
        1,
        1,
        1,
        5,
        config={"claims": [claim]},
        init=["sample"],
        scale=["none", "center"],
        lr=[1.0, 2.0],
    )
    expected = "The claim “Slower” holds in the one setting with scale=center."
    assert summarize_claim(analysis.claims[0]) == expected


def test_dataset_titles_are_short_and_distinct():
    dataset = make_scaled_analysis(1).groups[0].dataset
    options = [
        {"path": "/data/a.csv", "label": "y", "positive": "x"},
        {"path": "/data/a.csv", "label": "y", "positive": "z"},
        {"path": "one/b.csv", "label": "class"},
        {"path": "two/b.csv", "label": "class"},
    ]
    titles = build_dataset_titles([replace(dataset, name="file", options=each) for each in options])
    assert titles == ["a.csv positive=x", "a.csv positive=z", "one/b.csv", "two/b.csv"]


def test_dataset_description_lists_few_of_many_features():
    names = tuple(f"f{index}" for index in range(1000))
    dataset = make_scaled_analysis(1).groups[0].dataset
    dataset = replace(dataset, feature_count=10**6, feature_names=names, test_count=50)
    assert describe_dataset(dataset) == (
        "200 training and 50 test rows; 1,000,000 features (f0, f1, f2, …); "
        "label “label”: 100 positive (yes), 100 negative (no)."
    )


def test_highlighting_settings_escapes_the_text():
    assert highlight_settings("<i> (lr=0.1), x=<b>.") == (
        "&lt;i&gt; (<code>lr=0.1</code>), <code>x=&lt;b&gt;</code>."
    )
