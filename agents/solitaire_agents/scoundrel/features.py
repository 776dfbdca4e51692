"""A Scoundrel afterstate as the network's inputs. Shipped weights depend on every number here."""

from typing import Any

import numpy as np

from scoundrel_env.env import SCOUNDREL
from scoundrel_env.rules import cards_in_dungeon, room_is_done, weapon_reach
from scoundrel_env.state import CARD_BIT, DECK_SIZE, KIND, MONSTER, NEW_DECK, NUM_KINDS, POTION, WEAPON
from solitaire_agents.lookahead import Lookahead
from solitaire_agents.network import FeatureBank, feature
from solitaire_agents.scoundrel.rooms import list_outcomes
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
def context_features(after: Record, work: Record) -> None:
    """The dungeon, which is the same however the room is played."""
    unseen = DECK_SIZE - after.drawn
    dungeon = after.unplayed & ~after.in_room
    for place in range(after.tail_size):
        card, depth = after.tail[place] & 63, unseen + place
        if depth < _NEAR:
            feature(work, KIND_AT_DEPTH + depth * NUM_KINDS + KIND[card], 1)
        feature(work, ROLE_AT_DEPTH + depth * 3 + _ROLE[card], 1)
        feature(work, VALUE_AT_DEPTH + depth * 3 + _ROLE[card], _CENTRED_VALUE[card])
    for kind in range(NUM_KINDS):
        feature(work, IN_DUNGEON + kind, count_bits(dungeon & _CARDS_OF_KIND[kind]) / 2)
    feature(work, UNSEEN_COUNT + unseen, 1)
    feature(work, DUNGEON_SIZE + cards_in_dungeon(after), 1)
    feature(work, JUST_SKIPPED, after.just_skipped)


@rule
def own_features(after: Record, work: Record) -> None:
    reach, kept = min(14, weapon_reach(after)), after.room[0] & 63
    feature(work, HEALTH_IS + min(after.health, _HIGH_HEALTH), 1)
    feature(work, HEALTH, (after.health - 12) / 5)
    feature(work, WEAPON_IS + after.weapon, 1)
    feature(work, REACH_IS + reach, 1)
    feature(work, WEAPON_POWER, min(after.weapon, reach) / 4)
    feature(work, WEAPON_USE, after.weapon * count_bits(after.unseen & _MONSTERS_UP_TO[reach]) / 64)
    feature(work, KEPT_KIND + KIND[kept], after.room_size)
    feature(work, KEPT_BLOCKED, min(after.weapon, MONSTER[kept]) * (MONSTER[kept] <= reach) / 4)
    feature(work, BALANCE, (after.health + after.potions_left - after.monsters_left / 3) / 8)


LOOKAHEAD = Lookahead(SCOUNDREL, list_outcomes, room_is_done, _bank.size, context_of, context_features, own_features)
