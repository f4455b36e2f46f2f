"""Encode the results and states of runs as blocks of the run log.

A run is cached by a hash of its data, learner, settings, seed and trial index. Its position in a
grid plays no part, so any sweep that needs the run can find it.
"""

import struct
from collections.abc import Callable, Hashable, Iterator
from enum import StrEnum
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Flags, Integers, Records
from perceptron_lab.core.canonical import CanonicalConfig
from perceptron_lab.datasets.source import DataSource
from perceptron_lab.runner.batch_key import (
    BatchKey,
    get_layout,
    get_run_result_dtype,
    get_run_state_dtype,
)
from perceptron_lab.runner.curves import CURVE_POINT
from perceptron_lab.storage.identity import compute_cache_key, compute_config_id
from perceptron_lab.storage.run_log import Block, Retention, RunLog

# A block holds the run count, an index entry per run, a record per run, then all curve points.
_RUN_COUNT = struct.Struct("<Q")
_INDEX_ENTRY = np.dtype(
    [
        ("config_id", "<u8"),
        ("epochs", "<i8"),
        ("max_limit", "<i8"),
        ("trial", "<i4"),
        ("point_count", "<i4"),
    ]
)
_NO_CURVE = -1

type Curves = dict[tuple[int, int], Records]
"""The curve points of runs, by (config index, trial)."""


class RecordKind(StrEnum):
    RESULT = "results"
    STATE = "states"


class CachedRuns(NamedTuple):
    """Records of one kind, with the run that each belongs to.

    A state is the run's state after `epochs`. A result is valid for every `max_epochs` from
    `epochs` to `max_limits`. `curves` may also hold other runs.
    """

    config_indices: Integers
    trials: Integers
    epochs: Integers
    max_limits: Integers
    records: Records
    curves: Curves

    def select_runs(self, is_selected: Flags) -> CachedRuns:
        if is_selected.all():
            return self
        rows = np.flatnonzero(is_selected)
        return CachedRuns(
            self.config_indices.take(rows),
            self.trials.take(rows),
            self.epochs.take(rows),
            self.max_limits.take(rows),
            self.records.take(rows),
            self.curves,
        )

    def list_curve_runs(self, trial_count: int) -> list[tuple[int, tuple[int, int]]]:
        """Return the row and the key in `curves` of each run with a trial below `trial_count`."""
        rows = np.flatnonzero(self.trials < trial_count)
        keys = zip(self.config_indices[rows].tolist(), self.trials[rows].tolist(), strict=True)
        return list(zip(rows.tolist(), keys, strict=True))


class RunCache:
    """The cached runs of `configs` on one data source, under one batch key.

    `learner_key` stands for the learner in the keys. A learner without an identity has a key that
    no later sweep can repeat, so its blocks are always temporary.
    """

    def __init__(
        self,
        source: DataSource,
        batch_key: BatchKey,
        configs: list[CanonicalConfig],
        learner_key: str,
        run_log: RunLog,
    ) -> None:
        self._source, self._batch_key, self._configs = source, batch_key, configs
        self._learner_key, self.run_log = learner_key, run_log
        self.dtypes = {
            RecordKind.RESULT: get_run_result_dtype(source, batch_key),
            RecordKind.STATE: get_run_state_dtype(source, batch_key),
        }

    @cached_property
    def keys(self) -> dict[RecordKind, Hashable]:
        if not self.run_log.is_persistent:  # avoids hashing the data
            return {kind: (kind, self._source, self._batch_key) for kind in RecordKind}
        settings = self._batch_key._asdict() | {"learner": self._learner_key}
        # A state is only valid beside the results that it leads to, so both layouts count.
        # A shared table numbers the weights differently from a trial's own table.
        shares_table = get_layout(self._source, self._batch_key).shares_table
        layout = _compute_layout_digest(*self.dtypes.values()), shares_table
        return {
            kind: compute_cache_key(kind, data=self._source.digest, layout=layout, **settings)
            for kind in RecordKind
        }

    @cached_property
    def config_ids(self) -> np.ndarray:
        return np.frombuffer(b"".join(map(compute_config_id, self._configs)), "<u8")

    @cached_property
    def _id_order(self) -> Integers:
        return np.argsort(self.config_ids)

    def write_runs(self, kind: RecordKind, runs: CachedRuns, retention: Retention) -> None:
        if self._batch_key.learner.identity is None:
            retention = Retention.TEMPORARY
        if len(runs.trials):
            self.run_log.append(self.keys[kind], self.encode_block(runs), retention)

    def read_runs(
        self, kind: RecordKind, trial_count: int, accepts_writer: Callable[[Path], bool] = bool
    ) -> Iterator[tuple[CachedRuns, Block]]:
        """Yield each block's runs that have one of `configs` and a trial below `trial_count`."""
        for block in self.run_log.read_blocks(self.keys[kind], accepts_writer):
            runs = self._decode_block(kind, block.content, trial_count)
            if len(runs.trials):
                yield runs, block

    def encode_block(self, runs: CachedRuns) -> bytes:
        index = np.empty(len(runs.trials), _INDEX_ENTRY)
        index["config_id"] = self.config_ids[runs.config_indices]
        index["trial"], index["epochs"] = runs.trials, runs.epochs
        index["max_limit"], index["point_count"] = runs.max_limits, _NO_CURVE
        parts = [index, runs.records]
        if runs.curves:
            for row, key in runs.list_curve_runs(1 + max(trial for _, trial in runs.curves)):
                if key in runs.curves:
                    index["point_count"][row] = len(runs.curves[key])
                    parts.append(runs.curves[key])
        return b"".join([_RUN_COUNT.pack(len(index)), *(part.tobytes() for part in parts)])

    def _decode_block(self, kind: RecordKind, content: bytes, trial_count: int) -> CachedRuns:
        (run_count,) = _RUN_COUNT.unpack_from(content)
        index = np.frombuffer(content, _INDEX_ENTRY, run_count, _RUN_COUNT.size)
        offset = _RUN_COUNT.size + index.nbytes
        records = np.frombuffer(content, self.dtypes[kind], run_count, offset)
        points = np.frombuffer(content, CURVE_POINT, offset=offset + records.nbytes)

        positions = np.searchsorted(self.config_ids, index["config_id"], sorter=self._id_order)
        config_indices = self._id_order[positions % len(self._configs)]
        trials = index["trial"].astype(np.int64)
        is_ours = (self.config_ids[config_indices] == index["config_id"]) & (trials < trial_count)

        curves: Curves = {}
        for row in np.flatnonzero(index["point_count"] != _NO_CURVE):
            curve, points = np.split(points, [index["point_count"][row]])
            if is_ours[row]:
                curves[int(config_indices[row]), int(trials[row])] = curve.copy()
        runs = CachedRuns(
            config_indices, trials, index["epochs"], index["max_limit"], records, curves
        )
        return runs.select_runs(is_ours)


@cache
def _compute_layout_digest(*dtypes: np.dtype[np.void]) -> str:
    """Cached, because describing a dtype takes longer than training a small group."""
    return compute_cache_key("layout", dtypes=[*dtypes, _INDEX_ENTRY, CURVE_POINT]).hex()
