"""Generate the step for a learner's function, in Python or compiled. `core.step` defines a step."""

import logging
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.ccallback import CFunc
from numba.core.typing.templates import signature

from perceptron_lab.core import step as protocol
from perceptron_lab.core.compile_cache import enable_disk_cache, is_cached
from perceptron_lab.core.inlining import CalleeCompiler
from perceptron_lab.learners.adapter import runtime
from perceptron_lab.learners.adapter.draws import StepGenerator, compile_generator_class
from perceptron_lab.learners.adapter.rewriting import DotProductCompiler, StepSizeCompiler
from perceptron_lab.learners.declarations import (
    LearnerFunction,
    get_injected_arguments,
    get_traits,
    is_batch_function,
)

type StepFunction = Callable[..., float]

# Numba cannot build a call's keywords at run time, so the step is generated from this template.
_TEMPLATE = """
def step(
    frame_address, parameters_address, weights_address, points_address, state_address,
    proposal_address,
):
    frame = view_memory(frame_address, (1,), FRAME_DTYPE)[0]
    size, count = frame["weight_count"], frame["point_count"]
    parameters = view_memory(parameters_address, ({parameter_count} + 2 * count,), FLOAT)
    samples = parameters[{parameter_count}:]
    model_weights = view_memory(weights_address, (size,), FLOAT)
    model_points = view_memory(points_address, (size * count,), FLOAT)
    buffer = view_memory(proposal_address, (size + size * count,), FLOAT)
    proposal, frame["draw_count"] = buffer[:size], 0
    {prepare}
    step_size = store_result(function({arguments}), proposal, frame)
    {check}
    return step_size
"""
_PREPARE_VIEWS = """weights, points = make_read_only(model_weights), make_read_only(model_points)
    frame["outcome"] = RETURNED_STEP_SIZE"""
_PREPARE_COPIES = """weights, points = proposal, buffer[size:]
    copy_into(weights, model_weights)
    copy_into(points, model_points)
    frame["outcome"] = PROPOSED_WEIGHTS"""
_CHECK_COPIES = "check_step_size(step_size, model_weights, weights, frame)"
_CHECK_VIEWS = "check_step_size(step_size, model_weights, proposal[:0], frame)"
_SIGNATURE = (numba.types.voidptr,) * 6, numba.float64

_compile_callee: Any = partial(
    numba.njit, no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True
)


class StepSpec(NamedTuple):
    """A function and how it is called. The parameters are its numbers, then its state's shape."""

    function: LearnerFunction
    arguments: Mapping[str, Any]
    state_ndim: int
    has_per_weight_state: bool  # the last axis of its state then follows `weights`

    @property
    def numeric_arguments(self) -> dict[str, Any]:
        """These are passed at each call, so that sweeping them compiles nothing."""
        return {
            name: value
            for name, value in self.arguments.items()
            if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**53)
        }

    @property
    def constant_arguments(self) -> dict[str, Any]:
        numeric = self.numeric_arguments
        return {name: value for name, value in self.arguments.items() if name not in numeric}

    def generate_source(self, passes_copies: bool) -> str:
        """Return the step's source. A function that writes to its arguments needs copies."""
        check = _CHECK_VIEWS if is_batch_function(self.function) else ""
        return _TEMPLATE.format(
            parameter_count=len(self.numeric_arguments) + self.state_ndim,
            prepare=_PREPARE_COPIES if passes_copies else _PREPARE_VIEWS,
            arguments=", ".join(self._list_argument_expressions()),
            check=_CHECK_COPIES if passes_copies else check,
        )

    def _list_argument_expressions(self) -> list[str]:
        keywords = {name: f"constant_{name}" for name in self.arguments}
        for index, (name, value) in enumerate(self.numeric_arguments.items()):
            number_type = next(each for each in (bool, int, float) if isinstance(value, each))
            keywords[name] = f"{number_type.__name__}(parameters[{index}])"
        first_axis = len(self.numeric_arguments)
        axes = [f"int(parameters[{first_axis + axis}])" for axis in range(self.state_ndim)]
        if self.has_per_weight_state:
            axes[-1:] = ["size"]
        point, label, wrong = "points", "samples[0]", "samples[1] != 0"
        if is_batch_function(self.function):
            point, label, wrong = (
                "points.reshape(count, size)",
                "samples[::2].copy()",
                "samples[1::2] != 0",
            )
        expressions = {
            **{
                name: f"float(frame['{name}'])"
                for name in ("net", "error", "square", "weights_square", "sample_weight")
            },
            **{name: f"int(frame['{name}'])" for name in ("step", "epoch", "modifications")},
            "wrong": wrong,
            "state": f"view_memory(state_address, ({', '.join(axes)},), FLOAT)",
            "rng": "Generator(view_memory(frame_address, (2,), KEY))",
        }
        keywords |= {name: expressions[name] for name in get_injected_arguments(self.function)}
        positional = ["weights", point, label, "float(frame['learning_rate'])"]
        return positional + [f"{name}={expression}" for name, expression in keywords.items()]


def create_python_step(spec: StepSpec) -> StepFunction:
    return _define_step(spec, spec.function, StepGenerator, passes_copies=True)


def compile_step(spec: StepSpec, cache_name: str | None, is_builtin: bool) -> CFunc | None:
    """Return the fastest form of the step that Numba can compile, or None if there is none."""
    variants = [(DotProductCompiler, False), (DotProductCompiler, True)]
    if not (is_builtin or is_batch_function(spec.function)):
        variants.insert(0, (StepSizeCompiler, False))
    candidates = [_create_callback(spec, *variant, cache_name, is_builtin) for variant in variants]
    cached = [
        each for each in candidates if is_cached(each, signature(numba.float64, *_SIGNATURE[0]))
    ]
    if not cached:
        name = spec.function.__name__
        logging.getLogger(__name__).info(
            "Compiling the learner %s (once; the code is cached)", name
        )
    for candidate in cached or candidates:
        try:
            with warnings.catch_warnings(action="ignore"):
                candidate.compile()
        except Exception:  # Numba has no single type for all that it cannot compile
            continue
        return candidate
    return None


def _create_callback(
    spec: StepSpec, pipeline: Any, passes_copies: bool, cache_name: str | None, is_builtin: bool
) -> CFunc:
    function = _compile_callee(
        _copy_function(spec.function),
        pipeline_class=pipeline, boundscheck=not is_builtin, error_model="numpy",
    )  # fmt: skip
    generator = (
        compile_generator_class() if "rng" in get_injected_arguments(spec.function) else None
    )
    step = _define_step(spec, function, generator, passes_copies)
    guarded_step = _guard_step(_compile_callee(step, pipeline_class=CalleeCompiler))
    callback = CFunc(guarded_step, _SIGNATURE, {}, {})
    if cache_name:
        enable_disk_cache(
            callback, guarded_step, f"{cache_name} {pipeline.__name__} {passes_copies}"
        )
    return callback


def _copy_function(function: LearnerFunction) -> LearnerFunction:
    """Return a copy without keyword-only arguments, which Numba mishandles, in this module.

    Loading cached code imports the function's module, and a user's may not be importable.
    """
    code = function.__code__
    code = code.replace(co_argcount=code.co_argcount + code.co_kwonlyargcount, co_kwonlyargcount=0)
    return FunctionType(
        code, function.__globals__ | {"__name__": __name__}, closure=function.__closure__
    )


def _define_step(
    spec: StepSpec, function: Any, generator: Any, passes_copies: bool
) -> StepFunction:
    namespace: dict[str, Any] = vars(protocol) | vars(runtime) | {"__name__": __name__}
    namespace |= {f"constant_{name}": value for name, value in spec.constant_arguments.items()}
    namespace |= {"FLOAT": np.dtype(np.float64), "KEY": np.dtype(np.uint64)}
    namespace |= {"function": function, "Generator": generator}
    if get_traits(spec.function).shrinks:
        namespace["store_result"] = runtime.store_shrink_result
    exec(spec.generate_source(passes_copies), namespace)
    step: StepFunction = namespace["step"]
    return step


def _guard_step(step: StepFunction) -> StepFunction:
    """Report an exception through the frame, since none can pass through a function pointer."""

    def call_guarded(
        frame: Any, parameters: Any, weights: Any, points: Any, state: Any, proposal: Any
    ) -> float:
        try:
            return step(frame, parameters, weights, points, state, proposal)
        except Exception:
            runtime.view_memory(frame, (1,), protocol.FRAME_DTYPE)[0]["outcome"] = protocol.FAILED
            return 0.0

    return call_guarded
