"""Whole jobs from the command line, beside the same job as a scikit-learn script.

Times are wall-clock and include start-up. Compiled code is cached, and no results are reused.
"""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import perceptron_lab as pl
from bench import data
from bench.harness import Context, Row, Table, build_command, check_condition, time_process

_SCRIPT = Path(__file__).with_name("scikit_learn_jobs.py")
_TOLERANCE = 0.2  # relative, at full size: the two sides draw different splits and orders


class Job(NamedTuple):
    """`overrides` and the script's `function_name` do the same work, and agree on `metric`."""

    name: str
    overrides: str
    function_name: str
    trial_count: int
    metric: str = "test_error"
    file_name: str | None = None
    write_file: Callable[[Path], None] | None = None


def _write_bands(path: Path) -> None:
    np.savetxt(path, np.column_stack(data.load_bands()), "%d", ",", header="x,y,label", comments="")


def _write_noisy_rows(path: Path) -> None:
    data.write_libsvm(path, data.generate_dense(10_000, 21, noise=0.1))


_JOBS = (
    Job(
        "Spam homework: 5,574 messages, online and averaged, 5 epoch limits, 25 splits",
        "dataset.test_fraction=0.2 rule=online,averaged max_epochs=1,2,5,10,20",
        "filter_spam",
        trial_count=25,
        file_name="spam.tsv",
        write_file=partial(data.write_messages, row_count=5574),
    ),
    Job(
        "Breast cancer: 2 scalings, online and averaged, 20 epochs, 100 splits",
        "dataset=breast_cancer dataset.test_fraction=0.3 scale=none,standard "
        "rule=online,averaged max_epochs=20",
        "compare_rules",
        trial_count=100,
    ),
    Job(
        "Digits: one against the rest, 10 epochs, 100 splits",
        "dataset=digits dataset.test_fraction=0.3 multiclass=one_vs_rest max_epochs=10",
        "classify_digits",
        trial_count=100,
    ),
    Job(
        "Tuning PA-I: 10,000 × 21, 4 values of C, 5 epochs, 50 splits",
        "dataset.test_fraction=0.2 learner=passive_aggressive learner.C=0.001,0.01,0.1,1 "
        "tune=[learner.C] max_epochs=5",
        "tune_passive_aggressive",
        trial_count=50,
        file_name="rows.libsvm",
        write_file=_write_noisy_rows,
    ),
    Job(
        "The article's bands: epochs until convergence, 50 shuffles",
        "",
        "count_epochs",
        trial_count=50,
        metric="epochs",
        file_name="bands.csv",
        write_file=_write_bands,
    ),
)


def list_rows(context: Context) -> Iterator[Row]:
    for job in _JOBS:
        yield Row(job.name, partial(_measure_job, context, job))


def _measure_job(context: Context, job: Job) -> list[str]:
    trial_count = context.scale_count(job.trial_count)
    line = f"sweep experiment=none tie=mistake trials={trial_count} output=out {job.overrides}"
    script = [sys.executable, "-P", str(_SCRIPT), job.function_name, str(trial_count)]
    if job.file_name and job.write_file:
        path = context.create_directory() / job.file_name
        job.write_file(path)
        line += f" dataset=file 'dataset.path={path}'"
        script.append(str(path))

    # The first run may compile, so only the best counts.
    directories = [context.create_directory() for _ in range(context.repeat_count)]
    command = build_command(f"{line} report=false")
    seconds = min(time_process(command, directory).seconds for directory in directories)
    report_seconds = min(
        time_process(build_command(line), context.create_directory()).seconds for _ in directories
    )
    peer = time_process(script, context.directory)

    mean = pl.load(directories[0] / "out")[job.metric].mean()
    peer_mean = float(peer.output.split()[-1])
    tolerance = _TOLERANCE * math.sqrt(job.trial_count / trial_count)
    check_condition(
        abs(mean - peer_mean) <= tolerance * peer_mean,
        f"the mean of {job.metric} is {mean:.4g}, but scikit-learn's is {peer_mean:.4g}",
    )
    times = [f"{each:.1f} s" for each in (seconds, report_seconds, peer.seconds)]
    return [*times, f"{peer.seconds / seconds:.1f}×"]


TABLE = Table("Whole jobs", ["Job", "Ours", "With the report", "scikit-learn", "Ratio"], list_rows)
