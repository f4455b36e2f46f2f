"""Trials that share one sparse table get the results of their own rows and features."""

import numpy as np
import pandas as pd
import pytest

import perceptron_lab as pl
from perceptron_lab.config.grid import build_grid
from perceptron_lab.datasets.loaders import InMemoryData
from perceptron_lab.runner.batch_key import get_layout
from perceptron_lab.runner.plan import build_plan
from perceptron_lab.runner.problems import open_problem

TRIAL_COUNT = 3
COMPARED = ["status", "epochs", "modifications", "mistakes", "train_error", "test_error", "weights"]


def generate_messages(class_count=2, copy_count=0):
    """Return a table of texts in which many words, and some senders, occur only once."""
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{rank}" for rank in rng.zipf(1.4, 12)) for _ in range(60)]
    table = pd.DataFrame(
        {
            "sender": [f"s{rank}" for rank in rng.zipf(2, 60)],
            "size": np.where(np.arange(60) == 7, -1.5, 0),
            "text": texts,
            "label": np.arange(60) % class_count,
        }
    )
    return pd.concat([table, table[:copy_count]], ignore_index=True)


def build_spec(table, **settings):
    options = {"table": InMemoryData(table, None), "text": "text", "test_fraction": 0.3}
    return build_plan(build_grid({"dataset": options, "max_epochs": 4, **settings})).run_specs[0]


def add_share(weights, point, label, lr, wrong):
    """Depends on the number of features, and on their order."""
    return weights + wrong * label * (point + np.arange(len(point)) / len(point) ** 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({}, {}),
        ({}, {"init": "uniform", "bias": False}),
        ({}, {"init": "sample", "rule": "averaged", "class_weight": "balanced"}),
        ({}, {"init": "mean", "rule": "pocket", "order": "sorted"}),
        ({}, {"init": "uniform", "multiclass": "joint"}),
        ({}, {"init": "uniform", "multiclass": "one_vs_rest", "rule": "voted"}),
        ({}, {"learner": "winnow"}),
        ({}, {"learner": "pegasos", "init": "uniform"}),
        ({}, {"learner": {"name": "arow", "covariance": "diagonal"}}),
        ({}, {"learner": "romma", "init": "uniform"}),
        ({}, {"learner": "alma", "rule": "averaged", "multiclass": "joint"}),
        ({}, {"learner": add_share}),
        ({"vectorizer": "count", "ngrams": 2}, {"learner": "passive_aggressive"}),
        ({"vectorizer": "tfidf"}, {"init": "uniform"}),
        ({"features": ["sender", "size"]}, {"init": "uniform", "rule": "batch"}),
        ({"group_duplicates": True, "validation_fraction": 0.2}, {"init": "uniform"}),
        ({"n": 20}, {"init": "uniform"}),
    ],
    ids=lambda values: "-".join(values),
)
def test_split_trial_equals_a_sweep_on_its_own_data(options, settings):
    table = generate_messages(3 if "multiclass" in settings else 2, copy_count=3)
    settings = settings | {"max_epochs": 4, "trials": TRIAL_COUNT}
    options = options | {"text": "text", "test_fraction": 0.3}
    actual = pl.sweep(table, **options, **settings)
    dataset_options = {"table": InMemoryData(table, None), **options}
    source = build_plan(build_grid({"dataset": dataset_options, **settings})).sources[0]
    for trial in range(TRIAL_COUNT):
        dataset = source.get_trial_dataset(trial)
        train, test = dataset.train, (dataset.test.features, dataset.test.labels)
        expected = pl.sweep(train.features, train.labels, test=test, **settings)
        pd.testing.assert_series_equal(
            actual.loc[trial, COMPARED], expected.loc[trial, COMPARED], check_exact=True
        )
    assert actual.weights.map(len).nunique() > 1


@pytest.mark.parametrize(
    ("settings", "is_shared"),
    [
        ({}, True),
        ({"learner": {"name": "arow", "covariance": "diagonal"}}, True),
        ({"dataset.group_duplicates": True}, True),
        ({"dataset.vectorizer": "tfidf"}, False),
        ({"learner": "arow"}, False),
        ({"learner": add_share}, False),
    ],
)
def test_trials_share_a_table_unless_their_features_matter(settings, is_shared):
    spec = build_spec(generate_messages(copy_count=3), **settings)
    layout = get_layout(spec.source, spec.batch_key)
    first, second = (open_problem(layout, np.array([trial]))[0] for trial in (0, 1))
    assert (first.table is second.table) == is_shared


def test_start_that_fits_only_the_first_trial_is_rejected():
    table, options = generate_messages(), {"text": "text", "test_fraction": 0.3, "max_epochs": 2}
    start = [0.5] * len(pl.train(table, **options).weights)
    assert pl.train(table, init="given", start=start, **options).epochs
    with pytest.raises(pl.LabError, match=r"start has weights for \d+ features, but one trial"):
        pl.sweep(table, init="given", start=start, trials=5, **options)
