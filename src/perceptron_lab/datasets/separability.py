"""Whether a plane separates the classes of some samples, and with what margin."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from perceptron_lab.base.arrays import Floats, Integers
from perceptron_lab.datasets.dataset import Samples
from perceptron_lab.datasets.hyperplanes import (
    MAX_DENSIFIED_VALUES,
    compute_margin,
    drop_empty_columns,
    has_separating_plane,
)
from perceptron_lab.datasets.matrices import FeatureMatrix

_MAX_KESLER_VALUES = 40_000_000
_MEDIAN_SAMPLE_SIZE = 1000


class Geometry(NamedTuple):
    """The largest sample norm and the widest margin, with the bias as one more coordinate."""

    radius: float
    margin: float

    @property
    def mistake_bound(self) -> float:
        """Novikoff's bound on the modifications of the online rule from a zero start."""
        return (self.radius / self.margin) ** 2


def is_separable(
    samples: Samples, bias: bool, threshold: float = 0.0, multiclass: str = "none"
) -> bool:
    """Return whether some weights classify every sample correctly with a positive margin.

    For large sparse data the search is bounded, and False means that it found none.
    """
    features, labels = _densify_if_small(samples.features), samples.labels.astype(np.int64)
    if threshold and not bias and multiclass != "joint":
        # A threshold is a bias that must be negative: the origin is one more sample, of no class.
        features, labels, bias = _append_origin(features), np.append(labels, -1), True
    if isinstance(features, np.ndarray):
        features = _normalize_dense(features, bias)
    else:
        features = _normalize_sparse(features, bias)

    classes = [1] if multiclass == "none" else np.unique(samples.labels).tolist()
    if all(
        has_separating_plane(_scale_rows(features, np.where(labels == label, 1.0, -1.0)))
        for label in classes
    ):
        return True
    if multiclass != "joint" or features.size * len(classes) ** 2 > _MAX_KESLER_VALUES:
        return False
    class_indices = np.unique(labels, return_inverse=True)[1]
    return has_separating_plane(_build_kesler_rows(features, class_indices, len(classes)))


def compute_geometry(samples: Samples, bias: bool) -> Geometry | None:
    """Return None if the margin is zero or too small to measure, or the data large and sparse."""
    features = _densify_if_small(samples.features)
    if not isinstance(features, np.ndarray):
        return None
    signed = _append_bias(features, bias)
    signed *= np.where(samples.positive, 1.0, -1.0)[:, None]
    scale = float(np.abs(signed).max()) or 1.0
    signed /= scale
    margin = compute_margin(signed, maximize=True)
    if margin <= 0:
        return None
    return Geometry(float(_compute_norms(signed).max()) * scale, margin * scale)


def _densify_if_small(features: FeatureMatrix) -> FeatureMatrix:
    """Convert sparse features where that is cheap, so that both forms get the same answer."""
    if isinstance(features, np.ndarray):
        return features
    used = drop_empty_columns(features) if features.nnz else features[:, :1]
    is_small = used.shape[0] * used.shape[1] <= max(MAX_DENSIFIED_VALUES, 4 * used.nnz)
    return used.toarray() if is_small else used


def _build_kesler_rows(
    features: FeatureMatrix, labels: Integers, class_count: int
) -> FeatureMatrix:
    """Return a row for each sample and wrong class, whose margin is the right class's lead."""
    rows, wrong_classes = np.nonzero(labels[:, None] != np.arange(class_count))
    signs = np.eye(class_count)[labels[rows]] - np.eye(class_count)[wrong_classes]
    # Only differences between the classes' weights count, so the first class's can stay 0.
    repeated = features[rows]
    blocks = [_scale_rows(repeated, column) for column in signs.T[1:]]
    return np.hstack(blocks) if isinstance(features, np.ndarray) else sparse.hstack(blocks, "csr")


def _normalize_dense(features: Floats, bias: bool) -> Floats:
    """Shift and scale features and rows. That keeps the answer, and equalizes the tolerances."""
    features = features / _replace_zeros(np.abs(features).max(axis=0))
    subsample = slice(None, None, 1 + len(features) // _MEDIAN_SAMPLE_SIZE)
    if bias:
        features -= np.median(features[subsample], axis=0)
    spread = np.median(np.abs(features[subsample]), axis=0)
    features /= np.where(spread > 1e-100, spread, _replace_zeros(np.abs(features).max(axis=0)))
    features = _append_bias(features, bias)
    return features / _replace_zeros(_compute_norms(features))[:, None]


def _normalize_sparse(features: sparse.csr_array, bias: bool) -> sparse.csr_array:
    """Scale each feature into [−1, 1]. Shifting would fill in the zeros."""
    largest = np.zeros(features.shape[1])
    np.maximum.at(largest, features.indices, np.abs(features.data))
    values = features.data / _replace_zeros(largest)[features.indices]
    scaled = sparse.csr_array((values, features.indices, features.indptr), features.shape)
    return sparse.hstack([scaled, sparse.csr_array(np.ones((scaled.shape[0], int(bias))))], "csr")


def _scale_rows(features: FeatureMatrix, factors: Floats) -> FeatureMatrix:
    if isinstance(features, np.ndarray):
        return features * factors[:, None]
    return sparse.diags_array(factors, format="csr") @ features


def _append_origin(features: FeatureMatrix) -> FeatureMatrix:
    if isinstance(features, np.ndarray):
        return np.vstack([features, np.zeros(features.shape[1])])
    return sparse.vstack([features, sparse.csr_array((1, features.shape[1]))], "csr")


def _append_bias(features: Floats, bias: bool) -> Floats:
    return np.column_stack([features, np.ones((len(features), int(bias)))])


def _compute_norms(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def _replace_zeros(divisors: Floats) -> Floats:
    return np.where(divisors > 0, divisors, 1.0)
