"""A user's own policy as an agent: a function, an object with `act` or with a memory, or a network."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.loading.description import Arguments, Description
from solitaire_agents.loading.digests import digest_of
from solitaire_agents.loading.networks import (
    has_act,
    is_instance,
    is_scoring_module,
    map_memory,
    memory_parts,
    module_policy,
)
from solitaire_agents.loading.users_code import describe_error
from solitaire_core.engine.arguments import check_actions, out_of_range
from solitaire_core.errors import InputError, first_row, quote
from solitaire_core.positions.loading import LoadedGame
from solitaire_core.registry import Variant
from solitaire_core.types import Array, Function


class PolicyError(InputError):
    """A user's policy raised an error, or returned no usable actions."""


def parameters_of(function: Any) -> Mapping[str, inspect.Parameter]:
    if not inspect.isclass(function):
        function = getattr(function, "forward", function)  # A PyTorch module takes *args.
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def missing_arguments(function: Any, given: Any = ()) -> int:
    """How many more positional arguments a call needs. With `*args`, or if it is not known, a policy's two."""
    parameters = parameters_of(function).values()
    if any(each.kind is each.VAR_POSITIONAL for each in parameters):
        return 2
    needed = [each for each in parameters if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD]
    return sum(each.name not in ("game", "keys", "seed", *given) for each in needed)


def takes_text(function: Any) -> bool:
    """A prompt is one argument, where observations and masks are two."""
    if not callable(function) or has_act(function):
        return False
    return missing_arguments(function) == 1 and not {"masks", "mask"} & set(parameters_of(function))


def make_policy(target: Any, name: str, variant: Variant, call: Arguments | None, seed: int | None) -> Any:
    """Call a class or a factory. A function that is itself a policy gets the arguments at each move instead."""
    positional, named = call or ([], {})
    if not callable(target) and call is None:
        return target
    if "game" in parameters_of(target) and "game" not in named:
        named = {**named, "game": LoadedGame(variant)}
    is_factory = inspect.isfunction(target) and missing_arguments(target, named) <= len(positional)
    # Without brackets, a function with defaults for its observations and masks is still a policy.
    is_factory = is_factory and (call is not None or not {"masks", "mask", "prompt"} & set(parameters_of(target)))
    if not (inspect.isclass(target) or is_factory):
        if positional or not callable(target):
            raise InputError(f"{name} is no class or factory, so it takes its arguments by name, if any.")
        return partial(target, **named) if named else target
    if seed is not None and "seed" in list(parameters_of(target))[len(positional) :]:
        named = {"seed": seed, **named}
    try:
        return target(*positional, **named)
    except (Exception, SystemExit) as error:
        raise InputError(f"Making the policy {name} raised {describe_error(error)}") from error


def is_sb3_model(policy: Any) -> bool:
    return is_instance(policy, "stable_baselines3.common.base_class", "BaseAlgorithm")


def take_rows(memory: Any, rows: Array) -> Any:
    return map_memory(lambda part: part[rows], memory)


class PolicyAgent(Agent):
    def __init__(self, variant: Variant, seed: int | None, description: Description, name: str, policy: Any) -> None:
        super().__init__(variant, seed, description, name)
        if is_sb3_model(policy):
            from solitaire_agents.loading.sb3_models import normalization_of, sb3_policy

            policy = sb3_policy(policy.policy, normalization_of(policy), variant)
        policy = module_policy(policy) if is_scoring_module(policy) else policy
        self.policy: Any = policy
        self._has_memory = hasattr(policy, "act_with_memory")
        self._function = getattr(policy, "act_with_memory", None) or getattr(policy, "act", policy)
        if not callable(self._function) or self._has_memory != hasattr(policy, "initial_memory"):
            raise InputError(
                f"The policy {name} must be a function (observations, masks) -> actions, an object with act, "
                f"one with both initial_memory and act_with_memory, or a PyTorch module, not {quote(policy)}."
            )
        self._takes_keys = "keys" in parameters_of(self._function)

    def describe(self) -> Description:
        return replace(self.description, digest=self.description.digest or digest_of(self.policy))

    def _act(self, observations: Array, masks: Array, keys: Array) -> Array:
        if self._has_memory:
            raise InputError(f"The policy {self.name} has a memory. Give it to evaluate, or call its act_with_memory.")
        return super()._act(observations, masks, keys)

    def new_memory(self, count: int) -> Any:
        return self._checked(self._call(self.policy.initial_memory, count), count) if self._has_memory else None

    def step(self, observations: Array, masks: Array, keys: Array, memory: Any) -> tuple[Array, Any]:
        function = partial(self._function, keys=keys) if self._takes_keys else self._function
        if not self._has_memory:
            returned = self._call(function, observations, masks)
        else:
            returned = self._call(function, observations, masks, memory)
            if not isinstance(returned, tuple | list) or len(returned) != 2:
                raise PolicyError(f"The policy {self.name} must return its actions and its memory.")
            returned, memory = returned
            self._checked(memory, len(masks))
        try:
            actions = check_actions(returned, len(masks))
            if (row := first_row(actions.view(np.uint64) >= self._num_actions)) is not None:
                raise out_of_range(self.variant.game, actions[row], row)
        except InputError as error:
            raise PolicyError(f"The policy {self.name} returned something unusable. {error}") from error
        return actions, memory

    def _call(self, function: Function, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (Exception, SystemExit) as error:
            raise PolicyError(f"The policy {self.name} raised {describe_error(error)}") from error

    def _checked(self, memory: Any, count: int) -> Any:
        if {tuple(getattr(part, "shape", ()))[:1] for part in memory_parts(memory)} != {(count,)}:
            raise InputError(f"The memory of {self.name} must be an array with a row for each of the {count} games.")
        return memory
