"""The agents that play by the value network: `value` takes its word, and `search` looks further first."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from solitaire_agents.base import Planner
from solitaire_agents.games import module_for
from solitaire_agents.lookahead import TIE_BREAK, Choices, Lookahead, at_level, first_action, new_choices
from solitaire_agents.network import WORKSPACE, one_record
from solitaire_agents.weights_file import ValueModel
from solitaire_core.errors import check_whole
from solitaire_core.intrinsics import copy_record, scratch_copy
from solitaire_core.jit import Array, kernel
from solitaire_core.planning import check_observations, rebuild_states
from solitaire_core.registry import Rules

MAX_BUDGET = 1_000_000


@cache
def _kernels(lookahead: Lookahead) -> tuple[Callable[..., None], Callable[..., None]]:
    list_choices, weigh, is_afterstate = lookahead.list_choices, lookahead.weigh, lookahead.is_afterstate
    legal_actions, move, guided_choice = (
        lookahead.game.legal_actions,
        lookahead.game.move,
        lookahead.guided_choice,
    )

    def choose(states: Array, levels: Choices, weights: Array, work: Array, actions: Array) -> None:
        choices = at_level(levels, 0)
        for row in range(len(states)):
            count = list_choices(states[row], choices)
            best = 0
            if count > 1:
                weigh(choices, count, weights[0], work[0])
                best = guided_choice(choices, count, TIE_BREAK)
            actions[row] = first_action(choices.plans[best])

    def rate_actions(states: Array, levels: Choices, weights: Array, work: Array, chances: Array) -> None:
        choices = at_level(levels, 0)
        for action in range(len(chances)):
            if legal_actions(states[0]) >> action & 1:
                after = scratch_copy(states[0])
                move(after, action)
                copy_record(choices.afterstates[0], after)
                count = 1 if after.over or is_afterstate(after) else list_choices(after, choices)
                chances[action] = choices.worths[weigh(choices, count, weights[0], work[0])]

    return kernel(choose), kernel(rate_actions)


class ValueAgent(Planner):
    def __init__(self, rules: Rules, seed: int | None, model: ValueModel, name: str = "value") -> None:
        super().__init__(rules, seed)
        self._note_training(name, model.trained_for)
        self._weights = model.weights
        self._choose_kernel, self._rate_kernel = _kernels(module_for(rules, "features").LOOKAHEAD)

    def _tools(self) -> tuple[Choices, Array, Array]:
        return new_choices(self._rules.game), self._weights, one_record(WORKSPACE)

    def _plan(self, states: Array) -> Array:
        actions = np.zeros(len(states), np.int64)
        self._choose_kernel(states, *self._tools(), actions)
        return actions

    def chances(self, observation: Array) -> dict[int, float]:
        """The estimated chance to win after each legal action in one position, with best play from there."""
        rows = check_observations(self._rules, np.asarray(observation)[None])
        chances = np.full(self._num_actions, np.nan)
        self._rate_kernel(rebuild_states(self._rules, rows, np.zeros(1, np.uint64)), *self._tools(), chances)
        return {int(action): float(chances[action].clip(0, 1)) for action in np.flatnonzero(~np.isnan(chances))}


class SearchAgent(ValueAgent):
    def __init__(self, rules: Rules, seed: int | None, model: ValueModel, budget: Any, name: str = "search") -> None:
        super().__init__(rules, seed, model, name)
        search = module_for(rules, "search")
        self._search = search.choose
        self._budget = search.DEFAULT_BUDGET if budget is None else check_whole("budget", budget, 1, MAX_BUDGET)

    def _plan(self, states: Array) -> Array:
        # In small parts, because Ctrl-C cannot stop a kernel.
        size, actions = max(1, 2**16 // self._budget), np.zeros(len(states), np.int64)
        for start in range(0, len(states), size):
            actions[start : start + size] = self._search(states[start : start + size], self._weights, self._budget)
        return actions
