"""The initial weights. A new choice of `init` needs only an entry in INITIALIZERS."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Floats, Integers, Keys
from perceptron_lab.base.errors import LabError
from perceptron_lab.base.streams import draw_uniform
lazy from perceptron_lab.core.problem import Problem


class InitRequest(NamedTuple):
    """The runs to initialise. Run r trains on split `split_indices[r]`.

    All have the same features: `features` indexes those of the table.
    """

    problem: "Problem"  # noqa: UP037 (NamedTuple would resolve the lazy import, and load Numba)
    split_indices: Integers
    features: Integers
    option: Any  # the value of `start` or `init_range`
    keys: Keys | None  # only an initializer that is declared random gets them

    def draw_uniforms(self, count: int) -> Floats:
        """Return [run, class row, count], uniform in [0, 1)."""
        assert self.keys is not None, "an initializer that draws must be declared random"
        positions = np.arange(self.problem.shape.class_row_count * count, dtype=np.uint64)
        return np.asarray(draw_uniform(self.keys[:, None, None], positions.reshape(-1, count)))


class Initializer(NamedTuple):
    """`build` gives [run, class row, 1 + feature], bias first, or what broadcasts to that.

    Without it, the weights are 0.
    """

    about: str
    build: Callable[[InitRequest], Any] | None
    random: bool


def pick_samples(draws: Floats, train_count: int) -> Integers:
    return (draws * train_count).astype(np.int64)


def _build_from_sample(request: InitRequest) -> Floats:
    problem = request.problem
    samples = pick_samples(request.draw_uniforms(1)[..., 0], problem.train_count)
    row_indices = problem.row_indices[request.split_indices[:, None], samples]
    return _insert_bias(problem.table.gather_features(row_indices)[..., request.features])


def _build_from_mean(request: InitRequest) -> Floats:
    means = request.problem.feature_means[request.split_indices, None]
    return _insert_bias(means[..., request.features])


def _build_uniform(request: InitRequest) -> Floats:
    draws = request.draw_uniforms(1 + len(request.features))
    return np.asarray((2 * draws - 1) * request.option)


def _build_given(request: InitRequest) -> list[float]:
    weights = list(request.option) if request.problem.table.has_bias else [0.0, *request.option]
    if len(weights) != 1 + len(request.features):
        raise LabError(
            f"start has weights for {len(weights) - 1:,} features, but one trial's training rows "
            f"have {len(request.features):,}. Set dataset.fresh=false, so that all have the same."
        )
    return weights


def _insert_bias(features: Floats) -> Floats:
    return np.insert(features, 0, 1.0, axis=-1)


INITIALIZERS = {
    "zero": Initializer("All weights are 0.", None, random=False),
    "sample": Initializer("A random training point, with bias 1.", _build_from_sample, random=True),
    "mean": Initializer("The mean training point, with bias 1.", _build_from_mean, random=False),
    "uniform": Initializer(
        "Each weight is random, within ±init_range.", _build_uniform, random=True
    ),
    "given": Initializer("The weights given as start.", _build_given, random=False),
}
