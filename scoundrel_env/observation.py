"""What a Scoundrel player knows: as numbers, and turned back into a state."""

from typing import Any

import numpy as np

from scoundrel_env.rules import cards_in_dungeon, take_top_card
from scoundrel_env.state import (
    ALL_MONSTERS,
    ALL_POTIONS,
    ALL_WEAPONS,
    CARD_BIT,
    DECK_SIZE,
    FRESH,
    MAX_HEALTH,
    MAX_TAIL,
    MONSTER,
    MONSTER_KINDS,
    NEW_DECK,
    NO_CAP,
    NUM_KINDS,
    POTION,
    ROOM_SIZE,
    SHUFFLED,
    SHUFFLED_IN,
    SPADES,
    WEAPON,
    State,
)
from solitaire_core.authoring import (
    Array,
    Field,
    Layout,
    Record,
    count_bits,
    rule,
    scaled,
    scratch_copy,
    whole,
    write_bits,
    write_counts,
    write_scaled,
)

# Powers of two, so that every float is exact.
VALUE_UNIT = 4
CARD_UNIT = 32
TOTAL_UNIT = 16
MONSTERS_UNIT = 64
_CODES = {"low": int(NEW_DECK.min()), "high": int(NEW_DECK.max()), "unit": CARD_UNIT}

LAYOUT = Layout(
    Field("health", 1, "health", low=-13, high=MAX_HEALTH, unit=VALUE_UNIT),
    Field("weapon", 1, "the weapon's value; 0 without one", high=10, unit=VALUE_UNIT),
    Field("last_slain", 1, "the weapon's last victim; 15 if fresh, 0 without one", high=FRESH, unit=VALUE_UNIT),
    Field("potion_used", 1, "a potion has been played in this room"),
    Field("just_skipped", 1, "the last move was a skip"),
    Field("room_size", 1, "cards in the room", high=ROOM_SIZE, unit=2),
    Field("monsters_left", 1, "total value of monsters not yet fought", high=ALL_MONSTERS, unit=MONSTERS_UNIT),
    Field("weapons_left", 1, "total value of weapons not yet taken", high=ALL_WEAPONS, unit=TOTAL_UNIT),
    Field("potions_left", 1, "total value of potions not yet played", high=ALL_POTIONS, unit=TOTAL_UNIT),
    Field("room_counts", NUM_KINDS, "in the room: monsters 2-14, weapons 2-10, potions 2-10", high=2),
    Field("room", ROOM_SIZE, "the room in order, as card codes", **_CODES),
    Field("skipped", MAX_TAIL, "the skipped cards under the dungeon, first to come up first, as card codes", **_CODES),
    Field("unplayed", DECK_SIZE, "the card is not yet played: clubs 2-A, spades 2-A, diamonds 2-10, hearts 2-10"),
)
_REMEMBERED = ("monsters_left", "weapons_left", "potions_left", "skipped", "unplayed")
_TABLE = Layout(
    *(field for field in LAYOUT.fields if field.name not in _REMEMBERED),
    Field("cards_in_dungeon", 1, "cards in the dungeon", high=DECK_SIZE, unit=TOTAL_UNIT),
)
_WITH_OPTIONS = Layout(
    *LAYOUT.fields,
    Field("weapon_hits_equal", 1, "the rule option"),
    Field("max_health", 1, "the rule option; 0 without a cap", high=NO_CAP, unit=TOTAL_UNIT),
    Field("start_health", 1, "the rule option", high=100, unit=TOTAL_UNIT),
    Field("play_last_room", 1, "the rule option"),
)
WITH_RULES = Layout(
    *_WITH_OPTIONS.fields,
    Field("may_skip", 1, "the rule option"),
    Field("one_potion_a_room", 1, "the rule option"),
    Field("skipped_shuffled", 1, "the rule option `skipped` is `shuffled`"),
    Field("skipped_shuffled_in", 1, "the rule option `skipped` is `shuffled_in`"),
)
HIDDEN_ORDER = Field("hidden_order", DECK_SIZE - ROOM_SIZE, "the unseen cards, top first, as card codes", **_CODES)


@rule
def _observe_hero_and_room(state: State, seen: Record) -> None:
    seen.health = scaled(state.health, VALUE_UNIT)
    seen.weapon = scaled(state.weapon, VALUE_UNIT)
    seen.last_slain = scaled(state.last_slain, VALUE_UNIT)
    seen.potion_used = state.potion_used
    seen.just_skipped = state.just_skipped
    seen.room_size = scaled(state.room_size, 2)
    write_counts(seen.room_counts, state.in_room >> SPADES, state.in_room & MONSTER_KINDS)  # clubs join spades
    write_scaled(seen.room, state.room, CARD_UNIT)


@rule
def observe(state: State, seen: Record) -> None:
    _observe_hero_and_room(state, seen)
    seen.monsters_left = scaled(state.monsters_left, MONSTERS_UNIT)
    seen.weapons_left = scaled(state.weapons_left, TOTAL_UNIT)
    seen.potions_left = scaled(state.potions_left, TOTAL_UNIT)
    write_scaled(seen.skipped, state.tail, CARD_UNIT)
    write_bits(seen.unplayed, state.unplayed)
    if state.tail_size > MAX_TAIL:  # Only in an afterstate, whose room has its last two places free.
        seen.room[2] = state.tail[MAX_TAIL] / CARD_UNIT
        seen.room[3] = state.tail[MAX_TAIL + 1] / CARD_UNIT


@rule
def observe_table(state: State, seen: Record) -> None:
    _observe_hero_and_room(state, seen)
    seen.cards_in_dungeon = cards_in_dungeon(state) / TOTAL_UNIT


@rule
def observe_with_options(state: State, seen: Record) -> None:
    observe(state, seen)
    seen.weapon_hits_equal = state.weapon_hits_equal
    seen.play_last_room = state.play_last_room
    seen.max_health = scaled(state.max_health * (state.max_health != NO_CAP), TOTAL_UNIT)
    seen.start_health = scaled(state.start_health, TOTAL_UNIT)


@rule
def observe_with_rules(state: State, seen: Record) -> None:
    observe_with_options(state, seen)
    seen.may_skip = state.may_skip
    seen.one_potion_a_room = state.one_potion_a_room
    seen.skipped_shuffled = state.kind_of_skip == SHUFFLED
    seen.skipped_shuffled_in = state.kind_of_skip == SHUFFLED_IN


OTHER_OBSERVATIONS = {
    "with_options": (_WITH_OPTIONS, observe_with_options),
    "with_rules": (WITH_RULES, observe_with_rules),
    "table": (_TABLE, observe_table),
}


@rule
def observe_hidden_order(state: State, seen: Record) -> None:
    future = scratch_copy(state)
    seen.hidden_order[:] = 0
    hidden = cards_in_dungeon(state) if state.kind_of_skip == SHUFFLED else DECK_SIZE - state.drawn
    for place in range(min(len(seen.hidden_order), hidden)):
        seen.hidden_order[place] = take_top_card(future) / CARD_UNIT


@rule
def _read_cards(codes: Array, cards: Array) -> tuple[int, int]:
    """Fill `cards` up to the first code that is no card. Returns how many there are, and their set."""
    found = 0
    for place in range(len(codes)):
        card = whole(codes[place], CARD_UNIT, -32, 31)
        if not CARD_BIT[card]:
            return place, found
        cards[place] = card
        found |= CARD_BIT[card]
    return len(codes), found


@rule
def rebuild(state: State, seen: Record) -> bool:
    cards = state.unplayed  # as the game starts
    state.health = whole(seen.health, VALUE_UNIT, 0, MAX_HEALTH)
    state.weapon = whole(seen.weapon, VALUE_UNIT, 0, 10)
    state.last_slain = whole(seen.last_slain, VALUE_UNIT, 0, FRESH)
    state.potion_used = seen.potion_used > 0
    state.just_skipped = seen.just_skipped > 0
    state.room_size, state.in_room = _read_cards(seen.room, state.room)
    state.tail_size, in_tail = _read_cards(seen.skipped, state.tail)
    if state.tail_size == MAX_TAIL and state.room_size < 2:
        count, more = _read_cards(seen.room[2:], state.tail[MAX_TAIL:])
        state.tail_size = MAX_TAIL + count
        in_tail = in_tail | more

    if state.kind_of_skip == SHUFFLED:
        state.skips = -(-state.tail_size // ROOM_SIZE)
    known = state.in_room | in_tail
    state.unplayed = state.monsters_left = state.weapons_left = state.potions_left = 0
    state.drawn = DECK_SIZE
    for index in range(DECK_SIZE):
        card = NEW_DECK[index]
        if seen.unplayed[index] > 0:
            state.unplayed |= CARD_BIT[card]
            state.monsters_left += MONSTER[card]
            state.weapons_left += WEAPON[card]
            state.potions_left += POTION[card]
            if not known & CARD_BIT[card]:
                state.drawn -= 1
                state.deck[state.drawn] = card
    state.unseen = state.unplayed & ~known

    dungeon = cards_in_dungeon(state)
    state.dealing = cards_are_due(state.room_size, dungeon)
    return (
        0 < state.health <= most_health(state.max_health, state.potions_left)
        and count_bits(state.unplayed) == dungeon + state.room_size
        and count_bits(state.unplayed & known) == state.room_size + state.tail_size
        and state.unplayed & ~cards == 0
        and counts_fit(
            count_bits(cards), state.room_size, dungeon, state.tail_size, state.just_skipped, state.play_last_room
        )
        and (state.tail_size == 0 or (state.may_skip and state.kind_of_skip != SHUFFLED_IN))
        and (state.may_skip or not state.just_skipped)
    )


@rule
def most_health(cap: int, potions_left: int) -> int:
    """With any more, the potions could take it out of the observation space."""
    return cap if cap <= MAX_HEALTH else MAX_HEALTH - potions_left


@rule
def cards_are_due(room: int, dungeon: int) -> bool:
    """Between rooms, a whole number of threes has been played."""
    return dungeon > 0 and room < ROOM_SIZE and (DECK_SIZE - room - dungeon) % 3 == 0


@rule
def counts_fit(cards: int, room: int, dungeon: int, skipped: int, just_skipped: int, play_last_room: bool) -> bool:
    """Whether a game of so many `cards` can have this many in its room, in its dungeon, and skipped."""
    played = cards - room - dungeon
    if skipped > ROOM_SIZE * (played // 3 + (just_skipped or played % 3 > 0)):
        return False
    if cards_are_due(room, dungeon):
        return room > 0 or just_skipped > 0 or played == 0
    return (dungeon % 3 == 1 and room >= 2) or (dungeon == 0 and 1 <= room <= 2 and play_last_room)


def shows_ending(seen: Array) -> Any:
    """The player is dead, or no more than the last room is left."""
    return (np.rint(seen["health"] * VALUE_UNIT) <= 0) | (np.rint(seen["unplayed"]).sum(axis=1) <= 2)


def is_coherent(fields: dict[str, Array]) -> Any:
    agrees = fields["room_counts"].sum(axis=1) == fields["room_size"]
    if "unplayed" in fields:
        for name, role in {"monsters_left": MONSTER, "weapons_left": WEAPON, "potions_left": POTION}.items():
            agrees &= fields["unplayed"] @ role[NEW_DECK] == fields[name]
    return agrees
