"""The rules of Scoundrel, as docs/games/scoundrel.md gives them. Each is a function of one state record."""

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
    IN_ORDER,
    MONSTER_KINDS,
    MONSTERS_UNDER,
    NEW_DECK,
    NO_CARD,
    NO_WEAPON,
    ROOM_SIZE,
    SHUFFLED,
    SHUFFLED_IN,
    SKIP,
    SPADES,
    STRONGEST,
    TWIN_PLAYED,
    VALUE_PLAYED,
    WEAPONS_AND_POTIONS,
    WITH_WEAPON,
    State,
)
from solitaire_core.authoring import (
    Array,
    begin_shuffle,
    find,
    finish,
    lowest_bit,
    remove_at,
    routine,
    rule,
    scratch_copy,
    shuffle_up,
    swap_up,
)


@rule
def start(state: State) -> None:
    begin_shuffle(state, 0)
    for place in range(DECK_SIZE):
        state.deck[place] = NEW_DECK[place]
    state.room[:] = state.tail[:] = NO_CARD
    state.unseen = state.unplayed = (1 << DECK_SIZE) - 1
    state.in_room = state.drawn = state.room_size = state.tail_size = state.skips = 0
    state.health = state.start_health
    state.monsters_left = ALL_MONSTERS
    state.weapons_left = ALL_WEAPONS
    state.potions_left = ALL_POTIONS
    state.weapon = 0
    state.last_slain = NO_WEAPON
    state.last_potion = 0
    state.potion_used = state.just_skipped = state.dealing = state.stacked = False


@rule
def as_set(card: int) -> int:
    return int(CARD_BIT[card & 63])  # Monsters are negative, and the mask wraps them faster than indexing would.


@rule
def cards_in_dungeon(state: State) -> int:
    return DECK_SIZE - state.drawn + state.tail_size


@rule
def weapon_reach(state: State) -> int:
    """The strongest monster that the weapon may take."""
    return max(0, min(STRONGEST, state.last_slain - 1 + state.weapon_hits_equal))


@rule
def may_skip(state: State) -> bool:
    return state.may_skip & (state.room_size == ROOM_SIZE) & (not state.just_skipped)


@rule
def skips_keep_order(state: State) -> bool:
    return state.kind_of_skip == IN_ORDER or not state.may_skip


@rule
def monsters_in_room(state: State) -> int:
    """The set of their values, with 2 as bit 0."""
    clubs = state.in_room
    spades = state.in_room >> SPADES
    return (clubs | spades) & MONSTER_KINDS


@rule
def legal_actions(state: State) -> int:
    monsters = monsters_in_room(state)
    within_reach: int = monsters & MONSTERS_UNDER[np.uint64(state.last_slain + state.weapon_hits_equal)]
    actions = state.in_room & WEAPONS_AND_POTIONS
    actions |= monsters << BAREHANDED
    actions |= within_reach << WITH_WEAPON
    return actions | may_skip(state) << SKIP


@rule
def move(state: State, action: int) -> None:
    state.just_skipped = action == SKIP
    state.last_potion = 0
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
def take_from_room(state: State, action: Any) -> None:
    """Of two monsters with one value, the first in the room goes."""
    first = lowest_bit(find(state.room, CARD_PLAYED[action]) | find(state.room, TWIN_PLAYED[action])) % ROOM_SIZE
    played = as_set(state.room[first])
    remove_at(state.room, first)
    state.room_size -= 1
    state.in_room &= ~played
    state.unplayed &= ~played


@rule
def fight(state: State, monster: int, with_weapon: bool) -> None:
    if with_weapon:
        state.health -= max(0, monster - state.weapon)
        state.last_slain = monster
    else:
        state.health -= monster
    state.monsters_left -= monster


@rule
def equip(state: State, weapon: int) -> None:
    state.weapon = weapon
    state.last_slain = FRESH
    state.weapons_left -= weapon


@rule
def drink(state: State, potion: int) -> None:
    if not state.potion_used & state.one_potion_a_room:
        state.health = min(state.health + potion, state.max_health)
        state.potion_used = True
        state.last_potion = potion
    state.potions_left -= potion


@rule
def skip_room(state: State) -> None:
    if state.kind_of_skip == IN_ORDER:
        bottom = np.uint8(state.tail_size)
        for place in range(ROOM_SIZE):
            state.tail[bottom + place] = state.room[place]
        state.tail_size += ROOM_SIZE
    else:
        shuffle_room_away(state)
    state.room[:] = NO_CARD
    state.in_room = state.room_size = 0


@routine
def shuffle_room_away(state: State) -> None:
    state.skips += 1
    if state.kind_of_skip == SHUFFLED_IN:
        state.unseen |= state.in_room
        state.drawn -= ROOM_SIZE
        state.deck[:] = NO_CARD
        lay_out(state.unseen, state.deck, state.drawn)
        state.stacked = False
        begin_shuffle(state, state.skips)
    else:
        lay_out(state.in_room, state.tail, state.tail_size)
        state.tail_size += ROOM_SIZE


@rule
def lay_out(cards: int, places: Array, first: int) -> None:
    """Put a set of cards in the new deck's order, from the place `first` on."""
    while cards:
        places[first] = NEW_DECK[lowest_bit(cards)]
        cards &= cards - 1
        first += 1


@rule
def first_skipped_size(state: State) -> int:
    """The cards that are left of the skipped room that comes up first."""
    return (state.tail_size - 1) % ROOM_SIZE + 1


@rule
def win(state: State) -> None:
    bonus = state.last_potion if state.health == state.max_health else 0
    finish(state, True, state.health + bonus)


@rule
def cards_due(state: State) -> bool:
    # `and` and `or` would branch here and in `may_skip`, and the CPU cannot foresee those branches.
    needs_cards = (state.room_size <= 1) | state.dealing
    return needs_cards & (cards_in_dungeon(state) > 0) & (not state.over)


@rule
def reveal(state: State) -> None:
    if not cards_due(state):
        return
    if state.dealing | state.stacked | (state.drawn + ROOM_SIZE >= DECK_SIZE):
        deal_one_by_one(state)
    else:
        deal_unseen_room(state)


@rule
def deal_unseen_room(state: State) -> None:
    """The usual room, in one go. Card by card, the whole step is at least a tenth slower."""
    kept = state.room_size
    top = state.drawn
    cards = 0
    for place in range(ROOM_SIZE):
        if place >= kept:
            state.room[place] = card = shuffle_up(state, state.deck, top + place - kept)
            cards |= as_set(card)
    state.in_room |= cards
    state.unseen &= ~cards
    state.drawn = top + ROOM_SIZE - kept
    state.room_size = ROOM_SIZE
    state.potion_used = False


@routine
def deal_one_by_one(state: State) -> None:
    while cards_due(state):
        lay_in_room(state, take_top_card(state))


@rule
def count_next(state: State, copies: Array) -> None:
    """Any unseen card may come next. With none left, the first skipped card must, or any that it was shuffled with."""
    possible = state.unseen
    if not possible:
        for place in range(first_skipped_size(state) if state.kind_of_skip == SHUFFLED else 1):
            possible |= as_set(state.tail[place])
    for index in range(DECK_SIZE):
        copies[index] = possible >> index & 1


@rule
def turn(state: State, index: int) -> None:
    if state.drawn == DECK_SIZE:
        if state.kind_of_skip == SHUFFLED:
            draw_shuffled(state)  # The shuffle moves on, whichever card comes.
        take_skipped(state, place_in_tail(state, NEW_DECK[index]))
    else:
        if not state.stacked:
            shuffle_up(state, state.deck, state.drawn)
        swap_up(state.deck, state.drawn, NEW_DECK[index])
        state.drawn += 1
    lay_in_room(state, NEW_DECK[index])


@rule
def lay_in_room(state: State, card: int) -> None:
    state.room[np.uint8(state.room_size)] = card
    state.room_size += 1
    state.in_room |= as_set(card)
    state.unseen &= ~as_set(card)
    state.potion_used = False
    state.dealing = state.room_size < ROOM_SIZE
    if not state.play_last_room and cards_in_dungeon(state) == 0:
        win(state)


@rule
def take_top_card(state: State) -> int:
    """Skipped cards come up only once the unseen ones have run out."""
    if state.drawn < DECK_SIZE:
        state.drawn += 1
        return unseen_card(state, state.drawn - 1)
    if state.kind_of_skip == SHUFFLED:
        return take_skipped(state, draw_shuffled(state))
    return take_skipped(state, 0)


@rule
def take_skipped(state: State, place: int) -> int:
    card: int = state.tail[place]
    remove_at(state.tail, place)
    state.tail_size -= 1
    return card


@routine
def draw_shuffled(state: State) -> int:
    """The place of the next card of the first skipped room. The n-th room to be skipped has the deal's n-th shuffle."""
    size = first_skipped_size(state)
    if size == ROOM_SIZE:
        begin_shuffle(state, state.skips - (state.tail_size - 1) // ROOM_SIZE)
    return place_in_tail(state, shuffle_up(state, scratch_copy(state).tail[:size], 0))


@rule
def place_in_tail(state: State, card: int) -> int:
    place = 0
    while state.tail[place] != card:
        place += 1
    return place


@rule
def unseen_card(state: State, place: int) -> int:
    """The deck's next card, which is at `place`."""
    return state.deck[place] if state.stacked else shuffle_up(state, state.deck, place)


@rule
def forfeit_score(state: State) -> int:
    """As if the player had died here at 0 health. Any real death from here scores more."""
    return -state.monsters_left


@rule
def progress(state: State) -> float:
    return (ALL_MONSTERS - state.monsters_left) / ALL_MONSTERS
