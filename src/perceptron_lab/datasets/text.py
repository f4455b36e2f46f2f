"""Texts as sparse features, through scikit-learn's vectorizers.

Texts are tokenized once. Each trial then keeps the terms of its own training rows, which gives the
same matrix as a vectorizer fitted on those rows.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray
lazy from scipy.sparse import csr_array
lazy from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from perceptron_lab.base.arrays import Floats
from perceptron_lab.base.errors import LabError
from perceptron_lab.datasets.limits import check_term_count
from perceptron_lab.datasets.matrices import count_rows_by_feature, select_features

type Texts = NDArray[np.object_]
type CountsByPart = Mapping[str, csr_array]  # an alias defers the import of SciPy

_NO_TERMS = (
    "The training texts hold no word of two or more letters or digits. "
    "Check that dataset.text names the column with the texts."
)


class TextOptions(NamedTuple):
    """The values of `dataset.vectorizer` and `dataset.ngrams`."""

    vectorizer: str = "binary"
    ngrams: int = 1


@dataclass(frozen=True, eq=False)
class TermCounts:
    """Sorted `terms`, and for each part of a data set a [text, term] matrix of occurrences."""

    terms: Texts
    counts: CountsByPart


# Sources that differ only in their seed, split or vectorizer share one tokenization.
_live_term_counts: WeakValueDictionary[tuple[str, int], TermCounts] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class TextEncoder:
    """A fitted vectorizer. `idf` holds each term's weight under tfidf, and is None otherwise."""

    options: TextOptions
    terms: tuple[str, ...]
    idf: Floats | None

    def encode_texts(self, texts: Texts) -> csr_array:
        """Return the [text, term] features of new texts. Unknown terms are ignored."""
        return self.weight_counts(_convert_to_csr(self._counter.transform(texts)))

    def weight_counts(self, counts: csr_array) -> csr_array:
        """Convert [text, term] occurrence counts to the vectorizer's feature values."""
        if self.options.vectorizer == "binary":
            return csr_array((np.ones(counts.nnz), counts.indices, counts.indptr), counts.shape)
        if self.idf is None or not counts.shape[0]:
            return counts
        transformer = TfidfTransformer()
        transformer.idf_ = self.idf
        return _convert_to_csr(transformer.transform(counts))

    @cached_property
    def _counter(self) -> CountVectorizer:
        return _create_counter(self.options.ngrams).set_params(vocabulary=self.terms)


def count_terms(texts_by_part: Mapping[str, Texts], ngrams: int) -> TermCounts:
    """Tokenize all parts of a data set, with the terms that occur in its `train` part."""
    digests = [f"{part} {hash_texts(texts)}" for part, texts in texts_by_part.items()]
    key = " ".join(digests), ngrams
    term_counts = _live_term_counts.get(key) or _tokenize_texts(texts_by_part, ngrams)
    _live_term_counts[key] = term_counts
    return term_counts


def hash_texts(texts: Texts) -> str:
    return hashlib.sha256(json.dumps(texts.tolist()).encode()).hexdigest()


def _tokenize_texts(texts_by_part: Mapping[str, Texts], ngrams: int) -> TermCounts:
    word_count = sum(text.count(" ") + 1 for texts in texts_by_part.values() for text in texts)
    check_term_count(word_count * ngrams)
    counter = _create_counter(ngrams)
    try:
        counts = {"train": _convert_to_csr(counter.fit_transform(texts_by_part["train"]))}
    except ValueError:
        raise LabError(_NO_TERMS) from None
    for part, texts in texts_by_part.items():
        if part != "train":
            counts[part] = _convert_to_csr(counter.transform(texts))
    return TermCounts(counter.get_feature_names_out(), counts)


def fit_text_encoder(
    term_counts: TermCounts, options: TextOptions
) -> tuple[TextEncoder, dict[str, csr_array]]:
    """Fit the vocabulary and idf on the `train` part. Return them, and each part's features."""
    terms, counts = term_counts.terms, term_counts.counts
    is_used = count_rows_by_feature(counts["train"]) > 0
    if not is_used.any():
        raise LabError(_NO_TERMS)
    if not is_used.all():
        terms = terms[is_used]
        counts = {part: select_features(matrix, is_used) for part, matrix in counts.items()}
    idf = TfidfTransformer().fit(counts["train"]).idf_ if options.vectorizer == "tfidf" else None
    encoder = TextEncoder(options, tuple(terms.tolist()), idf)
    return encoder, {part: encoder.weight_counts(matrix) for part, matrix in counts.items()}


def _create_counter(ngrams: int) -> CountVectorizer:
    return CountVectorizer(ngram_range=(1, ngrams), dtype=np.float64)


def _convert_to_csr(matrix: object) -> csr_array:
    converted = csr_array(matrix)
    converted.sort_indices()
    return converted
