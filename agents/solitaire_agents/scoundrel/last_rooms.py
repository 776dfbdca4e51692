"""Expectimax to the end of the game, over every set of cards that the last unseen rooms can hold.

It is fair: each choice is made before the next room shows. The order of a room's cards matters only if it is skipped,
so only the skip is tried in every order. The network just says what to try first, for here it can be far out.
"""

import numpy as np

from scoundrel_env.rules import lay_out, reveal, skips_keep_order
from scoundrel_env.state import DECK_SIZE, ROOM_SIZE, SKIP, State
from solitaire_agents.planning.choices import ANY_ACTION, Choices, at_depth, best_of, first_action
from solitaire_agents.scoundrel.rooms import list_outcomes
from solitaire_agents.scoundrel.solver import all_known, is_hopeless, recall_risk, winning_action
from solitaire_agents.value.greedy import Critic, Evaluate
from solitaire_core.intrinsics import count_bits, heed_ctrl_c, scratch_copy
from solitaire_core.jit import routine, rule

MOST_UNSEEN = 9  # Each further card takes about ten times as long.
_EPSILON = 1e-9
_SKIP_HANDICAP = 0.3  # Of two safe choices, the skip takes six times as long to prove.
_ORDERS = np.array([1, 1, 2, 6])  # of the cards drawn into a room that may be skipped


@rule
def _deal_room(state: State, room: int, order: int) -> None:
    """Deal this set of unseen cards, in the permutation with that number."""
    size = count_bits(room)
    lay_out(room, state.deck, state.drawn)
    lay_out(state.unseen & ~room, state.deck, state.drawn + size)
    for place in range(size):
        top = state.drawn + place
        other = top + order % (size - place)
        order //= size - place
        state.deck[top], state.deck[other] = state.deck[other], state.deck[top]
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
    prover = critic.endgame_memory
    below = at_depth(prover.last_rooms, depth)
    left = (1 << count) - 1
    best = best_of(choices, left)
    least_risk = limit
    prunes = depth > 0 or not rates_all
    while left and (least_risk > _EPSILON or not prunes):
        place = best_of(choices, left)
        left ^= 1 << place
        after = choices.afterstates[place]
        unseen = DECK_SIZE - after.drawn
        drawn = min(unseen, ROOM_SIZE - after.room_size)
        orders = _ORDERS[drawn] if after.may_skip and not after.just_skipped else 1
        ways = _ways_to_draw(unseen, drawn) * orders
        bound = ways * (least_risk if prunes else 1.0)
        known = recall_risk(after, prover)
        is_settled = after.over or known.is_exact or known.risk * ways > bound - _EPSILON or is_hopeless(after)
        losses = ways * (known.risk if known.is_exact and not after.over else 1.0 * (is_settled and not after.won))
        room = 0
        # Sets come in order of their bits, so monsters first, and a poor choice is soon found out.
        while not is_settled and room != after.unseen and losses < bound - _EPSILON:
            room = (room - after.unseen) & after.unseen
            allowed = ANY_ACTION
            risk_of_playing = 1.0
            for order in range(orders if count_bits(room) == drawn else 0):
                state = scratch_copy(after)
                _deal_room(state, room, order)
                action = -1
                if state.over:
                    risk = 1.0 * (not state.won)
                elif all_known(state):
                    if orders > 1 and order == 0:  # One win without the skip holds in every order.
                        action = winning_action(state, ~(1 << SKIP), prover)
                        allowed = 1 << SKIP if action < 0 else allowed
                    if action < 0:
                        action = winning_action(state, allowed, prover)
                    risk = 1.0 * (action < 0)
                else:
                    listed = list_outcomes(state, allowed, below)
                    if listed > 1:
                        evaluate(below, listed, critic.network, critic.work[0])
                        below.values[listed - 1] -= _SKIP_HANDICAP * (first_action(below.plans[listed - 1]) == SKIP)
                    next_limit = min(risk_of_playing, bound - losses)
                    reply = safest_choice(below, depth + 1, listed, next_limit, rates_all, evaluate, critic)
                    action = first_action(below.plans[reply])
                    risk = 1 - below.values[reply]
                if action != SKIP and allowed == ANY_ACTION:  # No order changes that, so only the skip is left to try.
                    risk_of_playing = risk
                    allowed = 1 << SKIP
                losses += min(risk, risk_of_playing)
                if risk_of_playing < _EPSILON or losses > bound - _EPSILON:
                    break
        if not is_settled:
            known = recall_risk(after, prover)
            known.is_exact = losses < bound - _EPSILON
            known.risk = min(losses, bound) / ways
        choices.values[place] = 1 - min(losses, bound) / ways
        if losses / ways < least_risk - 1000 * _EPSILON:
            best = place
            least_risk = losses / ways
        if unseen > 2:
            heed_ctrl_c()
    return best


@rule
def is_within_reach(state: State, most_unseen: int) -> bool:
    """Under a skip that shuffles, the unseen cards are not all that is hidden."""
    return skips_keep_order(state) and not all_known(state) and DECK_SIZE - state.drawn <= most_unseen


@rule
def refine(state: State, choices: Choices, count: int, best: int, evaluate: Evaluate, critic: Critic) -> int:
    """As much of this search as the critic has time for."""
    if is_within_reach(state, critic.reach):
        best = safest_choice(choices, 0, count, 1.0, False, evaluate, critic)
        for place in range(count):
            if place != best:  # It was given up part of the way, so no tie-break may bring it back.
                choices.values[place] = -1
    return best
