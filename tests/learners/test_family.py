"""One suite of checks on every built-in learner, each chosen by the learner's capabilities."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from commands import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_learners import train_reference
from scipy.stats import norm
from sklearn.datasets import load_iris
from sklearn.linear_model import SGDClassifier

import perceptron_lab as pl
from perceptron_lab.base.options import MULTICLASS
from perceptron_lab.learners import family
from perceptron_lab.learners.declarations import get_injected_arguments, get_traits
from perceptron_lab.learners.loading import open_learner
from perceptron_lab.learners.targets import (
    BUILTIN_LEARNERS,
    get_learner_options,
    get_learner_summary,
    is_in_family,
    load_implementation,
    resolve_target,
)

NAMES = [name for name in BUILTIN_LEARNERS if is_in_family(resolve_target(name))]
GAUSSIAN_NAMES = [
    name for name in NAMES if "covariance" in get_learner_options(resolve_target(name))
]
LEARNERS = [
    *({"name": name} for name in NAMES),
    *({"name": name, "covariance": "diagonal"} for name in GAUSSIAN_NAMES),
    {"name": "passive_aggressive", "variant": "pa2"},
    {"name": "kernel", "kernel": "rbf"},
]
TUNED_LEARNERS = [
    {"name": "passive_aggressive", "variant": "pa2", "C": 0.3},
    {"name": "pegasos", "power": 1, "regularization": 0.5},
    {"name": "alma", "alpha": 0.55, "C": 0.25},
    {"name": "second_order", "a": 3},
    {"name": "arow", "r": 0.2},
    {"name": "scw", "C": 0.1, "confidence": 0.95},
]


def get_function(learner):
    return load_implementation(resolve_target(learner["name"]))


def is_linear(learner):
    return not get_traits(get_function(learner)).similarity


def has_matrix_state(learner):
    return learner["name"] in GAUSSIAN_NAMES and learner.get("covariance") != "diagonal"


def parametrize_learners(predicate=bool, learners=LEARNERS):
    selected = list(filter(predicate, learners))
    ids = ["-".join(map(str, learner.values())) for learner in selected]
    return pytest.mark.parametrize("learner", selected, ids=ids)


def get_capabilities(learner):
    """Return all that the training loop distinguishes learners by."""
    target = resolve_target(learner["name"])
    options = get_learner_options(target) | learner | {"_target_": target}
    del options["name"]
    return open_learner(options).tags, learner.get("covariance"), learner.get("kernel")


LEARNER_BY_TAGS = {get_capabilities(learner): learner for learner in LEARNERS}


def generate_samples(seed, row_count=60, feature_count=7):
    """Return features of which about half are 0, one row entirely, and noisy labels of ±1."""
    rng = np.random.default_rng(seed)
    shape = row_count, feature_count
    features = rng.normal(size=shape) * (rng.random(shape) < 0.6)
    features[5] = 0
    noisy_sums = features.sum(axis=1) + 0.5 * rng.normal(size=row_count)
    return features, np.where(noisy_sums > 0, 1, -1)


@pytest.mark.parametrize("name", BUILTIN_LEARNERS)
def test_learner_has_summary_and_is_documented(name):
    assert get_learner_summary(name).endswith(".")
    page = (ROOT / "docs/learners.md").read_text()
    assert f"`{name}`" in page or f"`learner={name}`" in page
    for option in get_learner_options(resolve_target(name)):
        assert f"`{option}=" in page


@pytest.mark.slow
@parametrize_learners(is_linear, LEARNERS + TUNED_LEARNERS)
@pytest.mark.parametrize("bias", [True, False])
def test_learner_equals_numpy_reference(learner, bias):
    options = {key: value for key, value in learner.items() if key != "name"}
    cell = {"order": "file", "tie": "mistake", "lr": 0.1, "bias": bias, "max_epochs": 2}
    for seed in range(3):
        features, labels = generate_samples(seed)
        trial = pl.train(features, labels, learner=learner, **cell)
        weights, mistakes = train_reference(
            learner["name"], features, labels, 2, lr=0.1, bias=bias, **options
        )
        np.testing.assert_allclose(trial.weights, weights, rtol=1e-6)
        assert trial.mistakes == mistakes


@pytest.mark.slow
@parametrize_learners()
def test_sparse_rows_give_same_results_as_dense(learner):
    features, labels = generate_samples(0)
    grid = {"learner": learner, "lr": 0.1, "max_epochs": 3, "test_fraction": 0.25, "trials": 2}
    grid |= {"rule": ["online", "averaged"], "class_weight": ["none", "balanced"]}
    dense = pl.sweep(features, labels, **grid)
    sparse = pl.sweep(scipy.sparse.csr_array(features), labels, **grid)
    columns = ["status", "epochs", "modifications", "mistakes", "train_error", "test_error"]
    pd.testing.assert_frame_equal(sparse[columns], dense[columns], check_exact=True)
    np.testing.assert_allclose(np.stack(sparse.weights), np.stack(dense.weights), atol=1e-9)


@pytest.mark.slow
@parametrize_learners()
def test_learner_separates_separable_data(learner):
    trials = pl.sweep("iris", learner=learner, scale="standard", lr=0.01, max_epochs=200, trials=3)
    assert (trials.status == "converged").all()
    assert (trials.mistakes > 0).all()


@pytest.mark.slow
@parametrize_learners(lambda learner: learner["name"] in [*GAUSSIAN_NAMES, "romma", "alma"])
def test_weights_stay_finite_on_long_inseparable_stream(learner):
    trials = pl.sweep(*generate_samples(0), learner=learner, max_epochs=3000, trials=2)
    assert np.isfinite(np.stack(trials.weights)).all()
    assert "diverged" not in set(trials.status)


@pytest.mark.slow
@parametrize_learners(learners=list(LEARNER_BY_TAGS.values()))
@pytest.mark.parametrize("multiclass", list(MULTICLASS))
def test_resumed_run_replays_and_predicts_stored_errors(tmp_path, learner, multiclass):
    grid = {"learner": learner, "multiclass": multiclass, "lr": 0.01, "trials": 2, "workers": 1}
    grid |= {"rule": ["online", "pocket", "averaged", "voted"], "scale": "standard"}
    grid |= {"test_fraction": 0.3, "order": ["shuffled", "random_mistake"]}
    grid["positive"] = "versicolor" if multiclass == "none" else None
    if multiclass == "joint" and has_matrix_state(learner):
        with pytest.raises(pl.LabError, match="multiclass=joint"):
            pl.sweep("iris", max_epochs=2, **grid)
        return
    for max_epochs in (2, 6):
        stored = pl.sweep("iris", max_epochs=max_epochs, output=tmp_path, report=False, **grid)
    pd.testing.assert_frame_equal(stored, pl.sweep("iris", max_epochs=6, **grid), check_exact=True)
    for row in (1, 7, 11, 13):  # each rule once, and each order twice
        trial = pl.replay(tmp_path, row)
        assert trial.updates.modification.tolist() == list(range(1, 1 + trial.modifications))
        assert trial.history.epoch.iloc[-1] == trial.epochs
        for part in ("train", "test"):
            samples = getattr(trial.dataset, part)
            expected = np.array(trial.dataset.classes)[samples.labels]
            is_misclassified = trial.predict(samples.features) != expected
            assert is_misclassified.mean() == getattr(trial, f"{part}_error")
        rates = [is_misclassified[samples.labels == label].mean() for label in set(samples.labels)]
        assert trial.test_balanced_error == pytest.approx(np.mean(rates))
        if stored.rule[row] == "online":
            assert trial.updates.iloc[-1, -len(trial.weights) :].tolist() == trial.weights.tolist()
            assert trial.history.errors.iloc[-1] == round(trial.train_error * 105)


@parametrize_learners(lambda learner: "state" in get_injected_arguments(get_function(learner)))
def test_learner_with_state_refuses_batch_rule(learner):
    with pytest.raises(pl.LabError, match="cannot honour rule=batch"):
        pl.train("and", learner=learner, rule="batch")


@pytest.mark.parametrize("confidence", [0.501, 0.7, 0.95, 0.999999])
def test_confidence_weighted_update_reaches_confidence_exactly(confidence):
    weights, point, covariance = np.array([0.5, -1.0]), np.array([1.0, 2.0]), np.eye(2)
    weights = family.confidence_weighted(
        weights, point, 1.0, 1.0, weights @ point, covariance, confidence
    )
    deviation = np.sqrt(point @ covariance @ point)
    assert weights @ point / deviation == pytest.approx(norm.ppf(confidence), rel=1e-9)


@pytest.mark.slow
def test_romma_keeps_its_norm_exact_while_that_grows_exponentially():
    features, labels = generate_samples(0, row_count=1500, feature_count=12)
    labels[::3] *= -1
    trial = pl.train(features, labels, learner="romma", order="file", tie="mistake", max_epochs=1)
    weights = trial.updates.iloc[:, -13:].to_numpy()
    squares = (weights**2).sum(axis=1)
    assert 1e15 < squares[-1] / squares[0] < 1e100
    np.testing.assert_allclose((weights[1:] * weights[:-1]).sum(axis=1), squares[:-1], rtol=1e-9)


def test_romma_fits_sample_that_is_parallel_to_weights():
    point = np.array([1.0, 2.0])
    scale, tau = family.romma(
        None, None, -1.0, 1.0, net=15.0, square=5.0, weights_square=45.0, sample_weight=1.0
    )
    assert (scale * 3 * point + tau * point) @ point == pytest.approx(-1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["passive_aggressive", "confidence_weighted", "scw"])
def test_exact_step_does_not_repeat_on_rounding_error(name):
    trials = pl.sweep("iris", learner=name, trials=10)
    assert (trials.status == "converged").all()
    assert trials.epochs.max() < 1000
    assert not trials.is_censored.any()


SCIKIT_LEARN_EQUIVALENTS = {
    "averaged": ({"rule": "averaged"}, {"loss": "perceptron", "average": True}),
    "margin": ({"learner": "margin", "lr": 0.1}, {"loss": "hinge", "eta0": 0.1}),
    "adaline": ({"learner": "adaline", "lr": 0.01}, {"loss": "squared_error", "eta0": 0.01}),
    "pegasos": (
        {"learner": "pegasos", "lr": 0.5},
        {"loss": "hinge", "learning_rate": "invscaling", "eta0": 0.5, "penalty": "l2"}
        | {"alpha": 0.01},
    ),
    **{
        variant: (
            {"learner": {"name": "passive_aggressive", "C": 0.3, "variant": variant}}
            | {"bias": False},
            {"loss": "hinge", "learning_rate": variant, "eta0": 0.3, "fit_intercept": False},
        )
        for variant in ("pa1", "pa2")
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SCIKIT_LEARN_EQUIVALENTS)
@settings(max_examples=6)
@given(seed=st.integers(0, 10**6), feature_count=st.integers(1, 12), class_count=st.integers(2, 4))
def test_scores_equal_scikit_learn(name, seed, feature_count, class_count):
    features = np.random.default_rng(seed).normal(size=(80, feature_count))
    labels = np.arange(80) % class_count
    our_settings, parameters = SCIKIT_LEARN_EQUIVALENTS[name]
    parameters = {"learning_rate": "constant", "eta0": 1, "penalty": None} | parameters
    expected = SGDClassifier(max_iter=3, tol=None, shuffle=False, **parameters)
    expected.fit(features, labels)
    multiclass = "one_vs_rest" if class_count > 2 else "none"
    cell = {"order": "file", "tie": "mistake", "max_epochs": 3, "multiclass": multiclass}
    scores = pl.train(features, labels, **cell, **our_settings).decision_function(features)
    np.testing.assert_allclose(scores, expected.decision_function(features), atol=1e-8)


@pytest.mark.slow
def test_rbf_kernel_scores_match_formula_far_from_origin():
    features, labels = load_iris(return_X_y=True)
    learner = {"name": "kernel", "kernel": "rbf", "gamma": 0.3}
    trial = pl.train(features + 1e6, labels == 1, learner=learner, lr=0.5, max_epochs=3)
    distances = ((features[:, None] - features[::7]) ** 2).sum(axis=2)
    expected = trial.weights @ np.exp(-0.3 * distances)
    assert trial.decision_function(features[::7] + 1e6) == pytest.approx(expected, abs=1e-7)


@pytest.mark.slow
def test_large_kernel_converges_when_block_has_no_mistake():
    features = np.random.default_rng(0).normal(size=(8100, 2))
    labels = features[:, 0] > 0
    features[:, 0] += 4 * labels - 2
    trial = pl.train(features, labels, learner={"name": "kernel", "kernel": "rbf"})
    assert trial.status == "converged"
    assert (trial.predict(features) == labels).all()


def test_libol_experiment_reproduces_published_mistake_rates(cli, shared_data, tmp_path):
    experiment, path = ROOT / "examples/libol.yaml", shared_data / "svmguide3.mat"
    cli(f"experiment={experiment}", f"dataset.path={path}", "output=out", "report=false")
    trials = pl.load(tmp_path / "out")
    names = trials["learner.variant"].astype(object).fillna(trials.learner.astype(object))
    rates = (trials.mistakes.groupby(names).mean() / 1243).to_dict()
    expected = {"perceptron": 0.332, "romma": 0.329, "alma": 0.230, "pa1": 0.236, "pa2": 0.253}
    expected |= {"second_order": 0.297, "confidence_weighted": 0.299, "arow": 0.222, "scw": 0.206}
    assert rates == pytest.approx(expected, abs=0.01)
