"""The `one_hot` observation: `with_rules`, and then the same facts in forms that a network learns from sooner."""

import numpy as np

from scoundrel_env.observation import WITH_RULES, observe_with_rules
from scoundrel_env.rules import weapon_reach
from scoundrel_env.state import (
    DECK_SIZE,
    KIND,
    MONSTER,
    MONSTER_KINDS,
    NO_CARD,
    NUM_KINDS,
    POTION,
    SPADES,
    WEAPON,
    State,
)
from solitaire_core.authoring import Field, Layout, Record, block_writer, rule, thermometer, write_bits

_HEALTH = 30
_UNSEEN = 16
_DEPTHS = 16
_NEXT_DRAW = 3
_VALUE_UNIT = 8
_ROLE = ((WEAPON > 0) + 2 * (POTION > 0)).astype(np.uint8)
_VALUE = ((MONSTER + WEAPON + POTION) / _VALUE_UNIT).astype(np.float32)
_IN_ROOM, _IS_UNSEEN, _SKIPPED, _NEXT = np.arange(4, dtype=np.uint8)  # a kind's block
_BLOCK = (4 * KIND).astype(np.uint8)
_SPREAD = np.array([sum((kinds >> kind & 1) << 4 * kind for kind in range(8)) for kinds in range(256)])
_write_kinds = block_writer(16 * 4)

LAYOUT = Layout(
    *WITH_RULES.fields,
    Field(
        "cards",
        NUM_KINDS * 4,
        "by kind, as in `room_counts`: its copies in the room, unseen, skipped, and skipped among the next three",
        high=2,
    ),
    Field("health_over", _HEALTH, "thermometer: health is over 0, 1, ..."),
    Field("weapon_over", 9, "thermometer: the weapon's value is over 1, 2, ..."),
    Field("reach_over", 13, "thermometer: the weapon may take a monster over 1, 2, ..."),
    Field("unseen_over", _UNSEEN, "thermometer: more than 0, 1, ... cards are unseen"),
    Field(
        "returning",
        _DEPTHS * 3,
        "by depth from the top of the dungeon: a skipped card's value as a monster, a weapon and a potion",
        high=14,
        unit=_VALUE_UNIT,
    ),
)


@rule
def _as_unseen(kinds: int) -> int:
    """The first 16 of a set of kinds, each as a bit of its block. A loop over the kinds is a third slower in all."""
    return int((_SPREAD[kinds & 255] | _SPREAD[kinds >> 8 & 255] << 32) << int(_IS_UNSEEN))


@rule
def observe(state: State, seen: Record) -> None:
    observe_with_rules(state, seen)
    unseen = DECK_SIZE - state.drawn
    write_bits(seen.health_over, thermometer(state.health, _HEALTH))
    write_bits(seen.weapon_over, thermometer(state.weapon - 1, 9))
    write_bits(seen.reach_over, thermometer(weapon_reach(state) - 1, 13))
    write_bits(seen.unseen_over, thermometer(unseen, _UNSEEN))
    write_bits(seen.returning, 0)
    kinds = state.unseen >> SPADES
    _write_kinds(seen.cards[:64], 0, _as_unseen(kinds), _as_unseen(state.unseen & MONSTER_KINDS))
    _write_kinds(seen.cards[60:], 0, _as_unseen(kinds >> 15), 0)
    for card in state.room:
        seen.cards[_BLOCK[card & 63] + _IN_ROOM] += np.float32(card != NO_CARD)
    for depth in range(unseen, unseen + state.tail_size):
        card = state.tail[np.uint8(depth - unseen)] & 63
        seen.cards[_BLOCK[card] + _SKIPPED] += np.float32(1)
        if depth < _DEPTHS:
            seen.cards[_BLOCK[card] + _NEXT] += np.float32(depth < _NEXT_DRAW)
            seen.returning[3 * depth + _ROLE[card]] = _VALUE[card]
