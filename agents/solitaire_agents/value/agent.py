"""The agents that play by the value network: `value` takes its word, and `search` looks further first."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.description import Description
from solitaire_agents.kit import Kit
from solitaire_agents.planning.choices import MAX_CHOICES, new_choices
from solitaire_agents.planning.planner import Planner
from solitaire_agents.value.action_values import (
    action_values_kernel,
    exactness_kernel,
    position_values_kernel,
    search_kernel,
)
from solitaire_agents.value.greedy import REACH, Critic, Effort, greedy_kernel, new_critic
from solitaire_agents.value.network import ValueModel
from solitaire_core.deals import derive
from solitaire_core.errors import check_whole
from solitaire_core.positions.states import States, check_keys, check_observations, rebuild_states, state_array
from solitaire_core.registry import Variant
from solitaire_core.types import Array

MAX_BUDGET = 1_000_000


class ValueAgent(Planner):
    reach = REACH

    def __init__(
        self, variant: Variant, seed: int | None, description: Description, name: str, model: ValueModel
    ) -> None:
        super().__init__(variant, seed, description, name)
        self.model = model
        if not model.knows_all_rules:
            self.note_training(model.trained_for)

    def describe(self) -> Description:
        weights = hashlib.sha256(b"".join(layer.tobytes() for layer in self.model.network))
        return replace(self.description, digest=self.description.digest or weights.hexdigest()[:16])

    def _critic(self) -> Critic:
        kit = self.model.kit
        rotations = kit.symmetry.order if kit.symmetry and self.model.averages_symmetry else 1
        return new_critic(kit, self.model.network, self.model.exact_endgame, rotations, self.reach)

    def _run(self, kernel_for: Callable[[Kit], Callable[..., None]], out: Array, *given: Array) -> Array:
        kit = self.model.kit
        kernel_for(kit)(*given, new_choices(kit.game), self._critic(), out)
        return out

    def is_exact(self, games: States) -> Array:
        """Where its action values are true means over the unseen cards, and no estimates."""
        found = np.empty(len(games), bool)
        exactness_kernel(self.model.kit)(state_array(games), self.reach, found)
        return found

    def _plan(self, states: Array, allowed: Array) -> Array:
        return self._run(greedy_kernel, np.zeros(len(states), np.int64), states, allowed)

    def action_values(self, observations: Any, keys: Any = None) -> Array:
        rows = check_observations(self.variant, observations)
        keys = derive(self._seed, np.zeros(len(rows))) if keys is None else check_keys(keys, len(rows))
        states, live = rebuild_states(self.variant, rows, keys, may_be_over=True)
        states["legal"] *= live
        return self._rate(states, np.empty((len(rows), self._num_actions))).clip(0, 1)

    def _rate(self, states: Array, values: Array) -> Array:
        return self._run(action_values_kernel, values, states)

    def position_values(self, games: States) -> Array:
        return self._run(position_values_kernel, np.empty(len(games)), state_array(games))


class SearchAgent(ValueAgent):
    def __init__(
        self, variant: Variant, seed: int | None, description: Description, name: str, model: ValueModel
    ) -> None:
        super().__init__(variant, seed, description, name, model._replace(exact_endgame=True))
        search = model.kit.need(model.kit.search, "search")
        self._new_scratch = search.scratch
        usual = search.default_budget
        self._budget = usual if description.budget is None else check_whole("budget", description.budget, 1, MAX_BUDGET)

    def _search(self, states: Array, allowed: Array, rates_all: bool = True) -> tuple[Array, Array, Array]:
        """The actions taken, and each choice's summary, or NaN, and its value."""
        kit = self.model.kit
        effort = Effort(self._budget, rates_all, self._new_scratch())
        actions = np.zeros(len(states), np.int64)
        rated = np.full((2, len(states), MAX_CHOICES), np.nan)
        search_kernel(kit)(states, allowed, effort, new_choices(kit.game, 2), self._critic(), actions, rated)
        return actions, rated[0], rated[1]

    def _plan(self, states: Array, allowed: Array) -> Array:
        return self._search(states, allowed, rates_all=False)[0]

    def _rate(self, states: Array, values: Array) -> Array:
        values = super()._rate(states, values)
        live = np.flatnonzero(states["legal"])
        games = states.take(live)
        rated = values[live]
        taken, outcomes, searched = self._search(games, games["legal"])
        for action in range(self._num_actions):
            rows = np.flatnonzero((games["legal"] >> action & 1) & ~np.isnan(outcomes[:, 0]))
            _, own_outcomes, own = self._search(games.take(rows), np.full(len(rows), 1 << action))
            # A plan that was weighed against the other actions' has been searched further.
            row, plan, choice = np.nonzero(own_outcomes[:, :, None] == outcomes[rows, None])
            own[row, plan] = searched[rows[row], choice]
            rated[rows, action] = np.where(np.isnan(own_outcomes), 0, own).max(axis=1)
        # A line that the search gave up keeps a rougher estimate, which may not outrank the line that beat it.
        values[live] = np.minimum(rated, rated[np.arange(len(live)), taken, None])
        return values

    position_values = Agent.position_values
