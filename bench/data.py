"""The benchmarks' data: scikit-learn's bundled sets, and seeded generated ones."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer

import perceptron_lab as pl

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


class Samples(NamedTuple):
    """Dense or CSR features [row, feature], and each row's class index."""

    features: Any
    labels: np.ndarray

    @property
    def row_count(self) -> int:
        return len(self.labels)

    def take_rows(self, rows: Any) -> Samples:
        return Samples(self.features[rows], self.labels[rows])

    def sort_by_class(self) -> Samples:
        """Return the rows in the order of `order=sorted`: the positive class first."""
        return self.take_rows(np.argsort(self.labels != 1, kind="stable"))

    def binarize_labels(self, positive: int) -> Samples:
        return Samples(self.features, (self.labels == positive).astype(np.int64))


def _convert_samples(samples: Any) -> Samples:
    return Samples(samples.features, samples.labels.astype(np.int64))


def generate_dense(row_count: int, feature_count: int, noise: float, shift: float = 0.0) -> Samples:
    """Return rows uniform in [−1, 1] + `shift`, with the fraction `noise` of the labels flipped."""
    options = {"n": row_count, "dim": feature_count, "margin": 0, "noise": noise}
    samples = _convert_samples(pl.train("synthetic", **options, max_epochs=1).dataset.train)
    return Samples(samples.features + shift, samples.labels)


def generate_sparse(
    row_count: int, feature_count: int, nonzero_count: int, vectorizer: str = "binary"
) -> Samples:
    """Return rows of about `nonzero_count` words each, whose frequencies follow Zipf's law.

    A random hyperplane sets the labels, and 5% of them are flipped.
    """
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(1, feature_count + 1)
    frequencies /= frequencies.sum()
    token_count = nonzero_count
    while -np.expm1(token_count * np.log1p(-frequencies)).sum() < nonzero_count - 0.5:
        token_count += 1  # repeated words count once
    offsets = np.append(0, np.cumsum(rng.poisson(token_count - 1, row_count) + 1))
    ranks = np.searchsorted(np.cumsum(frequencies)[:-1], rng.random(offsets[-1]))
    indices = rng.permutation(feature_count).astype(np.int32)[ranks]
    shape = (row_count, feature_count)
    features = sparse.csr_array((np.ones(len(indices)), indices, offsets.astype(np.int32)), shape)
    features.sum_duplicates()
    if vectorizer == "binary":
        features.data[:] = 1
    elif vectorizer == "tfidf":
        features = sparse.csr_array(TfidfTransformer().fit_transform(features))
    scores = features @ rng.normal(size=feature_count)
    labels = (scores > np.median(scores)) ^ (rng.random(row_count) < 0.05)
    return Samples(features, labels.astype(np.int64))


def write_messages(path: Path, row_count: int, word_count: int = 13) -> None:
    """Write a spam file: on each line "spam" or "ham", a tab, and about `word_count` words."""
    features, labels = generate_sparse(row_count, 10_000, word_count)
    rows = np.split(features.indices, features.indptr[1:-1])
    lines = (
        f"{'spam' if label else 'ham'}\t{' '.join(map(_spell_word, row.tolist()))}\n"
        for label, row in zip(labels, rows, strict=True)
    )
    path.write_text("".join(lines))


@cache
def _spell_word(index: int) -> str:
    return f"{index:04}".translate(str.maketrans("0123456789", "abekimorst"))


def write_libsvm(path: Path, samples: Samples) -> None:
    datasets.dump_svmlight_file(*samples, str(path), zero_based=False)


def load_breast_cancer() -> Samples:
    return Samples(*datasets.load_breast_cancer(return_X_y=True))


def load_digits() -> Samples:
    features, labels = datasets.load_digits(return_X_y=True)
    return Samples(np.ascontiguousarray(features), labels)


def load_bands() -> Samples:
    """Return the article's data, which are stored in sorted order."""
    return _convert_samples(pl.train("bands", max_epochs=1).dataset.train)


def load_fashion_mnist() -> tuple[Samples, Samples]:
    dataset = pl.train(FASHION_MNIST, multiclass="joint", max_modifications=1).dataset
    return _convert_samples(dataset.train), _convert_samples(dataset.test)


def load_pixels(row_count: int) -> Samples:
    """Return rows of 784 bytes: Fashion-MNIST if it is installed, and generated ones otherwise."""
    if FASHION_MNIST.is_dir():
        return load_fashion_mnist()[0].take_rows(slice(row_count)).binarize_labels(0)
    features, labels = generate_dense(row_count, 784, noise=0.01)
    return Samples(np.rint(127 * features + 127), labels)
