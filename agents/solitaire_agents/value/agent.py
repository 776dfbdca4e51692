"""The agents that play by the value network: `value` takes its word, and `search` looks further first."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from solitaire_agents.kit import Kit, kit_of
from solitaire_agents.planning.choices import Choices, at_level, first_action, new_choices
from solitaire_agents.planning.planner import Planner
from solitaire_agents.value.greedy import TIE_BREAK, chooser, evaluator
from solitaire_agents.value.network import Network, new_workspaces
from solitaire_agents.value.weights_file import ValueModel
from solitaire_core.errors import check_whole
from solitaire_core.jit import Array, kernel
from solitaire_core.registry import Variant
from solitaire_core.states import States, check_observations, rebuild_states

MAX_BUDGET = 1_000_000


@cache
def _greedy_kernel(kit: Kit) -> Callable[..., None]:
    list_choices, evaluate_choices = kit.list_choices, evaluator(kit.need(kit.features, "value network"))
    guided_choice = chooser(kit.game)

    def greedy(
        states: Array, allowed: Array, levels: Choices, network: Network, work: Array, actions: Array, values: Array
    ) -> None:
        choices = at_level(levels, 0)
        for row in range(len(states)):
            count, best = list_choices(states[row], allowed[row], choices), 0
            if count > 1 or len(values):
                top = evaluate_choices(choices, count, network, work[0])
                best = guided_choice(choices, count, TIE_BREAK)
                values[row : row + 1] = choices.values[top]
            actions[row] = first_action(choices.plans[best])

    return kernel(greedy)


class ValueAgent(Planner):
    def __init__(self, variant: Variant, seed: int | None, model: ValueModel, name: str = "value") -> None:
        super().__init__(variant, seed)
        self._note_training(name, model.trained_for)
        self._network, self._kit = model.network, kit_of(variant.game)

    def _greedy(self, states: Array, allowed: Array, values: Array) -> Array:
        actions, choices = np.zeros(len(states), np.int64), new_choices(self._kit.game)
        _greedy_kernel(self._kit)(states, allowed, choices, self._network, new_workspaces(), actions, values)
        return actions

    def _plan(self, states: Array, allowed: Array) -> Array:
        return self._greedy(states, allowed, np.zeros(0))

    def chances(self, observation: Array) -> dict[int, float]:
        """The estimated chance to win after each legal action in one position, with best play from there."""
        rows = check_observations(self._variant, np.asarray(observation)[None])
        state = rebuild_states(self._variant, rows, np.zeros(1, np.uint64))[0]
        actions = np.flatnonzero(States(self._variant, state).observe()[1]).astype(np.int64)
        self._greedy(state.repeat(len(actions)), 1 << actions, values := np.zeros(len(actions)))
        return dict(zip(actions.tolist(), values.clip(0, 1).tolist(), strict=True))


class SearchAgent(ValueAgent):
    def __init__(
        self, variant: Variant, seed: int | None, model: ValueModel, budget: Any, name: str = "search"
    ) -> None:
        super().__init__(variant, seed, model, name)
        self._search = search = self._kit.need(self._kit.search, "search")
        self._budget = search.default_budget if budget is None else check_whole("budget", budget, 1, MAX_BUDGET)

    def _plan(self, states: Array, allowed: Array) -> Array:
        return self._search.choose(states, allowed, self._network, self._budget)
