"""Load a stored trial's model for the report, without running code that the directory names."""

from collections.abc import Sequence
from pathlib import Path

from perceptron_lab.app.model_builder import build_model
from perceptron_lab.app.trial import Trial, read_row_settings
from perceptron_lab.config.grid import build_grid
from perceptron_lab.config.settings import DEFAULT_LEARNER
from perceptron_lab.datasets.source import DataSource
from perceptron_lab.learners.targets import TARGET, is_in_family
from perceptron_lab.report.models import TrialModel
from perceptron_lab.runner.plan import build_plan
from perceptron_lab.storage.names import TRIALS
from perceptron_lab.storage.results import read_rows
from perceptron_lab.storage.trials import read_metadata


def load_trial_model(
    directory: Path, row: int, open_sources: Sequence[DataSource] = ()
) -> TrialModel:
    """Return the model of `row`. Of any but a built-in learner, only stored weights are used."""
    settings = read_row_settings(directory, row, open_sources)
    learner = settings["learner"]
    is_builtin = is_in_family(learner.get(TARGET))
    if not is_builtin:
        # The perceptron predicts as any linear learner does, given that learner's weights.
        settings["learner"] = DEFAULT_LEARNER
    trial = Trial(read_rows(directory, row, 1), build_plan(build_grid(settings)), None)
    weights = trial.stored_weights
    is_kernel = read_metadata(directory / TRIALS).learners[learner["name"]].is_kernel
    if weights is not None and settings["rule"] != "voted" and (is_builtin or not is_kernel):
        model = build_model(trial.spec, trial.trial, trial.epochs, weights)
        return TrialModel(trial.dataset, lambda: weights, model.predict_indices)
    if not is_builtin:
        return TrialModel(trial.dataset, lambda: weights, None)
    return TrialModel(
        trial.dataset, lambda: trial.weights, lambda rows: trial.model.predict_indices(rows)
    )
