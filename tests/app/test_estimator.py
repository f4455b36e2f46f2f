"""`PerceptronClassifier`, as scikit-learn's tools use it."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import perceptron_lab as pl
from perceptron_lab import PerceptronClassifier
from perceptron_lab.config.settings import AXES, DEFAULTS, validate_value

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
DIAGONAL_AROW = {"name": "arow", "covariance": "diagonal"}


def load_scaled_wine(class_count=3):
    features, labels = load_wine(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    return StandardScaler().fit_transform(features)[order], labels[order] % class_count


@pytest.mark.slow
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"rule": "averaged", "multiclass": "joint", "max_epochs": 1000},
        {"learner": "kernel", "max_epochs": 1000},
        {"learner": DIAGONAL_AROW, "max_epochs": 5},
    ],
    ids=str,
)
def test_scikit_learn_checks_pass(parameters):
    results = check_estimator(PerceptronClassifier(**parameters), on_skip=None)
    passed = {result["check_name"] for result in results if result["status"] == "passed"}
    assert {"check_classifiers_train", "check_estimator_sparse_array"} <= passed


def test_parameters_are_settings_of_rule_with_same_defaults():
    parameters = PerceptronClassifier().get_params()
    assert set(parameters) == {*AXES, "workers", "random_state"} - {"dataset"}
    for name in parameters.keys() - {"workers", "random_state", "multiclass"}:
        assert validate_value(name, parameters[name]) == validate_value(name, DEFAULTS[name])


def test_coefficients_equal_scikit_learn_perceptron():
    features, labels = load_digits(return_X_y=True)
    model = PerceptronClassifier(order="file", tie="mistake", max_epochs=5).fit(features, labels)
    expected = Perceptron(shuffle=False, tol=None, max_iter=5).fit(features, labels)
    np.testing.assert_array_equal(model.coef_, expected.coef_)
    np.testing.assert_array_equal(model.intercept_, expected.intercept_)
    assert model.n_iter_ == expected.n_iter_


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        {"scale": "standard", "lr": 0.1},
        {"scale": "center", "bias": False},
        {"transfer": "poslin"},
        {"multiclass": "joint", "rule": "averaged"},
    ],
    ids=str,
)
def test_coefficients_give_decision_function_on_raw_features(parameters, class_count):
    features, labels = load_wine(return_X_y=True)
    model = PerceptronClassifier(max_epochs=3, **parameters).fit(features, labels % class_count)
    assert model.coef_.shape == (1 if class_count == 2 else 3, 13)
    scores = (features @ model.coef_.T + model.intercept_).squeeze()
    np.testing.assert_allclose(scores, model.decision_function(features), atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("parameters", [{"learner": "kernel"}, {"rule": "voted"}], ids=str)
def test_nonlinear_model_has_no_coefficients_or_partial_fit(parameters):
    model = PerceptronClassifier(max_epochs=2, **parameters).fit(*load_scaled_wine())
    assert not hasattr(model, "coef_")
    assert not hasattr(model, "partial_fit")


def test_random_state_is_alias_of_seed():
    features, labels = load_scaled_wine()
    first, second, third = (
        PerceptronClassifier(**parameters).fit(features, labels).coef_
        for parameters in ({"seed": 3}, {"random_state": 3}, {"random_state": 4})
    )
    np.testing.assert_array_equal(first, second)
    assert not np.array_equal(first, third)


def test_sparse_input_gives_same_coefficients():
    features, labels = load_digits(return_X_y=True)
    model = PerceptronClassifier(max_epochs=2)
    sparse = clone(model).fit(scipy.sparse.coo_array(features), labels)
    np.testing.assert_array_equal(sparse.coef_, model.fit(features, labels).coef_)
    assert (sparse.predict(scipy.sparse.csc_matrix(features)) == model.predict(features)).all()


@pytest.mark.parametrize("rule", ["online", "averaged"])
def test_partial_fit_continues_a_fit_on_word_counts(rule):
    counts = np.random.default_rng(0).poisson(np.linspace(0.05, 1, 30), (80, 30))
    features, labels = scipy.sparse.csr_matrix(counts), np.arange(80) % 2
    model = PerceptronClassifier(order="file", max_epochs=1, rule=rule)
    expected = clone(model).fit(counts, labels)
    model.fit(features[:40], labels[:40]).partial_fit(features[40:], labels[40:])
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "parameters",
    [
        {"lr": 0.1},
        {"rule": "averaged"},
        {"learner": "pegasos"},
        {"learner": "arow"},
        {"learner": DIAGONAL_AROW, "multiclass": "joint"},
    ],
    ids=str,
)
def test_partial_fit_on_chunks_equals_one_epoch(parameters, class_count, convert):
    features, labels = load_scaled_wine(class_count)
    expected = PerceptronClassifier(order="file", max_epochs=1, **parameters).fit(features, labels)
    model = PerceptronClassifier(**parameters)
    for rows in np.split(np.arange(len(labels)), [1, 2, 50]):
        model.partial_fit(convert(features[rows]), labels[rows], classes=range(class_count))
        model = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-9)
    assert (model.predict(features) == expected.predict(features)).all()


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["perceptron", "pegasos", "arow"])
def test_partial_fit_continues_after_fit_and_pickle(learner):
    features, labels = load_iris(return_X_y=True)
    model = PerceptronClassifier(learner=learner, order="file", max_epochs=2)
    expected = clone(model).set_params(max_epochs=3).fit(features, labels == 1)
    model = pickle.loads(pickle.dumps(model.fit(features, labels == 1)))
    np.testing.assert_allclose(model.partial_fit(features, labels == 1).coef_, expected.coef_)


def test_partial_fit_validates_classes():
    with pytest.raises(ValueError, match="classes"):
        PerceptronClassifier().partial_fit([[0.0]], ["a"])
    model = PerceptronClassifier().partial_fit([[0.0]], ["a"], classes=["a", "b"])
    with pytest.raises(ValueError, match="'c'"):
        model.partial_fit([[0.0]], ["c"])


def test_convergence_warning_only_when_limit_stops_training():
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    with pytest.warns(ConvergenceWarning, match="max_epochs"):
        PerceptronClassifier(max_epochs=7).fit(corners, [0, 1, 1, 0])
    with pytest.WarningsRecorder(_ispytest=True) as recorded:
        model = PerceptronClassifier(order="file").fit(corners, [0, 0, 0, 1])
    assert not recorded.list
    assert (model.n_iter_, model.trial_.modifications, len(model.trial_.updates)) == (5, 11, 11)


def test_pickle_holds_no_training_rows():
    features = np.random.default_rng(0).normal(size=(5000, 20))
    model = PerceptronClassifier(max_epochs=2).fit(features, features[:, 0] > 0)
    payload = pickle.dumps(model)
    assert len(payload) < 10_000
    restored = pickle.loads(payload)
    assert (restored.decision_function(features) == model.decision_function(features)).all()
    assert restored.trial_.modifications == model.trial_.modifications == len(model.trial_.updates)


@pytest.mark.slow
def test_grid_search_tunes_learner_option_in_pipeline():
    pipeline = make_pipeline(StandardScaler(), PerceptronClassifier(max_epochs=5, workers=1))
    grid = {"perceptronclassifier__learner": ["passive_aggressive", "scw"]}
    grid["perceptronclassifier__learner__C"] = [1e-4, 1]
    search = GridSearchCV(pipeline, grid, cv=3).fit(*load_wine(return_X_y=True))
    assert search.best_score_ > 0.9
    assert len(set(search.cv_results_["mean_test_score"])) > 2
    assert search.best_estimator_[-1].trial_.epochs <= 5


def test_learner_options_are_nested_parameters():
    learner = {"name": "scw", "confidence": 0.9}
    model = clone(PerceptronClassifier(learner=learner).set_params(learner__C=2))
    parameters = model.get_params()
    assert [parameters[f"learner__{name}"] for name in ("C", "confidence")] == [2, 0.9]
    assert parameters["learner__covariance"] == "full"
    assert learner == {"name": "scw", "confidence": 0.9}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"lr": -1}, "lr"), ({"learner__C": 1}, r"learner\.C"), ({"lr": [1, 2]}, "one value")],
)
def test_invalid_parameter_is_refused_by_fit(parameters, message):
    with pytest.raises(pl.LabError, match=message):
        PerceptronClassifier().set_params(**parameters).fit([[0], [1]], [0, 1])


@pytest.mark.slow
def test_class_weight_dict_multiplies_updates():
    features, labels = [[1.0], [2.0]], ["b", "a"]
    parameters = {"order": "file", "tie": "mistake", "max_epochs": 1, "class_weight": {"a": 5}}
    for model in (
        PerceptronClassifier(**parameters).fit(features, labels),
        PerceptronClassifier(**parameters).partial_fit(features, labels, classes=labels),
    ):
        assert (model.intercept_.tolist(), model.coef_.tolist()) == ([1 - 5], [[1 - 10]])
