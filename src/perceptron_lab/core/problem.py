"""The splits of a table that trials train on, and their sizes."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Flags, Floats, Indices, Integers
from perceptron_lab.base.options import GROUPED, SORTED
from perceptron_lab.core.rows import Rows
from perceptron_lab.core.table import Memoizer, Table


class Shape(NamedTuple):
    """The sizes of a problem, which are known before it is laid out."""

    feature_count: int
    has_bias: bool
    is_sparse: bool
    train_count: int
    test_count: int
    validation_count: int
    pool_size: int
    class_count: int
    multiclass: str

    @property
    def row_count(self) -> int:
        return self.train_count + self.test_count + self.validation_count

    @property
    def weight_count(self) -> int:
        return self.has_bias + self.feature_count

    @property
    def class_row_count(self) -> int:
        """The rows of weights in one run: one for each class under multiclass=joint."""
        return self.class_count if self.multiclass == "joint" else 1

    @property
    def binary_problem_count(self) -> int:
        """The runs in one trial: one for each class under multiclass=one_vs_rest."""
        return self.class_count if self.multiclass == "one_vs_rest" else 1


class TrainingData(NamedTuple):
    """A problem as compiled code takes it."""

    rows: Any
    labels: Indices
    train_indices: Indices  # [split, sample], in the order that a shuffle starts from


class Problem(Memoizer):
    """Splits of one table. A split lists its training rows, its test rows, then validation rows.

    With two classes, label 1 is positive, and comes first in a sorted order.

    If `feature_masks` [split, feature] is given, a split has only those of the table's features.
    The others must be 0 in its training rows: their weights then stay 0, and are not returned.
    """

    def __init__(
        self, table: Table, row_indices: Any, shape: Shape, feature_masks: Flags | None = None
    ) -> None:
        super().__init__()
        self.table, self.shape, self.feature_masks = table, shape, feature_masks
        self.row_indices: Indices = np.ascontiguousarray(row_indices, np.uint32)
        self.train_count, self.is_joint = shape.train_count, shape.multiclass == "joint"

    @cached_property
    def train_indices(self) -> Indices:
        return np.ascontiguousarray(self.row_indices[:, : self.train_count])

    @cached_property
    def labels(self) -> Indices:
        """[split, row]: the labels of `row_indices`."""
        return self.table.labels[self.row_indices]

    @cached_property
    def feature_means(self) -> Floats:
        """[split, feature], over the training rows. Both forms add the rows in the same order."""
        table = self.table
        if not table.is_sparse:
            return np.asarray(table.features[self.train_indices].mean(axis=1))
        matrices = (table.features[indices] for indices in self.train_indices)
        sums = [np.bincount(each.indices, each.data, table.feature_count) for each in matrices]
        return np.asarray(np.array(sums) / self.train_count)

    @cached_property
    def class_weights(self) -> Floats:
        """[split, class]: the factors of class_weight=balanced."""
        class_count, train_labels = self.shape.class_count, self.labels[:, : self.train_count]
        sizes = np.array([np.bincount(labels, minlength=class_count) for labels in train_labels])
        return np.asarray(self.train_count / (class_count * np.maximum(sizes, 1)))

    @cached_property
    def _train_indices_by_class(self) -> Indices:
        labels = self.labels[:, : self.train_count]
        ranks = 1 - labels if self.shape.multiclass == "none" else labels
        return np.take_along_axis(self.train_indices, np.argsort(ranks, kind="stable"), axis=1)

    def get_features(self, split_index: int) -> Integers:
        """Return the indices of the table's features that a split has."""
        if self.feature_masks is None:
            return np.arange(self.table.feature_count)
        return np.flatnonzero(self.feature_masks[split_index])

    def get_train_indices(self, order_code: int) -> Indices:
        """Return each split's training rows, in the order that `order_code` starts from."""
        is_by_class = order_code in (SORTED, GROUPED)
        return self._train_indices_by_class if is_by_class else self.train_indices

    def get_training_data(self, order_code: int, rows: Rows | None = None) -> TrainingData:
        rows = self.table.rows if rows is None else rows
        return TrainingData(rows, self.table.labels, self.get_train_indices(order_code))

    def select_rows(self, row_indices: Indices) -> Problem:
        """Return a problem of the same kind that trains on only these rows of the first split."""
        table, count = self.table, len(row_indices)
        features = table.features[row_indices if table.is_sparse else row_indices[None]]
        sizes = {"train_count": count, "pool_size": count, "test_count": 0, "validation_count": 0}
        subtable = Table(features, table.labels[row_indices], count, table.has_bias)
        shape = self.shape._replace(**sizes)  # type: ignore[arg-type]
        return Problem(subtable, np.arange(count)[None], shape, self.feature_masks)
