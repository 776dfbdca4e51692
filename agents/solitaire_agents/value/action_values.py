"""Compiled: the chance to win after each action, and from each position."""

from collections.abc import Callable
from functools import cache

import numpy as np

from solitaire_agents.kit import Kit
from solitaire_agents.planning.choices import Choices, at_depth
from solitaire_agents.value.greedy import Critic, position_valuer, rater
from solitaire_core.jit import Array, kernel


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
def summaries_kernel(kit: Kit) -> Callable[..., None]:
    list_choices = kit.list_choices
    all_known = kit.endgame.all_known

    def summaries(states: Array, allowed: Array, by_depth: Choices, found: Array) -> None:
        """What each choice leads to, in the order in which a search rates them. A known endgame lists none."""
        choices = at_depth(by_depth, 0)
        for row in range(len(states)):
            for place in range(0 if all_known(states[row]) else list_choices(states[row], allowed[row], choices)):
                found[row, place] = choices.summaries[place]

    return kernel(summaries)


@cache
def exactness_kernel(kit: Kit) -> Callable[..., None]:
    within_reach = kit.last_rooms.within_reach

    def mark_exact(states: Array, reach: int, is_exact: Array) -> None:
        for row in range(len(states)):
            is_exact[row] = within_reach(states[row], reach)

    return kernel(mark_exact)
