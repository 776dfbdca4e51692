"""Expectimax for Stormy: average over every card that can be drawn next, and play each by the network.

The deck is shuffled anew every round, so there is no endgame in which all is known.
"""

from typing import Any

import numpy as np

from solitaire_agents.lookahead import (
    Choices,
    at_level,
    contenders,
    final_worth,
    first_action,
    new_choices,
    one_action_left,
)
from solitaire_agents.network import WORKSPACE, one_record
from solitaire_agents.stormy.features import LOOKAHEAD, list_moves
from solitaire_core.intrinsics import assign, copy_record, lowest_bit, scratch_copy
from solitaire_core.jit import Array, Record, kernel, routine
from stormy_env.env import STORMY
from stormy_env.rules import turn_card
from stormy_env.state import DECK_SIZE, DRAW, NUM_FACES

DEFAULT_BUDGET = 256
"""A line of play is followed through another draw while its probability is at least 1 / budget."""

_MARGIN = 0.01  # Choices that the network puts further than this behind its best are not searched.
_DECIDED = 0.002  # Nor are games this close to won or lost.
_STACK_SIZE = 4096
_weigh = LOOKAHEAD.weigh


@routine
def _expected_worth(
    after: Record, choices: Choices, budget: int, stack: Array, chances: Array, weights: Record, work: Record
) -> Any:
    """Sum the network's estimates over the ends of all lines from `after`, each by its probability."""
    copy_record(stack[0], after)
    chances[0] = 1.0
    size, total = 1, 0.0
    while size:
        size -= 1
        state, chance = scratch_copy(stack[size]), chances[size]
        if state.over:
            total += chance * final_worth(state)
        elif state.phase == DRAW:
            for card in range(NUM_FACES):
                if state.in_deck[card]:
                    copy_record(stack[size], state)
                    assign(stack[size].deck, card)  # Whatever the shuffle picks, it is this card.
                    turn_card(stack[size], None)
                    chances[size] = chance * state.in_deck[card] / (DECK_SIZE - state.drawn)
                    size += 1
        else:
            count = list_moves(state, choices)
            goes_on = chance * budget >= 1 and size < _STACK_SIZE - 2 * NUM_FACES
            best = 0 if goes_on and count == 1 else _weigh(choices, count, weights, work)
            if goes_on:
                copy_record(stack[size], choices.afterstates[best])
                size += 1
            else:
                total += chance * choices.worths[best]
    return total


@kernel
def _choose(
    states: Array,
    levels: Choices,
    budget: int,
    stack: Array,
    chances: Array,
    weights: Array,
    work: Array,
    actions: Array,
) -> None:
    choices, below = at_level(levels, 0), at_level(levels, 1)
    for row in range(len(states)):
        count = list_moves(states[row], choices)
        best = _weigh(choices, count, weights[0], work[0])
        running, highest = contenders(choices, count, best, _MARGIN), -1.0
        if not one_action_left(choices, running) and _DECIDED < choices.worths[best] < 1 - _DECIDED:
            while running:
                place = lowest_bit(running)
                running &= running - 1
                worth = _expected_worth(
                    choices.afterstates[place], below, budget, stack, chances, weights[0], work[0]
                )
                if worth > highest:
                    best, highest = place, worth
        actions[row] = first_action(choices.plans[best])


def choose(states: Array, weights: Array, budget: int) -> Array:
    actions, stack = np.zeros(len(states), np.int64), np.zeros(_STACK_SIZE, STORMY.state)
    _choose(
        states,
        new_choices(STORMY, 2),
        budget,
        stack,
        np.zeros(_STACK_SIZE),
        weights,
        one_record(WORKSPACE),
        actions,
    )
    return actions
