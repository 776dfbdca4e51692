"""A Scoundrel afterstate as the network's inputs. Shipped weights depend on every number here."""

import numpy as np

from scoundrel_env.rules import cards_in_dungeon, drink, equip, fight, first_skipped_size, weapon_reach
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
    SHUFFLED,
    SHUFFLED_IN,
    STRONGEST,
    WEAPON,
    State,
)
from solitaire_agents.kit import FeatureBank, Features, feature
from solitaire_core.intrinsics import count_bits, scratch_copy
from solitaire_core.jit import routine, rule
from solitaire_core.types import Record

_NEAR = 7  # Known cards this close to the top get an input for each kind.
_EARLY = 12  # This many skipped cards get inputs by their place in the tail, and this few unseen cards put it near.
_HIGH_HEALTH = 44
_MOST_HEALING = 16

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
UNSEEN_SHARE = _bank.reserve(NUM_KINDS)
TAIL_TRIAL = _bank.reserve(2 * 3)
MEAN_DAMAGE, DEADLY_SHARE, DANGEROUS_SHARE = (_bank.reserve() for _ in range(3))
ROLE_AT_PLACE, VALUE_AT_PLACE = (_bank.reserve(_EARLY * 3) for _ in range(2))
ROLE_FROM_END, VALUE_FROM_END = (_bank.reserve(ROOM_SIZE * 3) for _ in range(2))
HOUSE_RULE, HOUSE_RULE_AHEAD = (_bank.reserve(6) for _ in range(2))
CAP_IS = _bank.reserve(_HIGH_HEALTH + 1)
CAP_TIGHTNESS, BETTER_WEAPONS, SPARE_HEALTH = (_bank.reserve() for _ in range(3))
ROOM_TO_HEAL_IS = _bank.reserve(_MOST_HEALING)
OWN_TAIL_TRIAL = _bank.reserve(3)

_ROLE = ((WEAPON > 0) + 2 * (POTION > 0)).astype(np.int8)
_CENTRED_VALUE = ((MONSTER + WEAPON + POTION - np.where(MONSTER > 0, 8, 6)) / 4).astype(np.float32)
_CARDS_OF_KIND = np.array([CARD_BIT[NEW_DECK[KIND[NEW_DECK] == kind]].sum() for kind in range(NUM_KINDS)])
_MONSTERS_UP_TO = np.array([CARD_BIT[(MONSTER > 0) & (reach >= MONSTER)].sum() for reach in range(16)])
_WEAPONS_OVER = np.array([CARD_BIT[weapon < WEAPON].sum() for weapon in range(11)])


@rule
def context_of(after: State) -> int:
    return after.just_skipped + 0


@rule
def _dungeon_features(after: State, inputs: Record) -> None:
    unseen = DECK_SIZE - after.drawn
    dungeon = after.unplayed & ~after.in_room
    for kind in range(NUM_KINDS):
        feature(inputs, IN_DUNGEON + kind, count_bits(dungeon & _CARDS_OF_KIND[kind]) / 2)
    feature(inputs, UNSEEN_COUNT + unseen, 1)
    feature(inputs, DUNGEON_SIZE + cards_in_dungeon(after), 1)
    feature(inputs, JUST_SKIPPED, after.just_skipped)


@rule
def _outlook_features(after: State, inputs: Record) -> None:
    unseen = DECK_SIZE - after.drawn
    for kind in range(NUM_KINDS):
        feature(inputs, UNSEEN_SHARE + kind, 4 * count_bits(after.unseen & _CARDS_OF_KIND[kind]) / (unseen + 4))
    for trial_number in range(2):
        trial = scratch_copy(after)
        trial.health = 0
        trial.max_health = NO_CAP
        equip(trial, 7 * trial_number)
        _try_the_tail(trial, after.tail_size, inputs, TAIL_TRIAL + 3 * trial_number)


@rule
def context_features(after: State, inputs: Record) -> None:
    """The dungeon and the rules, the same however the room is played.

    A card of a shuffled room counts in part at each place that it may have.
    """
    size = first_skipped_size(after)
    first = 0
    while first < after.tail_size:
        for place in range(first, first + size):
            if after.kind_of_skip == SHUFFLED:
                _skipped_place(after, place, first, first + size, inputs)
            else:
                _skipped_place(after, place, place, place + 1, inputs)
        first += size
        size = ROOM_SIZE
    _dungeon_features(after, inputs)
    _outlook_features(after, inputs)
    _rule_features(after, inputs)


@rule
def _skipped_place(after: State, place: int, first: int, stop: int, inputs: Record) -> None:
    """The card at `place` is any of those from `first` up to `stop`. Cards of one role stand together there."""
    depth = DECK_SIZE - after.drawn + place
    from_end = after.tail_size - 1 - place
    chance = 1 / (stop - first)
    share = value = 0.0
    for other in range(first, stop):
        card = after.tail[other]
        role = _ROLE[after.tail[other]]
        if depth < _NEAR:
            feature(inputs, KIND_AT_DEPTH + depth * NUM_KINDS + KIND[card], chance)
        share += chance
        value += chance * _CENTRED_VALUE[card]
        if other + 1 == stop or _ROLE[after.tail[other + 1]] != role:
            feature(inputs, ROLE_AT_DEPTH + depth * 3 + role, share)
            feature(inputs, VALUE_AT_DEPTH + depth * 3 + role, value)
            if place < _EARLY:
                feature(inputs, ROLE_AT_PLACE + place * 3 + role, share)
                feature(inputs, VALUE_AT_PLACE + place * 3 + role, value)
            if from_end < ROOM_SIZE:
                feature(inputs, ROLE_FROM_END + from_end * 3 + role, share)
                feature(inputs, VALUE_FROM_END + from_end * 3 + role, value)
            share = value = 0.0


@rule
def _rule_features(after: State, inputs: Record) -> None:
    """All are zero in Scoundrel-v0. Most rules count for more, the more of the game is ahead."""
    changed = (
        bool(after.weapon_hits_equal),
        not after.play_last_room,
        not after.may_skip,
        not after.one_potion_a_room,
        bool(after.may_skip and after.kind_of_skip == SHUFFLED),
        bool(after.may_skip and after.kind_of_skip == SHUFFLED_IN),
    )
    for number in range(len(changed)):
        feature(inputs, HOUSE_RULE + number, changed[number])
        feature(inputs, HOUSE_RULE_AHEAD + number, changed[number] * cards_in_dungeon(after) / 20)
    if after.max_health <= _HIGH_HEALTH:
        feature(inputs, CAP_IS + after.max_health, 1)
        feature(inputs, CAP_TIGHTNESS, (_HIGH_HEALTH - after.max_health) ** 2 / 600)


@routine
def _try_the_tail(trial: State, cards: int, inputs: Record, first_input: int) -> None:
    """Play the skipped rooms within this many cards by rote, and note how the trial's health fares."""
    lowest = lowest_soon = trial.health
    for stop in range(first_skipped_size(trial), min(cards, trial.tail_size) + 1, ROOM_SIZE):
        best_weapon = best_potion = monsters = 0
        for card in trial.tail[max(0, stop - ROOM_SIZE) : stop]:
            best_weapon = max(best_weapon, WEAPON[card])
            best_potion = max(best_potion, POTION[card])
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
def _player_features(after: State, inputs: Record) -> None:
    reach = weapon_reach(after)
    kept = after.room[0]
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
def _threat_features(after: State, inputs: Record) -> None:
    """What the unseen monsters would do to this player."""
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


@rule
def own_features(after: State, inputs: Record) -> None:
    _player_features(after, inputs)
    _threat_features(after, inputs)
    if after.max_health - after.health < _MOST_HEALING:
        feature(inputs, ROOM_TO_HEAL_IS + after.max_health - after.health, 1)
    feature(inputs, SPARE_HEALTH, max(0, after.health - _HIGH_HEALTH) / 5)
    unseen = DECK_SIZE - after.drawn
    feature(inputs, BETTER_WEAPONS, 8 * count_bits(after.unseen & _WEAPONS_OVER[after.weapon]) / (unseen + 4))
    if unseen <= _EARLY and after.tail_size:
        _try_the_tail(scratch_copy(after), _EARLY, inputs, OWN_TAIL_TRIAL)


FEATURES = Features(_bank.size, own_features, context_features, context_of)
