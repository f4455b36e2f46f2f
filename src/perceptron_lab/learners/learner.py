"""A learner's function with its arguments set, as the core runs it."""

import dis
import logging
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import cloudpickle
import numba
import numpy as np

from perceptron_lab.base.arrays import Floats
from perceptron_lab.base.errors import LabError
from perceptron_lab.core.learner import Kernel, LearnerTags
from perceptron_lab.core.step import FAILED, FRAME_DTYPE, STEP_POINTER
from perceptron_lab.learners import family
from perceptron_lab.learners.adapter.runtime import view_memory
from perceptron_lab.learners.adapter.steps import (
    StepFunction,
    StepSpec,
    compile_step,
    create_python_step,
)
from perceptron_lab.learners.declarations import (
    LearnerFunction,
    get_injected_arguments,
    get_option_parameters,
    get_traits,
    is_batch_function,
)
from perceptron_lab.learners.identity import compute_digest
from perceptron_lab.learners.state import build_state, is_per_weight

_COMPILED_COST, _PYTHON_COST = 3.0, 1000.0
_compile_lock = threading.Lock()
_compiled_steps: dict[object, Any] = {}


@dataclass(frozen=True, eq=False)
class FunctionLearner:
    """Implements `core.learner.StepLearner`."""

    function: LearnerFunction
    arguments: dict[str, Any]
    identity: Any
    locator: Any
    step_override: StepFunction | None = None  # lets `contract` record the calls

    @property
    def is_builtin(self) -> bool:
        return str(self.function.__module__).startswith(f"{__package__}.")

    @cached_property
    def tags(self) -> LearnerTags:
        traits, injected = get_traits(self.function), get_injected_arguments(self.function)
        idle_above = self.arguments.get(str(traits.idle_above), traits.idle_above)
        if traits.mistake_driven:
            idle_above = -math.inf
        has_arrays = not (traits.similarity or traits.shrinks)
        reads_arrays = "state" in injected or _reads_weights_or_point(self.function)
        return LearnerTags(
            is_perceptron=self.function is family.perceptron,
            is_scale_free=bool(traits.scale_free),
            is_random="rng" in injected,
            is_kernel=bool(traits.similarity),
            is_mistake_driven=bool(traits.mistake_driven),
            is_batch_function=is_batch_function(self.function),
            is_sparse=bool(traits.sparse),
            shrinks_weights=bool(traits.shrinks),
            shrinks_bias=traits.shrinks == "all",
            needs_arrays=has_arrays and (reads_arrays or is_batch_function(self.function)),
            needs_net="net" in injected,
            needs_error="error" in injected,
            needs_squared_norm="square" in injected,
            needs_weights_square="weights_square" in injected,
            applies_class_weight="sample_weight" in injected,
            idle_above=float(math.inf if idle_above is None else idle_above),
        )

    @cached_property
    def kernel(self) -> Kernel | None:
        kernel, step_arguments = get_traits(self.function).similarity, self.step_spec.arguments
        options = {
            name: value for name, value in self.arguments.items() if name not in step_arguments
        }
        return kernel and partial(_call_kernel, partial(kernel, **options))

    @cached_property
    def sees_only_nonzeros(self) -> bool:
        if not self.tags.needs_arrays:
            return True
        # A user's initial state may depend on the number of weights.
        has_constant_state = self.is_builtin or not callable(get_traits(self.function).state)
        return self.tags.is_sparse and self.has_per_weight_state() and has_constant_state

    @property
    def relative_cost(self) -> float:
        if self.tags.is_perceptron:  # a fast backend may make its step unnecessary
            return 1.0
        return _PYTHON_COST if self.compiled_step is None else _COMPILED_COST

    @cached_property
    def get_initial_state(self) -> Callable[[int], Floats]:
        """A function from the weight count to the state."""
        state_builder = partial(build_state, self.function, self.arguments)
        if not self.tags.needs_arrays:
            return lambda weight_count: np.empty(0)
        return lru_cache(maxsize=2)(state_builder)

    def has_per_weight_state(self) -> bool:
        return self.step_spec.has_per_weight_state

    def get_parameters(self, weight_count: int) -> tuple[float, ...]:
        state_shape = self.get_initial_state(weight_count).shape
        padding = (0,) * (self.step_spec.state_ndim - len(state_shape))
        return tuple(
            map(float, (*self.step_spec.numeric_arguments.values(), *state_shape, *padding))
        )

    @cached_property
    def step_spec(self) -> StepSpec:
        function, arguments = self.function, self.arguments
        options = {}
        for parameter in get_option_parameters(function):
            # learner.C=1 then shares the code that is compiled for 1.0.
            is_float = self.is_builtin and isinstance(parameter.default, float)
            value = arguments[parameter.name]
            options[parameter.name] = float(value) if is_float else value
        state_ndim = build_state(function, arguments, 2).ndim
        return StepSpec(function, options, state_ndim, is_per_weight(function, arguments))

    @cached_property
    def python_step(self) -> StepFunction:
        return create_python_step(self.step_spec)

    @cached_property
    def compiled_step(self) -> Any:
        """A pointer to the compiled step, or None if it runs as Python."""
        if not get_traits(self.function).compile or numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return None
        spec = self.step_spec
        digest = compute_digest(self.function, spec.constant_arguments, spec.generate_source(False))
        with _compile_lock:
            if (key := digest or self) not in _compiled_steps:
                _compiled_steps[key] = compile_step(spec, digest, self.is_builtin)
                if _compiled_steps[key] is None:
                    logging.getLogger(__name__).info(
                        "Numba cannot compile %s, so it runs as Python, far slower",
                        self.function.__name__,
                    )
        return _compiled_steps[key] and STEP_POINTER(_compiled_steps[key].address)

    def run_with_step(self, train: Callable[[Any, Any], None]) -> None:
        """Call `train` with pointers to the step. Python also tells why compiled code failed."""
        errors: list[BaseException] = []

        def call_in_python(frame_address: Any, *addresses: Any) -> float:
            try:
                if not errors:
                    return (self.step_override or self.python_step)(frame_address, *addresses)
            except BaseException as error:  # nothing can be raised through compiled code
                errors.append(error)
            view_memory(frame_address, (1,), FRAME_DTYPE)["outcome"] = FAILED
            return 0.0

        python_pointer = STEP_POINTER(call_in_python)
        compiled_pointer = None if self.step_override else self.compiled_step
        train(compiled_pointer or python_pointer, python_pointer)
        if errors and isinstance(errors[0], KeyboardInterrupt | MemoryError):
            raise errors[0]
        if errors:
            cause = f"{type(errors[0]).__name__}: {errors[0]}"
            raise LabError(f"The learner {self.function.__name__} failed. {cause}") from errors[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """Plain pickle would send the function's name, and workers do not have the user's file."""
        payload = cloudpickle.dumps((self.function, self.arguments, self.identity, None))
        return _unpickle_learner, (payload,)


@lru_cache(maxsize=256)
def _unpickle_learner(payload: bytes) -> FunctionLearner:
    return FunctionLearner(*cloudpickle.loads(payload))


def _reads_weights_or_point(function: LearnerFunction) -> bool:
    """If not, the loop need not prepare them, which on sparse rows costs more than the update."""
    code = function.__code__
    if code.co_argcount < 2:  # a wrapper that takes *args
        return True
    operands = (instruction.argval for instruction in dis.get_instructions(code))
    groups = (operand if isinstance(operand, tuple) else (operand,) for operand in operands)
    return any(name in code.co_varnames[:2] for group in groups for name in group)


def _call_kernel(kernel: LearnerFunction, left: Floats, right: Floats) -> Floats:
    """Return the kernel matrix, after checking the shape that compiled code relies on."""
    shape = len(left), len(right)
    try:
        values = np.require(
            kernel(left, right) if all(shape) else np.empty(shape), float, ["C", "W"]
        )
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:  # it may be the user's code
        raise LabError(f"The learner's kernel failed. {type(error).__name__}: {error}") from error
    if values.shape != shape:
        raise LabError(f"The learner's kernel must return {shape} numbers, not {values.shape}.")
    return values
