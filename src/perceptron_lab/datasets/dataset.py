"""The form that every data set has once it is read or generated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from perceptron_lab.base.arrays import Flags, Floats
from perceptron_lab.datasets.columns import ColumnSpec, NumericColumns
from perceptron_lab.datasets.matrices import FeatureMatrix
from perceptron_lab.datasets.notes import Note
from perceptron_lab.datasets.text import TextEncoder, Texts


@dataclass(frozen=True, eq=False)
class Samples:
    """Labelled rows, in file order.

    `features` is [row, feature], finite float64: dense, or CSR with sorted indices and no duplicate
    entries. `labels` holds each row's class index. `texts` holds one string for each row until it
    is vectorized. A stack of dense samples has one more leading axis, for the trial.
    """

    features: FeatureMatrix
    labels: NDArray[Any]
    texts: Texts | None = None

    @property
    def positive(self) -> Flags:
        return np.asarray(self.labels == 1)

    @property
    def row_count(self) -> int:
        return int(self.labels.shape[-1])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.features, np.ndarray)

    @property
    def stored_values(self) -> Floats:
        """All values of dense features, or the non-zero ones of sparse features."""
        features = self.features
        return features if isinstance(features, np.ndarray) else np.asarray(features.data)

    def __getitem__(self, index: Any) -> Samples:
        texts = None if self.texts is None else self.texts[index]
        return Samples(self.features[index], self.labels[index], texts)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training rows, optional test and validation rows, and their description.

    `classes` names the labels: (negative, positive) or, under `multiclass`, all in sorted order.
    `columns` are the input columns in feature order; the default is one numeric column for each
    feature. `image_shape` is set where each row is an image. `text_encoder` is set once the texts
    are vectorized: its terms are then the last features.
    """

    train: Samples
    feature_names: Sequence[str]
    test: Samples | None = None
    validation: Samples | None = None
    label_name: str = "label"
    classes: tuple[str, ...] = ("negative", "positive")
    notes: tuple[Note, ...] = ()
    columns: Sequence[ColumnSpec] = ()
    image_shape: tuple[int, ...] | None = None
    text_encoder: TextEncoder | None = None

    def __post_init__(self) -> None:
        if not self.columns:
            object.__setattr__(self, "columns", NumericColumns(self.feature_names))

    @property
    def parts(self) -> dict[str, Samples]:
        """Those of `train`, `test` and `validation` that exist, by name."""
        parts = {"train": self.train, "test": self.test, "validation": self.validation}
        return {name: samples for name, samples in parts.items() if samples is not None}

    def replace_parts(self, parts: Mapping[str, Samples], **changes: Any) -> Dataset:
        """Return a copy with `parts` in place of those of the same names."""
        return replace(self, **parts, **changes)  # type: ignore[arg-type]

    def add_note(self, note: Note) -> Dataset:
        """Return a copy with one more note."""
        return replace(self, notes=(*self.notes, note))

    @property
    def positive_name(self) -> str:
        return self.classes[1]

    @property
    def negative_name(self) -> str:
        return self.classes[0]


def build_numbered_dataset(
    train: Samples, test: Samples | None = None, validation: Samples | None = None
) -> Dataset:
    """Return a two-class data set whose features are named x_1, x_2 and so on."""
    names = tuple(f"x_{index + 1}" for index in range(train.features.shape[1]))
    return Dataset(train, names, test, validation)
