"""Expectimax to the end of the game, over every set of cards that the last unseen rooms can hold.

It is fair: each choice is made before the next room shows. It tries one order of each set; order matters only if that
room is skipped. The network just says what to try first, for here it can be wrong by tens of points.
"""

import numpy as np

from scoundrel_env.rules import reveal, skips_keep_order
from scoundrel_env.state import DECK_SIZE, NEW_DECK, ROOM_SIZE, State
from solitaire_agents.planning.choices import ANY_ACTION, Choices, at_depth, best_of
from solitaire_agents.scoundrel.rooms import list_outcomes
from solitaire_agents.scoundrel.solver import all_known, is_hopeless, winning_action
from solitaire_agents.value.greedy import Critic, Evaluate
from solitaire_core.deals import mix
from solitaire_core.intrinsics import count_bits, heed_ctrl_c, lowest_bit, scratch_copy
from solitaire_core.jit import routine, rule

MOST_UNSEEN = 9  # Each further card takes about ten times as long.
_MOST_UNSEEN_FOR_VALUE = 5
_HAIR = 1e-9


@rule
def _deal_room(state: State, room: int) -> None:
    """Deal this set of unseen cards, in an order that depends on the set alone."""
    size, rest = count_bits(room), state.unseen & ~room
    turns = np.int64(mix(np.uint64(room)) % np.uint64(size))
    for place in range(size):
        state.deck[state.drawn + (place + turns) % size] = NEW_DECK[lowest_bit(room)]
        room &= room - 1
    for place in range(state.drawn + size, DECK_SIZE):
        state.deck[place] = NEW_DECK[lowest_bit(rest)]
        rest &= rest - 1
    state.stacked = True
    reveal(state)


@rule
def _ways_to_draw(unseen: int, drawn: int) -> int:
    ways = 1
    for card in range(drawn):
        ways = ways * (unseen - card) // (card + 1)
    return ways


@routine
def safest_choice(
    choices: Choices, depth: int, count: int, limit: float, rates_all: bool, evaluate: Evaluate, critic: Critic
) -> int:
    """The place of the best of the choices, which lie `depth` rooms down. Its value becomes its true chance to win.

    A choice is given up once it risks `limit`, or as much as the best so far; with `rates_all`, not at depth 0.
    """
    below = at_depth(critic.endgame_memory.last_rooms, depth)
    best, least, left = best_of(choices, (1 << count) - 1), limit, (1 << count) - 1
    prunes = depth > 0 or not rates_all
    while left and (least > _HAIR or not prunes):
        place = best_of(choices, left)
        left ^= 1 << place
        after = choices.afterstates[place]
        unseen = DECK_SIZE - after.drawn
        drawn = min(unseen, ROOM_SIZE - after.room_size)
        ways = _ways_to_draw(unseen, drawn)
        bearable = ways * (least if prunes else 1.0)
        losses, room = 1.0 * ways * (not after.won and (after.over or is_hopeless(after))), 0
        # Sets come in order of their bits, so monsters first, and a poor choice is soon found out.
        while not after.won and room != after.unseen and losses < bearable - _HAIR:
            room = (room - after.unseen) & after.unseen
            if count_bits(room) == drawn:
                state = scratch_copy(after)
                _deal_room(state, room)
                if state.over or all_known(state):
                    losses += not state.won and winning_action(state, ANY_ACTION, critic.endgame_memory) < 0
                else:
                    listed = list_outcomes(state, ANY_ACTION, below)
                    evaluate(below, listed, critic.network, critic.work[0])
                    still_bearable = min(1.0, bearable - losses)
                    reply = safest_choice(below, depth + 1, listed, still_bearable, rates_all, evaluate, critic)
                    losses += 1 - below.values[reply]
        choices.values[place] = 1 - losses / ways
        if losses / ways < least - 1000 * _HAIR:
            best, least = place, losses / ways
        heed_ctrl_c()
    return best


@rule
def is_within_reach(state: State, most_unseen: int) -> bool:
    """Under a skip that shuffles, the unseen cards are not all that is hidden."""
    return skips_keep_order(state) and not all_known(state) and DECK_SIZE - state.drawn <= most_unseen


@rule
def sharpen(state: State, choices: Choices, count: int, best: int, evaluate: Evaluate, critic: Critic) -> int:
    """As much of this search as `value` has time for."""
    if is_within_reach(state, _MOST_UNSEEN_FOR_VALUE):
        best = safest_choice(choices, 0, count, 1.0, False, evaluate, critic)
        for place in range(count):
            if place != best:  # It was given up part of the way, so no tie-break may bring it back.
                choices.values[place] = -1
    return best
