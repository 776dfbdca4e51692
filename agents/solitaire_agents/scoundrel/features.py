"""A Scoundrel afterstate as the network's inputs. Shipped weights depend on every number here."""

import numpy as np

from scoundrel_env.rules import cards_in_dungeon, drink, equip, fight, weapon_reach
from scoundrel_env.state import (
    CARD_BIT,
    DECK_SIZE,
    KIND,
    MONSTER,
    NEW_DECK,
    NO_CAP,
    NUM_KINDS,
    POTION,
    ROOM_SIZE,
    STRONGEST,
    WEAPON,
    State,
)
from solitaire_agents.kit import FeatureBank, Features, feature
from solitaire_core.intrinsics import count_bits, scratch_copy
from solitaire_core.jit import Record, routine, rule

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
_SIZE_V0 = _bank.size
UNSEEN_SHARE = _bank.reserve(NUM_KINDS)
TAIL_TRIAL = _bank.reserve(2 * 3)
MEAN_DAMAGE, DEADLY_SHARE, DANGEROUS_SHARE = (_bank.reserve() for _ in range(3))

_ROLE = ((WEAPON > 0) + 2 * (POTION > 0)).astype(np.int8)
_CENTRED_VALUE = ((MONSTER + WEAPON + POTION - np.where(MONSTER > 0, 8, 6)) / 4).astype(np.float32)
_CARDS_OF_KIND = np.array([CARD_BIT[NEW_DECK[KIND[NEW_DECK] == kind]].sum() for kind in range(NUM_KINDS)])
_MONSTERS_UP_TO = np.array([CARD_BIT[(MONSTER > 0) & (reach >= MONSTER)].sum() for reach in range(16)])


@rule
def context_of(after: State) -> int:
    return after.just_skipped + 0


@rule
def context_features(after: State, inputs: Record) -> None:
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
def context_features_v1(after: State, inputs: Record) -> None:
    context_features(after, inputs)
    unseen = DECK_SIZE - after.drawn
    for kind in range(NUM_KINDS):
        feature(inputs, UNSEEN_SHARE + kind, 4 * count_bits(after.unseen & _CARDS_OF_KIND[kind]) / (unseen + 4))
    _try_the_tail(after, 0, inputs, TAIL_TRIAL)
    _try_the_tail(after, 7, inputs, TAIL_TRIAL + 3)


@routine
def _try_the_tail(after: State, weapon: int, inputs: Record, first_input: int) -> None:
    """Play the skipped rooms by rote, with this fresh weapon, and note how health fares."""
    trial = scratch_copy(after)
    trial.health = lowest = lowest_soon = 0
    trial.max_health = NO_CAP
    equip(trial, weapon)
    for stop in range((after.tail_size - 1) % ROOM_SIZE + 1, after.tail_size + 1, ROOM_SIZE):
        best_weapon = best_potion = monsters = 0
        for card in after.tail[max(0, stop - ROOM_SIZE) : stop]:
            best_weapon, best_potion = max(best_weapon, WEAPON[card]), max(best_potion, POTION[card])
            monsters += 1 << 4 * MONSTER[card]  # how many of each value, four bits each
        if best_weapon * STRONGEST > trial.weapon * weapon_reach(trial):
            equip(trial, best_weapon)
        trial.potion_used = False
        drink(trial, best_potion)
        for monster in range(STRONGEST, 1, -1):
            for _ in range(monsters >> 4 * monster & 15):
                fight(trial, monster, monster <= weapon_reach(trial) <= 2 * monster + 2)
        lowest = min(lowest, trial.health)
        lowest_soon = lowest if stop <= 2 * ROOM_SIZE else lowest_soon
    feature(inputs, first_input, trial.health / 16)
    feature(inputs, first_input + 1, lowest / 16)
    feature(inputs, first_input + 2, lowest_soon / 16)


@rule
def own_features(after: State, inputs: Record) -> None:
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


@rule
def own_features_v1(after: State, inputs: Record) -> None:
    """It adds what the unseen monsters would do to this player."""
    own_features(after, inputs)
    reach = weapon_reach(after)
    total = deadly = dangerous = 0
    for monster in range(2, STRONGEST + 1):
        count = count_bits(after.unseen & _CARDS_OF_KIND[monster - 2])
        damage = max(0, monster - after.weapon * (monster <= reach))
        total += count * damage
        deadly += count * (damage >= after.health)
        dangerous += count * (2 * damage >= after.health)
    unseen = max(1, DECK_SIZE - after.drawn)
    feature(inputs, MEAN_DAMAGE, total / unseen / 2)
    feature(inputs, DEADLY_SHARE, 2 * deadly / unseen)
    feature(inputs, DANGEROUS_SHARE, 2 * dangerous / unseen)


FEATURES_V0 = Features(_SIZE_V0, own_features, context_features, context_of)
FEATURES_V1 = Features(_bank.size, own_features_v1, context_features_v1, context_of)
