"""What a learner's function may ask for, and what it may declare about itself."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from perceptron_lab.base.errors import LabError

LearnerFunction = Callable[..., Any]

LEADING = 4
"""The arguments that every function starts with: weights, point, label and lr."""

INJECTED_ARGUMENTS = (
    *("wrong", "net", "error", "square", "weights_square", "sample_weight"),
    *("step", "epoch", "modifications", "state", "rng"),
)
"""The arguments that the loop fills in, if a function names them and gives them no default."""


class Traits(NamedTuple):
    """Each is an attribute of the function. docs/learners.md says what they mean."""

    compile: bool = True
    scale_free: bool = False
    mistake_driven: bool = False
    idle_above: float | str | None = None
    state: Any = 0.0  # a number, a sequence of them, or a function of the weight count
    zero_start: bool = False
    sparse: bool = False
    shrinks: bool | str = False  # "all" includes the bias
    similarity: LearnerFunction | None = None
    requires: Mapping[str, tuple[str, Callable[[Any], bool]]] = {}


def traits[F: LearnerFunction](**declared: Any) -> Callable[[F], F]:
    """Return a decorator that declares a learner's traits."""
    if unknown := sorted(declared.keys() - Traits._fields):
        raise LabError(f"{unknown[0]} is not a trait. The traits are {', '.join(Traits._fields)}.")

    def declare_traits(function: F) -> F:
        vars(function).update(declared)
        return function

    return declare_traits


def get_traits(function: LearnerFunction) -> Traits:
    return Traits(
        **{name: value for name, value in vars(function).items() if name in Traits._fields}
    )


def is_batch_function(function: LearnerFunction) -> bool:
    """Return whether it takes many samples in one call, which its second argument's name says."""
    return list(inspect.signature(function).parameters)[1] == "points"


def get_injected_arguments(function: LearnerFunction) -> list[str]:
    return [
        parameter.name
        for parameter in _list_parameters(function, LEADING)
        if parameter.name in INJECTED_ARGUMENTS
        if parameter.default is parameter.empty or parameter.name == "wrong"
    ]


def get_option_parameters(function: LearnerFunction) -> list[inspect.Parameter]:
    """Return the arguments that users set."""
    injected = get_injected_arguments(function)
    return [each for each in _list_parameters(function, LEADING) if each.name not in injected]


def get_kernel_parameters(function: LearnerFunction) -> list[inspect.Parameter]:
    """Return the options of its kernel function, which follow the two sets of rows."""
    kernel = get_traits(function).similarity
    return _list_parameters(kernel, 2) if kernel else []


def _list_parameters(function: LearnerFunction, start: int) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())[start:]
