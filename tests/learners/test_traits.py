"""Users' functions with matrix state or shrinking weights, and those that compilation rewrites."""

import logging
import types

import numpy as np
import pytest
from core_cases import generate_data
from scipy import sparse

import perceptron_lab as pl

pytestmark = pytest.mark.slow

FEATURES, LABELS = generate_data(1, 40, 6, "real")
COUNTS = ["status", "epochs", "modifications", "mistakes"]


def assert_same_trials(actual, expected):
    assert actual[COUNTS].equals(expected[COUNTS])
    assert actual.train_error.tolist() == expected.train_error.tolist()
    np.testing.assert_allclose(np.stack(actual.weights), np.stack(expected.weights), atol=1e-9)


def copy_as_interpreted(function):
    copy = types.FunctionType(
        function.__code__, function.__globals__, argdefs=function.__defaults__
    )
    vars(copy).update(vars(function), compile=False)
    return copy


@pl.traits(state=np.eye)
def update_with_covariance(weights, point, label, lr, state):
    if label * (weights @ point) < 1:
        direction = state @ point
        beta = 1 / (point @ direction + 1)
        state -= beta * np.outer(direction, direction)
        return weights + (1 - label * (weights @ point)) * beta * label * direction


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_matrix_state_is_updated_in_place(convert):
    weights, covariance = np.zeros(7), np.eye(7)
    for row, label in [*zip(FEATURES, LABELS, strict=True)] * 2:
        point = np.append(1, row)
        proposal = update_with_covariance(weights, point, 2 * label - 1, 1, covariance)
        weights = weights if proposal is None else proposal
    cell = {"learner": update_with_covariance, "order": "file", "max_epochs": 2}
    assert pl.train(convert(FEATURES), LABELS, **cell).weights == pytest.approx(weights)


def test_oversized_matrix_state_is_rejected_before_it_is_allocated():
    features = sparse.csr_array(np.arange(2 * 99_999).reshape(2, -1) % 2)
    with pytest.raises(pl.LabError, match="needs a state of 10,000,000,000 values"):
        pl.train(features, [0, 1], learner=update_with_covariance)


def test_matrix_state_is_rejected_under_joint_multiclass():
    with pytest.raises(pl.LabError, match="Set multiclass=one_vs_rest"):
        pl.train("iris", learner=update_with_covariance, multiclass="joint")


@pl.traits(shrinks=True)
def shrink_lazily(weights, point, label, lr, net, shrink=0.9):
    return shrink, lr * label if label * net <= 1 else 0.0


def shrink_directly(weights, point, label, lr, net, shrink=0.9):
    """The same rule on all weights. Under multiclass=joint these hold two classes' biases."""
    factors = np.full(len(weights), shrink)
    factors[::7] = 1.0
    return factors * weights + (lr * label if label * net <= 1 else 0.0) * point


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("multiclass", ["none", "one_vs_rest", "joint"])
@pytest.mark.parametrize("shrink", [0.9, 0.1])  # 0.1 underflows the lazy scale within an epoch
def test_lazy_shrinking_equals_direct_shrinking(convert, multiclass, shrink):
    labels = LABELS if multiclass == "none" else np.arange(40) % 3
    settings = {"rule": ["online", "averaged", "pocket", "voted"], "multiclass": multiclass}
    settings |= {"init": "uniform", "init_range": 1, "max_epochs": 3, "trials": 2, "workers": 1}
    settings["learner.shrink"] = shrink
    expected = pl.sweep(FEATURES, labels, learner=shrink_directly, **settings)
    assert_same_trials(
        pl.sweep(convert(FEATURES), labels, learner=shrink_lazily, **settings), expected
    )


@pl.traits(shrinks="all")
def scale_lazily(weights, point, label, lr, net, weights_square, shrink=0.9):
    return shrink, label / (1 + weights_square) if label * net <= 1 else 0.0


def scale_directly(weights, point, label, lr, net, shrink=0.9):
    step_size = label / (1 + weights @ weights) if label * net <= 1 else 0.0
    return shrink * weights + step_size * point


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("multiclass", ["none", "one_vs_rest", "joint"])
@pytest.mark.parametrize("bias", [True, False])
def test_lazy_scaling_and_its_norm_equal_direct_ones(convert, multiclass, bias):
    labels = LABELS if multiclass == "none" else np.arange(40) % 3
    settings = {"rule": ["online", "averaged", "pocket", "voted"], "multiclass": multiclass}
    settings |= {"init": "uniform", "init_range": 1, "max_epochs": 3, "trials": 2, "workers": 1}
    settings |= {"learner.shrink": [0.9, 0.1, 1.05], "bias": bias}
    expected = pl.sweep(FEATURES, labels, learner=scale_directly, **settings)
    assert_same_trials(
        pl.sweep(convert(FEATURES), labels, learner=scale_lazily, **settings), expected
    )


@pytest.mark.parametrize(
    ("shrinks", "message"),
    [(True, "needs traits"), (False, "needs traits"), ("bias", "must be True, False or")],
)
def test_weights_square_needs_its_trait(shrinks, message):
    @pl.traits(shrinks=shrinks)
    def normalize(weights, point, label, lr, weights_square):
        return 1 / (1 + weights_square), lr * label

    with pytest.raises(pl.LabError, match=message):
        pl.train("and", learner=normalize)


def return_sum(weights, point, label, lr):
    if label * (weights @ point) <= 0:
        return weights + lr * label * point


def return_unchanged_weights(weights, point, label, lr):
    if label * np.dot(weights, point) <= 0:
        return weights + lr * label * point
    return weights


def add_in_place(weights, point, label, lr):
    if label * weights.dot(point) <= 0:
        weights += lr * label * point
    return weights


def subtract_scaled_point(weights, point, label, lr):
    residual = weights @ point - label
    return weights - point * residual / (1 + point @ point)


def scale_by_vector(weights, point, label, lr):
    rates = lr / (1 + np.abs(weights))
    if label * (weights @ point) <= 0:
        return weights + rates * label * point


def rebind_arguments(weights, point, label, lr):
    point = point / np.linalg.norm(point)
    if label * (weights @ point) <= 0:
        weights = 0.5 * weights
        return weights + lr * label * point


def modify_point_in_place(weights, point, label, lr):
    if label * (weights @ point) <= 0:
        point[1:] *= 2.0
        return weights + lr * label * point


@pytest.mark.parametrize(
    "function",
    [
        return_sum,
        return_unchanged_weights,
        add_in_place,
        subtract_scaled_point,
        scale_by_vector,
        rebind_arguments,
        modify_point_in_place,
    ],
)
def test_compiled_function_equals_the_interpreted_one(function, caplog):
    caplog.set_level(logging.INFO, "perceptron_lab")
    settings = {"rule": ["online", "averaged", "batch"], "class_weight": ["none", "balanced"]}
    settings |= {"multiclass": ["none", "joint"], "lr": 0.3, "max_epochs": 3, "trials": 2}
    compiled, interpreted = (
        pl.sweep(FEATURES, LABELS, learner=learner, workers=1, **settings).drop(columns="learner")
        for learner in (function, copy_as_interpreted(function))
    )
    assert "cannot compile" not in caplog.text
    for _, rows in compiled.groupby("multiclass"):
        assert_same_trials(rows, interpreted.loc[rows.index])
