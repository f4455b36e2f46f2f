"""Sample orders, random initial weights, and the independence of a trial from its sweep."""

import itertools
from collections import Counter

import naive
import numpy as np
import pandas as pd
import pytest
from scipy.stats import chisquare

import perceptron_lab as pl
from perceptron_lab.base.options import ORDERS
from perceptron_lab.base.streams import ORDER_STREAM, derive_trial_keys
from perceptron_lab.core.orders import draw_visits
from perceptron_lab.core.problem import Problem, Shape
from perceptron_lab.core.table import Table

pytestmark = pytest.mark.slow


def build_problem(row_count):
    """Return a problem of one feature, whose first half of the rows is the negative class."""
    rows = np.arange(row_count)
    table = Table(np.zeros((1, row_count, 1)), rows >= row_count / 2, row_count, True)
    shape = Shape(1, True, False, row_count, 0, 0, row_count, 2, "none")
    return Problem(table, rows[None], shape)


@pytest.mark.parametrize(
    ("order", "across", "outcome_count"),
    [
        ("shuffled", "epochs", 24),
        ("shuffled", "trials", 24),
        ("replacement", "epochs", 256),
        ("replacement", "trials", 256),
        ("grouped", "trials", 4),
    ],
)
def test_orders_are_uniform(order, across, outcome_count):
    problem, keys = build_problem(4), derive_trial_keys(0, ORDER_STREAM, np.arange(20_000))
    draws = [(keys[0], index) if across == "epochs" else (key, 0) for index, key in enumerate(keys)]
    counts = Counter(draw_visits(problem, order, 0, key, epoch).tobytes() for key, epoch in draws)
    assert len(counts) == outcome_count
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_large_shuffle_equals_the_naive_shuffle():
    """Among this many draws, some cannot be decided from their top 32 bits."""
    row_count, key = 300_000, derive_trial_keys(0, ORDER_STREAM, np.arange(1))[0]
    draw = naive.create_stream(0, naive.ORDER_STREAM, 0)
    expected = naive.list_visits("shuffled", range(row_count), draw, epoch=1)
    assert draw_visits(build_problem(row_count), "shuffled", 0, key, 1).tolist() == expected


@pytest.mark.parametrize("dataset", ["bands", "random_line", "iris"])
def test_row_does_not_depend_on_the_grid_trials_or_workers(dataset):
    axes = {"order": list(ORDERS), "init": ["zero", "sample", "uniform"], "lr": [1, 0.1]}
    large = pl.sweep(dataset, max_epochs=50, trials=60, workers=3, **axes)
    for order, init in itertools.product(axes["order"], axes["init"]):
        small = pl.sweep(
            dataset, max_epochs=50, trials=45, workers=1, order=order, init=init, lr=0.1
        )
        expected = large.query("order == @order and init == @init and lr == 0.1 and trial < 45")
        pd.testing.assert_frame_equal(small, expected.reset_index(drop=True), check_exact=True)


def test_seed_changes_the_draws():
    first, second = (pl.sweep("iris", seed=seed, trials=20).weights.map(tuple) for seed in (0, 1))
    assert not set(first) & set(second)


def test_init_range_scales_the_uniform_initial_weights():
    narrow, wide = (
        pl.train("iris", init="uniform", init_range=init_range).recording.weights[0]
        for init_range in (0.5, 1000)
    )
    assert narrow * 2000 == pytest.approx(wide)
    assert np.abs(narrow).max() < 0.5
