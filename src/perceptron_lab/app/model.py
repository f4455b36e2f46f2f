"""A trained model: everything that prediction needs, and no more of the training data."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from perceptron_lab.base.arrays import Floats, Integers
from perceptron_lab.base.formatting import format_value
from perceptron_lab.core.canonical import compute_thresholds
from perceptron_lab.core.learner import Kernel
from perceptron_lab.core.prediction import (
    Voters,
    compute_kernel_votes,
    compute_linear_votes,
    compute_net_inputs,
    predict_classes,
)
from perceptron_lab.core.scaling import Scaling, convert_to_dense
from perceptron_lab.datasets.columns import ColumnSpec, list_feature_names
from perceptron_lab.datasets.encoding import append_features
from perceptron_lab.datasets.matrices import FeatureMatrix
from perceptron_lab.datasets.text import TextEncoder
lazy from perceptron_lab.datasets.tables.unlabelled import read_unlabelled

_CHUNK_VALUES = 8_000_000  # bounds the scaled rows and kernel values that are held at once


class KernelExpansion(NamedTuple):
    """A kernel, and the scaled training rows that have a weight.

    `options` are those of the built-in kernel learner, or None if `function` is a user's.
    """

    function: Kernel
    options: Mapping[str, Any] | None
    support_vectors: Floats
    row_indices: Integers  # of the support vectors among the training rows

    def compute_values(self, scaled: FeatureMatrix) -> Floats:
        """Return the kernel's value for each [support vector, row of `scaled`]."""
        return self.function(self.support_vectors, convert_to_dense(scaled))


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A classifier of raw rows. It can be pickled, and `write_model` stores it without pickle.

    `training_weights` [class or 1, weight] and `threshold` are in the units of training, so that
    predictions round as they did there; `weights` are in the user's. A kernel model has a weight
    for each support vector. `voters`, or an outside `classifier`, predict in place of the weights.
    """

    columns: Sequence[ColumnSpec]
    text_encoder: TextEncoder | None = None
    scaling: Scaling | None = None
    label_name: str
    classes: tuple[str, ...]
    training_weights: Floats
    weight_scale: float
    has_bias: bool
    threshold: float
    tie: str
    kernel: KernelExpansion | None = None
    voters: Voters | None = None
    classifier: Any = None  # as in TrainedModel

    def __repr__(self) -> str:
        return f"Model(classes={self.classes}, feature_count={self.feature_count})"

    @property
    def weights(self) -> Floats:
        """[class or 1, weight], bias first if there is one, for the features as scaled."""
        return self.training_weights * self.weight_scale + 0.0

    @property
    def feature_count(self) -> int:
        return len(list_feature_names(self.columns)) + len(self._terms)

    @cached_property
    def feature_names(self) -> list[str]:
        """The name of each feature, after categories and texts are encoded."""
        return [*list_feature_names(self.columns), *self._terms]

    @property
    def _terms(self) -> tuple[str, ...]:
        return self.text_encoder.terms if self.text_encoder else ()

    def predict(self, rows: Any) -> NDArray[Any]:
        """Return the class of each of `rows`: a file's path, a DataFrame, an array or texts.

        Classes are numbers or booleans if all of their names are, and strings otherwise.
        """
        indices = self.predict_indices(self.encode_rows(rows))
        return np.asarray(_parse_class_names(self.classes)[indices])

    def decision_function(self, rows: Any) -> Floats:
        """Return the net input minus the threshold, or the mean vote, for each of `rows`.

        The shape is [row], above 0 for the positive class, or [row, class] under `multiclass`.
        """
        return self.compute_scores(self.encode_rows(rows))

    def encode_rows(self, rows: Any) -> FeatureMatrix:
        """Convert raw `rows` to unscaled features. Named columns are matched by name."""
        samples = read_unlabelled(
            rows, self.columns, label_name=self.label_name, classes=self.classes
        )
        if self.text_encoder is None or samples.texts is None:
            return samples.features
        return append_features(samples.features, self.text_encoder.encode_texts(samples.texts))

    def predict_indices(self, features: FeatureMatrix) -> Integers:
        """Return the index in `classes` for each row of encoded, unscaled `features`."""
        return self.classify_features(features)[0]

    def compute_scores(self, features: FeatureMatrix) -> Floats:
        """Return `decision_function` for encoded, unscaled `features`."""
        return self.classify_features(features)[1]

    def classify_features(self, features: FeatureMatrix) -> tuple[Integers, Floats]:
        """Return the class indices and the scores of encoded, unscaled `features`."""
        row_count, feature_count = features.shape
        support_count = len(self.kernel.support_vectors) if self.kernel else 0
        chunk_rows = max(1, _CHUNK_VALUES // (feature_count + support_count))
        needs_dense_rows = self.scaling or self.kernel
        if row_count <= chunk_rows or not needs_dense_rows:
            return self._classify_chunk(features)
        starts = range(0, row_count, chunk_rows)
        chunks = [self._classify_chunk(features[start : start + chunk_rows]) for start in starts]
        indices, scores = zip(*chunks, strict=True)
        return np.concatenate(indices), np.concatenate(scores)

    @np.errstate(all="ignore")  # the weights of a diverged run are not finite
    def _classify_chunk(self, features: FeatureMatrix) -> tuple[Integers, Floats]:
        scaled = self.scaling.apply(features) if self.scaling else features
        if self.classifier:
            return self.classifier.predict(scaled), self.classifier.compute_scores(scaled)

        if self.voters:
            outputs = scores = self._compute_votes(self.voters, scaled)
            thresholds = compute_thresholds(0.0, self.tie)
        else:
            outputs = self._compute_net_inputs(scaled)
            thresholds = compute_thresholds(self.threshold, self.tie)
            scores = (outputs - self.threshold) * self.weight_scale
        # Under tie=mistake a tie has no class (-1), and is predicted as negative.
        indices = predict_classes(outputs[None], *thresholds)[0].clip(0).astype(np.int64)
        return indices, scores[0] if len(scores) == 1 else scores.T

    def _compute_net_inputs(self, scaled: FeatureMatrix) -> Floats:
        if self.kernel:
            return self.training_weights @ self.kernel.compute_values(scaled)
        return compute_net_inputs(self.training_weights, scaled, self.has_bias)

    def _compute_votes(self, voters: Voters, scaled: FeatureMatrix) -> Floats:
        thresholds = compute_thresholds(self.threshold, self.tie)
        if self.kernel:
            values, row_indices = self.kernel.compute_values(scaled), self.kernel.row_indices
            class_row_count = len(self.training_weights)
            return compute_kernel_votes(voters, row_indices, values, class_row_count, thresholds)
        return compute_linear_votes(voters, scaled, self.has_bias, thresholds)


def _parse_class_names(classes: tuple[str, ...]) -> NDArray[Any]:
    """Return the classes as booleans or numbers where that loses nothing, else as strings."""
    names = np.array(classes)
    if set(np.strings.lower(names)) == {"true", "false"}:
        return np.asarray(np.strings.lower(names) == "true")
    for number_type in (int, float):
        with suppress(ValueError):
            values = list(map(number_type, classes))
            if list(map(format_value, values)) == list(classes):  # so that "007" stays a string
                return np.array(values)
    return names
