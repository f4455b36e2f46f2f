"""Compile, once, all that any built-in sweep needs, so that no later sweep waits for Numba.

That is the general backend for each type of row, and the built-in learners. Each part is compiled
by training on four rows in a process of its own, since Numba compiles one function at a time.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from filelock import FileLock, Timeout
lazy import scipy.sparse

from perceptron_lab.core.compile_cache import get_marker_path
from perceptron_lab.learners.loading import open_learner
from perceptron_lab.learners.targets import (
    BUILTIN_LEARNERS,
    TARGET,
    get_learner_options,
    is_in_family,
    resolve_target,
)
lazy from perceptron_lab.app.api import train
lazy from perceptron_lab.core.fast.quantization import precompile_quantization

_FEATURES, _LABELS = np.array([[0.0, 1], [1, 0], [1, 1], [2, 0]]), [0, 0, 1, 1]
_OTHER_TEXT_OPTIONS = {"covariance": "diagonal", "variant": "pa2"}  # each is compiled separately


def precompile_once() -> None:
    """Fill the compile cache, unless that is done, under way elsewhere, or impossible."""
    marker = get_marker_path()
    if marker is None or marker.exists() or numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return
    with suppress(Timeout, OSError), FileLock(marker.with_suffix(".lock"), blocking=False):
        sys.stdout.flush()
        print(
            "\nThe results are complete. Compiling the other learners and rules for later sweeps "
            "(once; Ctrl-C skips it)",
            file=sys.stderr,
        )
        with ThreadPoolExecutor(os.process_cpu_count()) as executor:
            list(executor.map(_run_part, _PARTS))
        marker.touch()  # a part that failed is compiled, or reported, when a sweep needs it


def _run_part(name: str) -> None:
    command = [sys.executable, "-P", "-m", __name__, name]
    subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)


def _train_briefly(features: Any, learner: str) -> None:
    train(features, _LABELS, learner=learner, rule="averaged", max_epochs=1)


def _compile_dense_loop() -> None:
    _train_briefly(_FEATURES, "passive_aggressive")
    precompile_quantization()


def _compile_sparse_loop() -> None:
    _train_briefly(scipy.sparse.csr_array(_FEATURES), "passive_aggressive")


def _compile_kernel_loop() -> None:
    _train_briefly(_FEATURES, "kernel")


def _compile_learners() -> None:
    for target in filter(is_in_family, map(resolve_target, BUILTIN_LEARNERS)):
        options = {TARGET: target, **get_learner_options(target)}
        others = {key: value for key, value in _OTHER_TEXT_OPTIONS.items() if key in options}
        for variant in (options, options | others):
            learner: Any = open_learner(variant)
            learner.run_with_step(lambda *pointers: None)


_PARTS = {
    "dense": _compile_dense_loop,
    "sparse": _compile_sparse_loop,
    "learners": _compile_learners,
    "kernel": _compile_kernel_loop,
}

if __name__ == "__main__":
    _PARTS[sys.argv[1]]()
