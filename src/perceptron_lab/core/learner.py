"""What the core needs to know of a learner. It reads capability tags, and never a name."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from perceptron_lab.base.arrays import Floats

type Kernel = Callable[[Floats, Floats], Floats]


class LearnerTags(NamedTuple):
    """A learner's capabilities. Compiled code reads these too, so each has one fixed type."""

    is_resumable: bool = True  # its whole state is in arrays; false for an outside classifier
    is_perceptron: bool = False  # its step is lr · e · p, so a fast backend can train it
    is_scale_free: bool = False  # scaling the weights and lr together changes nothing
    is_random: bool = False
    is_kernel: bool = False
    is_mistake_driven: bool = False  # it is called on mistakes only, and always updates
    is_batch_function: bool = False  # under rule=batch it takes all samples in one call
    is_sparse: bool = False  # it touches only the weights where the point is non-zero
    shrinks_weights: bool = False  # it returns (shrink, step size)
    shrinks_bias: bool = False
    needs_arrays: bool = False  # it reads `weights`, `point` or `state`
    needs_net: bool = False
    needs_error: bool = False
    needs_squared_norm: bool = False
    needs_weights_square: bool = False
    applies_class_weight: bool = False  # it takes `sample_weight`
    idle_above: float = math.inf  # it is not called on a correct sample with a larger margin


class Learner(Protocol):
    """Any learner of a sweep."""

    @property
    def tags(self) -> LearnerTags: ...

    @property
    def identity(self) -> Any:
        """JSON that identifies its results, or None if they must never be reused."""

    @property
    def locator(self) -> Any:
        """A target that loads it again from any directory."""

    @property
    def is_builtin(self) -> bool: ...

    @property
    def sees_only_nonzeros(self) -> bool:
        """Whether, on sparse rows, neither unused features nor the weights' order matter to it."""

    @property
    def relative_cost(self) -> float:
        """The approximate time of a visit, as a multiple of the perceptron's."""


class StepLearner(Learner, Protocol):
    """A learner that the training loop asks for one update at a time."""

    @property
    def kernel(self) -> Kernel | None: ...

    def get_initial_state(self, weight_count: int) -> Floats:
        """Return one class's state, of any shape; empty if it has none."""

    def has_per_weight_state(self) -> bool:
        """Return whether its state, if any, has a column for each weight and no more."""

    def get_parameters(self, weight_count: int) -> tuple[float, ...]:
        """Return the numbers that its step gets at each call."""

    def run_with_step(self, train: Callable[[Any, Any], None]) -> None:
        """Call `train` with a pointer to the step, and one to call where that fails."""
