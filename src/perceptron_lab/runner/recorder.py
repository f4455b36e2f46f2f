"""Enter what a task has trained into its run table and the run cache."""

from collections.abc import Hashable, Iterator

import numpy as np

from perceptron_lab.base.arrays import Flags, Records
from perceptron_lab.base.options import NO_LIMIT
from perceptron_lab.runner.run_cache import CachedRuns, RecordKind
from perceptron_lab.runner.run_table import RunTable
from perceptron_lab.runner.tasks import Task
from perceptron_lab.runner.trainer import TrainingResult
from perceptron_lab.storage.run_log import Retention

# A large state, such as a million weights, is cached only if retraining costs more than its I/O,
# and kept after the sweep only if it costs far more. Costs are multiplications per byte.
_LARGE_STATE_BYTES = 1 << 20
_MIN_TEMPORARY_STATE_COST, _MIN_PERSISTENT_STATE_COST = 2, 100


class ResultRecorder:
    """Records the training results of one table's tasks."""

    def __init__(self, table: RunTable) -> None:
        self._table, self._group, self._cache = table, table.group, table.group.cache
        self._sampled_epoch = 0

    def record_result(self, task: Task, result: TrainingResult) -> Task | None:
        """Record the runs that have stopped. Return a task for the others, if there are any."""
        task = task._replace(epochs=result.epochs, states=result.states)
        if self._group.curve_trial_count:
            self._extend_curves(task, result.curve_points)
        if result.is_stopped.any():
            self._record_stopped_runs(task, result)
        if result.is_stopped.all():
            return None
        remainder = task.take_runs(np.flatnonzero(~result.is_stopped))
        self._cache_sample_state(remainder)
        return remainder

    def encode_checkpoint(self, task: Task) -> tuple[Hashable, bytes] | None:
        """Return the key and block with the states of an unfinished task, if it has any to keep."""
        states = self._select_states(task, Retention.TEMPORARY)
        if not len(states.trials):
            return None
        return self._cache.keys[RecordKind.STATE], self._cache.encode_block(states)

    def _extend_curves(self, task: Task, points: Records) -> None:
        curves = self._table.curves
        point_configs = task.list_used_configs()[points["config_index"]]
        for row in np.flatnonzero(task.trials < self._group.curve_trial_count):
            key = config_index, trial = int(task.config_indices[row]), int(task.trials[row])
            new_points = points[(point_configs == config_index) & (points["trial"] == trial)]
            curves[key] = np.concatenate([curves[key], new_points]) if key in curves else new_points

    def _record_stopped_runs(self, task: Task, result: TrainingResult) -> None:
        rows = np.flatnonzero(result.is_stopped)
        epochs, limits = task.epochs[rows], task.epoch_limits[rows]
        can_continue = result.can_continue[rows]
        runs = CachedRuns(
            task.config_indices[rows],
            task.trials[rows],
            # A run that ended by itself may have needed one more epoch to detect that.
            epochs=np.minimum(epochs + 1, limits),
            max_limits=np.where(can_continue, limits, NO_LIMIT),
            records=result.results,
            curves=self._table.curves,
        )
        self._table.add_results(runs)

        # An in-memory sweep caches only what it will read again.
        run_log, shares_epochs = self._cache.run_log, self._group.shares_epochs
        may_resume = run_log.is_persistent or shares_epochs or self._group.epoch_limit.value is None
        if may_resume and can_continue.any():
            for retention, is_selected in self._group_by_retention(runs):
                paused = task.take_runs(rows[can_continue & is_selected])
                states = self._select_states(paused, retention)
                self._cache.write_runs(RecordKind.STATE, states, retention)
        if run_log.keeps_results or shares_epochs:
            for retention, is_selected in self._group_by_retention(runs):
                self._cache.write_runs(RecordKind.RESULT, runs.select_runs(is_selected), retention)

    def _group_by_retention(self, runs: CachedRuns) -> Iterator[tuple[Retention, Flags]]:
        """Stopped runs are kept, but only temporarily if a round's limit has stopped them."""
        is_final = runs.max_limits >= self._table.final_limits[runs.trials]
        yield Retention.PERSISTENT, is_final
        if not is_final.all():
            yield Retention.TEMPORARY, ~is_final

    def _cache_sample_state(self, task: Task) -> None:
        """Keep one state each time the epochs double, so that long runs can be verified cheaply."""
        if self._cache.run_log.is_persistent and task.epochs.max() > 2 * self._sampled_epoch:
            self._sampled_epoch = int(task.epochs.max())
            longest = task.take_runs(task.epochs.argmax(keepdims=True))
            states = self._select_states(longest, Retention.PERSISTENT)
            self._cache.write_runs(RecordKind.STATE, states, Retention.PERSISTENT)

    def _select_states(self, task: Task, retention: Retention) -> CachedRuns:
        """Return those of the task's states that are worth caching."""
        state_dtype = self._cache.dtypes[RecordKind.STATE]
        min_epochs = 1.0
        if not self._group.is_resumable or task.states is None:
            min_epochs = np.inf
        elif state_dtype.itemsize > _LARGE_STATE_BYTES:
            is_persistent = retention == Retention.PERSISTENT
            byte_cost = _MIN_PERSISTENT_STATE_COST if is_persistent else _MIN_TEMPORARY_STATE_COST
            min_epochs = max(1, byte_cost * state_dtype.itemsize / self._group.epoch_cost)
        rows = np.flatnonzero(task.epochs >= min_epochs)
        if len(rows) < task.run_count:
            task = task.take_runs(rows)
        states = np.empty(0, state_dtype) if task.states is None else task.states
        return CachedRuns(
            task.config_indices, task.trials, task.epochs, task.epochs, states, self._table.curves
        )
