"""Find copies of a row, within a table and between its training and held-out rows."""

import hashlib

import numpy as np

from perceptron_lab.base.arrays import Floats, Integers, Keys
from perceptron_lab.base.streams import draw_bits, mix_bits
from perceptron_lab.datasets.columns import NumericColumns
from perceptron_lab.datasets.dataset import Dataset, Samples
from perceptron_lab.datasets.matrices import FeatureMatrix
from perceptron_lab.datasets.notes import Note, NoteKind

_MAX_COPY_FRACTION = 0.05
_MAX_CHANCE_VALUES = 20  # with at most this many values in each column, rows can agree by chance
_CHUNK_VALUES = 1 << 15  # fits the processor's cache


def hash_rows(samples: Samples) -> Keys:
    """Return a 64-bit hash of each row's features and text, but not of its label.

    Dense and sparse forms of a row have the same hash. Texts that differ only in case or white
    space do too.
    """
    hashes = _hash_features(samples.features)
    if samples.texts is not None:
        hashes += np.frombuffer(b"".join(map(_hash_text, samples.texts)), "<u8")
    return hashes


def find_first_copies(row_hashes: Keys) -> Integers:
    """Return, for each row, the index of the first row that equals it."""
    _, first_indices, inverse = np.unique(row_hashes, return_index=True, return_inverse=True)
    return first_indices[inverse]


def count_copies(first_copies: Integers) -> int:
    """Return the number of rows that equal an earlier row."""
    return int(np.count_nonzero(first_copies != np.arange(len(first_copies))))


def has_excess_copies(dataset: Dataset, copy_count: int) -> bool:
    """Decide `group_duplicates=auto`: copies are frequent, and chance cannot explain them."""
    train = dataset.train
    if copy_count <= _MAX_COPY_FRACTION * train.row_count:
        return False
    if train.texts is not None:
        return True
    if not isinstance(dataset.columns, NumericColumns) and any(
        len(column.categories) > _MAX_CHANCE_VALUES for column in dataset.columns
    ):
        return True
    return _has_many_values(train.features)


def have_same_rows(first: Samples, second: Samples) -> bool:
    """Return whether both hold the same labelled rows, in any order."""
    if first.row_count != second.row_count:
        return False
    first_hashes, second_hashes = (
        np.sort(hash_rows(samples) + samples.labels.astype(np.uint64))
        for samples in (first, second)
    )
    return np.array_equal(first_hashes, second_hashes)


def describe_grouping(copy_count: int, row_count: int) -> Note:
    verb = "repeats" if copy_count == 1 else "repeat"
    return Note(
        NoteKind.DUPLICATES,
        f"{copy_count:,} of {row_count:,} rows {verb} an earlier row, so copies of a row stay on "
        "one side of each split (dataset.group_duplicates).",
    )


def describe_overlap(part: str, overlap_count: int, row_count: int, is_split: bool) -> Note:
    scope = "In trial 0, " if is_split else ""
    verb = "occurs" if overlap_count == 1 else "occur"
    return Note(
        NoteKind.OVERLAP,
        f"{scope}{overlap_count:,} of {row_count:,} {part} rows also {verb} in the training rows.",
    )


def _has_many_values(features: FeatureMatrix) -> bool:
    """Return whether some feature has more than `_MAX_CHANCE_VALUES` distinct values."""
    if isinstance(features, np.ndarray):
        return any(len(np.unique(column)) > _MAX_CHANCE_VALUES for column in features.T)
    by_column = features.tocsc()
    starts, row_count = by_column.indptr, features.shape[0]
    for index in np.flatnonzero(np.diff(starts) >= _MAX_CHANCE_VALUES):
        values = by_column.data[starts[index] : starts[index + 1]]
        if len(values) < row_count:
            values = np.append(values, 0)
        if len(np.unique(values)) > _MAX_CHANCE_VALUES:
            return True
    return False


def _hash_features(features: FeatureMatrix) -> Keys:
    """Sum each value's hash times an odd key for its column. A zero contributes nothing."""
    row_count, feature_count = features.shape
    column_keys = draw_bits(np.uint64(0), np.arange(feature_count, dtype=np.uint64)) | np.uint64(1)
    hashes = np.zeros(row_count, np.uint64)
    chunk_rows = max(1, _CHUNK_VALUES * row_count // max(features.size, 1))
    for start in range(0, row_count, chunk_rows):
        rows = slice(start, start + chunk_rows)
        if isinstance(features, np.ndarray):
            hashes[rows] = _hash_values(features[rows]) @ column_keys
        else:
            offsets = features.indptr[start : start + chunk_rows + 1]
            entries = slice(offsets[0], offsets[-1])
            terms = _hash_values(features.data[entries]) * column_keys[features.indices[entries]]
            sums = np.cumulative_sum(terms, include_initial=True)
            hashes[rows] = np.diff(sums[offsets - offsets[0]])
    return hashes


def _hash_values(values: Floats) -> Keys:
    return np.asarray(mix_bits((values + 0.0).view(np.uint64)))  # adding 0.0 turns -0.0 into 0.0


def _hash_text(text: str) -> bytes:
    normalized = " ".join(text.lower().split())
    return hashlib.blake2b(normalized.encode(errors="surrogatepass"), digest_size=8).digest()
