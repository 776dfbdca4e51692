"""The rules of Scoundrel, as docs/scoundrel.md gives them. Each is a function of one state record."""

from typing import Any

import numpy as np

from scoundrel_env.state import (
    ALL_MONSTERS,
    ALL_POTIONS,
    CARD_ACTIONS,
    CARD_BIT,
    DECK_SIZE,
    EQUIP,
    FRESH,
    MONSTER,
    NEW_DECK,
    NO_CARD,
    NO_WEAPON,
    POTION,
    ROOM_SIZE,
    SKIP,
    WEAPON,
    WITH_WEAPON,
)
from solitaire_core.deals import begin_shuffle, shuffle_up
from solitaire_core.game import finish
from solitaire_core.intrinsics import assign, lowest_bit, pick, remove_at
from solitaire_core.jit import Record, rule

# The actions left open by a weapon that takes monsters up to a given value.
_WITHIN_REACH = np.array(
    [~sum(1 << WITH_WEAPON + value - 2 for value in range(2, 15) if value > reach) for reach in range(16)],
    np.int64,
)


@rule
def start(state: Record) -> None:
    begin_shuffle(state, 0)
    assign(state.deck, NEW_DECK)
    assign(state.room, NO_CARD)
    assign(state.tail, NO_CARD)
    state.unseen = (1 << DECK_SIZE) - 1
    state.drawn = state.room_size = state.tail_size = 0
    state.health = state.start_health
    state.monsters_left, state.potions_left = ALL_MONSTERS, ALL_POTIONS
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
    actions = 0
    for place in range(ROOM_SIZE):
        actions |= CARD_ACTIONS[state.room[place] & 63]
    may_skip = (state.room_size == ROOM_SIZE) & (not state.just_skipped)
    return actions & _WITHIN_REACH[weapon_reach(state)] | may_skip << SKIP


@rule
def move(state: Record, action: int) -> None:
    if action == SKIP:
        skip_room(state)
        return
    # A card has one role and is worth 0 in the others. Applying all three beats branching on a random suit.
    card = take_card(state, action) & 63
    fight(state, MONSTER[card], (action >= WITH_WEAPON) & (action < EQUIP))
    equip(state, WEAPON[card])
    drink(state, POTION[card])
    state.just_skipped = False
    if state.health <= 0:
        finish(state, False, state.health - state.monsters_left)
    elif cards_in_dungeon(state) == 0 and state.room_size == 0:
        win(state)


@rule
def take_card(state: Record, action: int) -> Any:
    """Take the first card that the action names out of the room."""
    named = 0
    for place in range(ROOM_SIZE):
        named |= (CARD_ACTIONS[state.room[place] & 63] >> action & 1) << place
    place = lowest_bit(named)
    card = state.room[place]
    remove_at(state.room, place)
    state.room_size -= 1
    return card


@rule
def fight(state: Record, monster: int, with_weapon: bool) -> None:
    state.health -= max(0, monster - pick(with_weapon, state.weapon, 0))
    state.last_slain = pick(with_weapon, monster, state.last_slain)
    state.monsters_left -= monster


@rule
def equip(state: Record, weapon: int) -> None:
    state.weapon = pick(weapon > 0, weapon, state.weapon)
    state.last_slain = pick(weapon > 0, FRESH, state.last_slain)


@rule
def drink(state: Record, potion: int) -> None:
    state.last_potion = pick(state.potion_used, 0, potion)
    state.health = min(state.health + state.last_potion, state.max_health)
    state.potion_used |= potion > 0
    state.potions_left -= potion


@rule
def skip_room(state: Record) -> None:
    for place in range(ROOM_SIZE):
        state.tail[state.tail_size + place] = state.room[place]
    state.tail_size += ROOM_SIZE
    assign(state.room, NO_CARD)
    state.room_size = 0
    state.just_skipped = True


@rule
def win(state: Record) -> None:
    bonus = state.last_potion if state.health == state.max_health else 0
    finish(state, True, state.health + bonus)


@rule
def room_is_done(state: Record) -> Any:
    """Whether new cards are due."""
    return (state.room_size <= 1) & (cards_in_dungeon(state) > 0) & (not state.over)


@rule
def reveal(state: Record) -> None:
    """Deal the next room, if it is due."""
    if not room_is_done(state):
        return
    size = min(ROOM_SIZE, state.room_size + cards_in_dungeon(state))
    for place in range(state.room_size, size):
        state.room[place] = draw(state)
    state.room_size = size
    state.potion_used = False
    if size < ROOM_SIZE and not state.play_last_room:
        win(state)


@rule
def draw(state: Record) -> Any:
    """The top card of the dungeon. Skipped cards come up once the unseen ones have run out."""
    if state.drawn == DECK_SIZE:
        card = state.tail[0]
        remove_at(state.tail, 0)
        state.tail_size -= 1
        return card
    card = state.deck[state.drawn] if state.stacked else shuffle_up(state, state.deck, state.drawn)
    state.drawn += 1
    state.unseen ^= CARD_BIT[card & 63]
    return card


@rule
def forfeit_score(state: Record) -> Any:
    """As if the player had died here at 0 health. Any real death from here scores more."""
    return -state.monsters_left


@rule
def progress(state: Record) -> Any:
    return (ALL_MONSTERS - state.monsters_left) / ALL_MONSTERS
