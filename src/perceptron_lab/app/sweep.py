"""Run a sweep, in memory or into an output directory with its report."""

import itertools
import logging
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from perceptron_lab.app.description import define_sweep
from perceptron_lab.app.redraw import write_report
from perceptron_lab.base.formatting import format_count
from perceptron_lab.config.grid import Grid
from perceptron_lab.runner.collection import CollectedRuns
from perceptron_lab.runner.pipeline import StoppingRule, execute_plan
from perceptron_lab.runner.plan import Plan, build_plan
from perceptron_lab.runner.runtime import Runtime
from perceptron_lab.runner.shards import Launch
from perceptron_lab.runner.verification import (
    are_cached_runs_reproducible,
    are_stored_rows_reproducible,
)
from perceptron_lab.storage.metadata import SweepMetadata
from perceptron_lab.storage.names import RESULTS
from perceptron_lab.storage.output_directory import (
    OutputConflictError,
    OutputDirectory,
    acquire_output_directory,
)
from perceptron_lab.storage.results import SweepResults, collect_results
from perceptron_lab.storage.run_log import FileRunLog, find_sibling_sweeps
lazy from perceptron_lab.analysis.stopping import compute_next_trial_counts, get_initial_trial_count
lazy from perceptron_lab.report.dataset_text import build_dataset_titles, describe_dataset
lazy from perceptron_lab.report.preview import render_preview

_MAX_LOGGED_DATASETS = 6
_STALE_REASON = (
    "its stored trials now train to other results, as when a learner reads a file that has changed"
)
_logger = logging.getLogger(__name__)


class StoredSweep(NamedTuple):
    output_directory: Path
    findings: list[str]


def run_sweep(
    grid: Grid,
    experiment: str,
    command: str | None,
    show_progress: bool,
    launch: Launch | None = None,
    runtime: Runtime | None = None,
) -> StoredSweep:
    """Train what the output directory lacks, store the results and write the report.

    If the default directory holds another sweep, the next of NAME-2, NAME-3, ... is used.
    With `launch`, a launcher's jobs do the training.
    """
    plan, output = build_plan(grid), grid.config["output"]
    sweep = define_sweep(plan, experiment, command)
    _log_sweep(grid, sweep.metadata)
    default = f"{RESULTS}/{experiment}-{sweep.metadata.fingerprint}"
    suffixes = (f"-{number}" for number in itertools.count(2))
    path = Path(output or default)
    while True:
        try:
            with acquire_output_directory(path, sweep) as directory:
                _store_results(plan, sweep.metadata, directory, show_progress, launch, runtime)
                return StoredSweep(path, write_report(path, grid.config["report"], plan.sources))
        except OutputConflictError as conflict:
            if output:
                raise
            _logger.info("%s is left as it is: %s", path, conflict.reason)
            path = Path(default + next(suffixes))


def _store_results(
    plan: Plan,
    metadata: SweepMetadata,
    directory: OutputDirectory,
    show_progress: bool,
    launch: Launch | None,
    runtime: Runtime | None,
) -> None:
    """Verify what `directory` holds, then train and store the rest."""
    path = directory.path
    if directory.has_unverified_rows and not are_stored_rows_reproducible(plan, path, runtime):
        raise OutputConflictError(path, _STALE_REASON)
    if directory.reuses_runs and not are_cached_runs_reproducible(plan, FileRunLog(path), runtime):
        raise OutputConflictError(path, _STALE_REASON)
    if directory.is_finished:
        _logger.info("This sweep is finished, so nothing is trained again")
        directory.update_labels()
        return

    def write_preview(runs: CollectedRuns, notes: list[str]) -> Path:
        return directory.write_preview(render_preview(_collect_results(runs, metadata), notes))

    directory.begin()
    runs = execute_plan(
        plan,
        FileRunLog(path, find_sibling_sweeps(path) if directory.reuses_runs else ()),
        stopping_rule=_build_stopping_rule(metadata),
        write_preview=write_preview if plan.grid.config["report"] else None,
        launch=launch,
        show_progress=show_progress,
        runtime=runtime,
    )
    directory.write_results(
        runs.iter_row_chunks(),
        tables=runs.build_side_tables(),
        cell_trials=runs.trial_counts.tolist(),
        cell_max_epochs=runs.get_epoch_limits(),
        max_epochs_run=runs.max_epochs_run,
    )


def run_in_memory(plan: Plan, metadata: SweepMetadata, show_progress: bool) -> CollectedRuns:
    stopping_rule = _build_stopping_rule(metadata)
    return execute_plan(plan, stopping_rule=stopping_rule, show_progress=show_progress)


def add_trial_counts(metadata: SweepMetadata, runs: CollectedRuns) -> SweepMetadata:
    return replace(metadata, cell_trials=tuple(runs.trial_counts.tolist()))


def _collect_results(runs: CollectedRuns, metadata: SweepMetadata) -> SweepResults:
    return collect_results(runs.iter_row_chunks(), add_trial_counts(metadata, runs))


def _build_stopping_rule(metadata: SweepMetadata) -> StoppingRule | None:
    """Return the rule of `trials=auto`, or None if the number of trials is given."""
    if metadata.trials is not None:
        return None
    return StoppingRule(
        get_initial_trial_count(metadata.config),
        lambda runs: compute_next_trial_counts(_collect_results(runs, metadata)),
    )


def _log_sweep(grid: Grid, metadata: SweepMetadata) -> None:
    """Log what was read, and the size of the sweep."""
    if not _logger.isEnabledFor(logging.INFO):
        return
    datasets = metadata.datasets
    titled = zip(build_dataset_titles(datasets), datasets, strict=True)
    for title, dataset in itertools.islice(titled, _MAX_LOGGED_DATASETS):
        _logger.info("%s: %s", title, describe_dataset(dataset))
    if (omitted_count := len(datasets) - _MAX_LOGGED_DATASETS) > 0:
        _logger.info("And %s", format_count(omitted_count, "more data set"))
    trials = format_count(grid.trials, "trial")
    if metadata.trials is None:
        trials = f"up to {trials}"
    _logger.info("%s × %s", format_count(len(grid.cells), "cell"), trials)
