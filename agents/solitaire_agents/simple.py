"""The agents that need no training: random play, rules of thumb, and a user's own function."""

import importlib
import sys
from collections.abc import Callable
from functools import cache, reduce
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.base import Agent, Planner
from solitaire_agents.games import module_for
from solitaire_agents.lookahead import Choices, at_level, first_action, new_choices
from solitaire_core.errors import InputError, quote
from solitaire_core.jit import Array, Record, kernel
from solitaire_core.registry import Rules
from solitaire_core.sampling import ActionSampler
from solitaire_core.table import check_actions, out_of_range

Policy = Callable[[Array, Array], Any]


class RandomAgent(Agent):
    def _choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions: Array = ActionSampler(0)(masks, keys)
        return actions


@cache
def _greedy_kernel(
    list_choices: Callable[[Record, Choices], int], worth: Callable[[Record, Array], float]
) -> Callable[..., None]:
    def greedy(states: Array, levels: Choices, weights: Array, actions: Array) -> None:
        choices = at_level(levels, 0)
        for row in range(len(states)):
            best = -np.inf
            for place in range(list_choices(states[row], choices)):
                after = choices.afterstates[place]
                rating = (1e6 if after.won else -1e6) + after.score if after.over else worth(after, weights)
                if rating > best:
                    best, actions[row] = rating, first_action(choices.plans[place])

    return kernel(greedy)


class HeuristicAgent(Planner):
    """Takes the choice whose afterstate the game's `heuristic.worth` rates highest."""

    def __init__(self, rules: Rules, seed: int | None) -> None:
        super().__init__(rules, seed)
        heuristic = module_for(rules, "heuristic")
        self._greedy = _greedy_kernel(module_for(rules, "features").LOOKAHEAD.list_choices, heuristic.worth)
        self.weights = np.array([tuple(heuristic.WEIGHTS.values())], [(name, float) for name in heuristic.WEIGHTS])

    def _plan(self, states: Array) -> Array:
        actions = np.zeros(len(states), np.int64)
        self._greedy(states, new_choices(self._rules.game), self.weights, actions)
        return actions


class PolicyAgent(Agent):
    """A user's function `(observations, masks) -> actions`."""

    def __init__(self, rules: Rules, seed: int | None, policy: Policy, name: str) -> None:
        super().__init__(rules, seed)
        self._policy, self._name = policy, name

    def _choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        try:
            returned = self._policy(observations, masks)
        except (Exception, SystemExit) as error:
            raise InputError(f"The policy {self._name} raised {_describe(error)}") from error
        try:
            actions = check_actions(returned, len(masks))
            for row in np.flatnonzero(actions.view(np.uint64) >= self._num_actions)[:1]:
                raise out_of_range(self._rules.game, actions[row], row)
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
