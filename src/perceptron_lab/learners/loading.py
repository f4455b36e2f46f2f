"""Build the learner that a cell's options describe."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from perceptron_lab.base.errors import LabError
from perceptron_lab.learners import family
from perceptron_lab.learners.declarations import (
    LearnerFunction,
    get_injected_arguments,
    get_traits,
)
from perceptron_lab.learners.identity import (
    build_builtin_identity,
    build_function_identity,
    resolve_dependencies,
)
from perceptron_lab.learners.importing import (
    get_module_path,
    get_target_path,
    import_target,
    is_user_module,
    pickle_modules_by_value,
)
from perceptron_lab.learners.learner import FunctionLearner
from perceptron_lab.learners.targets import TARGET, is_classifier, load_implementation
lazy from perceptron_lab.learners.classifier import ClassifierLearner, open_classifier


def open_learner(options: Mapping[str, Any]) -> FunctionLearner | ClassifierLearner:
    """Load `options["_target_"]`, validate the other options, and bind them to it."""
    target = options[TARGET]
    arguments = {name: value for name, value in options.items() if name != TARGET}
    implementation = load_implementation(target)
    locator = _build_locator(target, implementation)
    if is_classifier(implementation):
        return open_classifier(implementation, arguments, locator)
    _validate_function(implementation, arguments)
    identity = _identify_function(implementation, arguments)
    return FunctionLearner(implementation, arguments, identity, locator)


def _identify_function(function: LearnerFunction, arguments: Mapping[str, Any]) -> str | None:
    if str(function.__module__).startswith(f"{__package__}."):
        name = function.__name__
        return build_builtin_identity(name, family.VERSIONS.get(name, 1), arguments)
    pickle_modules_by_value(resolve_dependencies((function, arguments)))
    return build_function_identity(function, arguments)


def _validate_function(function: LearnerFunction, arguments: Mapping[str, Any]) -> None:
    """Raise LabError if the function's signature or `arguments` contradict its traits."""
    declared = get_traits(function)
    injected = set(get_injected_arguments(function))
    if declared.shrinks not in (False, True, "all"):
        raise LabError(f'The trait shrinks must be True, False or "all". Got {declared.shrinks!r}.')
    if "weights_square" in injected and declared.shrinks != "all":
        raise LabError(
            f'{function.__name__} takes `weights_square`, which needs traits(shrinks="all"). '
            "Otherwise use `weights @ weights`."
        )
    if declared.similarity and not {"net", "wrong", "error"} & injected:
        raise LabError(f"With a kernel, {function.__name__} gets no weights. It must take `net`.")
    constraints = dict(declared.requires)
    if isinstance(declared.idle_above, str):
        constraints.setdefault(declared.idle_above, ("a finite number", math.isfinite))
    for name, (description, predicate) in constraints.items():
        if not _is_satisfied(predicate, arguments.get(name)):
            raise LabError(
                f"learner.{name}={arguments.get(name)} is not allowed. Allowed: {description}."
            )


def _is_satisfied(predicate: Callable[[Any], bool], value: Any) -> bool:
    try:
        return predicate(value)
    except TypeError:  # such as a text where a number is expected
        return False


def _build_locator(target: Any, implementation: Any) -> Any:
    """Return a target that finds `implementation` from any directory, if there is one."""
    if isinstance(target, str):
        if path := get_target_path(target):
            return f"{path}:{target.rpartition(':')[2]}"
        module_name, _, name = target.replace(":", ".").rpartition(".")
        user_paths: list[Path | None] = list(import_target(target).sources)
    else:
        # Only a function or a class has a name; an instance is left to `open_classifier`.
        module_name, name = implementation.__module__, getattr(implementation, "__qualname__", "")
        user_paths = [get_module_path(module_name)] if is_user_module(module_name) else []
    for path in user_paths:
        if path and path.stem == module_name and name.isidentifier():
            return f"{path}:{name}"
    return target
