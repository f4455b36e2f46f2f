"""Find and select the columns of a feature matrix, without large temporary arrays."""

import numpy as np
lazy from scipy.sparse import csr_array

from perceptron_lab.base.arrays import Flags, Floats, Integers

type FeatureMatrix = Floats | csr_array

_CHUNK_VALUES = 4_000_000


def count_rows_by_feature(features: FeatureMatrix) -> Integers:
    """Return, for each feature, the number of rows in which it is non-zero."""
    if isinstance(features, np.ndarray):
        return np.asarray(np.count_nonzero(features, axis=0))
    counts = np.zeros(features.shape[1], np.int64)
    for start in range(0, features.nnz, _CHUNK_VALUES):
        entries = slice(start, start + _CHUNK_VALUES)
        indices = features.indices[entries][features.data[entries] != 0]
        counts += np.bincount(indices, minlength=len(counts))
    return counts


def find_used_features(features: csr_array, row_indices: Integers) -> Flags:
    """Return [set, feature]: whether any of a set of rows `row_indices[set]` has a non-zero."""
    is_selected = np.zeros((features.shape[0], len(row_indices)), np.bool_)
    np.put_along_axis(is_selected, row_indices.T, True, axis=0)
    pattern = csr_array((features.data != 0, features.indices, features.indptr), features.shape)
    return np.asarray((pattern.T @ is_selected).T)  # SciPy sums booleans by logical or


def select_features(features: FeatureMatrix, is_kept: Flags) -> FeatureMatrix:
    """Return the kept columns. If they hold all entries, a CSR matrix shares its values."""
    if isinstance(features, np.ndarray):
        return features.compress(is_kept, axis=1)  # unlike indexing, this keeps C order
    new_indices = np.where(is_kept, np.cumsum(is_kept) - 1, -1).astype(features.indices.dtype)
    indices = np.empty_like(features.indices)
    for start in range(0, features.nnz, _CHUNK_VALUES):
        entries = slice(start, start + _CHUNK_VALUES)
        indices[entries] = new_indices[features.indices[entries]]
    values, offsets = features.data, features.indptr
    if len(dropped := np.flatnonzero(indices < 0)):
        values, indices = np.delete(values, dropped), np.delete(indices, dropped)
        offsets = offsets - np.searchsorted(dropped, offsets).astype(offsets.dtype)
    return csr_array((values, indices, offsets), (features.shape[0], np.count_nonzero(is_kept)))
