"""The rules of Scoundrel, as docs/scoundrel.md gives them. Each is a function of one state record."""

from typing import Any

import numpy as np

from scoundrel_env.state import (
    ALL_MONSTERS,
    ALL_POTIONS,
    ALL_WEAPONS,
    BAREHANDED,
    CARD_BIT,
    DECK_SIZE,
    EQUIP,
    FRESH,
    MONSTER,
    MONSTER_KINDS,
    NEW_DECK,
    NO_CARD,
    NO_WEAPON,
    POTION,
    ROOM_SIZE,
    SKIP,
    SPADES,
    WEAPON,
    WITH_WEAPON,
)
from solitaire_core.deals import begin_shuffle, shuffle_up
from solitaire_core.game import finish
from solitaire_core.intrinsics import assign, find, lowest_bit, pick, remove_at
from solitaire_core.jit import Record, rule

# By action: the cards that it can mean, each in both suits for a monster.
_NAMED_CARD = np.array([*NEW_DECK[:SPADES], *NEW_DECK[:SPADES], *NEW_DECK[EQUIP:]])
_NAMED_TWIN = np.array([*NEW_DECK[SPADES:EQUIP], *NEW_DECK[SPADES:EQUIP], *NEW_DECK[EQUIP:]])
_MONSTER_FOUGHT, _WEAPON_TAKEN, _POTION_DRUNK = MONSTER[_NAMED_CARD], WEAPON[_NAMED_CARD], POTION[_NAMED_CARD]
_WEAKER_THAN = np.array([(1 << max(0, value - 2)) - 1 for value in range(FRESH + 2)])  # sets of monsters' values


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
    state.potion_used = state.just_skipped = state.stacked = False


@rule
def cards_in_dungeon(state: Record) -> Any:
    return DECK_SIZE - state.drawn + state.tail_size


@rule
def weapon_reach(state: Record) -> Any:
    """The strongest monster that the weapon may take."""
    return max(0, state.last_slain - 1 + state.weapon_hits_equal)


@rule
def legal_actions(state: Record) -> Any:
    monsters = monsters_in_room(state)
    within_reach = monsters & _WEAKER_THAN[np.uint16(state.last_slain + state.weapon_hits_equal)]
    weapons_and_potions = state.in_room >> EQUIP
    may_skip = (state.room_size == ROOM_SIZE) & (not state.just_skipped)
    return monsters << BAREHANDED | within_reach << WITH_WEAPON | weapons_and_potions << EQUIP | may_skip << SKIP


@rule
def monsters_in_room(state: Record) -> Any:
    """The set of their values, with 2 as bit 0."""
    return (state.in_room | state.in_room >> SPADES) & MONSTER_KINDS


@rule
def move(state: Record, action: int) -> None:
    if action == SKIP:
        skip_room(state)
        return
    # A card has one role and is worth 0 in the others. Applying all three beats branching on a random suit.
    take_card(state, action)
    named = np.uint64(action)
    fight(state, _MONSTER_FOUGHT[named], (action >= WITH_WEAPON) & (action < EQUIP))
    equip(state, _WEAPON_TAKEN[named])
    drink(state, _POTION_DRUNK[named])
    state.just_skipped = False
    died = state.health <= 0
    state.over, state.score = died, pick(died, state.health - state.monsters_left, 0)
    if state.room_size == 0 and not died:
        win(state)


@rule
def take_card(state: Record, action: int) -> None:
    """Take the first card that the action names out of the room."""
    named = find(state.room, _NAMED_CARD[np.uint64(action)]) | find(state.room, _NAMED_TWIN[np.uint64(action)])
    place = lowest_bit(named) & 3
    taken = CARD_BIT[state.room[place] & 63]
    remove_at(state.room, place)
    state.in_room ^= taken
    state.unplayed ^= taken
    state.room_size -= 1


@rule
def fight(state: Record, monster: int, with_weapon: bool) -> None:
    state.health -= max(0, monster - pick(with_weapon, state.weapon, 0))
    state.last_slain = pick(with_weapon, monster, state.last_slain)
    state.monsters_left -= monster


@rule
def equip(state: Record, weapon: int) -> None:
    state.weapon = pick(weapon > 0, weapon, state.weapon)
    state.last_slain = pick(weapon > 0, FRESH, state.last_slain)
    state.weapons_left -= weapon


@rule
def drink(state: Record, potion: int) -> None:
    state.last_potion = pick(state.potion_used, 0, potion)
    state.health = min(state.health + state.last_potion, state.max_health)
    state.potion_used |= potion > 0
    state.potions_left -= potion


@rule
def skip_room(state: Record) -> None:
    bottom = state.tail_size
    for place in range(ROOM_SIZE):
        state.tail[np.uint64(bottom + place)] = state.room[place]
    state.tail_size = bottom + ROOM_SIZE
    assign(state.room, NO_CARD)
    state.in_room = state.room_size = 0
    state.just_skipped = True


@rule
def win(state: Record) -> None:
    bonus = state.last_potion if state.health == state.max_health else 0
    finish(state, True, state.health + bonus)


@rule
def room_is_spent(state: Record) -> Any:
    return state.room_size <= 1


@rule
def room_is_done(state: Record) -> Any:
    """Whether new cards are due."""
    return room_is_spent(state) & (cards_in_dungeon(state) > 0) & (not state.over)


@rule
def reveal(state: Record) -> None:
    """Deal the next room, if it is due."""
    if not room_is_done(state):
        return
    held, first = state.room_size, np.int64(state.drawn)
    dealt = 0
    if first + ROOM_SIZE <= DECK_SIZE:  # The usual case, on its own since a loop of fixed length runs faster.
        if not held:
            dealt |= deal_to(state, 0, unseen_card(state, first))
        for place in range(1, ROOM_SIZE):
            dealt |= deal_to(state, place, unseen_card(state, first + place - held))
        state.drawn, state.room_size = first + ROOM_SIZE - held, ROOM_SIZE
    else:
        while state.room_size < ROOM_SIZE and cards_in_dungeon(state):
            dealt |= deal_to(state, state.room_size, take_top_card(state))
            state.room_size += 1
    state.unseen &= ~dealt
    state.in_room |= dealt
    state.potion_used = False
    if state.room_size < ROOM_SIZE and not state.play_last_room:
        win(state)


@rule
def deal_to(state: Record, place: int, card: Any) -> Any:
    """Lay a card in the room, and return it as a set."""
    state.room[np.uint64(place)] = card
    return CARD_BIT[card & 63]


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
    return state.deck[np.uint64(place)] if state.stacked else shuffle_up(state, state.deck, place)


@rule
def forfeit_score(state: Record) -> Any:
    """As if the player had died here at 0 health. Any real death from here scores more."""
    return -state.monsters_left


@rule
def progress(state: Record) -> Any:
    return (ALL_MONSTERS - state.monsters_left) / ALL_MONSTERS
