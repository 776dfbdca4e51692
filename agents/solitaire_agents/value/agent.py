"""The agents that play by the value network: `value` takes its word, and `search` looks further first."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from solitaire_agents.kit import Kit, kit_of
from solitaire_agents.planning.choices import MAX_CHOICES, Choices, at_level, first_action, new_choices
from solitaire_agents.planning.planner import Planner
from solitaire_agents.value.action_values import action_values_kernel, position_values_kernel
from solitaire_agents.value.greedy import TIE_BREAK, Tools, chooser, evaluator, new_tools
from solitaire_agents.value.weights_file import ValueModel, find_model
from solitaire_core.deals import derive
from solitaire_core.errors import check_whole
from solitaire_core.jit import Array, kernel
from solitaire_core.registry import Variant
from solitaire_core.states import States, check_keys, check_observations, rebuild_states, state_array

MAX_BUDGET = 1_000_000


@cache
def _greedy_kernel(kit: Kit) -> Callable[..., None]:
    list_choices, evaluate_choices = kit.list_choices, evaluator(kit.need(kit.features, "value network"))
    guided_choice, all_known, winning_action = chooser(kit.game), kit.endgame.all_known, kit.endgame.winning_action

    def greedy(states: Array, allowed: Array, levels: Choices, tools: Tools, actions: Array) -> None:
        choices = at_level(levels, 0)
        for row in range(len(states)):
            state = states[row]
            actions[row] = winning_action(state, allowed[row], tools.memory) if tools.exact and all_known(state) else -1
            if actions[row] < 0:
                count, best = list_choices(state, allowed[row], choices), 0
                if count > 1:
                    evaluate_choices(choices, count, tools.network, tools.work[0])
                    best = guided_choice(choices, count, TIE_BREAK)
                actions[row] = first_action(choices.plans[best])

    return kernel(greedy)


class ValueAgent(Planner):
    def __init__(self, variant: Variant, seed: int | None, model: ValueModel, name: str = "The model") -> None:
        super().__init__(variant, seed)
        self.name, self._network, self._exact = name, model.network, model.exact_endgame
        self._note_training(model.trained_for)

    @property
    def _kit(self) -> Kit:
        return kit_of(self._variant.game)

    def _tools(self, depth: int = 1) -> tuple[Choices, Tools]:
        return new_choices(self._kit.game, depth), new_tools(self._kit, self._network, self._exact)

    def _plan(self, states: Array, allowed: Array) -> Array:
        actions = np.zeros(len(states), np.int64)
        _greedy_kernel(self._kit)(states, allowed, *self._tools(), actions)
        return actions

    def action_values(self, observations: Any, keys: Any = None) -> Array:
        rows = check_observations(self._variant, observations)
        keys = derive(self._seed, np.zeros(len(rows))) if keys is None else check_keys(keys, len(rows))
        states, live = rebuild_states(self._variant, rows, keys, may_be_over=True)
        states["legal"] *= live
        values = np.full((len(rows), self._num_actions), np.nan)
        action_values_kernel(self._kit)(states, *self._searched(states), *self._tools(3), values)
        return values.clip(0, 1, out=values)

    def _searched(self, states: Array) -> tuple[Array, Array]:
        return np.zeros((0, MAX_CHOICES)), np.zeros(len(states), np.int64)

    def position_values(self, games: States) -> Array:
        """The network's chance to win in games where no card is due. It looks at no unseen card."""
        values = np.empty(len(games))
        position_values_kernel(self._kit)(state_array(games), *self._tools(), values)
        return values


class SearchAgent(ValueAgent):
    def __init__(self, variant: Variant, seed: int | None, model: ValueModel, budget: Any, name: str) -> None:
        super().__init__(variant, seed, model._replace(exact_endgame=True), name)
        search = self._kit.need(self._kit.search, "search")
        usual = search.default_budget
        if model.version is not None:
            usual = search.earlier_budgets.get(model.version, usual)
        self._budget = usual if budget is None else check_whole("budget", budget, 1, MAX_BUDGET)

    def _search(self, states: Array, allowed: Array, rates_all: bool) -> tuple[Array, Array]:
        tools = new_tools(self._kit, self._network, exact=True)
        return self._kit.need(self._kit.search, "search").choose(states, allowed, tools, self._budget, rates_all)

    def _plan(self, states: Array, allowed: Array) -> Array:
        return self._search(states, allowed, rates_all=False)[0]

    def _searched(self, states: Array) -> tuple[Array, Array]:
        values, actions = np.zeros((len(states), MAX_CHOICES)), np.zeros(len(states), np.int64)
        live = states["legal"] != 0
        actions[live], values[live] = self._search(states.compress(live), states["legal"][live], rates_all=True)
        return values, actions


def make_judge(variant: Variant, name: str = "value") -> ValueAgent:
    """The network that gives hints and reviews games. Where every card left is known, its values are exact."""
    full = replace(variant, observation="full")
    searches = re.fullmatch(r"search(-v[0-9]+)?", name) is not None
    model = find_model(name.replace("search", "value") if searches else name, full)
    label = name if model.version is None else f"{'search' if searches else 'value'}-v{model.version}"
    if searches:
        return SearchAgent(full, 0, model, None, label)
    return ValueAgent(full, 0, model._replace(exact_endgame=True), label)
