"""Compiled: the chance to win after each action, and from each position."""

from collections.abc import Callable
from functools import cache

import numpy as np

from solitaire_agents.kit import Kit
from solitaire_agents.planning.choices import ANY_ACTION, Choices, at_depth, best_of
from solitaire_agents.planning.features import Features
from solitaire_agents.value.greedy import Critic, evaluator, position_valuer
from solitaire_core.jit import Array, kernel


@cache
def position_values_kernel(kit: Kit, features: Features) -> Callable[..., None]:
    position_value = position_valuer(kit, features)

    def position_values(states: Array, by_depth: Choices, critic: Critic, values: Array) -> None:
        for row in range(len(states)):
            values[row] = position_value(states[row], at_depth(by_depth, 0), critic)

    return kernel(position_values)


@cache
def action_values_kernel(kit: Kit, features: Features) -> Callable[..., None]:
    list_choices, list_plans, evaluate_choices = (
        kit.list_choices,
        kit.all_plans or kit.list_choices,
        evaluator(features),
    )
    all_known, winning_action = kit.endgame.all_known, kit.endgame.winning_action

    def action_values(states: Array, searched: Array, by_depth: Choices, critic: Critic, values: Array) -> None:
        """An action is worth the best of its own plans. `searched` is empty, or has a search's values by choice."""
        weighed, own = at_depth(by_depth, 0), at_depth(by_depth, 1)
        for row in range(len(states)):
            state = states[row]
            count = list_choices(state, ANY_ACTION, weighed) if len(searched) and state.legal else 0
            for action in range(values.shape[1]):
                if not state.legal >> action & 1:
                    values[row, action] = np.nan
                elif critic.solves_endgame and all_known(state):
                    values[row, action] = winning_action(state, 1 << action, critic.endgame_memory) >= 0
                else:
                    plans = list_plans(state, 1 << action, own)
                    evaluate_choices(own, plans, critic.network, critic.work[0])
                    for plan in range(plans):
                        for choice in range(count):
                            if weighed.summaries[choice] == own.summaries[plan]:
                                own.values[plan] = searched[row, choice]
                    values[row, action] = own.values[best_of(own, (1 << plans) - 1)]

    return kernel(action_values)
