"""The rules of Scoundrel, as docs/scoundrel.md gives them. Each is a function of one state record."""

from typing import Any

import numpy as np

from scoundrel_env.state import (
    ALL_MONSTERS,
    ALL_POTIONS,
    ALL_WEAPONS,
    BAREHANDED,
    CARD_BIT,
    CARD_PLAYED,
    DECK_SIZE,
    DRINK,
    EQUIP,
    FRESH,
    MONSTER_KINDS,
    MONSTERS_UP_TO,
    NEW_DECK,
    NO_CARD,
    NO_WEAPON,
    ROOM_SIZE,
    SKIP,
    SPADES,
    STRONGEST,
    TWIN_PLAYED,
    VALUE_PLAYED,
    WITH_WEAPON,
)
from solitaire_core.deals import begin_shuffle, shuffle_up, swap_up
from solitaire_core.game import finish
from solitaire_core.intrinsics import assign, find, lowest_bit, remove_at
from solitaire_core.jit import Array, Record, routine, rule


@rule
def start(state: Record) -> None:
    begin_shuffle(state, 0)
    assign(state.deck, NEW_DECK)
    assign(state.room, NO_CARD)
    assign(state.tail, NO_CARD)
    state.unseen = state.unplayed = (1 << DECK_SIZE) - 1
    state.in_room = state.drawn = state.room_size = state.tail_size = 0
    state.health = state.start_health
    state.monsters_left, state.weapons_left, state.potions_left = ALL_MONSTERS, ALL_WEAPONS, ALL_POTIONS
    state.weapon, state.last_slain, state.last_potion = 0, NO_WEAPON, 0
    state.potion_used = state.just_skipped = state.dealing = state.stacked = False


@rule
def as_set(card: Any) -> Any:
    return CARD_BIT[card & 63]  # Monsters are negative, and the mask wraps them faster than indexing would.


@rule
def cards_in_dungeon(state: Record) -> Any:
    return DECK_SIZE - state.drawn + state.tail_size


@rule
def weapon_reach(state: Record) -> Any:
    """The strongest monster that the weapon may take."""
    return max(0, min(STRONGEST, state.last_slain if state.weapon_hits_equal else state.last_slain - 1))


@rule
def legal_actions(state: Record) -> Any:
    monsters = (state.in_room | state.in_room >> SPADES) & MONSTER_KINDS  # their values, with 2 as bit 0
    within_reach = monsters & MONSTERS_UP_TO[np.uint64(weapon_reach(state))]
    weapons_and_potions = state.in_room >> EQUIP
    may_skip = (state.room_size == ROOM_SIZE) & (not state.just_skipped)
    return monsters << BAREHANDED | within_reach << WITH_WEAPON | weapons_and_potions << EQUIP | may_skip << SKIP


@rule
def move(state: Record, action: int) -> None:
    state.just_skipped, state.last_potion = action == SKIP, 0
    if action == SKIP:
        skip_room(state)
        return
    take_from_room(state, np.uint64(action))
    value = VALUE_PLAYED[np.uint64(action)]
    if action < EQUIP:
        fight(state, value, action >= WITH_WEAPON)
    elif action < DRINK:
        equip(state, value)
    else:
        drink(state, value)
    if state.health <= 0:
        finish(state, False, state.health - state.monsters_left)
    elif state.room_size == 0:
        win(state)


@rule
def take_from_room(state: Record, action: Any) -> None:
    """Of two monsters with one value, the first in the room goes."""
    first = lowest_bit(find(state.room, CARD_PLAYED[action]) | find(state.room, TWIN_PLAYED[action])) % ROOM_SIZE
    played = as_set(state.room[first])
    remove_at(state.room, first)
    state.room_size -= 1
    state.in_room &= ~played
    state.unplayed &= ~played


@rule
def fight(state: Record, monster: int, with_weapon: bool) -> None:
    if with_weapon:
        state.health -= max(0, monster - state.weapon)
        state.last_slain = monster
    else:
        state.health -= monster
    state.monsters_left -= monster


@rule
def equip(state: Record, weapon: int) -> None:
    state.weapon, state.last_slain = weapon, FRESH
    state.weapons_left -= weapon


@rule
def drink(state: Record, potion: int) -> None:
    if not state.potion_used:
        state.health = min(state.health + potion, state.max_health)
        state.potion_used, state.last_potion = True, potion
    state.potions_left -= potion


@rule
def skip_room(state: Record) -> None:
    bottom = np.uint8(state.tail_size)
    for place in range(ROOM_SIZE):
        state.tail[bottom + place] = state.room[place]
    state.tail_size = bottom + ROOM_SIZE
    assign(state.room, NO_CARD)
    state.in_room = state.room_size = 0


@rule
def win(state: Record) -> None:
    bonus = state.last_potion if state.health == state.max_health else 0
    finish(state, True, state.health + bonus)


@rule
def cards_due(state: Record) -> Any:
    return ((state.room_size <= 1) | state.dealing) & (cards_in_dungeon(state) > 0) & (not state.over)


@rule
def reveal(state: Record) -> None:
    if not cards_due(state):
        return
    held, top = state.room_size, np.int64(state.drawn)
    if state.dealing | (top + ROOM_SIZE >= DECK_SIZE):
        deal_one_by_one(state)
        return
    # The usual room, all from unseen cards. A loop of fixed length makes the whole step some 7% faster.
    dealt = 0 if held else lay(state, 0, unseen_card(state, top))
    for place in range(1, ROOM_SIZE):
        dealt |= lay(state, place, unseen_card(state, top + place - held))
    state.drawn += ROOM_SIZE - held
    note_dealt(state, dealt, ROOM_SIZE)


@routine
def deal_one_by_one(state: Record) -> None:
    while cards_due(state):
        deal(state, take_top_card(state))


@rule
def count_next(state: Record, copies: Array) -> None:
    """Any unseen card may come next. With none left, the first skipped card must."""
    possible = state.unseen or CARD_BIT[state.tail[0]]
    for index in range(DECK_SIZE):
        copies[index] = possible >> index & 1


@rule
def turn(state: Record, index: int) -> None:
    if state.drawn == DECK_SIZE:
        take_top_card(state)
    else:
        if not state.stacked:
            shuffle_up(state, state.deck, state.drawn)
        swap_up(state.deck, state.drawn, NEW_DECK[index])
        state.drawn += 1
    deal(state, NEW_DECK[index])


@rule
def deal(state: Record, card: Any) -> None:
    """Lay one card of a new room."""
    note_dealt(state, lay(state, state.room_size, card), state.room_size + 1)
    if not state.play_last_room and cards_in_dungeon(state) == 0:
        win(state)


@rule
def lay(state: Record, place: int, card: Any) -> Any:
    """Put a card in the room, and return it as a set."""
    state.room[place] = card
    return as_set(card)


@rule
def note_dealt(state: Record, cards: int, room_size: int) -> None:
    state.in_room |= cards
    state.unseen &= ~cards
    state.room_size, state.potion_used, state.dealing = room_size, False, room_size < ROOM_SIZE


@rule
def take_top_card(state: Record) -> Any:
    """Skipped cards come up only once the unseen ones have run out."""
    if state.drawn < DECK_SIZE:
        state.drawn += 1
        return unseen_card(state, state.drawn - 1)
    card = state.tail[0]
    remove_at(state.tail, 0)
    state.tail_size -= 1
    return card


@rule
def unseen_card(state: Record, place: Any) -> Any:
    """The deck's next card, which is at `place`."""
    return state.deck[place] if state.stacked else shuffle_up(state, state.deck, place)


@rule
def forfeit_score(state: Record) -> Any:
    """As if the player had died here at 0 health. Any real death from here scores more."""
    return -state.monsters_left


@rule
def progress(state: Record) -> Any:
    return (ALL_MONSTERS - state.monsters_left) / ALL_MONSTERS
