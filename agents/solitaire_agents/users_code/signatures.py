"""All that is guessed from the signature of a user's callable."""

import inspect
import sys
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from solitaire_agents.description import Arguments

_GIVEN_BY_NAME = ("game", "keys", "seed")


class Role(Enum):
    POLICY = auto()
    LANGUAGE_MODEL = auto()
    FACTORY = auto()
    LEARNER = auto()


def is_instance(value: Any, module: str, name: str) -> bool:
    """It imports no library for the sake of asking."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_module(value: Any) -> bool:
    return is_instance(value, "torch.nn", "Module")


def has_act(policy: Any) -> bool:
    return hasattr(policy, "act") or hasattr(policy, "act_with_memory")


def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    if not inspect.isclass(function):
        function = getattr(function, "forward", function)  # A PyTorch module takes *args.
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def mask_parameter(function: Any) -> str | None:
    """The name by which it takes masks, such as `masks` or `action_masks`."""
    return next((name for name in parameters_of(function) if name.endswith(("mask", "masks"))), None)


def role_of(target: Any, arguments: Arguments | None = None, may_train: bool = False) -> Role:
    """`arguments` stood in brackets after its name. Only where it `may_train` can it be a learner."""
    if inspect.isclass(target):
        return Role.FACTORY
    if not callable(target) or has_act(target) or is_module(target):
        return Role.POLICY
    parameters = parameters_of(target)
    if may_train and arguments is None and next(iter(parameters), None) == "task":
        return Role.LEARNER
    if any(each.kind is each.VAR_POSITIONAL for each in parameters.values()):
        return Role.POLICY
    positional, named = arguments or ([], {})
    needed = [
        name
        for name, each in parameters.items()
        if each.default is each.empty
        and each.kind <= each.POSITIONAL_OR_KEYWORD
        and name not in (*_GIVEN_BY_NAME, *named)
    ]
    takes_masks = "masks" in parameters or "mask" in parameters
    # Without brackets, a function with defaults for its observations and masks is still a policy.
    plays_as_it_is = arguments is None and (takes_masks or "prompt" in parameters)
    if inspect.isfunction(target) and len(needed) <= len(positional) and not plays_as_it_is:
        return Role.FACTORY
    # A prompt is one argument, where observations and masks are two.
    return Role.LANGUAGE_MODEL if len(needed) == 1 and not takes_masks else Role.POLICY


def defining(value: Any) -> Any:
    """The function or class that holds a policy's or a learner's code."""
    value = inspect.unwrap(value)
    while hasattr(value, "func"):  # functools.partial
        value = inspect.unwrap(value.func)
    return value if hasattr(value, "__qualname__") else type(value)
