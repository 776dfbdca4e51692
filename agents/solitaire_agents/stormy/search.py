"""Expectimax for Stormy: average over every card that can be drawn next, and play each by the network.

The deck is shuffled anew every round, so there is no endgame in which all is known. A line of play is followed
through another draw while its probability is at least 1 / budget.
"""

from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.planning.choices import (
    ANY_ACTION,
    Choices,
    at_depth,
    best_of,
    contenders,
    final_value,
    first_action,
    one_action_left,
    single_moves,
)
from solitaire_agents.value.greedy import TIE_BREAK, Critic, Effort, Evaluate, chooser
from solitaire_core.intrinsics import copy_record, heed_ctrl_c, scratch_copy
from solitaire_core.jit import routine, rule
from solitaire_core.types import Array
from stormy_env.env import STORMY
from stormy_env.rules import turn
from stormy_env.state import DECK_SIZE, DRAW, NUM_FACES, State

# A choice further than this behind the best is dropped: by the network's word, and after each search.
_FIRST_MARGIN = 0.025
_LATER_MARGIN = 0.002
_DEEPENING = 20  # About one more draw.
_DECIDED = 0.002  # Games this close to won or lost are not searched.
_NODES_BETWEEN_PAUSES = 2**14
_STACK_SIZE = 4096
_list_moves = single_moves(STORMY)
_guided_choice = chooser(STORMY)


class Lines(NamedTuple):
    """The lines of play still to follow."""

    stack: Array
    probabilities: Array


@routine
def _expected_value(
    after: State, choices: Choices, budget: int, lines: Lines, evaluate: Evaluate, critic: Critic
) -> Any:
    """Sum the network's estimates over the ends of all lines from `after`, each by its probability."""
    stack, chances = lines
    copy_record(stack[0], after)
    chances[0] = 1.0
    size = 1
    total = 0.0
    nodes = 0
    while size:
        if nodes % _NODES_BETWEEN_PAUSES == 0:
            heed_ctrl_c()
        size -= 1
        nodes += 1
        state = scratch_copy(stack[size])
        chance = chances[size]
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
            expands = chance * budget >= 1 and size < _STACK_SIZE - 2 * NUM_FACES
            best = 0 if expands and count == 1 else evaluate(choices, count, critic.network, critic.work[0])
            if expands:
                copy_record(stack[size], choices.afterstates[best])
                size += 1
            else:
                total += chance * choices.values[best]
    return total


@rule
def choose(
    state: State, allowed: int, effort: Effort, by_depth: Choices, evaluate: Evaluate, critic: Critic
) -> tuple[int, int]:
    """First one draw ahead for every plausible choice, then further for those still close."""
    choices = at_depth(by_depth, 0)
    below = at_depth(by_depth, 1)
    count = _list_moves(state, allowed, choices)
    evaluate(choices, count, critic.network, critic.work[0])
    best = _guided_choice(choices, count, TIE_BREAK)
    running = (1 << count) - 1
    reach = 1
    margin = _FIRST_MARGIN
    while _DECIDED < choices.values[best] < 1 - _DECIDED:
        running &= contenders(choices, count, best, margin)
        if one_action_left(choices, running):
            break
        for place in range(count):
            if running >> place & 1:
                after = choices.afterstates[place]
                choices.values[place] = _expected_value(after, below, reach, effort.scratch, evaluate, critic)
        best = best_of(choices, running)
        if reach == effort.budget:
            break
        reach = min(effort.budget, reach * _DEEPENING)
        margin = _LATER_MARGIN
    return first_action(choices.plans[best]), count


def new_lines() -> Lines:
    return Lines(np.zeros(_STACK_SIZE, STORMY.state), np.zeros(_STACK_SIZE))
