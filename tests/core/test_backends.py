"""Every fast backend gives the general backend's bits, wherever training pauses."""

import itertools
from dataclasses import replace
from functools import partial

import naive
import numpy as np
import pandas as pd
import pytest
from core_cases import DEFAULT_CELL, generate_data
from scipy import sparse

import perceptron_lab as pl
from perceptron_lab.base import options
from perceptron_lab.config.grid import build_grid
from perceptron_lab.core.batch import RunIds, create_batch
from perceptron_lab.core.evaluation import evaluate_batch
from perceptron_lab.core.fast.selection import (
    BLOCK_PRODUCTS,
    FLOAT32_FILTER,
    SPARSE,
    Backend,
    estimate_backend_costs,
)
from perceptron_lab.core.fast.specialization import compile_eagerly
from perceptron_lab.core.kernels import train_kernel_runs
from perceptron_lab.core.training import train_on_general_backend
from perceptron_lab.datasets.loaders import InMemoryData
from perceptron_lab.runner.batch_key import get_layout, get_run_result_dtype
from perceptron_lab.runner.plan import build_plan
from perceptron_lab.runner.problems import open_problem

pytestmark = pytest.mark.slow

GENERAL = Backend("general", train_on_general_backend)
UNLIMITED_VISITS = 10**7
COUNT_KINDS = {"binary": lambda values: 1.0 * (values != 0), "counts": lambda values: values**2 % 7}


def train_on_backends(settings, backends, visit_budget=UNLIMITED_VISITS, trial_count=17):
    """Train each cell's trials in one batch, on `backends` in turn. Return the result records.

    With `backends=None`, return the fast backends that could train that batch.
    """
    specs = build_plan(build_grid({"max_epochs": 30} | settings)).run_specs
    source, key = specs[0].source, specs[0].batch_key
    trials, config_indices = np.divmod(np.arange(trial_count * len(specs)), len(specs))
    with np.errstate(all="ignore"):
        problem, split_indices = open_problem(get_layout(source, key), trials)
        ids = RunIds(
            [spec.config for spec in specs], config_indices, key.seed, trials, split_indices
        )
        batch = create_batch(problem, key.learner, ids, None, key.records_mistake_curve)
        batch.set_epoch_limits(settings.get("max_epochs", 30))
        if backends is None:
            late_batch = replace(batch, runs=batch.runs.copy())
            late_batch.runs["epochs"] = 1000  # enough to repay any backend's set-up
            return list(estimate_backend_costs(problem, late_batch, np.arange(len(batch.runs))))
        for backend in itertools.cycle(backends):
            queue = np.flatnonzero(batch.runs["status"] == options.RUNNING)
            if not len(queue):
                break
            with compile_eagerly():
                backend.train(problem, batch, queue, visit_budget)
        results = evaluate_batch(problem, batch, get_run_result_dtype(source, key))
    results["weights"] += 0.0  # turns -0.0 into 0.0
    return results


def assert_backends_agree(features, labels, **settings):
    """Compare each usable backend alone, and all in short turns. Return the usable backends."""
    settings["dataset"] = {"table": InMemoryData(features, labels)}
    expected = train_on_backends(settings, [GENERAL]).tobytes()
    usable = train_on_backends(settings, None)
    for backend in usable:
        assert train_on_backends(settings, [backend]).tobytes() == expected, backend.name
    assert train_on_backends(settings, [*usable, GENERAL], 5000).tobytes() == expected
    return set(usable)


@pytest.mark.parametrize("order", ["shuffled", "sorted", "replacement", "grouped"])
@pytest.mark.parametrize("feature_count", [2, 6, 13, 130])
@pytest.mark.parametrize("kind", ["integers", "tenths", "real"])
def test_dense_backends_agree(order, feature_count, kind):
    features, labels = generate_data(feature_count, 60, feature_count, kind)
    axes = {"init": ["zero", "sample", "uniform"], "transfer": ["hardlim", "poslin", "tansig"]}
    usable = assert_backends_agree(features, labels, order=order, **axes)
    assert len(usable - {BLOCK_PRODUCTS}) == {2: 3, 130: 3}.get(feature_count, 5)
    assert (BLOCK_PRODUCTS in usable) == (order == "sorted" and feature_count > 2)


@pytest.mark.parametrize("rule", ["online", "averaged"])
def test_loops_compiled_for_one_width_agree(rule):
    features, labels = generate_data(1, 60, 13, "tenths")
    assert assert_backends_agree(features, labels, rule=rule, init=["zero", "uniform"])


@pytest.mark.parametrize("rule", list(options.RULES))
@pytest.mark.parametrize(
    "settings",
    [
        {"class_weight": ["none", "balanced"]},
        {"max_modifications": [9, 40]},
        {"max_epochs": 1},
        {"order": "random_mistake"},
        {"error": "output", "transfer": ["tansig", "purelin"], "lr": 0.1},
    ],
    ids=str,
)
def test_backends_agree_under_weights_limits_and_mistake_curves(rule, settings):
    features, labels = generate_data(1, 150, 6, "tenths")
    assert assert_backends_agree(features, labels, rule=rule, **settings)


@pytest.mark.parametrize("multiclass", ["none", "one_vs_rest"])
@pytest.mark.parametrize("offset", [0, 1000])
def test_block_products_agree_over_long_epochs_with_many_near_ties(multiclass, offset):
    features, labels = generate_data(5, 700, 40, "tenths")
    if multiclass != "none":
        labels = labels + 2 * (features[:, 0] > 0)
    axes = {"order": "file", "init": ["zero", "sample", "uniform"], "lr": [1, 1000, 1e5]}
    usable = assert_backends_agree(features + offset, labels, multiclass=multiclass, **axes)
    assert BLOCK_PRODUCTS in usable


@pytest.mark.parametrize("rule", ["online", "averaged"])
@pytest.mark.parametrize("multiclass", list(options.MULTICLASS))
@pytest.mark.parametrize("kind", ["bytes", "fractions", "real"])
def test_each_quantization_agrees(rule, multiclass, kind):
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (600, 130)) * (rng.random((600, 130)) < 0.03)
    kinds = {"bytes": pixels, "fractions": pixels / 255, "real": pixels * rng.normal(size=130)}
    labels = rng.integers(0, 2 if multiclass == "none" else 3, 600)
    settings = {"rule": rule, "multiclass": multiclass, "dataset.test_fraction": 0.5}
    assert FLOAT32_FILTER in assert_backends_agree(kinds[kind], labels, **settings)


@pytest.mark.parametrize("magnitude", [1e-170, 1e-45, 1e-20, 1e20, 1e45, 1e150])
@pytest.mark.parametrize("bias", [True, False])
def test_error_bounds_hold_where_numbers_underflow_or_overflow(magnitude, bias):
    features, labels = generate_data(3, 30, 13, "tenths")
    features = features * magnitude
    for order, convert in [
        ("shuffled", np.asarray),
        ("file", np.asarray),
        ("file", sparse.csr_array),
    ]:
        assert_backends_agree(
            convert(features), labels, order=order, bias=bias, init=["zero", "uniform"]
        )
    cell = DEFAULT_CELL | {"bias": bias, "max_epochs": 20}
    expected = naive.train_trial(features, labels, 0, **cell)
    assert pl.train(features, labels, **cell).modifications == expected.modifications


@pytest.mark.parametrize("rule", ["online", "averaged"])
@pytest.mark.parametrize("kind", ["binary", "counts", "integers", "tenths", "real"])
@pytest.mark.parametrize(
    "settings",
    [
        {"init": ["zero", "sample", "uniform"], "transfer": ["hardlim", "poslin"], "lr": [1, 0.1]},
        {"init": ["zero", "sample"], "transfer": ["hardlim", "poslin", "logsig"]},
        {"order": "sorted", "bias": False, "tie": ["auto", "mistake"]},
        {"order": "replacement", "class_weight": ["none", "balanced"]},
        {"multiclass": "one_vs_rest", "dataset.test_fraction": 0.3, "max_modifications": [20, 500]},
        {"max_epochs": 1},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_sparse_backend_agrees(rule, kind, settings):
    features, labels = generate_data(1, 120, 70, "integers" if kind in COUNT_KINDS else kind)
    densities = np.linspace(0, 0.6, 120)[:, None]  # from empty rows to long ones
    features = features * (np.random.default_rng(0).random(features.shape) < densities)
    if kind in COUNT_KINDS:
        features = COUNT_KINDS[kind](features)
    if "multiclass" in settings:
        labels = np.arange(120) % 3
    usable = assert_backends_agree(sparse.csr_array(features), labels, rule=rule, **settings)
    assert usable == {SPARSE}


@pytest.mark.parametrize("rule", ["online", "averaged"])
@pytest.mark.parametrize("values", [[1], [1, 1, 2], [0.3, 1]], ids=str)
def test_sparse_backend_agrees_past_16_bit_columns(rule, values):
    rng = np.random.default_rng(0)
    features = sparse.random_array(
        (40, 70_000), density=0.05, rng=rng, data_sampler=partial(rng.choice, values)
    )
    settings = {"rule": rule, "max_epochs": 5}
    assert assert_backends_agree(features, np.arange(40) % 2, **settings) == {SPARSE}


@pytest.mark.parametrize("magnitude", [2**20, 2**24, 2**30])
def test_sparse_backend_agrees_where_float32_would_round_integers(magnitude):
    features, labels = generate_data(1, 120, 6, "integers")
    start = [1, *(magnitude * np.array([1, -1, 1, -1, 1, -1]) + 1).tolist()]
    settings = {"init": "given", "start": start, "rule": "averaged"}
    assert_backends_agree(sparse.csr_array(1.0 * (features > 0)), labels, **settings)


SEGMENTED_KERNEL = Backend("segmented", partial(train_kernel_runs, max_kernel_values=1000))


@pytest.mark.parametrize("multiclass", list(options.MULTICLASS))
@pytest.mark.parametrize("rule", ["online", "pocket", "averaged", "voted"])
@pytest.mark.parametrize("order", ["shuffled", "replacement"])
def test_kernel_without_its_cached_matrix_gives_the_same_results(multiclass, rule, order):
    features, labels = generate_data(1, 100, 4, "integers")
    if multiclass != "none":
        labels = labels + 2 * (features[:, 0] > 1)
    settings = {"dataset": {"table": InMemoryData(features, labels), "test_fraction": 0.2}}
    settings |= {"learner": "kernel", "multiclass": multiclass, "rule": rule, "order": order}
    settings |= {"max_epochs": 4, "max_modifications": [10**6, 50]}
    expected = train_on_backends(settings, [GENERAL], trial_count=2)
    actual = train_on_backends(settings, [SEGMENTED_KERNEL], trial_count=2)
    assert actual.tobytes() == expected.tobytes()


def test_kernel_without_its_cached_matrix_rejects_random_mistake():
    settings = {"dataset": "iris", "learner": "kernel", "order": "random_mistake"}
    with pytest.raises(pl.LabError, match="random_mistake takes up to"):
        train_on_backends(settings, [SEGMENTED_KERNEL])


def test_core_gives_the_same_rows_without_the_compiler(cli, tmp_path):
    grid = "experiment=none dataset=iris,li_hang order=glob(*) rule=glob(*) error=glob(*)"
    grid += " init=uniform transfer=hardlim,logsig trials=3 max_epochs=2 report=false reuse=false"
    cli(*grid.split(), "output=compiled")
    cli(*grid.split(), "output=interpreted", env={"NUMBA_DISABLE_JIT": "1"})
    compiled, interpreted = (pl.load(tmp_path / name) for name in ("compiled", "interpreted"))
    pd.testing.assert_frame_equal(compiled, interpreted, check_exact=True)
