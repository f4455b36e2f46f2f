"""Sparse and dense forms of the same data give the same counts."""

import numpy as np
import pandas as pd
import pytest
from core_cases import CELLS, DATA_ARGUMENTS, add_start, generate_data, split_classes
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import perceptron_lab as pl
from perceptron_lab.base import options


@pytest.mark.slow
@settings(max_examples=400)
@given(
    DATA_ARGUMENTS,
    CELLS,
    st.sampled_from(list(options.MULTICLASS)),
    st.sampled_from(["perceptron", "perceptron", "margin", "passive_aggressive"]),
)
def test_sparse_rows_give_the_results_of_dense_rows(data_arguments, cell, multiclass, learner):
    features, labels = generate_data(*data_arguments)
    features = features * (np.random.default_rng(data_arguments[0]).random(features.shape) < 0.5)
    features = {0: features, 1: 1.0 * (features != 0), 2: np.abs(features)}[data_arguments[0] % 3]
    features[0, 0] = 1
    cell = add_start(cell, features.shape[1]) | {"multiclass": multiclass, "learner": learner}
    if multiclass != "none":
        labels = split_classes(features, labels)
    if multiclass == "joint" or learner != "perceptron":
        cell["error"] = "class"
    expected, actual = (
        pl.sweep(rows, labels, trials=2, workers=1, **cell)
        for rows in (features, sparse.csr_array(features))
    )
    if cell["rule"] == "averaged":  # A sparse average adds the same terms in another order.
        is_finite = expected.status != "diverged"
        for actual_weights, weights in zip(
            actual.weights[is_finite], expected.weights[is_finite], strict=True
        ):
            assert actual_weights == pytest.approx(
                weights, abs=1e-11 * np.abs(weights).max() + 1e-13
            )
        expected, actual = (
            rows.drop(columns=["weights", "train_error"]) for rows in (expected, actual)
        )
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
