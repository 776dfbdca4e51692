"""Expectimax for Scoundrel: deal the next rooms many ways, play each by the network, and average.

Near the end `last_rooms` takes over, and then the solver's search, which is fair once every card left is known. The
budget is the most deals that are tried for one choice, and `last_rooms` begins at its log2 of unseen cards.
"""

from typing import Any, NamedTuple

import numpy as np

from scoundrel_env.rules import reveal, skips_keep_order
from scoundrel_env.state import DECK_SIZE, ROOM_SIZE, State
from solitaire_agents.planning.choices import (
    ANY_ACTION,
    MAX_CHOICES,
    Choices,
    at_depth,
    contenders,
    first_action,
    one_action_left,
)
from solitaire_agents.scoundrel.last_rooms import MOST_UNSEEN, is_within_reach, safest_choice
from solitaire_agents.scoundrel.rooms import list_outcomes
from solitaire_agents.scoundrel.solver import all_known, winning_action
from solitaire_agents.value.greedy import Critic, Effort, Evaluate
from solitaire_core.deals import mix, shuffle_up
from solitaire_core.intrinsics import copy_record, heed_ctrl_c, lowest_bit, scratch_copy
from solitaire_core.jit import routine, rule
from solitaire_core.types import Array

_MARGIN = 0.08  # Choices that the network puts further than this behind its best are not searched.
_BATCH = 16  # After each batch of deals, choices that are clearly behind are dropped.
_CONFIDENCE = 2.5
_SETTLED = 0.002  # A choice that cannot gain more than this is not worth more deals.
_PRIOR_DEALS = 16
_EXACT_WITHIN = ROOM_SIZE + 1


class Tally(NamedTuple):
    """The results of the deals tried so far, by choice."""

    latest: Array
    sums: Array
    deals: Array
    products: Array  # the sums of the products of two choices' results


@routine
def _value_of_deal(after: State, choices: Choices, evaluate: Evaluate, critic: Critic) -> Any:
    """Deal the next room and return its value. With few cards unseen, play on until the value is exact."""
    state = scratch_copy(after)
    rooms_left = 1 if DECK_SIZE - state.drawn > _EXACT_WITHIN else DECK_SIZE
    while not state.over:
        reveal(state)
        if all_known(state):
            return 1.0 * (winning_action(state, ANY_ACTION, critic.endgame_memory) >= 0)
        best = evaluate(choices, list_outcomes(state, ANY_ACTION, choices), critic.network, critic.work[0])
        rooms_left -= 1
        if not rooms_left:
            return choices.values[best]
        copy_record(state, choices.afterstates[best])
    return 1.0 * state.won


@rule
def _redeal(state: State, sample: int, dealt: Array) -> None:
    """Order the unseen cards in `dealt`. Samples in a row share a shuffle but start at different cards of it."""
    unseen = DECK_SIZE - state.drawn
    offsets = max(1, unseen // (ROOM_SIZE - 1))
    shuffled = scratch_copy(state)
    shuffled.shuffle = mix(state.deal + np.uint64(sample // offsets))
    for place in range(state.drawn, DECK_SIZE):
        shuffle_up(shuffled, shuffled.deck, place)
    for place in range(unseen):
        dealt[state.drawn + place] = shuffled.deck[state.drawn + (place + sample % offsets * (ROOM_SIZE - 1)) % unseen]


@rule
def _race(
    state: State,
    by_depth: Choices,
    count: int,
    running: int,
    budget: int,
    tally: Tally,
    evaluate: Evaluate,
    critic: Critic,
) -> int:
    """Try the same deals on every running choice, dropping those that fall behind. Returns the best."""
    choices = at_depth(by_depth, 0)
    below = at_depth(by_depth, 1)
    order = scratch_copy(state)
    for one in range(count):
        tally.sums[one] = tally.deals[one] = 0
        for other in range(count):
            tally.products[one, other] = 0
    best = lowest_bit(running)
    for sample in range(1, budget + 1):
        _redeal(state, sample - 1, order.deck)
        for one in range(count):
            if running >> one & 1:
                after = scratch_copy(choices.afterstates[one])
                if skips_keep_order(state):
                    after.stacked = True
                    for place in range(state.drawn, DECK_SIZE):
                        after.deck[place] = order.deck[place]
                else:  # The skips' own shuffles must differ from sample to sample too.
                    after.deal = after.shuffle = mix(state.deal + np.uint64(sample))
                tally.latest[one] = result = _value_of_deal(after, below, evaluate, critic)
                tally.sums[one] += result
                tally.deals[one] = sample
                for other in range(one + 1):
                    tally.products[one, other] += result * tally.latest[other]
                    tally.products[other, one] = tally.products[one, other]
        if sample % _BATCH and sample < budget:
            continue
        heed_ctrl_c()
        for one in range(count):
            if running >> one & 1 and _mean(tally, choices, one, sample) > _mean(tally, choices, best, sample):
                best = one
        for one in range(count):
            behind = _mean(tally, choices, best, sample) - _mean(tally, choices, one, sample)
            squares = (tally.products[one, one] - 2 * tally.products[one, best] + tally.products[best, best]) / sample
            gap = (tally.sums[best] - tally.sums[one]) / sample
            variance = squares - gap * gap
            if one != best and _CONFIDENCE * np.sqrt(max(0.0, variance) / sample) - behind < _SETTLED:
                running &= ~(1 << one)
        if one_action_left(choices, running):
            break
    for one in range(count):
        choices.values[one] = _mean(tally, choices, one, tally.deals[one])
    return int(best)


@rule
def _mean(tally: Tally, choices: Choices, place: int, samples: int) -> Any:
    """The average result, with the network's own estimate counted as a few deals."""
    return (tally.sums[place] + _PRIOR_DEALS * choices.values[place]) / (samples + _PRIOR_DEALS)


@rule
def choose(
    state: State, allowed: int, effort: Effort, by_depth: Choices, evaluate: Evaluate, critic: Critic
) -> tuple[int, int]:
    is_known = all_known(state)
    action = winning_action(state, allowed, critic.endgame_memory) if is_known else -1
    if action >= 0:
        return action, 0
    choices = at_depth(by_depth, 0)
    count = list_outcomes(state, allowed, choices)
    best = evaluate(choices, count, critic.network, critic.work[0])
    running = contenders(choices, count, best, _MARGIN)
    if is_within_reach(state, min(int(np.ceil(np.log2(effort.budget))), MOST_UNSEEN)):
        if effort.rates_all or not one_action_left(choices, (1 << count) - 1):
            best = safest_choice(choices, 0, count, 1.0, effort.rates_all, evaluate, critic)
    elif not is_known and not one_action_left(choices, running):
        best = _race(state, by_depth, count, running, effort.budget, effort.scratch, evaluate, critic)
    return first_action(choices.plans[best]), 0 if is_known else count


def new_tally() -> Tally:
    latest, sums, deals = np.zeros((3, MAX_CHOICES))
    return Tally(latest, sums, deals, np.zeros((MAX_CHOICES, MAX_CHOICES)))
