"""Compiled: the chance to win after each action, and from each position."""

from collections.abc import Callable
from functools import cache

import numpy as np

from solitaire_agents.kit import Kit
from solitaire_agents.planning.choices import ANY_ACTION, Choices, at_level, first_action
from solitaire_agents.value.greedy import TIE_BREAK, Tools, chooser, evaluator, position_valuer
from solitaire_core.intrinsics import copy_record, lowest_bit
from solitaire_core.jit import Array, Record, kernel, rule


@cache
def position_values_kernel(kit: Kit) -> Callable[..., None]:
    position_value = position_valuer(kit)

    def position_values(states: Array, levels: Choices, tools: Tools, values: Array) -> None:
        for row in range(len(states)):
            values[row] = position_value(states[row], at_level(levels, 0), tools)

    return kernel(position_values)


@cache
def action_values_kernel(kit: Kit) -> Callable[..., None]:
    list_choices, evaluate_choices = kit.list_choices, evaluator(kit.need(kit.features, "value network"))
    all_known, winning_action, guided_choice = kit.endgame.all_known, kit.endgame.winning_action, chooser(kit.game)
    has_longer_plans = kit.choices is not None

    @rule
    def rate_through_plans(
        state: Record, actions: int, count: int, levels: Choices, tools: Tools, values: Array
    ) -> None:
        """Rate actions by their own choices. Those that are not among the position's `count` are evaluated together."""
        known, own, novel = at_level(levels, 0), at_level(levels, 1), at_level(levels, 2)
        novelties = 0
        while actions:
            action = lowest_bit(actions)
            actions &= actions - 1
            listed, reached = list_choices(state, 1 << action, own), False
            for place in range(listed):
                for other in range(count):
                    if known.summaries[other] == own.summaries[place]:
                        values[action], reached = np.fmax(values[action], known.values[other]), True
            # A choice that the position's list leaves out is beaten by one in it, so it counts only for want of those.
            for place in range(0 if reached else listed):
                slot = 0
                while slot < novelties and novel.summaries[slot] != own.summaries[place]:
                    slot += 1
                if slot == novelties < len(novel.plans):
                    copy_record(novel.afterstates[slot], own.afterstates[place])
                    novel.summaries[slot], novel.plans[slot] = own.summaries[place], 0
                    novelties += 1
                novel.plans[min(slot, novelties - 1)] |= 1 << action  # here, the set of actions that lead to it
        evaluate_choices(novel, novelties, tools.network, tools.work[0])
        for slot in range(novelties):
            actions = novel.plans[slot]
            while actions:
                values[lowest_bit(actions)] = np.fmax(values[lowest_bit(actions)], novel.values[slot])
                actions &= actions - 1

    def action_values(
        states: Array, searched: Array, chosen: Array, levels: Choices, tools: Tools, values: Array
    ) -> None:
        """`values` comes as NaN. After a search, `searched` has the choices' values, and `chosen` the actions."""
        choices = at_level(levels, 0)
        for row in range(len(states)):
            state, actions = states[row], states[row].legal
            if actions and tools.exact and all_known(state):
                while actions:
                    winner = winning_action(state, actions, tools.memory)
                    if winner < 0:
                        break
                    values[row, winner], actions = 1, actions & ~(1 << winner)
                for action in range(values.shape[1]):
                    values[row, action] = 0 if actions >> action & 1 else values[row, action]
            elif actions:
                count = list_choices(state, ANY_ACTION, choices)
                if len(searched):
                    for place in range(count):
                        choices.values[place] = searched[row, place]
                else:
                    evaluate_choices(choices, count, tools.network, tools.work[0])
                    chosen[row] = first_action(choices.plans[guided_choice(choices, count, TIE_BREAK)])
                for place in range(count):
                    action = first_action(choices.plans[place])
                    values[row, action] = np.fmax(values[row, action], choices.values[place])
                if has_longer_plans:
                    rate_through_plans(state, actions & ~(1 << chosen[row]), count, levels, tools, values[row])
                # A tie-break, a dropped line or the network's noise may favour an action that the agent passes over.
                ceiling = values[row, chosen[row]]
                for action in range(values.shape[1]):
                    if values[row, action] > ceiling:
                        values[row, action] = ceiling * (1 - 1e-9)

    return kernel(action_values)
