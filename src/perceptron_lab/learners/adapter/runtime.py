"""What a generated step calls. Each function works both in Python and in compiled code."""

import ctypes
import math
import numbers
from typing import Any

import numba
import numpy as np
from numba.np.numpy_support import carray

from perceptron_lab.base.arrays import Floats
from perceptron_lab.core.jit import allow_compiled_calls, register_overload
from perceptron_lab.core.step import PROPOSED_WEIGHTS, RETURNED_STEP_SIZE

_INVALID_RESULT = "it must return a number, as many weights as it was given, or None"


def view_memory(address: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """Return the array at `address`. An empty one may have the address 0."""
    memory = (ctypes.c_char * (math.prod(shape) * dtype.itemsize)).from_address(address or 1)
    return np.frombuffer(memory, dtype).reshape(shape)


def make_read_only(array: Floats) -> Floats:
    """In compiled code, make a write to `array` a typing error."""
    return array


@allow_compiled_calls
def copy_into(target: Floats, source: Floats) -> None:
    for index in range(len(source)):
        target[index] = source[index]


def store_result(result: Any, proposal: Floats, frame: np.void) -> float:
    """Return the step size in a learner's `result`, or copy its weights to `proposal`."""
    if isinstance(result, numbers.Real) and not isinstance(result, bool):
        return _store_step_size(result, proposal, frame)
    if result is not None and np.ndim(result) != 1:
        raise ValueError(_INVALID_RESULT)
    return _store_weights(result, proposal, frame)


def store_shrink_result(result: Any, proposal: Floats, frame: np.void) -> float:
    if not (isinstance(result, tuple) and len(result) == 2):
        raise ValueError("with the trait `shrinks` it must return (shrink, step size)")
    return _store_pair(result, proposal, frame)


def _store_pair(result: Any, proposal: Floats, frame: np.void) -> float:
    frame["shrink"], frame["outcome"] = result[0], RETURNED_STEP_SIZE
    return float(result[1])


def _store_step_size(result: Any, proposal: Floats, frame: np.void) -> float:
    if result is None:
        return 0.0
    frame["outcome"] = RETURNED_STEP_SIZE
    return float(1.0 * result)


def _store_weights(result: Any, proposal: Floats, frame: np.void) -> float:
    if result is not None:
        if not len(proposal):
            raise ValueError(
                "it must return a number, as it has a kernel or never reads the weights"
            )
        if len(result) != len(proposal):
            raise ValueError(_INVALID_RESULT)
        for index in range(len(proposal)):
            proposal[index] = result[index]
        frame["outcome"] = PROPOSED_WEIGHTS
    return 0.0


@allow_compiled_calls
def check_step_size(step_size: float, weights: Floats, copy: Floats, frame: np.void) -> None:
    """Raise ValueError if a learner that was given a `copy` of the weights answered in two ways."""
    if step_size != 0 and frame["point_count"] > 1:
        raise ValueError("given a whole batch, it must return weights or None")
    if frame["outcome"] == RETURNED_STEP_SIZE:
        for index in range(len(copy)):
            if copy[index] != weights[index] and not np.isnan(weights[index]):
                raise ValueError("it changes the weights in place, so it cannot return a number")


def _select_store_function(result: Any, proposal: Any, frame: Any) -> Any:
    result_type = result.type if isinstance(result, numba.types.Optional) else result
    return _store_step_size if isinstance(result_type, numba.types.Number) else _store_weights


def _view_compiled_memory(address: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    return carray(address, shape, dtype)


def _cast_to_read_only(array: Floats) -> Floats:
    read_only = array  # its type is declared by name below
    return read_only


_READ_ONLY = numba.types.Array(numba.float64, 1, "C", readonly=True)
register_overload(store_result, _select_store_function, _nrt=True)
register_overload(store_shrink_result, lambda *_: _store_pair)
register_overload(view_memory, lambda *_: _view_compiled_memory, _nrt=True)
register_overload(
    make_read_only, lambda *_: _cast_to_read_only, _nrt=True, locals={"read_only": _READ_ONLY}
)
