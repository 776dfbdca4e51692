"""The solver's search. IT SEES THE WHOLE DECK, unless every card left is known already.

It also foresees the shuffle of each skip, which the deal fixes. It goes depth first, a room at a time, and passes over
a position only when it is sure to be lost:
- another way to play the same room beats it outright (`rooms.list_outcomes`);
- the same cards lay in the same order before, and a player at least as strong lost from there;
- health and all the potions left cannot cover the least damage that the monsters left must do.
"""

import threading
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from scoundrel_env.env import SCOUNDREL
from scoundrel_env.rules import cards_in_dungeon, may_skip, reveal, skips_keep_order, weapon_reach
from scoundrel_env.state import CARD_BIT, DECK_SIZE, MAX_TAIL, MONSTER, ROOM_SIZE, SHUFFLED_IN, WEAPON, State
from solitaire_agents.kit import Endgame, Solution
from solitaire_agents.planning.choices import (
    ANY_ACTION,
    Choices,
    actions_of,
    at_depth,
    best_of,
    first_action,
    new_choices,
)
from solitaire_agents.scoundrel.rooms import STRENGTH_BITS, at_least, list_outcomes, strength
from solitaire_core.deals import mix
from solitaire_core.intrinsics import count_bits, heed_ctrl_c, lowest_bit, scratch_copy
from solitaire_core.jit import kernel, routine, rule
from solitaire_core.types import Array, Record

UNWINNABLE, WINNABLE, UNKNOWN = range(3)
VERDICTS = ("unwinnable", "winnable", "unknown")
MAX_DEPTH = 32  # Fifteen rooms, and a skip before each.

_KEY_WORDS = 4
_LOSSES_KEPT = 7
ENTRY = np.dtype([("key", np.uint64, (_KEY_WORDS,)), ("search", np.int32), ("lost", np.int32, (_LOSSES_KEPT,))])
"""The strengths that lost from one order of the cards, and negated, any that won. A hash is never trusted."""

_RISK = np.dtype([("key", np.uint64, (_KEY_WORDS + 2,)), ("risk", np.float64), ("is_exact", np.int64)])
"""An afterstate's chance to lose, or a lower bound on it, as the expectimax has found."""
# By the number of unseen cards, where an afterstate's part of that table starts, and its size. Each tier is about ten
# times as dear as the one before, and far rarer, so no entry may evict one of a higher tier.
_RISK_TIERS = np.array([(0, 2**10)] * 3 + [(2**10, 2**17)] * 2 + [(2**10 + 2**17, 2**17)])

_COUNTERS = np.dtype([(name, np.int64) for name in ("search", "stamp", "nodes", "win_depth", "is_unfinished")])
_TABLE_BITS = 21  # 128 MiB, which is all the memory that a search takes.
_ENDGAME_TABLE_BITS = 20
_NODES_BETWEEN_PAUSES = 2**15
_NO_LIMIT = 2**62
_per_thread = threading.local()

_MONSTERS_OVER = np.array([CARD_BIT[value < MONSTER].sum() for value in range(15)])
_WEAPONS = int(CARD_BIT[WEAPON > 0].sum())
_WEAPON_VALUE_OFFSET = (_WEAPONS & -_WEAPONS).bit_length() - 1 - 2


class Prover(NamedTuple):
    by_depth: Choices
    left: Array  # at each depth, the set of choices not yet tried
    tried: Array  # at each depth, the choice being tried
    table: Array
    counters: Array  # one record of _COUNTERS
    last_rooms: Choices  # by depth, for the expectimax that calls on this search
    risks: Array


def new_prover(table_bits: int) -> Prover:
    left, tried = np.zeros((2, MAX_DEPTH), np.int64)
    table = np.zeros(2**table_bits, ENTRY)
    counters = np.zeros(1, _COUNTERS)
    by_depth = new_choices(SCOUNDREL, MAX_DEPTH)
    risks = np.zeros(_RISK_TIERS[-1].sum(), _RISK)
    return Prover(by_depth, left, tried, table, counters, new_choices(SCOUNDREL, ROOM_SIZE), risks)


@rule
def is_hopeless(after: State) -> bool:
    """Whether the monsters must kill, even if every potion heals and the best weapon left takes them all."""
    cards = after.unplayed
    weapons = cards & _WEAPONS
    best_to_come = 0
    while weapons:
        best_to_come = lowest_bit(weapons) - _WEAPON_VALUE_OFFSET
        weapons &= weapons - 1
    # Count damage in layers: each monster over `value` does one more point, unless a weapon absorbs it.
    least_damage = 0
    out_of_reach = _MONSTERS_OVER[weapon_reach(after)]
    for value in range(best_to_come, 14):
        least_damage += count_bits(cards & _MONSTERS_OVER[value] & (out_of_reach if value < after.weapon else -1))
    if not after.play_last_room:
        least_damage -= 2 * (14 - best_to_come)
    return after.health + after.potions_left <= least_damage


@rule
def promise(after: State) -> float:
    """A guess at which choice to try first. It affects speed only."""
    weapon = after.weapon * (0.3 + weapon_reach(after) / 9)
    return after.health + weapon - 0.5 * after.monsters_left + 0.7 * after.potions_left - 2.5 * after.just_skipped


@rule
def _key(after: State, remembers: bool) -> tuple[Any, Any, Any, Any]:
    """These fix every card left and its place: within one deal, or in any if at most one card is unseen."""
    first = second = third = np.uint64(0)
    for place in range(8):
        first |= np.uint64(np.uint8(after.tail[place])) << np.uint64(8 * place)
        second |= np.uint64(np.uint8(after.tail[8 + place])) << np.uint64(8 * place)
        third |= np.uint64(np.uint8(after.tail[16 + place])) << np.uint64(8 * place)
    if after.kind_of_skip == SHUFFLED_IN:  # There is no tail. The deck holds just the cards of its last shuffle.
        for card in after.deck:
            first |= np.uint64(CARD_BIT[card])
    rest = after.skips << 24 | after.drawn << 8 | after.room[0] & 255  # The room is empty just after a skip.
    if remembers and after.drawn < DECK_SIZE:
        rest |= (after.deck[after.drawn] & 255) << 16
    for place in range(MAX_TAIL, MAX_TAIL + ROOM_SIZE):
        rest = rest << 8 | after.tail[place] & 255
    return first, second, third, np.uint64(rest)


@routine
def _entry(after: State, prover: Prover, remembers: bool) -> Record:
    """The table's entry for these cards, emptied if it held others."""
    key = _key(after, remembers)
    entry = prover.table[mix(mix(key[0] ^ mix(key[3])) + key[1] + mix(key[2])) & np.uint64(len(prover.table) - 1)]
    known = entry.search == prover.counters[0].stamp
    for word in range(_KEY_WORDS):
        known &= entry.key[word] == key[word]
        entry.key[word] = key[word]
    if not known:
        entry.search = prover.counters[0].stamp
        entry.lost[:] = 0
    return entry


@rule
def _rules_of(state: State) -> int:
    rules = state.max_health << 2 | state.kind_of_skip
    for flag in (state.weapon_hits_equal, state.play_last_room, state.may_skip, state.one_potion_a_room):
        rules = rules << 1 | flag
    return rules


@routine
def recall_risk(after: State, prover: Prover) -> Record:
    """The table's entry for an afterstate, emptied if it held another. A room's moves meet the same ones again."""
    key = _key(after, False) + (np.uint64(after.unseen), np.uint64(_rules_of(after) << STRENGTH_BITS | strength(after)))  # noqa: RUF005
    slot = np.uint64(0)
    for word in key:
        slot = mix(slot + word)
    tier = min(DECK_SIZE - after.drawn, len(_RISK_TIERS) - 1)
    place = slot & np.uint64(_RISK_TIERS[tier, 1] - 1)
    entry = prover.risks[np.uint64(_RISK_TIERS[tier, 0]) + place]
    for word in range(len(key)):
        if entry.key[word] != key[word]:
            entry.key[word] = key[word]
            entry.risk = entry.is_exact = 0
    return entry


@rule
def _recall(after: State, prover: Prover, remembers: bool) -> int:
    """What is known of a position. If nothing, it is noted as lost.

    Noting that now is safe: the search cannot meet the same cards further down, and a win ends it.
    """
    entry = _entry(after, prover, remembers)
    own = strength(after)
    slot = prover.counters[0].nodes % _LOSSES_KEPT
    for place in range(_LOSSES_KEPT):
        if entry.lost[place] < 0:
            if at_least(own, -entry.lost[place]):
                return WINNABLE
        elif at_least(entry.lost[place], own):
            return UNWINNABLE
        elif at_least(own, entry.lost[place]):
            slot = place
    entry.lost[slot] = own
    return UNKNOWN


@rule
def _note_win(prover: Prover, depth: int) -> None:
    """The positions on the way to a win were not lost after all."""
    for level in range(depth):
        after = prover.by_depth.afterstates[level, prover.tried[level]]
        entry = _entry(after, prover, True)
        slot = 0
        for place in range(_LOSSES_KEPT):
            slot = place if entry.lost[place] == strength(after) else slot
        entry.lost[slot] = -strength(after)


@rule
def _begin_search(state: State, prover: Prover, remembers: bool) -> None:
    """Entries with another stamp are as good as empty. One that remembers keeps its stamp, under the same rules."""
    counters = prover.counters[0]
    if counters.search == 2**15 - 1:
        counters.search = 0
        for entry in prover.table:
            entry.search = 0
    counters.search += counters.is_unfinished or not counters.search or not remembers
    counters.stamp = counters.search << 16 | _rules_of(state)
    counters.nodes = 0
    counters.is_unfinished = True


@rule
def _expand(state: State, allowed: int, prover: Prover, depth: int) -> None:
    choices = at_depth(prover.by_depth, depth)
    count = list_outcomes(state, allowed, choices)
    for place in range(count):
        after = choices.afterstates[place]
        choices.values[place] = 1e6 + after.score if after.won else promise(after)
    prover.left[depth] = (1 << count) - 1
    prover.counters[0].nodes += 1


@rule
def _take_most_promising(prover: Prover, depth: int) -> int:
    best = best_of(at_depth(prover.by_depth, depth), prover.left[depth])
    prover.left[depth] ^= 1 << best
    prover.tried[depth] = best
    return int(best)


@routine
def prove(state: State, allowed: int, prover: Prover, max_nodes: int, remembers: bool) -> int:
    """Settle a game whose next action is one of `allowed`. After a win, the plans of `prover.tried` spell the line.

    A prover that `remembers` its earlier searches plays an endgame three times as fast, but spells only the first plan.
    """
    _begin_search(state, prover, remembers)
    depth = 0
    _expand(state, allowed, prover, depth)
    while depth >= 0:
        if not prover.left[depth]:
            depth -= 1
            continue
        after = prover.by_depth.afterstates[depth, _take_most_promising(prover, depth)]
        if after.over or is_hopeless(after):
            known = WINNABLE if after.won else UNWINNABLE
        else:
            known = _recall(after, prover, remembers) if cards_in_dungeon(after) > 1 else UNKNOWN
        if known == WINNABLE:
            _note_win(prover, depth * remembers)
            prover.counters[0].win_depth = depth
            prover.counters[0].is_unfinished = False
            return WINNABLE
        if known == UNWINNABLE:
            continue
        if prover.counters[0].nodes >= max_nodes:
            return UNKNOWN
        if prover.counters[0].nodes % _NODES_BETWEEN_PAUSES == 0:
            heed_ctrl_c()
        room = scratch_copy(after)
        reveal(room)
        depth += 1
        _expand(room, ANY_ACTION, prover, depth)
    prover.counters[0].is_unfinished = False
    return UNWINNABLE


def _prover_of_thread(table_bits: int) -> Prover:
    if not hasattr(_per_thread, "prover"):
        _per_thread.prover = cache(new_prover)
    return cast(Prover, _per_thread.prover(table_bits))


@rule
def all_known(state: State) -> bool:
    """With one card unseen, it is the one that is missing. Where skips shuffle, none may be left to come or to make."""
    if skips_keep_order(state):
        return DECK_SIZE - state.drawn <= 1
    return cards_in_dungeon(state) <= 1 and not may_skip(state)


@rule
def winning_action(state: State, allowed: int, prover: Prover) -> int:
    wins = prove(state, allowed, prover, _NO_LIMIT, True) == WINNABLE
    return first_action(prover.by_depth.plans[0, prover.tried[0]]) if wins else -1


ENDGAME = Endgame(all_known, winning_action, lambda: _prover_of_thread(_ENDGAME_TABLE_BITS))


@kernel
def _prove_first(states: Array, prover: Prover, max_nodes: int) -> int:
    return prove(states[0], ANY_ACTION, prover, max_nodes, False)


def solve(states: Array, max_nodes: int) -> Solution:
    prover = _prover_of_thread(_TABLE_BITS)
    verdict = _prove_first(states, prover, max_nodes)
    depths = np.arange(prover.counters["win_depth"][0] + 1 if verdict == WINNABLE else 0)
    line = [
        action for plan in prover.by_depth.plans[depths, prover.tried[depths]].tolist() for action in actions_of(plan)
    ]
    return Solution(VERDICTS[verdict], line, int(prover.counters["nodes"][0]))
