"""A long sweep writes previews, and `trials=auto` adds trials. Neither changes a row."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import perceptron_lab as pl
from perceptron_lab.datasets.loaders import InMemoryData

WINE = {"dataset": "wine", "init": ["zero", "uniform"], "trials": 20}
# On the simulator's clock, an epoch of one run takes 0.1 ms.
SHORT_LIMITS = {
    "preview_timeout": 0,
    "extended_preview_timeout": 0,
    "min_remaining_seconds": 0,
    "first_round_seconds": 0.5,
    "preview_interval": 0,
}


class PreviewList(list):
    """A preview writer that keeps the runs and the joined notes of each preview."""

    def __call__(self, runs, notes):
        self.append((runs, " ".join(notes)))
        return Path("preview.html")

    def __bool__(self):
        return True


def interrupt_sweep(runs, notes):
    raise KeyboardInterrupt


@pytest.mark.slow
def test_each_preview_has_the_rows_of_its_epoch_limit(simulator):
    previews = PreviewList()
    simulator.run_sweep("out", **WINE, max_epochs=5000, write_preview=previews, limits=SHORT_LIMITS)
    for limit, (runs, notes) in zip((100, 300, 1000, 3000), previews, strict=True):
        expected = pl.sweep(**WINE, max_epochs=limit).train_error
        assert simulator.get_rows(runs).train_error.tolist() == expected.tolist()
        assert re.search(f"epoch {limit:,}.*may take.*scale=standard.*={limit} the", notes)
    assert "The rest may take up to 8 seconds." in previews[-1][1]  # 40 runs × 2,000 epochs


@pytest.mark.slow
def test_rounds_resume_from_large_states_that_are_not_kept(simulator):
    features = sparse.csr_array(np.repeat(np.eye(2)[[0, 1, 0, 1]], 100_000, axis=1))
    dataset = {"table": InMemoryData(features, [0, 0, 1, 1])}  # contradictory labels
    simulator.epoch_seconds, previews = 0.01, PreviewList()
    grid = {"dataset": dataset, "trials": 2, "max_epochs": 150}
    sweep = simulator.run_sweep("out", **grid, write_preview=previews, limits=SHORT_LIMITS)
    assert previews[-1][0].max_epochs_run == 100
    assert sweep.epoch_count < 2 * 200  # without the states, the last two rounds take 2 × 250
    assert sum(path.stat().st_size for path in Path("out/runs").glob("*.runs")) < 1_000_000


def test_short_sweep_writes_no_preview(simulator):
    previews = PreviewList()
    sweep = simulator.run_sweep("out", **WINE, max_epochs=2000, write_preview=previews)
    assert (len(previews), sweep.epoch_count) == (0, 40 * 2000)


@pytest.mark.slow
def test_previews_keep_their_minimum_interval(simulator):
    previews, limits = PreviewList(), SHORT_LIMITS | {"preview_interval": 5}
    simulator.run_sweep("out", **WINE, max_epochs=5000, write_preview=previews, limits=limits)
    assert [runs.max_epochs_run for runs, _ in previews] == [100, 3000]


def test_sweep_of_many_trials_previews_the_first_trials(simulator):
    previews = PreviewList()
    grid = {"dataset": "xor", "init": "uniform", "max_epochs": 20, "trials": 2000}
    simulator.run_sweep("out", **grid, write_preview=previews, limits=SHORT_LIMITS)
    assert [runs.trial_counts.tolist() for runs, _ in previews][-2:] == [[100], [1000]]
    assert "With trials=1000 the sweep finishes at once." in previews[-1][1]


@pytest.mark.parametrize("output", ["results/first", "results/second"])
def test_interrupt_names_a_limit_that_needs_no_training(simulator, output, capsys):
    with pytest.raises(KeyboardInterrupt, match="add max_epochs=100 to finish at once"):
        simulator.run_sweep(
            "results/first", **WINE, write_preview=interrupt_sweep, limits=SHORT_LIMITS
        )
    rows = pl.sweep(**WINE, max_epochs=100, output=output, report=False, progress=True)
    assert "Training" not in capsys.readouterr().err
    pd.testing.assert_frame_equal(rows, pl.sweep(**WINE, max_epochs=100))


@pytest.mark.slow
def test_resumed_sweep_continues_with_its_rounds(simulator):
    grid, previews = WINE | {"max_epochs": 2000}, PreviewList()

    def interrupt_second_preview(runs, notes):
        return interrupt_sweep(runs, notes) if len(previews) else previews(runs, notes)

    with pytest.raises(KeyboardInterrupt, match=r"max_epochs=300 .*\npreview\.html"):
        simulator.run_sweep(
            "out", **grid, write_preview=interrupt_second_preview, limits=SHORT_LIMITS
        )
    sweep = simulator.run_sweep(
        "out", **grid, write_preview=previews, limits={"preview_interval": 0}
    )
    assert [runs.max_epochs_run for runs, _ in previews] == [100, 300, 1000]
    assert sweep.epoch_count == 40 * (2000 - 300)


def test_first_round_that_is_already_trained_still_estimates_the_time_left(simulator):
    previews, grid = PreviewList(), {"dataset": "bands", "order": "sorted", "trials": 1}
    limits = SHORT_LIMITS | {"first_round_seconds": 0.1}
    simulator.run_sweep("out", **grid, write_preview=previews, limits=limits)
    assert re.search("up to epoch.*may take", previews[0][1])


@pytest.mark.slow
def test_auto_trials_go_to_undecided_cells_whatever_is_cached(caplog):
    grid = {"dataset": "li_hang", "init": "uniform", "init_range": [1000, 1, 1001]}
    auto = {"trials": "auto", "max_trials": 400, "tolerance": 0.001}
    rows = pl.sweep(**grid, **auto)
    trial_counts = rows.groupby("init_range").size()
    assert trial_counts.min() < trial_counts.max() == 400
    all_rows = pl.sweep(**grid, trials=400, output="results/all", report=False)
    is_included = all_rows.trial < all_rows.init_range.map(trial_counts)
    pd.testing.assert_frame_equal(rows, all_rows[is_included].reset_index(drop=True))
    caplog.set_level(logging.INFO)
    stored = pl.sweep(**grid, **auto, output="results/auto", report=False)
    pd.testing.assert_frame_equal(stored, rows)
    assert re.search(r"(\d+) of \1 distinct trials are stored", caplog.text)
    assert pl.replay("results/auto", len(rows) - 1).trial == trial_counts.iloc[-1] - 1
