"""Scoundrel's cards, actions, options and state record."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from solitaire_core.authoring import (
    Array,
    Bits,
    Flag,
    GameState,
    InputError,
    Int8,
    Int16,
    Options,
    Record,
    card_name,
    check_choice,
    check_flag,
    check_whole,
    read_deck,
)

# Actions. Each of the first four is the start of a run, by value from 2 up.
BAREHANDED = 0
WITH_WEAPON = 13
EQUIP = 26
DRINK = 35
SKIP = 44
ACTION_NAMES = (
    *(f"fight {value} {means}" for means in ("barehanded", "with weapon") for value in range(2, 15)),
    *(f"{verb} {value}" for verb in ("equip", "drink") for value in range(2, 11)),
    "skip",
)
NUM_ACTIONS = len(ACTION_NAMES)

ROOM_SIZE = 4
MAX_TAIL = 24  # By the sixth skip, the unseen cards have all but run out. A skip adds four until the deal.
STRONGEST = 14
NO_WEAPON, FRESH = 0, 15  # Values of `last_slain`: under every monster, and over every monster.
NO_CAP = 1000
KINDS_OF_SKIP = ("in_order", "shuffled", "shuffled_in")
IN_ORDER, SHUFFLED, SHUFFLED_IN = range(3)

# A card is twice its value, plus one for spades and hearts, and negative for a monster. Zero is no card.
NO_CARD = 0
_SUITS = {"C": (-1, 0, 14), "S": (-1, 1, 14), "D": (1, 0, 10), "H": (1, 1, 10)}
CARD_NAMES = {
    sign * (2 * value + odd): card_name(value, suit)
    for suit, (sign, odd, highest) in _SUITS.items()
    for value in range(2, highest + 1)
}
CARDS_BY_NAME = {name: card for card, name in CARD_NAMES.items()}
NEW_DECK = np.array(list(CARD_NAMES), np.int8)
DECK_SIZE = len(NEW_DECK)


def _by_card(suits: str, entry: Callable[[int], int], dtype: Any = np.int8) -> Array:
    """A table indexed by card, holding `entry(value)` for these suits. Monsters index it from the end."""
    table = np.zeros(64, dtype)
    for card, name in CARD_NAMES.items():
        if name[-1] in suits:
            table[card] = entry(abs(card) // 2)
    return table


MONSTER, WEAPON, POTION = (_by_card(suits, int) for suits in ("CS", "D", "H"))
"""A card's value in that role, or 0."""

NUM_KINDS = 31
KIND = _by_card("CS", lambda v: v - 2) + _by_card("D", lambda v: v + 11) + _by_card("H", lambda v: v + 20)
"""Cards that play alike share a kind: 13 of monsters, then 9 of weapons, then 9 of potions."""
CARD_PLAYED = np.array([*NEW_DECK[:WITH_WEAPON], *NEW_DECK[:WITH_WEAPON], *NEW_DECK[EQUIP:]])
TWIN_PLAYED = np.array([*NEW_DECK[WITH_WEAPON:EQUIP], *NEW_DECK[WITH_WEAPON:]])
"""The cards that each action but the skip names: a club and a spade for a fight, or else one card twice."""
VALUE_PLAYED = np.abs(CARD_PLAYED) // 2

# Sets of cards follow the new deck's order, which puts each card but the spades at its own action's bit.
SPADES = 13
MONSTER_KINDS = (1 << 13) - 1
WEAPONS_AND_POTIONS = (1 << SKIP) - (1 << EQUIP)
MONSTERS_UNDER = np.array([((1 << value) - 1) >> 2 & MONSTER_KINDS for value in range(FRESH + 2)])
CARD_BIT = np.zeros(64, np.int64)
CARD_BIT[NEW_DECK] = 1 << np.arange(DECK_SIZE, dtype=np.int64)

ALL_MONSTERS = int(MONSTER.sum())
ALL_WEAPONS = int(WEAPON.sum())
ALL_POTIONS = int(POTION.sum())
MAX_HEALTH = 100 + ALL_POTIONS


class State(GameState):
    unseen: Bits  # the cards never yet dealt or shuffled back in, as a set of CARD_BIT
    in_room: Bits
    unplayed: Bits  # unseen, in the room or skipped
    room: Annotated[Array, np.int8, ROOM_SIZE]
    # The skipped cards, first to come up first. A shuffled room stands in the new deck's order, and is shuffled as
    # it is drawn, so this never holds more than the player knows.
    tail: Annotated[Array, np.int8, MAX_TAIL + ROOM_SIZE]
    deck: Annotated[Array, np.int8, DECK_SIZE]  # from `drawn` on, the unseen cards, shuffled as they are drawn
    health: Int16
    weapon: Int16
    last_slain: Int16
    potion_used: Int8
    just_skipped: Int8
    room_size: Int16
    monsters_left: Int16  # the total value of monsters not yet fought
    weapons_left: Int8
    potions_left: Int8
    max_health: Int16
    tail_size: Int8
    drawn: Int8
    last_potion: Int8  # the value of the last card played, if it was its room's first potion
    dealing: Flag  # the room is only partly dealt
    stacked: Flag  # the user gave the deck's order, so it is not shuffled
    start_health: Int8
    weapon_hits_equal: Flag
    play_last_room: Flag
    may_skip: Flag
    one_potion_a_room: Flag
    kind_of_skip: Int8
    skips: Int8  # those that shuffled


HOUSE_RULES = {"skipped": "in_order", "may_skip": True, "one_potion_a_room": True}
DEFAULT_OPTIONS = {
    "weapon_hits_equal": False,
    "max_health": None,
    "start_health": 20,
    "play_last_room": True,
    **HOUSE_RULES,
}


def configure(state: Record, options: Options) -> None:
    start = check_whole("start_health", options["start_health"], 1, 100)
    cap = options["max_health"]
    cap = NO_CAP if cap is None else check_whole("max_health", cap, 1, NO_CAP)
    if start > cap:
        raise InputError(f"start_health ({start}) may not be above max_health ({cap}).")
    state["start_health"] = start
    state["max_health"] = cap
    for name in ("weapon_hits_equal", "play_last_room", "may_skip", "one_potion_a_room"):
        state[name] = check_flag(name, options[name])
    state["kind_of_skip"] = KINDS_OF_SKIP.index(check_choice("value of skipped", options["skipped"], KINDS_OF_SKIP))


def deck_shuffled_by(state: Record) -> str | None:
    return None if state["kind_of_skip"] == IN_ORDER else f"skipped={KINDS_OF_SKIP[state['kind_of_skip']]}"


def stack_deck(state: Record, deck: Any) -> None:
    state["deck"] = [CARDS_BY_NAME[name] for name in read_deck(deck, list(CARDS_BY_NAME))]
    state["stacked"] = True
