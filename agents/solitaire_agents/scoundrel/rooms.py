"""The ways to play the rest of a room, without those that another way dominates."""

import numpy as np

from scoundrel_env.rules import cards_due, cards_in_dungeon, legal_actions, move, reveal
from scoundrel_env.state import KIND, ROOM_SIZE, SKIP, State
from solitaire_agents.planning.choices import MAX_CHOICES, Choices, extend_plan
from solitaire_core.intrinsics import copy_record, lowest_bit, scratch_copy
from solitaire_core.jit import routine, rule

_GUARDS = 1 << 9 | 1 << 14 | 1 << 19
STRENGTH_BITS = 20


@rule
def strength(state: State) -> int:
    """Health, weapon and last victim in one number, with a spare bit above each for `at_least`."""
    return max(0, state.health) | state.weapon << 10 | state.last_slain << 15


@rule
def at_least(one: int, other: int) -> bool:
    """Whether one strength matches another in all three parts. It can then copy any play of the other."""
    return ((one | _GUARDS) - other) & _GUARDS == _GUARDS


@rule
def _summary(state: State) -> int:
    """The kinds of card left in the room, above the strength."""
    kinds = state.room_size + 0
    for place in range(ROOM_SIZE - 1):
        kinds = kinds << 5 | KIND[state.room[place]]
    return kinds << STRENGTH_BITS | strength(state)


@rule
def _keep(state: State, plan: int, choices: Choices, start: int, count: int, prunes: bool) -> int:
    """Add an outcome to the `count` from `start` on, unless one equals or beats it. Drop those it beats."""
    summary = _summary(state)
    beaten = False
    beats = 0
    for place in range(count):
        other = choices.summaries[np.uint64(start + place)]
        comparable = (other ^ summary) >> (STRENGTH_BITS if prunes else 0) == 0
        beaten |= comparable & at_least(other, summary)
        beats |= (comparable & at_least(summary, other)) << place
    if beaten:
        return count
    slot = start + count
    if beats:
        slot = start + lowest_bit(beats)
        beats &= beats - 1
    else:
        count += 1
    copy_record(choices.afterstates[slot], state)
    choices.plans[slot] = plan
    choices.summaries[slot] = summary
    while beats:  # Rare: it beats several. The last outcome fills each further gap.
        count -= 1
        if not beats >> count & 1:
            gap = start + lowest_bit(beats)
            last = start + count
            copy_record(choices.afterstates[gap], choices.afterstates[last])
            choices.plans[gap] = choices.plans[last]
            choices.summaries[gap] = choices.summaries[last]
            beats &= beats - 1
        beats &= ~(1 << count)
    return count


@rule
def list_outcomes(state: State, allowed: int, choices: Choices) -> int:
    """List the undominated ways to survive the room, then the skip. With neither, list one fatal move."""
    return _list(state, allowed, choices, True)


@rule
def list_all_outcomes(state: State, allowed: int, choices: Choices) -> int:
    """The same with the dominated ways too, for one allowed action."""
    return _list(state, allowed, choices, False)


@routine
def _list(state: State, allowed: int, choices: Choices, prunes: bool) -> int:
    to_play = state.room_size - (cards_in_dungeon(state) > 0)
    # Each card played moves the outcomes to the other half of the list. They end in the first.
    source = MAX_CHOICES * (to_play % 2)
    copy_record(choices.afterstates[source], state)
    choices.plans[source] = 0
    count = 1
    for played in range(to_play):
        target = MAX_CHOICES - source
        kept = 0
        for place in range(source, source + count):
            actions = legal_actions(choices.afterstates[place]) & ~(1 << SKIP) & (-1 if played else allowed)
            while actions:
                action = lowest_bit(actions)
                actions &= actions - 1
                after = scratch_copy(choices.afterstates[place])
                move(after, action)
                if after.health > 0:
                    kept = _keep(
                        after, extend_plan(choices.plans[place], played, action), choices, target, kept, prunes
                    )
        source = target
        count = kept

    if cards_in_dungeon(state) == 1 and not state.play_last_room:
        for place in range(count):
            reveal(choices.afterstates[place])  # Dealing the last room wins, whatever it holds.
    first_actions = legal_actions(state) & allowed
    may_skip = first_actions >> SKIP & 1
    if may_skip or count == 0:
        action = SKIP if may_skip else lowest_bit(first_actions)
        copy_record(choices.afterstates[count], state)
        choices.plans[count] = 0
        _play_out(choices, count, action)
        choices.summaries[count] = -1 - may_skip
        count += 1
    return count


@rule
def _play_out(choices: Choices, place: int, action: int) -> None:
    """Play `action`, then any cards, until the room or the game is over."""
    state = choices.afterstates[place]
    for played in range(ROOM_SIZE):
        move(state, action)
        choices.plans[place] = extend_plan(choices.plans[place], played, action)
        if state.over or cards_due(state):
            return
        action = lowest_bit(legal_actions(state))
