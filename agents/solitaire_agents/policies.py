"""A user's own function as an agent."""

import importlib
import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_core.arguments import check_actions, out_of_range
from solitaire_core.errors import InputError, quote
from solitaire_core.jit import Array
from solitaire_core.registry import Variant

Policy = Callable[[Array, Array], Any]


class PolicyAgent(Agent):
    """A user's function `(observations, masks) -> actions`."""

    def __init__(self, variant: Variant, seed: int | None, policy: Policy, name: str) -> None:
        super().__init__(variant, seed)
        self._policy, self._name = policy, name

    def _choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        try:
            returned = self._policy(observations, masks)
        except (Exception, SystemExit) as error:
            raise InputError(f"The policy {self._name} raised {_describe(error)}") from error
        try:
            actions = check_actions(returned, len(masks))
            for row in np.flatnonzero(actions.view(np.uint64) >= self._num_actions)[:1]:
                raise out_of_range(self._variant.game, actions[row], row)
        except InputError as error:
            raise InputError(f"The policy {self._name} returned something unusable. {error}") from error
        return actions


def import_policy(name: str) -> Policy:
    """The function that `module:callable` names. The module may be in the current folder."""
    module_name, _, path = name.partition(":")
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name.removesuffix(".py"))
    except (Exception, SystemExit) as error:
        raise InputError(f"Cannot import {quote(module_name)} for the policy {name}: {_describe(error)}") from error
    try:
        policy: Any = reduce(getattr, path.split("."), module)
    except AttributeError as error:
        raise InputError(f"The module {quote(module_name)} has no {quote(path)}.") from error
    if not callable(policy):
        raise InputError(f"The policy {name} must be a function (observations, masks) -> actions.")
    return policy  # type: ignore[no-any-return]


def _describe(error: BaseException) -> str:
    """The error, and the line that raised it."""
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    where = "" if trace is None else f" ({Path(trace.tb_frame.f_code.co_filename).name}, line {trace.tb_lineno})"
    return f"{type(error).__name__}: {error}{'' if '<frozen' in where else where}"
