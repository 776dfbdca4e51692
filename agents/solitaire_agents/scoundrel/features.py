"""A Scoundrel afterstate as the network's inputs. Shipped weights depend on every number here."""

from typing import Any

import numpy as np

from scoundrel_env.rules import cards_in_dungeon, weapon_reach
from scoundrel_env.state import CARD_BIT, DECK_SIZE, KIND, MONSTER, NEW_DECK, NUM_KINDS, POTION, WEAPON
from solitaire_agents.kit import FeatureBank, Features, feature
from solitaire_core.intrinsics import count_bits
from solitaire_core.jit import Record, rule

_NEAR = 7  # Known cards this close to the top get an input for each kind.
_HIGH_HEALTH = 44

_bank = FeatureBank()
IN_DUNGEON = _bank.reserve(NUM_KINDS)
ROLE_AT_DEPTH = _bank.reserve(DECK_SIZE * 3)
VALUE_AT_DEPTH = _bank.reserve(DECK_SIZE * 3)
KIND_AT_DEPTH = _bank.reserve(_NEAR * NUM_KINDS)
UNSEEN_COUNT = _bank.reserve(DECK_SIZE + 1)
DUNGEON_SIZE = _bank.reserve(DECK_SIZE + 1)
JUST_SKIPPED = _bank.reserve()
HEALTH_IS = _bank.reserve(_HIGH_HEALTH + 1)
WEAPON_IS = _bank.reserve(11)
REACH_IS = _bank.reserve(15)
KEPT_KIND = _bank.reserve(NUM_KINDS)
HEALTH, WEAPON_POWER, WEAPON_USE, KEPT_BLOCKED, BALANCE = (_bank.reserve() for _ in range(5))

_ROLE = ((WEAPON > 0) + 2 * (POTION > 0)).astype(np.int8)
_CENTRED_VALUE = ((MONSTER + WEAPON + POTION - np.where(MONSTER > 0, 8, 6)) / 4).astype(np.float32)
_CARDS_OF_KIND = np.array([CARD_BIT[NEW_DECK[KIND[NEW_DECK] == kind]].sum() for kind in range(NUM_KINDS)])
_MONSTERS_UP_TO = np.array([CARD_BIT[(MONSTER > 0) & (reach >= MONSTER)].sum() for reach in range(16)])


@rule
def context_of(after: Record) -> Any:
    return after.just_skipped + 0


@rule
def context_features(after: Record, inputs: Record) -> None:
    """The dungeon, which is the same however the room is played."""
    unseen = DECK_SIZE - after.drawn
    dungeon = after.unplayed & ~after.in_room
    for place in range(after.tail_size):
        card, depth = after.tail[place], unseen + place
        if depth < _NEAR:
            feature(inputs, KIND_AT_DEPTH + depth * NUM_KINDS + KIND[card], 1)
        feature(inputs, ROLE_AT_DEPTH + depth * 3 + _ROLE[card], 1)
        feature(inputs, VALUE_AT_DEPTH + depth * 3 + _ROLE[card], _CENTRED_VALUE[card])
    for kind in range(NUM_KINDS):
        feature(inputs, IN_DUNGEON + kind, count_bits(dungeon & _CARDS_OF_KIND[kind]) / 2)
    feature(inputs, UNSEEN_COUNT + unseen, 1)
    feature(inputs, DUNGEON_SIZE + cards_in_dungeon(after), 1)
    feature(inputs, JUST_SKIPPED, after.just_skipped)


@rule
def own_features(after: Record, inputs: Record) -> None:
    reach, kept = weapon_reach(after), after.room[0]
    feature(inputs, HEALTH_IS + min(after.health, _HIGH_HEALTH), 1)
    feature(inputs, HEALTH, (after.health - 12) / 5)
    feature(inputs, WEAPON_IS + after.weapon, 1)
    feature(inputs, REACH_IS + reach, 1)
    feature(inputs, WEAPON_POWER, min(after.weapon, reach) / 4)
    feature(inputs, WEAPON_USE, after.weapon * count_bits(after.unseen & _MONSTERS_UP_TO[reach]) / 64)
    feature(inputs, KEPT_KIND + KIND[kept], after.room_size)
    feature(inputs, KEPT_BLOCKED, min(after.weapon, MONSTER[kept]) * (MONSTER[kept] <= reach) / 4)
    feature(inputs, BALANCE, (after.health + after.potions_left - after.monsters_left / 3) / 8)


FEATURES = Features(_bank.size, own_features, context_features, context_of)
