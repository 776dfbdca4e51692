"""A user's own policy as an agent: a function, an object with `act` or with a memory, or a network."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.description import Arguments, Description
from solitaire_agents.policies.networks import is_scoring_module, map_memory, memory_parts, module_policy, unwrapped
from solitaire_agents.policies.preprocessing import Preprocessing, Stack, first_frames, preprocess
from solitaire_agents.users_code.digests import digest_of
from solitaire_agents.users_code.errors import CodeError, describe_error, users_traceback
from solitaire_agents.users_code.signatures import Role, is_instance, is_module, parameters_of, role_of
from solitaire_core.engine.arguments import check_actions, out_of_range
from solitaire_core.engine.restrictions import check_rules_are_given
from solitaire_core.errors import InputError, first_row, quote
from solitaire_core.positions.loading import LoadedGame
from solitaire_core.registry import Variant
from solitaire_core.types import Array, Function


class PolicyError(CodeError):
    """A user's policy raised an error, or returned no usable actions."""


def make_policy(target: Any, name: str, variant: Variant, call: Arguments | None, seed: int | None) -> Any:
    """Call a class or a factory. A function that is itself a policy gets the arguments at each move instead."""
    positional, named = call or ([], {})
    if not callable(target) and call is None:
        return target
    if "game" in parameters_of(target) and "game" not in named:
        check_rules_are_given()
        named = {**named, "game": LoadedGame(variant)}
    if role_of(target, call) is not Role.FACTORY:
        if positional or not callable(target):
            raise InputError(f"{name} is no class or factory, so it takes its arguments by name, if any.")
        return partial(target, **named) if named else target
    if seed is not None and "seed" in list(parameters_of(target))[len(positional) :]:
        named = {"seed": seed, **named}
    try:
        return target(*positional, **named)
    except (Exception, SystemExit) as error:
        raise CodeError(f"Making the policy {name} raised {describe_error(error)}", users_traceback(error)) from error


def is_sb3_model(policy: Any) -> bool:
    return is_instance(policy, "stable_baselines3.common.base_class", "BaseAlgorithm")


def take_rows(memory: Any, rows: Array) -> Any:
    return map_memory(lambda part: part[rows], memory)


class PolicyAgent(Agent):
    _preprocessing: Preprocessing = ()

    def __init__(
        self,
        variant: Variant,
        seed: int | None,
        description: Description,
        name: str,
        policy: Any,
        preprocessing: Preprocessing = (),
    ) -> None:
        super().__init__(variant, seed, description, name)
        if is_sb3_model(policy):
            from solitaire_agents.policies.sb3 import check_spaces, own_preprocessing, predictor_of

            preprocessing = preprocessing or own_preprocessing(policy)
            check_spaces(policy, preprocessing, variant)
            policy = predictor_of(policy)
        elif is_module(policy):
            policy = module_policy(policy) if is_scoring_module(policy) else unwrapped(policy)
        self._preprocessing = preprocessing
        self.policy: Any = policy
        self._has_memory = hasattr(policy, "act_with_memory")
        self._function = getattr(policy, "act_with_memory", None) or getattr(policy, "act", policy)
        if not callable(self._function) or self._has_memory != hasattr(policy, "initial_memory"):
            raise InputError(
                f"The policy {name} must be a function (observations, masks) -> actions, an object with act, "
                f"one with both initial_memory and act_with_memory, or a PyTorch module, not {quote(policy)}."
            )
        self._takes_keys = "keys" in parameters_of(self._function)

    @property
    def _held(self) -> Any:
        return (self.policy, repr(self._preprocessing)) if self._preprocessing else self.policy

    def describe(self) -> Description:
        return replace(self.description, digest=self.description.digest or digest_of(self._held))

    @property
    def _stacks_frames(self) -> bool:
        return any(isinstance(step, Stack) for step in self._preprocessing)

    def _act(self, observations: Array, masks: Array, keys: Array) -> Array:
        if self._has_memory or self._stacks_frames:
            raise InputError(f"The policy {self.name} has a memory. Give it to evaluate, or call its act_with_memory.")
        return super()._act(observations, masks, keys)

    def new_memory(self, count: int) -> Any:
        own = self._checked(self._call(self.policy.initial_memory, count), count) if self._has_memory else None
        if self._stacks_frames:
            return first_frames(self._preprocessing, count, self.variant.game.layout.size), own
        return own

    def step(self, observations: Array, masks: Array, keys: Array, memory: Any) -> tuple[Array, Any]:
        frames, own = memory if self._stacks_frames else ([], memory)
        observations, frames = preprocess(self._preprocessing, observations, frames)
        actions, own = self._step_policy(observations, masks, keys, own)
        return actions, (frames, own) if self._stacks_frames else own

    def _step_policy(self, observations: Array, masks: Array, keys: Array, memory: Any) -> tuple[Array, Any]:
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
            message = f"The policy {self.name} raised {describe_error(error)}"
            raise PolicyError(message, users_traceback(error)) from error

    def _checked(self, memory: Any, count: int) -> Any:
        if {tuple(getattr(part, "shape", ()))[:1] for part in memory_parts(memory)} != {(count,)}:
            raise InputError(f"The memory of {self.name} must be an array with a row for each of the {count} games.")
        return memory
