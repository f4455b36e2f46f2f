"""The features that depend on a trial's training rows: categories and terms."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
lazy from scipy.sparse import csr_array, hstack

from perceptron_lab.base.arrays import Flags
from perceptron_lab.datasets.columns import ColumnKind, ColumnSpec, NumericColumns, select_names
from perceptron_lab.datasets.dataset import Dataset, Samples
from perceptron_lab.datasets.matrices import FeatureMatrix, count_rows_by_feature, select_features
from perceptron_lab.datasets.text import TermCounts, TextOptions, fit_text_encoder


def find_fitted_features(columns: Sequence[ColumnSpec]) -> Flags:
    """Return a mask of the features that exist only if some training row uses them."""
    if isinstance(columns, NumericColumns):
        return np.full(len(columns), columns.is_vocabulary)
    is_categorical = [column.kind == ColumnKind.CATEGORICAL for column in columns]
    return np.repeat(is_categorical, [column.feature_count for column in columns])


def drop_unseen_features(dataset: Dataset) -> Dataset:
    """Remove the categories and named features that no training row has."""
    is_fitted = find_fitted_features(dataset.columns)
    if not is_fitted.any():
        return dataset
    is_kept = ~is_fitted | (count_rows_by_feature(dataset.train.features) > 0)
    if is_kept.all():
        return dataset
    parts = {
        part: Samples(select_features(samples.features, is_kept), samples.labels, samples.texts)
        for part, samples in dataset.parts.items()
    }
    names = select_names(dataset.feature_names, np.flatnonzero(is_kept))
    if isinstance(dataset.columns, NumericColumns):
        columns: Sequence[ColumnSpec] = NumericColumns(names, is_vocabulary=True)
    else:
        columns = _select_categories(dataset.columns, is_kept)
    return dataset.replace_parts(parts, feature_names=names, columns=columns)


def vectorize_texts(dataset: Dataset, term_counts: TermCounts, options: TextOptions) -> Dataset:
    """Replace the texts by term features. `term_counts` must have the rows of `dataset`."""
    encoder, term_features = fit_text_encoder(term_counts, options)
    parts = {
        part: Samples(append_features(samples.features, term_features[part]), samples.labels)
        for part, samples in dataset.parts.items()
    }
    names = (*dataset.feature_names, *encoder.terms)
    return dataset.replace_parts(parts, feature_names=names, text_encoder=encoder)


def append_features(features: FeatureMatrix, term_features: csr_array) -> csr_array:
    if not features.shape[1]:
        return term_features
    return hstack([csr_array(features), term_features], format="csr")


def _select_categories(columns: Sequence[ColumnSpec], is_kept: Flags) -> tuple[ColumnSpec, ...]:
    masks = np.split(is_kept, np.cumsum([column.feature_count for column in columns])[:-1])
    return tuple(
        column._replace(categories=tuple(compress(column.categories, mask)))
        for column, mask in zip(columns, masks, strict=True)
    )
