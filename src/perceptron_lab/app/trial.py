"""One trial: its results, its model, and its training steps."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
lazy import pandas as pd

from perceptron_lab.app.model import Model
from perceptron_lab.app.model_builder import build_model
from perceptron_lab.app.model_file import write_model
from perceptron_lab.base.arrays import Floats
from perceptron_lab.base.errors import LabError
from perceptron_lab.base.formatting import format_value
from perceptron_lab.config.grid import build_grid
from perceptron_lab.datasets.dataset import Dataset
from perceptron_lab.datasets.source import DataSource
from perceptron_lab.learners.targets import TARGET
from perceptron_lab.runner.plan import Plan, RunSpec, build_plan
from perceptron_lab.runner.recording import Recording, record_trial
from perceptron_lab.storage.atomic import write_atomic
from perceptron_lab.storage.columns import METRIC_TYPES, select_cell_columns
from perceptron_lab.storage.inputs import open_inputs
from perceptron_lab.storage.results import read_rows
lazy from perceptron_lab.app.animation import build_frames
lazy from perceptron_lab.report.animation import render_animation

# The last digits of a generator's or a learner's arithmetic can differ between machines.
_RELATIVE_TOLERANCE = 1e-9
_DATA_ATTRIBUTES = ("plan", "dataset", "recording")
_MISMATCH_MESSAGE = (
    "Training this trial again does not end on the stored counts and weights. "
    "Has the learner changed since the sweep?"
)


class Trial:
    """One row of trials.parquet: each result column is an attribute, None where it is null.

    The model and the training steps are computed when they are first used. A pickle holds the
    results and the model but no data: `load_plan`, if given, opens the data again.
    """

    trial: int
    status: str
    is_censored: bool
    epochs: int
    modifications: int
    train_error: float

    def __init__(self, row: pa.Table, plan: Plan, load_plan: Callable[[], Plan] | None) -> None:
        """`row` is a table of one row, and `plan` has only that row's cell."""
        for name in ("trial", "status", "is_censored", *METRIC_TYPES):
            setattr(self, name, row[name][0].as_py())
        weights = row["weights"][0]
        self.stored_weights = np.array(weights.values) if weights.is_valid else None
        self.settings = _format_settings(row)
        self.plan, self._load_plan = plan, load_plan

    def __repr__(self) -> str:
        return (
            f"Trial(status={self.status!r}, epochs={self.epochs}, "
            f"modifications={self.modifications}, weights={self.stored_weights!r})"
        )

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"model": self.model}
        return {name: value for name, value in state.items() if name not in _DATA_ATTRIBUTES}

    @property
    def weights(self) -> Floats | None:
        """As in trials.parquet, past 100,000 features too. None if the learner has no weights."""
        if self.stored_weights is not None:
            return self.stored_weights
        return self.model.weights.ravel() if self.model.weights.size else None

    @property
    def feature_names(self) -> list[str]:
        """The names of the encoded features, in the order of `weights` after the bias."""
        return list(self.model.feature_names)

    def predict(self, rows: Any) -> NDArray[Any]:
        """Return the class of each raw row, after encoding and scaling it as in training."""
        return self.model.predict(rows)

    def decision_function(self, rows: Any) -> Floats:
        """Return scores: [row], above 0 for positive, or [row, class] under `multiclass`."""
        return self.model.decision_function(rows)

    def save_model(self, path: str | Path) -> None:
        """Write a model file for `load_model` and perceptron-predict."""
        write_model(self.model, Path(path))

    @property
    def updates(self) -> pd.DataFrame:
        """A row for each update: its epoch, sample (from 0), error e, and the weights after it."""
        return self.recording.updates.to_pandas()  # type: ignore[no-any-return]

    @property
    def history(self) -> pd.DataFrame:
        """The loss and the number of misclassified samples after each epoch, from epoch 0."""
        return self.recording.epochs.to_pandas()  # type: ignore[no-any-return]

    def animate(self, path: str | Path) -> None:
        """Save a GIF of the decision boundary during training. The data need two features."""
        if Path(path).suffix.lower() != ".gif":
            raise LabError(f"The animation is a GIF, so path must end in .gif. Got {path}.")
        write_atomic(Path(path), self.render_gif())

    def render_gif(self) -> bytes:
        if (count := len(self.dataset.feature_names)) != 2:
            raise LabError(f"An animation needs two features, and these data have {count:,}.")
        frames = build_frames(self.spec, self.trial, self.recording)
        return render_animation(self.dataset, frames, self.settings)

    @cached_property
    def plan(self) -> Plan:
        """Only an unpickled trial computes this."""
        if self._load_plan is None:
            raise LabError(
                "A pickled Trial holds no training data, so its steps cannot be computed. Read "
                "`updates` before pickling, or store the sweep with output= and use replay()."
            )
        return self._load_plan()

    @property
    def spec(self) -> RunSpec:
        return self.plan.run_specs[0]

    @cached_property
    def dataset(self) -> Dataset:
        """The trial's encoded, unscaled data."""
        return self.spec.source.get_trial_dataset(self.trial)

    @cached_property
    def model(self) -> Model:
        # Dividing by any other scale does not give back the trained weights exactly.
        weights = self.stored_weights if self.spec.weight_scale == 1 else None
        model = build_model(self.spec, self.trial, self.epochs, weights)
        if self.stored_weights is not None:
            stored = self.stored_weights.reshape(len(model.weights), -1)
            if model.kernel:
                stored = stored[:, model.kernel.row_indices]
            if not _are_close(model.weights, stored):
                raise LabError(_MISMATCH_MESSAGE)
        return model

    @cached_property
    def recording(self) -> Recording:
        """The steps of training this trial again."""
        lr, counts = self.plan.grid.cells[0].lr, (self.epochs, self.modifications)
        recording = record_trial(self.spec, lr, self.trial, *counts)
        result = recording.result[0]
        weights, stored = result["weights"][: result["weight_count"]], self.stored_weights
        has_same_weights = stored is None or _are_close(weights, stored)
        if (result["epochs"], result["modifications"]) != counts or not has_same_weights:
            raise LabError(_MISMATCH_MESSAGE)
        return recording


def _are_close(weights: Floats, stored: Floats) -> bool:
    tolerance = _RELATIVE_TOLERANCE * np.abs(stored[np.isfinite(stored)]).max(initial=0)
    return weights.shape == stored.shape and np.allclose(weights, stored, 0, tolerance, True)


def _format_settings(row: pa.Table) -> str:
    """Return the `key=value` arguments that name the row's cell and trial."""
    values = {key: row[key][0].as_py() for key in (*select_cell_columns(row.column_names), "trial")}
    return " ".join(f"{key}={format_value(x)}" for key, x in values.items() if x is not None)


def build_trial(plan: Plan, row: pa.Table) -> Trial:
    """Return the trial that was just trained from `plan`."""
    cell = plan.grid.cells[0]
    is_named = "table" not in cell.dataset.options and isinstance(cell.learner.options[TARGET], str)
    return Trial(row, plan, partial(build_plan, plan.grid) if is_named else None)


def load_trial(directory: Path, row: int) -> Trial:
    """Return the trial in `row` (from 0) of a stored sweep. This imports its learner."""
    load_plan = partial(_load_plan, directory.absolute(), row)
    plan = _load_plan(directory, row)
    return Trial(read_rows(directory, row, 1), plan, load_plan)


def _load_plan(directory: Path, row: int) -> Plan:
    settings = read_row_settings(directory, row)
    if settings["learner"][TARGET] is None:
        raise LabError(
            f"learner={settings['learner']['name']} was given as a Python object, which results do "
            "not store. Pass it to train() to get its Trial."
        )
    return build_plan(build_grid(settings))


def read_row_settings(
    directory: Path, row: int, open_sources: Sequence[DataSource] = ()
) -> dict[str, Any]:
    """Return the settings of a sweep of one trial with the cell and stored data of `row`.

    If `open_sources` are the stored data sets, they are used and not read again.
    """
    with open_inputs(directory) as inputs:
        ends = np.cumsum(inputs.metadata.cell_trials)
        if not 0 <= row < ends[-1]:
            raise LabError(f"row must be 0 to {ends[-1] - 1}. Got {row}.")
        settings, dataset_index = inputs.cells[np.searchsorted(ends, row, "right")]
        stored_digests = [dataset.digest for dataset in inputs.metadata.datasets]
        if stored_digests == [source.digest for source in open_sources]:
            source = open_sources[dataset_index]
        else:
            source = inputs.read_source(dataset_index)
    # Each option is wrapped as a single level, so that a list is not read as a sweep.
    learner = {
        key: value if key in ("name", TARGET) else [value]
        for key, value in settings["learner"].items()
    }
    return settings | {"dataset": {"table": source}, "learner": learner, "trials": 1}
