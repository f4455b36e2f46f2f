"""Write what is derived from a finished sweep: its report, and the replay files of one trial."""

from collections.abc import Sequence
from pathlib import Path

from perceptron_lab.base.errors import LabError
from perceptron_lab.datasets.source import DataSource
from perceptron_lab.storage.atomic import translate_write_errors, write_atomic
from perceptron_lab.storage.directory import get_trials_path, lock_directory
from perceptron_lab.storage.owned import write_owned
from perceptron_lab.storage.trials import read_metadata
lazy from perceptron_lab.app.report_models import load_trial_model
lazy from perceptron_lab.app.trial import Trial, load_trial
lazy from perceptron_lab.report.publish import publish_report
lazy from perceptron_lab.report.replay import FILES, render_replay_files


def write_report(
    directory: Path, report: bool, open_sources: Sequence[DataSource] = ()
) -> list[str]:
    """Write summary.csv and, if `report`, the report. Returns its findings. Needs the lock."""
    return publish_report(
        directory, report, lambda row: load_trial_model(directory, row, open_sources)
    )


def redraw_report(directory: Path) -> list[str]:
    """Write the report of a finished sweep again, and return its findings."""
    read_metadata(get_trials_path(directory))  # raises before the lock file is created
    with lock_directory(directory):
        return write_report(directory, report=True)


def write_replay(directory: Path, row: int, output: Path | None) -> tuple[Trial, list[Path]]:
    """Write the replay files of `row` to `output`, or else to replay-ROW in the sweep's directory.

    In `output`, no existing file is replaced.
    """
    if output and (existing := [name for name in FILES if (output / name).exists()]):
        raise LabError(f"{output} already holds {', '.join(existing)}. Choose another directory.")
    trial = load_trial(directory, row)
    gif = trial.render_gif() if len(trial.dataset.feature_names) == 2 else None
    recording = trial.recording
    files = render_replay_files(recording.updates, recording.epochs, trial.settings, gif)
    parent = output or directory / f"replay-{row}"
    with translate_write_errors(parent):
        parent.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if output:
            write_atomic(output / name, content)
        else:
            write_owned(directory, f"{parent.name}/{name}", content)
    return trial, [parent / name for name in files]
