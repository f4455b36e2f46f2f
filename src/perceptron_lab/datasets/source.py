"""An opened data set: the samples that each trial gets."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Flags, Integers, Keys
from perceptron_lab.datasets.dataset import Dataset, Samples
from perceptron_lab.datasets.digest import compute_digest
from perceptron_lab.datasets.duplicates import (
    count_copies,
    describe_grouping,
    describe_overlap,
    find_first_copies,
    hash_rows,
)
from perceptron_lab.datasets.encoding import (
    drop_unseen_features,
    find_fitted_features,
    vectorize_texts,
)
from perceptron_lab.datasets.generators import GeneratorSpec, SampleStacks
from perceptron_lab.datasets.matrices import count_rows_by_feature, find_used_features
from perceptron_lab.datasets.metadata import DatasetMetadata, Sampling, describe_dataset
from perceptron_lab.datasets.notes import Note
from perceptron_lab.datasets.splits import RowIndices, Split
from perceptron_lab.datasets.text import TermCounts, TextOptions, count_terms

_CACHE_BYTES = 256_000_000  # for the encoded trials of one source
_NEGLIGIBLE_PROBABILITY = 1e-12


class DataShape(NamedTuple):
    train_count: int
    test_count: int
    validation_count: int
    feature_count: int


class Origin(NamedTuple):
    """The `dataset` choice that a source was opened from. `seed` is None if it has no effect."""

    name: str = "data"
    options: Mapping[str, Any] = {}
    seed: int | None = None


@dataclass(frozen=True, eq=False)
class DataSource:
    """Every trial gets `whole`, unless it gets a `split` of it or a draw from a `generator`.

    `whole` holds raw texts, and the categories of all its training rows. `get_trial_dataset` fits
    categories and terms on one trial's training rows. Under a generator, `whole` is trial 0's draw.
    `is_known_separable` means that every draw is separable by a plane with a bias.
    """

    whole: Dataset
    split: Split | None = None
    generator: GeneratorSpec | None = None
    text_options: TextOptions = field(default_factory=TextOptions)
    is_known_separable: bool = False
    origin: Origin = field(default_factory=Origin)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_get_cached_trial"}

    @property
    def sampling(self) -> Sampling:
        if self.generator:
            return Sampling.GENERATED
        return Sampling.SPLIT if self.split else Sampling.FIXED

    @property
    def fresh(self) -> bool:
        """Whether trials get different data."""
        return self.sampling != Sampling.FIXED

    @property
    def is_sparse(self) -> bool:
        """Whether the encoded features are CSR matrices."""
        return self._has_texts or self.whole.train.is_sparse

    @property
    def has_fixed_test_set(self) -> bool:
        return self.whole.test is not None and not self.generator

    @property
    def has_fixed_values(self) -> bool:
        """Whether a row's value of a feature is the same in every trial that has both."""
        return not self.generator and self.text_options.vectorizer != "tfidf"

    @property
    def has_uniform_row_counts(self) -> bool:
        return not (self.split and self.split.group_duplicates)

    @cached_property
    def has_uniform_shape(self) -> bool:
        """Whether all trials have the same row counts and the same features."""
        if not self.split:
            return True
        return self.has_uniform_row_counts and not (self._has_texts or self._has_rare_features())

    @cached_property
    def max_shape(self) -> DataShape:
        """Upper bounds on the shape of any trial's encoded data; exact if that is uniform."""
        parts = self.dataset.parts
        counts = [parts[name].row_count if name in parts else 0 for name in RowIndices._fields]
        if self.split and self.split.group_duplicates:
            bounds = self.split.bound_grouped_counts(self.whole.train.labels, self._first_copies)
            counts = list(map(max, counts, bounds, strict=True))
        term_count = len(self._term_counts.terms) if self._has_texts else 0
        return DataShape._make([*counts, len(self.whole.feature_names) + term_count])

    @cached_property
    def value_count(self) -> int:
        """The number of feature values that one trial stores: the non-zeros, if sparse."""
        return sum(samples.stored_values.size for samples in self.dataset.parts.values())

    @cached_property
    def dataset(self) -> Dataset:
        """Trial 0's encoded data."""
        return self.whole if self.generator else self._build_trial_dataset(0)

    @cached_property
    def encoded_whole(self) -> Dataset:
        """`whole`, with the features that any trial can have. Needs `has_fixed_values`."""
        if not self._has_texts:
            return self.whole
        return vectorize_texts(self.whole, self._term_counts, self.text_options)

    def find_trial_features(self, train_indices: Integers) -> Flags:
        """Return [trial, feature of sparse `encoded_whole`], given each trial's training rows."""
        is_kept = find_used_features(self.encoded_whole.train.features, train_indices)
        is_fitted = find_fitted_features(self.whole.columns)  # as are the terms that follow
        is_kept[:, : len(is_fitted)] |= ~is_fitted
        return is_kept

    def get_trial_dataset(self, trial: int) -> Dataset:
        """Return a trial's encoded, unscaled data. Safe to call from several threads."""
        return self._get_cached_trial(int(trial)) if trial and self.fresh else self.dataset

    def select_trial_rows(self, trial: int) -> Dataset:
        """Return a trial's rows of `whole`, before anything is fitted on them."""
        return self.whole.replace_parts(_select_rows(self.whole.train, self.draw_trial_rows(trial)))

    def draw_trial_rows(self, trial: int) -> RowIndices:
        """Return one trial's indices into `whole.train`."""
        return RowIndices(*(indices[0] for indices in self.draw_row_indices(np.array([trial]))))

    def draw_row_indices(self, trials: Integers) -> RowIndices:
        """Return [trial, row] indices into `whole.train`.

        A part that is absent, or that `whole` holds separately, has zero columns. Several trials
        need `has_uniform_row_counts`.
        """
        if self.split and self.split.group_duplicates:
            (trial,) = trials
            rows = self.split.draw_grouped_rows(self.whole.train.labels, self._first_copies, trial)
            return RowIndices(*(indices[None] for indices in rows))
        if self.split:
            return self.split.draw_rows(self.whole.train.labels, trials)
        train = np.tile(np.arange(self.whole.train.row_count), (len(trials), 1))
        return RowIndices(train, train[:, :0], train[:, :0])

    def draw_samples(self, trials: Integers) -> SampleStacks:
        """Return stacks with a set for each of `trials` if `fresh`, else with one set for all.

        Needs `has_uniform_shape` and dense features.
        """
        if self.generator:
            return self.generator.draw_samples(trials)
        if self.split:
            stacks = {
                name: _tile_samples(part, len(trials)) for name, part in self.whole.parts.items()
            }
            stacks |= _select_rows(self.whole.train, self.draw_row_indices(trials))
        else:
            stacks = {name: part[None] for name, part in self.dataset.parts.items()}
        return stacks["train"], stacks.get("test"), stacks.get("validation")

    @cached_property
    def digest(self) -> str:
        """A SHA-256 hash of everything that determines a trial's features and labels."""
        sampling = {
            "split": self.split and list(self.split),
            "generator": self.generator and list(self.generator),
            "text": list(self.text_options) if self._has_texts else None,
        }
        return compute_digest(self.whole, sampling)

    @cached_property
    def metadata(self) -> DatasetMetadata:
        """The description of this source, without its `digest`."""
        overlap_counts = self._count_overlaps()
        return describe_dataset(
            self.dataset,
            **self.origin._asdict(),
            sampling=self.sampling,
            has_fixed_test_set=self.has_fixed_test_set,
            whole_count=self.whole.train.row_count,
            overlap_count=overlap_counts.get("test", 0),
            notes=(*self.whole.notes, *self._list_notes(overlap_counts)),
        )

    @cached_property
    def copy_count(self) -> int:
        """The number of rows of `whole.train` that equal an earlier row."""
        return count_copies(self._first_copies)

    @property
    def _has_texts(self) -> bool:
        return self.whole.train.texts is not None

    @cached_property
    def _row_hashes(self) -> dict[str, Keys]:
        return {name: hash_rows(samples) for name, samples in self.whole.parts.items()}

    @cached_property
    def _first_copies(self) -> Integers:
        return find_first_copies(self._row_hashes["train"])

    @cached_property
    def _term_counts(self) -> TermCounts:
        parts = self.whole.parts.items()
        texts = {name: samples.texts for name, samples in parts if samples.texts is not None}
        return count_terms(texts, self.text_options.ngrams)

    @cached_property
    def _get_cached_trial(self) -> Callable[[int], Dataset]:
        trial_bytes = 12 * self.value_count + 16 * self.max_shape.feature_count
        return lru_cache(_CACHE_BYTES // trial_bytes)(self._build_trial_dataset)

    def _build_trial_dataset(self, trial: int) -> Dataset:
        if self.generator:
            stacks = zip(RowIndices._fields, self.draw_samples(np.array([trial])), strict=True)
            return self.whole.replace_parts({name: stack[0] for name, stack in stacks if stack})
        rows = self.draw_trial_rows(trial) if self.split else None
        dataset = self.whole
        if rows:
            dataset = dataset.replace_parts(_select_rows(dataset.train, rows))
        if not self.has_uniform_shape:
            dataset = drop_unseen_features(dataset)
        if not self._has_texts:
            return dataset
        terms, counts = self._term_counts.terms, self._term_counts.counts
        if rows:
            counts = {**counts, **_select_rows(counts["train"], rows)}
        return vectorize_texts(dataset, TermCounts(terms, counts), self.text_options)

    def _has_rare_features(self) -> bool:
        """Return whether a category may be missing from the training rows of some split."""
        train, is_fitted = self.whole.train, find_fitted_features(self.whole.columns)
        if not is_fitted.any():
            return False
        class_sizes = np.bincount(train.labels)
        drawn = np.bincount(train.labels[self.draw_trial_rows(0).train], minlength=len(class_sizes))
        omitted_fraction = 1 - (drawn[class_sizes > 0] / class_sizes[class_sizes > 0]).min()
        # This bounds the probability that all of a category's rows are omitted.
        probabilities = omitted_fraction ** count_rows_by_feature(train.features)[is_fitted]
        return bool(probabilities.sum() > _NEGLIGIBLE_PROBABILITY)

    def _count_overlaps(self) -> dict[str, int]:
        """Count trial 0's test and validation rows that also occur in its training rows."""
        if self.generator or len(self.dataset.parts) == 1:
            return {}
        hashes = self._row_hashes | _select_rows(self._row_hashes["train"], self.draw_trial_rows(0))
        train_hashes = hashes.pop("train")
        return {name: int(np.isin(part, train_hashes).sum()) for name, part in hashes.items()}

    def _list_notes(self, overlap_counts: Mapping[str, int]) -> list[Note]:
        notes = []
        if self.split and self.split.group_duplicates:
            notes.append(describe_grouping(self.copy_count, self.whole.train.row_count))
        for name, count in overlap_counts.items():
            if count:
                row_count = self.dataset.parts[name].row_count
                notes.append(describe_overlap(name, count, row_count, is_split=self.fresh))
        return notes


def _select_rows(table: Any, rows: RowIndices) -> dict[str, Any]:
    """Index `table` with each part of `rows` that is not empty."""
    return {name: table[indices] for name, indices in rows._asdict().items() if indices.size}


def _tile_samples(samples: Samples, count: int) -> Samples:
    """Return a read-only stack of `count` views of dense `samples`."""
    features, labels = samples.features, samples.labels
    return Samples(
        np.broadcast_to(features, (count, *features.shape)),
        np.broadcast_to(labels, (count, *labels.shape)),
    )
