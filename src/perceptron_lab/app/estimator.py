"""A scikit-learn classifier that trains with the same code as a sweep."""

import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from perceptron_lab.app.model_builder import build_snapshot_models
from perceptron_lab.app.trial import build_trial
from perceptron_lab.base.arrays import Floats, Integers
from perceptron_lab.base.errors import LabError
from perceptron_lab.config.choices import convert_to_mapping
from perceptron_lab.config.grid import build_grid
from perceptron_lab.core.canonical import CanonicalConfig
from perceptron_lab.datasets.loaders import InMemoryData
from perceptron_lab.learners.declarations import get_traits
from perceptron_lab.learners.importing import clear_import_cache
from perceptron_lab.learners.targets import (
    TARGET,
    get_learner_options,
    is_classifier,
    load_implementation,
    resolve_target,
)
from perceptron_lab.runner.batch_key import BatchKey
from perceptron_lab.runner.pipeline import execute_plan
from perceptron_lab.runner.plan import Plan, build_plan
from perceptron_lab.runner.recording import retrain_state
from perceptron_lab.runner.trainer import train_on_rows

_OPTION_PREFIX = "learner__"
_INPUT_FORMAT = {"accept_sparse": "csr", "dtype": np.float64}


class _Checkpoint(NamedTuple):
    """All that `partial_fit` needs to continue a run. `state` is None before its first row."""

    batch_key: BatchKey
    config: CanonicalConfig
    state: Any


class PerceptronClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The perceptron, or any other learner, as a scikit-learn classifier.

    The parameters are the settings of a sweep, with the same defaults, except for those below.

    Args:
        learner: A name, a function, or a dict such as `{"name": "arow", "r": 0.1}`. Its options are
            also the nested parameters `learner__NAME`.
        multiclass: "auto" is "none" for two classes, and "one_vs_rest" for more.
        class_weight: None, "balanced", or a dict of the factor for each class's updates.
        random_state: If not None, it replaces `seed`.

    Attributes:
        coef_: [1 or class, feature], for unscaled features. Only for a linear model.
        intercept_: [1 or class].
        classes_: The labels, sorted.
        n_iter_: The epochs of the last call of `fit` or `partial_fit`.
        trial_: The `Trial` of `fit`, with its counts and steps.
    """

    def __init__(
        self,
        *,
        learner: Any = "perceptron",
        rule: str = "online",
        order: str = "shuffled",
        lr: float = 1.0,
        max_epochs: int | str = "auto",
        max_modifications: int | None = None,
        multiclass: str = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        scale: str = "none",
        bias: bool = True,
        init: str = "zero",
        start: Any = None,
        init_range: float = 1000.0,
        transfer: str = "hardlim",
        error: str = "class",
        tie: str = "auto",
        seed: int = 0,
        random_state: Any = None,
        workers: int | str = 1,
    ) -> None:
        self.learner = learner
        self.rule = rule
        self.order = order
        self.lr = lr
        self.max_epochs = max_epochs
        self.max_modifications = max_modifications
        self.multiclass = multiclass
        self.class_weight = class_weight
        self.scale = scale
        self.bias = bias
        self.init = init
        self.start = start
        self.init_range = init_range
        self.transfer = transfer
        self.error = error
        self.tie = tie
        self.seed = seed
        self.random_state = random_state
        self.workers = workers

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters and, if `deep`, the learner's options as `learner__NAME`."""
        parameters: dict[str, Any] = super().get_params(deep=False)
        if deep:
            with suppress(LabError):  # by scikit-learn's convention, only `fit` validates
                choice = convert_to_mapping(self.learner)
                for name, default in get_learner_options(_get_target(choice)).items():
                    parameters[_OPTION_PREFIX + name] = choice.get(name, default)
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. `learner__NAME` applies to the learner that is set in the same call."""
        options = {
            key.removeprefix(_OPTION_PREFIX): parameters.pop(key)
            for key in list(parameters)
            if key.startswith(_OPTION_PREFIX)
        }
        super().set_params(**parameters)
        current = self.get_params()
        is_current = all(
            current.get(_OPTION_PREFIX + name, self) is value for name, value in options.items()
        )
        if not is_current:
            self.learner = convert_to_mapping(self.learner) | options
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Train from the start on `X` [row, feature], dense or sparse, and the labels `y`."""
        features, y = validate_data(self, X, y, **_INPUT_FORMAT)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        plan = self._build_plan(features, labels)
        trial = build_trial(plan, next(execute_plan(plan).iter_row_chunks()))
        if trial.status == "diverged":
            raise _build_overflow_error()
        if trial.status == "capped":
            message = (
                f"Training stopped at its limit after {trial.epochs:,} epochs, with misclassified "
                "samples. Raise max_epochs or scale the features; the classes may be inseparable."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.trial_, self.n_iter_, self._model = trial, trial.epochs, trial.model
        self._checkpoint: _Checkpoint | None = None
        self._can_continue = hasattr(self, "partial_fit")
        return self

    def _check_incremental(self) -> bool:
        """Raise AttributeError if the parameters need all training rows at once."""
        is_incremental = (
            self.rule in ("online", "averaged")
            and self.scale == "none"
            and self.class_weight != "balanced"
            and _is_linear_function(self.learner)
        )
        if not is_incremental:
            raise AttributeError(
                "partial_fit needs rule='online' or 'averaged', scale='none', a class_weight other "
                "than 'balanced', and a learner that is neither a kernel nor a classifier."
            )
        return True

    @available_if(_check_incremental)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Continue with one pass over the rows, in order. The first call needs `classes`."""
        is_first_call = not self.__sklearn_is_fitted__()
        features, y = validate_data(self, X, y, reset=is_first_call, **_INPUT_FORMAT)
        check_classification_targets(y)
        if is_first_call:
            self._start_incremental_run(features, classes)
        elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise LabError(f"classes={classes} must equal the earlier classes, {self.classes_}.")
        if unknown := np.setdiff1d(y, self.classes_).tolist():
            raise LabError(f"y holds the labels {unknown}, which are not among {self.classes_}.")

        labels = np.searchsorted(self.classes_, y)
        batch_key, config, state = self._get_checkpoint()
        state, weights = train_on_rows(
            _canonicalize_features(features), labels, len(self.classes_), batch_key, config, state
        )
        if not np.isfinite(weights).all():
            raise _build_overflow_error()
        self._checkpoint = _Checkpoint(batch_key, config, state)
        self.n_iter_, self._model = 1, replace(self._model, training_weights=weights)
        self.__dict__.pop("trial_", None)
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return [row] scores, above 0 for `classes_[1]`; [row, class] for over two classes."""
        features = self._validate_features(X)
        scores = self._model.compute_scores(features)
        return scores[:, 1] - scores[:, 0] if scores.shape[1:] == (2,) else scores

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the label of each row."""
        features = self._validate_features(X)
        return np.asarray(self.classes_[self._model.predict_indices(features)])

    @property
    def coef_(self) -> Floats:
        return self._compute_linear_model()[0]

    @property
    def intercept_(self) -> Floats:
        return self._compute_linear_model()[1]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Add the checkpoint: a pickled `trial_` has no training rows to recover it from."""
        attributes = dict(super().__getstate__())
        if attributes.get("_can_continue"):
            attributes["_checkpoint"] = self._get_checkpoint()
        return attributes

    def _build_plan(self, features: Any, labels: Integers) -> Plan:
        """Validate the parameters, and plan one trial on the rows. `labels` index `classes_`."""
        if len(self.classes_) < 2:
            raise LabError(f"The labels hold one class, {self.classes_}. A classifier needs two.")
        settings = self.get_params(deep=False)
        if (random_state := settings.pop("random_state")) is not None:
            settings["seed"] = _derive_seed(random_state)
        if self.multiclass == "auto":
            settings["multiclass"] = "one_vs_rest" if len(self.classes_) > 2 else "none"
        has_factors = isinstance(self.class_weight, Mapping)
        settings["class_weight"] = "balanced" if has_factors else self.class_weight or "none"

        clear_import_cache()
        data = {"table": InMemoryData(features, labels)}
        grid = build_grid(settings | {"dataset": data, "trials": 1})
        if len(grid.cells) > 1:
            raise LabError("Each parameter takes one value. Use GridSearchCV to try several.")
        plan = build_plan(grid)
        if has_factors:
            (spec,) = plan.run_specs
            config = spec.config._replace(class_weight=self._compute_class_factors())
            plan = replace(plan, run_specs=[spec._replace(config=config)])
        return plan

    def _compute_class_factors(self) -> tuple[float, ...]:
        factors = compute_class_weight(self.class_weight, classes=self.classes_, y=self.classes_)
        if not (np.isfinite(factors) & (factors > 0)).all():
            raise LabError(f"class_weight={self.class_weight} must hold finite numbers above 0.")
        return tuple(factors.tolist())

    def _start_incremental_run(self, features: Any, classes: Any) -> None:
        """Set up an untrained model for the first call of `partial_fit`."""
        if classes is None:
            raise LabError("The first call of partial_fit needs classes=, a list of all labels.")
        self.classes_ = unique_labels(classes)
        # A plan needs a row of each class, which `features` may lack. It is never executed.
        labels = np.arange(len(self.classes_))
        (spec,) = self._build_plan(features[np.zeros_like(labels)], labels).run_specs
        self._checkpoint = _Checkpoint(spec.batch_key, spec.config, None)
        (self._model,) = build_snapshot_models(spec, 0, np.zeros((1, len(labels))))

    def _get_checkpoint(self) -> _Checkpoint:
        """Return where the run stands. `fit` does not keep that, so its trial is trained again."""
        if self._checkpoint:
            return self._checkpoint
        if not self._can_continue:
            raise LabError("The model was fitted with parameters that partial_fit cannot continue.")
        spec = self.trial_.spec
        return _Checkpoint(spec.batch_key, spec.config, retrain_state(spec, self.trial_.epochs))

    def _validate_features(self, X: Any) -> Any:
        check_is_fitted(self)
        return _canonicalize_features(validate_data(self, X, reset=False, **_INPUT_FORMAT))

    def _compute_linear_model(self) -> tuple[Floats, Floats]:
        """Return the coefficients and intercepts that give `decision_function` on raw features."""
        check_is_fitted(self)
        model = self._model
        if model.kernel or model.voters or model.classifier:
            raise AttributeError("A kernel, rule='voted' or a scikit-learn learner has no coef_.")
        coefficients = model.weights[:, int(model.has_bias) :]
        intercepts = model.weights[:, 0] if model.has_bias else np.zeros(len(coefficients))
        intercepts = intercepts - model.threshold * model.weight_scale
        if model.scaling:
            coefficients = coefficients / model.scaling.spread
            intercepts = intercepts - coefficients @ model.scaling.shift[0]
        if len(coefficients) == 2:
            return np.diff(coefficients, axis=0), np.diff(intercepts)
        return coefficients, intercepts


def _get_target(choice: Mapping[str, Any]) -> Any:
    return choice[TARGET] if TARGET in choice else resolve_target(choice.get("name"))


def _is_linear_function(learner: Any) -> bool:
    try:
        implementation = load_implementation(_get_target(convert_to_mapping(learner)))
    except LabError:  # partial_fit itself will report it
        return True
    return not (is_classifier(implementation) or get_traits(implementation).similarity)


def _derive_seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def _canonicalize_features(features: Any) -> Any:
    """Return sparse rows with sorted indices and no duplicates, as the core needs them."""
    if not scipy.sparse.issparse(features):
        return features
    rows = scipy.sparse.csr_array(features, copy=True)
    rows.sum_duplicates()
    return rows


def _build_overflow_error() -> LabError:
    return LabError("The weights overflowed. Try a lower lr, or scaled features.")
