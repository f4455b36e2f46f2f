"""A scikit-learn classifier as a learner: it gets each trial's rows, sample orders and seed."""

import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import cloudpickle
import numpy as np
import scipy.sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from perceptron_lab.base.arrays import Floats, Integers
from perceptron_lab.base.errors import LabError
from perceptron_lab.core.learner import LearnerTags
from perceptron_lab.learners.identity import build_classifier_identity, resolve_dependencies
from perceptron_lab.learners.importing import is_user_module, pickle_modules_by_value

_NOT_REPORTED = -1
_MAX_DENSE_VALUES = 100_000_000
_SCORE_TOLERANCE = 1e-9
# LIBLINEAR and LIBSVM share one random generator between threads, so parallel fits would vary.
_libsvm_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    """One trial's model: one estimator, or one for each class under multiclass=one_vs_rest."""

    estimators: tuple[Any, ...]
    epochs: int  # -1 after a single call of `fit`
    is_censored: bool  # max_epochs stopped it while it still changed
    weights: Floats  # bias first, class after class; empty unless the model is linear

    def predict(self, features: Any) -> Integers:
        """Return the class index of each row of `features`, which are scaled as in training."""
        if len(self.estimators) > 1:
            return np.asarray(self.compute_scores(features).argmax(axis=1))
        (estimator,) = self.estimators
        with _report_failure(estimator):
            return np.asarray(estimator.predict(_convert_features(estimator, features)), np.int64)

    def compute_scores(self, features: Any) -> Floats:
        """Return [row] scores, above 0 for the positive of two classes; else [row, class]."""
        with _report_failure(self.estimators[0]):
            scores = [_compute_scores(estimator, features) for estimator in self.estimators]
        return scores[0] if len(scores) == 1 else np.column_stack(scores)


@dataclass(frozen=True, eq=False)
class ClassifierLearner:
    """An unfitted `estimator` with its options set. `locator` finds it again for replay."""

    estimator: Any
    identity: str | None
    locator: Any

    tags = LearnerTags(is_resumable=False, is_random=True)
    is_builtin = sees_only_nonzeros = False
    relative_cost = 100.0

    def fit(
        self,
        features: Any,
        labels: Integers,
        class_count: int,
        orders: Iterator[Any],
        seed: int,
        max_epochs: int,
        sample_weight: Floats | None,
        *,
        has_bias: bool,
        multiclass: str,
    ) -> FittedClassifier:
        """Train on one trial's scaled rows. `orders` yields the row indices of each epoch."""
        is_one_vs_rest = multiclass == "one_vs_rest"
        if is_one_vs_rest:
            targets = [(labels == index).astype(np.int64) for index in range(class_count)]
        else:
            targets = [labels]
        with _report_failure(self.estimator), _get_fit_lock(self.estimator):
            features = _convert_features(self.estimator, features)
            estimators = tuple(self._clone_for_trial(seed, has_bias) for _ in targets)
            problem = _Problem(features, 2 if is_one_vs_rest else class_count, sample_weight)
            if hasattr(self.estimator, "partial_fit"):
                pairs = list(zip(estimators, targets, strict=True))
                epochs = problem.train_epochs(pairs, islice(orders, max_epochs))
            else:
                epochs = _NOT_REPORTED
                for estimator, target in zip(estimators, targets, strict=True):
                    estimator.fit(features, target, **problem.get_weight_arguments(slice(None)))
        fitted = FittedClassifier(estimators, epochs, epochs == max_epochs, np.empty(0))
        row_count = 1 if multiclass == "none" else class_count
        return replace(fitted, weights=_extract_weights(fitted, features, row_count, has_bias))

    def _clone_for_trial(self, seed: int, has_bias: bool) -> Any:
        """Copy the estimator with the trial's seed, wherever the user has not fixed one."""
        estimator = clone(self.estimator)
        for key, value in estimator.get_params().items():
            name = key.rpartition("__")[2]
            if name == "random_state" and value is None:
                estimator.set_params(**{key: seed})
            elif name == "fit_intercept" and not has_bias:
                estimator.set_params(**{key: False})
        return estimator

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain pickle would send the class's name, and workers do not have the user's file."""
        return _unpickle_learner, (cloudpickle.dumps(self.estimator), self.identity)


def _unpickle_learner(payload: bytes, identity: str | None) -> ClassifierLearner:
    return ClassifierLearner(cloudpickle.loads(payload), identity, None)


@dataclass(frozen=True)
class _Problem:
    """The training rows that the estimators of one trial share."""

    features: Any
    class_count: int
    sample_weight: Floats | None

    def get_weight_arguments(self, rows: Any) -> dict[str, Any]:
        return {} if self.sample_weight is None else {"sample_weight": self.sample_weight[rows]}

    def train_epochs(self, pairs: list[tuple[Any, Integers]], orders: Iterator[Any]) -> int:
        """Call `partial_fit` on each (estimator, labels) once an epoch, until one changes nothing.

        Return the number of epochs, without the one that changed nothing.
        """
        classes, epoch_count = np.arange(self.class_count), 0
        previous_scores: Any = np.nan
        for order in orders:
            rows, arguments = self.features[order], self.get_weight_arguments(order)
            for estimator, labels in pairs:
                estimator.partial_fit(rows, labels[order], classes=classes, **arguments)
            scores = [_compute_scores(estimator, self.features) for estimator, _ in pairs]
            is_unchanged = np.allclose(scores, previous_scores, _SCORE_TOLERANCE, atol=0)
            # Under order=replacement an epoch can miss the very rows that are misclassified.
            if is_unchanged and (len(set(order)) == len(order) or self._is_solved(pairs)):
                break
            previous_scores, epoch_count = scores, epoch_count + 1
        return epoch_count

    def _is_solved(self, pairs: list[tuple[Any, Integers]]) -> bool:
        return all(np.array_equal(each.predict(self.features), labels) for each, labels in pairs)


def create_estimator(implementation: Any) -> Any:
    """Return a new, unfitted classifier from a class or an instance."""
    name = getattr(implementation, "__name__", type(implementation).__name__)
    try:
        estimator = implementation() if isinstance(implementation, type) else clone(implementation)
        is_valid = is_classifier(estimator)
    except Exception as error:  # the constructor may be the user's code
        raise LabError(
            f"learner={name} cannot be created. {type(error).__name__}: {error}. If it needs "
            "arguments, create an instance in a file and set learner=FILE.py:NAME."
        ) from error
    if not is_valid:
        raise LabError(
            f"learner={name} must be a classifier, as sklearn.base.is_classifier defines one."
        )
    if hasattr(estimator, "partial_fit") and "shuffle" in estimator.get_params(deep=False):
        estimator.set_params(shuffle=False)  # it would replace the trial's order with its own
    return estimator


def get_classifier_options(implementation: Any) -> dict[str, Any]:
    """Return the parameters that a config can hold, nested ones too, with their values."""
    parameters = create_estimator(implementation).get_params()
    return {name: value for name, value in parameters.items() if _is_plain(value)}


def open_classifier(
    implementation: Any, arguments: Mapping[str, Any], locator: Any
) -> ClassifierLearner:
    """Set `arguments` on a copy of the classifier. An instance is located by its class."""
    estimator = create_estimator(implementation)
    defaults = estimator.get_params()
    with _report_failure(estimator):
        for name, value in arguments.items():
            # A config file holds a tuple as a list, which would give another identity.
            is_tuple = isinstance(value, list) and isinstance(defaults.get(name), tuple)
            estimator.set_params(**{name: tuple(value) if is_tuple else value})
    is_plain = all(map(_is_plain, estimator.get_params(deep=False).values()))
    if is_plain and not isinstance(locator, str):
        locator = f"{type(estimator).__module__}.{type(estimator).__qualname__}"
    pickle_modules_by_value(resolve_dependencies(estimator))
    identity = build_classifier_identity(estimator, _get_library_versions(estimator))
    return ClassifierLearner(estimator, identity, locator)


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, bool | int | float | str)


def _list_modules(estimator: Any) -> list[str]:
    """List the modules that define the estimator, its parameters and their base classes."""
    values = estimator, *estimator.get_params().values()
    return [cls.__module__ for value in values for cls in type(value).__mro__]


def _get_library_versions(estimator: Any) -> dict[str, str]:
    """Return the version of each installed library that the estimator is built from."""
    names = {module.partition(".")[0] for module in _list_modules(estimator)} - {"__main__"}
    return {
        name: str(sys.modules[name].__version__)
        for name in names
        if hasattr(sys.modules.get(name), "__version__") and not is_user_module(name)
    }


def _get_fit_lock(estimator: Any) -> Any:
    uses_libsvm = any(module.startswith("sklearn.svm") for module in _list_modules(estimator))
    texts = [value for value in estimator.get_params().values() if isinstance(value, str)]
    return _libsvm_lock if uses_libsvm or "liblinear" in texts else nullcontext()


@contextmanager
def _report_failure(estimator: Any) -> Iterator[None]:
    """Turn an exception in the estimator's code into one message."""
    try:
        yield
    except LabError, MemoryError:
        raise
    except (Exception, SystemExit) as error:
        raise LabError(
            f"The learner {type(estimator).__name__} failed. {type(error).__name__}: {error}"
        ) from error


def _convert_features(estimator: Any, features: Any) -> Any:
    """Give sparse rows in a form that the estimator accepts: with 32-bit indices, or dense."""
    if not scipy.sparse.issparse(features):
        return features
    if get_tags(estimator).input_tags.sparse:
        indices, offsets = scipy.sparse.safely_cast_index_arrays(features)
        return scipy.sparse.csr_array((features.data, indices, offsets), features.shape)
    row_count, feature_count = features.shape
    if row_count * feature_count > _MAX_DENSE_VALUES:
        raise LabError(
            f"learner={type(estimator).__name__} needs dense rows, and {row_count:,} rows × "
            f"{feature_count:,} features exceed the limit of {_MAX_DENSE_VALUES:,} values. "
            "Choose a classifier that accepts sparse input."
        )
    return features.toarray()


def _compute_scores(estimator: Any, features: Any) -> Floats:
    """Return the decision function, or else the probabilities, or else the predictions one-hot."""
    features = _convert_features(estimator, features)
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(features), np.float64)
    if hasattr(estimator, "predict_proba"):
        scores = np.asarray(estimator.predict_proba(features), np.float64)
    else:
        scores = np.equal.outer(estimator.predict(features), estimator.classes_).astype(np.float64)
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores


def _extract_weights(
    fitted: FittedClassifier, features: Any, row_count: int, has_bias: bool
) -> Floats:
    """Return `coef_` and `intercept_` as flat weights, if they give the classifier's scores.

    They do not where, for example, an SVC holds a row for each pair of classes.
    """
    try:
        coefficients = np.vstack([each.coef_ for each in fitted.estimators], dtype=np.float64)
        intercepts = np.hstack([each.intercept_ for each in fitted.estimators])
    except AttributeError, TypeError, ValueError:  # it has no dense linear model
        return np.empty(0)
    if coefficients.shape != (row_count, features.shape[1]):
        return np.empty(0)
    weights = np.column_stack([np.broadcast_to(intercepts, row_count), coefficients])
    net_inputs = features @ coefficients.T + (weights[:, 0] if has_bias else 0)
    if not np.allclose(net_inputs.ravel(), fitted.compute_scores(features).ravel()):
        return np.empty(0)
    return (weights if has_bias else coefficients).ravel()
