"""Compiled: the chance to win after each action and from each position, and the loop of a search."""

from collections.abc import Callable
from functools import cache

import numpy as np

from solitaire_agents.kit import Kit
from solitaire_agents.planning.choices import Choices, at_depth
from solitaire_agents.value.greedy import Critic, Effort, evaluator, position_valuer, rater
from solitaire_core.jit import kernel
from solitaire_core.types import Array


@cache
def position_values_kernel(kit: Kit) -> Callable[..., None]:
    position_value = position_valuer(kit)

    def position_values(states: Array, by_depth: Choices, critic: Critic, values: Array) -> None:
        for row in range(len(states)):
            values[row] = position_value(states[row], at_depth(by_depth, 0), critic)

    return kernel(position_values)


@cache
def action_values_kernel(kit: Kit) -> Callable[..., None]:
    list_plans = kit.all_plans or kit.list_choices
    rate_choices = rater(kit)
    all_known = kit.endgame.all_known
    winning_action = kit.endgame.winning_action

    def action_values(states: Array, by_depth: Choices, critic: Critic, values: Array) -> None:
        """An action is worth the best of its own plans."""
        own = at_depth(by_depth, 0)
        for row in range(len(states)):
            state = states[row]
            for action in range(values.shape[1]):
                if not state.legal >> action & 1:
                    values[row, action] = np.nan
                elif critic.solves_endgame and all_known(state):
                    values[row, action] = winning_action(state, 1 << action, critic.endgame_memory) >= 0
                else:
                    plans = list_plans(state, 1 << action, own)
                    values[row, action] = own.values[rate_choices(state, own, plans, critic)]

    return kernel(action_values)


@cache
def exactness_kernel(kit: Kit) -> Callable[..., None]:
    within_reach = kit.last_rooms.within_reach

    def mark_exact(states: Array, reach: int, is_exact: Array) -> None:
        for row in range(len(states)):
            is_exact[row] = within_reach(states[row], reach)

    return kernel(mark_exact)


@cache
def search_kernel(kit: Kit) -> Callable[..., None]:
    choose = kit.need(kit.search, "search").choose
    evaluate = evaluator(kit.network_features)

    def search(
        states: Array, allowed: Array, effort: Effort, by_depth: Choices, critic: Critic, actions: Array, rated: Array
    ) -> None:
        """`rated` gets each choice's summary and value."""
        for row in range(len(states)):
            actions[row], count = choose(states[row], allowed[row], effort, by_depth, evaluate, critic)
            for place in range(count):
                rated[0, row, place] = by_depth.summaries[0, place]
                rated[1, row, place] = by_depth.values[0, place]

    return kernel(search)
