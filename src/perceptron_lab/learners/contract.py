"""Reject a user's learner that is not deterministic, or that changes when it is compiled.

The calls of a short trial are recorded, and some are also made as if at later epochs. Repeated in
reverse order they must give the same bits, and compiled they must agree up to rounding.
"""

import pickle
import random
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from perceptron_lab.base.arrays import Floats, Records
from perceptron_lab.base.errors import LabError
from perceptron_lab.base.options import NO_LIMIT
from perceptron_lab.core.batch import Batch
from perceptron_lab.core.problem import Problem
from perceptron_lab.core.step import FRAME_DTYPE, PROPOSED_WEIGHTS
from perceptron_lab.core.training import train_on_general_backend
from perceptron_lab.learners.adapter.runtime import view_memory
from perceptron_lab.learners.adapter.steps import StepFunction
from perceptron_lab.learners.declarations import get_injected_arguments
from perceptron_lab.learners.learner import FunctionLearner

_GLOBAL_DRAW_ATTEMPTS = 20
_PERTURBATIONS = (0.0, 1e-9, -1e-9)
_MAX_RECORDED_VALUES = 5_000_000
_passed_checks: set[tuple[Any, int, int]] = set()
_COUNTER_ARGUMENTS = {"step", "epoch", "modifications"}


class _Call(NamedTuple):
    """The arguments of one call of a step."""

    frame: Records
    parameters: Floats
    weights: Floats
    points: Floats
    state: Floats

    def compute_change(self, step: StepFunction) -> Floats:
        """Call `step` on copies. Return the change of the weights, then that of the state."""
        arrays: list[Any] = [*map(np.copy, self), np.zeros(len(self.weights) + len(self.points))]
        step_size = step(*(array.ctypes.data for array in arrays))
        return self.measure_change(step_size, arrays[0], arrays[4], arrays[5])

    def measure_change(
        self, step_size: float, frame: Records, state: Floats, proposal: Floats
    ) -> Floats:
        weight_count = len(self.weights)
        if not weight_count:
            change = np.array([step_size, frame["shrink"][0]])
        elif frame["outcome"][0] == PROPOSED_WEIGHTS:
            change = proposal[:weight_count] - self.weights
        else:
            change = step_size * self.points[:weight_count]
        return np.concatenate([change, state - self.state])

    def move_to_epoch(self, epoch: int, train_count: int) -> _Call:
        frame = self.frame.copy()
        frame["epoch"], frame["step"], frame["modifications"] = epoch, epoch * train_count, epoch
        return self._replace(frame=frame)

    def perturb_weights(self, relative_size: float) -> _Call:
        """Move the weights off any tie on which rounding would decide."""
        pattern = np.sin(np.arange(1.0, 1 + len(self.weights))) * np.abs(self.weights).max(
            initial=0
        )
        return self._replace(weights=self.weights + relative_size * pattern)


type _Recording = list[tuple[_Call, Floats]]


def check_contract(
    learner: FunctionLearner, problem: Problem, batch: Batch, max_epochs: int, train_count: int
) -> None:
    """Check on `batch`, one short trial. Real trials have `max_epochs` of `train_count` rows."""
    arrays = *problem.table.rows, problem.labels, batch.runs
    inputs = *(np.asarray(each).tobytes() for each in arrays), batch.order, batch.rule
    key = learner.identity, hash(inputs), max_epochs
    if learner.identity is None or key not in _passed_checks:
        _check_calls(learner, problem, batch, max_epochs, train_count)
        _passed_checks.add(key)


def _check_calls(
    learner: FunctionLearner, problem: Problem, batch: Batch, max_epochs: int, train_count: int
) -> None:
    name, step = learner.function.__name__, _get_python_step(learner)
    calls = _record_calls(learner, problem, batch)
    if _COUNTER_ARGUMENTS.intersection(get_injected_arguments(learner.function)):
        calls += _simulate_later_calls(calls, step, max_epochs, train_count)
    is_deterministic = all(
        np.array_equal(call.compute_change(step), change, equal_nan=True)
        for call, change in reversed(calls)
    )
    if not is_deterministic or _uses_global_generator(calls, step):
        raise LabError(
            f"The learner {name} does not repeat itself: it draws random numbers of its own, or "
            "keeps something between calls. Ask for the arguments `rng`, `step` or `state` instead."
        )
    compiled_step = learner.compiled_step
    if compiled_step and not all(_is_same_compiled(call, step, compiled_step) for call, _ in calls):
        raise LabError(
            f"The learner {name} takes other steps when compiled than in Python. Compiled, an "
            "integer to a negative power is 0 (write 10.0**-k), and integers wrap at 2**63. "
            f"Correct that, or set {name}.compile = False."
        )


def _record_calls(learner: FunctionLearner, problem: Problem, batch: Batch) -> _Recording:
    calls: _Recording = []
    parameter_count = len(learner.get_parameters(problem.shape.weight_count))
    state_size, float_type = batch.model.learner_state.shape[2], np.dtype(np.float64)

    def record_call(frame_address: Any, *addresses: Any) -> float:
        frame = view_memory(frame_address, (1,), FRAME_DTYPE)
        size, count = int(frame["weight_count"][0]), int(frame["point_count"][0])
        if len(calls) * (size * (count + 2) + 2 * state_size) > _MAX_RECORDED_VALUES:
            return learner.python_step(frame_address, *addresses)
        state_length = state_size
        if learner.has_per_weight_state():
            state_length = state_size // problem.shape.weight_count * size
        lengths = parameter_count + 2 * count, size, size * count, state_length, size
        *arrays, proposal = (
            view_memory(address, (length,), float_type)
            for address, length in zip(addresses, lengths, strict=True)
        )
        call = _Call(frame.copy(), *map(np.copy, arrays))
        step_size = learner.python_step(frame_address, *addresses)
        calls.append((call, call.measure_change(step_size, frame, arrays[-1], proposal)))
        return step_size

    recorded = replace(batch, learner=replace(learner, step_override=record_call))
    train_on_general_backend(problem, recorded, np.arange(len(batch.runs)), NO_LIMIT)
    return calls


def _simulate_later_calls(
    calls: _Recording, step: StepFunction, max_epochs: int, train_count: int
) -> _Recording:
    samples = [call for call, change in calls if change.any()][:4] + [call for call, _ in calls[:4]]
    later_calls = []
    for epoch, call in product(np.geomspace(1, max_epochs, 12).round(), samples):
        with suppress(LabError):  # a run may never get that far
            later_call = call.move_to_epoch(int(epoch), train_count)
            later_calls.append((later_call, later_call.compute_change(step)))
    return later_calls


def _get_python_step(learner: FunctionLearner) -> StepFunction:
    """Return the step in Python, wrapped so that a failure raises the loop's own LabError."""

    def call_step(*addresses: Any) -> float:
        results: list[float] = []
        learner.run_with_step(lambda _, python_step: results.append(python_step(*addresses)))
        return results[0]

    return call_step


def _is_same_compiled(call: _Call, python_step: StepFunction, compiled_step: StepFunction) -> bool:
    for perturbed in map(call.perturb_weights, _PERTURBATIONS):
        expected, actual = map(perturbed.compute_change, (python_step, compiled_step))
        if not np.isfinite(expected).all():
            return True
        rounding = 1e-12 * np.abs(np.append(call.weights, call.state)).max(initial=0)
        if np.abs(expected - actual).max() <= 1e-6 * np.abs(expected).max() + rounding:
            return True
    return False


def _uses_global_generator(calls: _Recording, step: StepFunction) -> bool:
    """Try several times, since another thread may draw from those generators too."""
    for _ in range(_GLOBAL_DRAW_ATTEMPTS):
        states = _serialize_global_generators()
        for call, _ in calls:
            call.compute_change(step)
        if _serialize_global_generators() == states:
            return False
    return True


def _serialize_global_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
