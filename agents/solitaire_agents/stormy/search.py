"""Expectimax for Stormy: average over every card that can be drawn next, and play each by the network.

The deck is shuffled anew every round, so there is no endgame in which all is known.
"""

from typing import Any

import numpy as np

from solitaire_agents.planning.choices import (
    ANY_ACTION,
    MAX_CHOICES,
    Choices,
    at_level,
    contenders,
    final_value,
    first_action,
    new_choices,
    one_action_left,
    single_moves,
)
from solitaire_agents.stormy.features import FEATURES
from solitaire_agents.value.greedy import TIE_BREAK, Tools, chooser, evaluator
from solitaire_core.intrinsics import copy_record, heed_ctrl_c, lowest_bit, scratch_copy
from solitaire_core.jit import Array, Record, kernel, routine
from stormy_env.env import STORMY
from stormy_env.rules import turn
from stormy_env.state import DECK_SIZE, DRAW, NUM_FACES

DEFAULT_BUDGET = 1
"""A line of play is followed through another draw while its probability is at least 1 / budget."""

# A choice further than this behind the best is dropped: by the network's word, and after each search.
_FIRST_MARGIN, _LATER_MARGIN = 0.025, 0.002
_DEEPENING = 20  # About one more draw.
_DECIDED = 0.002  # Games this close to won or lost are not searched.
_NODES_BETWEEN_PAUSES = 2**14
_STACK_SIZE = 4096
_list_moves, _evaluate_choices, _guided_choice = single_moves(STORMY), evaluator(FEATURES), chooser(STORMY)


@routine
def _expected_value(after: Record, choices: Choices, budget: int, stack: Array, chances: Array, tools: Tools) -> Any:
    """Sum the network's estimates over the ends of all lines from `after`, each by its probability."""
    copy_record(stack[0], after)
    chances[0] = 1.0
    size, total, nodes = 1, 0.0, 0
    while size:
        if nodes % _NODES_BETWEEN_PAUSES == 0:
            heed_ctrl_c()
        size, nodes = size - 1, nodes + 1
        state, chance = scratch_copy(stack[size]), chances[size]
        if state.over:
            total += chance * final_value(state)
        elif state.phase == DRAW:
            for card in range(NUM_FACES):
                if state.in_deck[card]:
                    copy_record(stack[size], state)
                    turn(stack[size], card)
                    chances[size] = chance * state.in_deck[card] / (DECK_SIZE - state.drawn)
                    size += 1
        else:
            count = _list_moves(state, ANY_ACTION, choices)
            goes_on = chance * budget >= 1 and size < _STACK_SIZE - 2 * NUM_FACES
            best = 0 if goes_on and count == 1 else _evaluate_choices(choices, count, tools.network, tools.work[0])
            if goes_on:
                copy_record(stack[size], choices.afterstates[best])
                size += 1
            else:
                total += chance * choices.values[best]
    return total


@kernel
def _choose(
    states: Array,
    allowed: Array,
    levels: Choices,
    budget: int,
    stack: Array,
    chances: Array,
    tools: Tools,
    actions: Array,
    values: Array,
) -> None:
    choices, below = at_level(levels, 0), at_level(levels, 1)
    for row in range(len(states)):
        count = _list_moves(states[row], allowed[row], choices)
        _evaluate_choices(choices, count, tools.network, tools.work[0])
        best = _guided_choice(choices, count, TIE_BREAK)
        # First one draw ahead for every plausible choice, then further for those that are still close.
        running, reach, margin = (1 << count) - 1, 1, _FIRST_MARGIN
        while _DECIDED < choices.values[best] < 1 - _DECIDED:
            running &= contenders(choices, count, best, margin)
            if one_action_left(choices, running):
                break
            best = lowest_bit(running)
            for place in range(count):
                if running >> place & 1:
                    after = choices.afterstates[place]
                    value = _expected_value(after, below, reach, stack, chances, tools)
                    choices.values[place] = value
                    best = place if value > choices.values[best] else best
            if reach == budget:
                break
            reach, margin = min(budget, reach * _DEEPENING), _LATER_MARGIN
        actions[row] = first_action(choices.plans[best])
        for place in range(count):
            values[row, place] = choices.values[place]


def choose(states: Array, allowed: Array, tools: Tools, budget: int, rates_all: bool) -> tuple[Array, Array]:
    actions, values = np.zeros(len(states), np.int64), np.zeros((len(states), MAX_CHOICES))
    stack, chances = np.zeros(_STACK_SIZE, STORMY.state), np.zeros(_STACK_SIZE)
    _choose(states, allowed, new_choices(STORMY, 2), budget, stack, chances, tools, actions, values)
    return actions, values
