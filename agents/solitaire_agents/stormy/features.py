"""A Stormy afterstate as the network's inputs. Shipped weights depend on every number here."""

import numpy as np

from solitaire_agents.kit import FeatureBank, Features, feature
from solitaire_agents.stormy.foresight import foresee, has_order_to_choose
from solitaire_core.intrinsics import count_bits, lowest_bit, scratch_copy
from solitaire_core.jit import rule
from solitaire_core.types import Record
from stormy_env.rules import affordable_trades, card_is_coming, hour_reached, lead, overflow, pending_sheet
from stormy_env.state import (
    DECK_SIZE,
    DRAW,
    JOKER,
    MAJOR_GAIN,
    MAJOR_SLOTS,
    MIDNIGHT,
    MINOR_GAIN,
    MINOR_SLOTS,
    NUM_FACES,
    TAKERS,
    TEAM_SIZE,
    TRADE,
    VALUE,
    State,
)

SHEETS = (MAJOR_SLOTS + 1) * (MINOR_SLOTS + 1)
_NEEDS_CARD, _MAY_TRADE, _IS_DONE = range(3)
_TRADES_FIRST = _IS_DONE  # Nobody is done in a foreseen position, so the inputs are free.
_LEAD_RANGE = 24
_WAKE_RANGE = 30
_FAR_STEPS = 16

_bank = FeatureBank()
DRAWN = _bank.reserve(NUM_FACES)
SHEET = _bank.reserve(TEAM_SIZE * 3 * SHEETS)
HOUR_IS = _bank.reserve(TEAM_SIZE * (MIDNIGHT + 1))
OVERFLOW = _bank.reserve(TEAM_SIZE)
TOKENS = _bank.reserve(TEAM_SIZE)
WAITING = _bank.reserve(2**TEAM_SIZE)
PHASE_IS = _bank.reserve(4)
DARK_HOUR_IS = _bank.reserve(MIDNIGHT + 1)
GAP_IS = _bank.reserve(MIDNIGHT + 1)
LEAD_IS = _bank.reserve(2 * _LEAD_RANGE + 1)
TO_WAKE_IS = _bank.reserve(_WAKE_RANGE + 1)
LEAD, DARK_TOKENS, TO_WAKE, DARK_HOUR, HOURS, KNOWLEDGE = (_bank.reserve() for _ in range(6))
_FIRST_SIZE = _bank.size
FITS, GAIN, SPILL = (_bank.reserve(TEAM_SIZE) for _ in range(3))
JOKERS_AND_WAITING = _bank.reserve(3 * (TEAM_SIZE + 1))
DECIDING_GAP_IS, REAR_GAP_IS = (_bank.reserve(MIDNIGHT + 1) for _ in range(2))
TRADED_LEAD_IS = _bank.reserve(2 * _LEAD_RANGE + 1)
COMING_DISCARDS, FRONT_LEAD = (_bank.reserve() for _ in range(2))
BUMPS = _bank.reserve(TEAM_SIZE * 2)
ENDS_IN = _bank.reserve(2)
ORDER_IS_OPEN = _bank.reserve()
DARK_WINS_TIES, FAR_TO_WAKE, FAR_AHEAD, FAR_BEHIND, MANY_DARK_TOKENS = (_bank.reserve() for _ in range(5))
FAR_TO_WAKE_IS = _bank.reserve(_FAR_STEPS)
_TAKEN = np.array([np.flatnonzero(gains) for gains in (MAJOR_GAIN + MINOR_GAIN).T])  # each character's eight cards


@rule
def context_of(after: State) -> int:
    return after.drawn * (after.phase == DRAW)


@rule
def context_features(after: State, inputs: Record) -> None:
    """The cards drawn, which stop mattering when the placing ends."""
    if after.phase == DRAW and after.drawn:
        for card in range(NUM_FACES):
            feature(inputs, DRAWN + card, (2 - after.in_deck[card]) / 2)


@rule
def _first_features(after: State, inputs: Record) -> None:
    _team_and_dark_features(after, 0, inputs)


@rule
def _foreseen_features(after: State, inputs: Record) -> None:
    """Not the afterstate itself, but what must follow from it."""
    view = scratch_copy(after)
    traders = foresee(after, view)
    feature(inputs, ORDER_IS_OPEN, has_order_to_choose(after))
    if view.over:
        feature(inputs, ENDS_IN + view.won, 4)
    else:
        _team_and_dark_features(view, traders, inputs)
        _placing_features(view, inputs)
        _battle_features(view, inputs)


@rule
def own_features(after: State, inputs: Record) -> None:
    """The last inputs show the rule for ties, and positions that only other rules reach."""
    _foreseen_features(after, inputs)
    dark_tokens = after.dark_tokens + after.discards
    far = 0 if after.awake else max(0, after.wake_at - dark_tokens - 50)
    feature(inputs, DARK_WINS_TIES, after.dark_wins_ties)
    feature(inputs, FAR_TO_WAKE, far / 32)
    feature(inputs, FAR_TO_WAKE_IS + far // 10, far > 0)
    feature(inputs, FAR_AHEAD, max(0, min(128, lead(after)) - 32) / 16)
    feature(inputs, FAR_BEHIND, max(0, min(128, -lead(after)) - 32) / 16)
    feature(inputs, MANY_DARK_TOKENS, max(0, min(320, dark_tokens) - 128) / 64)


@rule
def _team_and_dark_features(after: State, traders: int, inputs: Record) -> None:
    """Each character as it will be once its card has been added, then the Dark as it will be once fed."""
    placing = after.phase == DRAW
    waiting = after.alive & ~after.has_card if placing else 0
    front = hours = knowledge = 0
    for who in range(TEAM_SIZE):
        if not after.alive >> who & 1:
            feature(inputs, HOUR_IS + who * (MIDNIGHT + 1), 1)
            continue
        major, minor, lost = pending_sheet(after, who)
        trades = card_is_coming(after, who) or (after.phase == TRADE and after.trader == who)
        status = _NEEDS_CARD if waiting >> who & 1 else _MAY_TRADE if trades else _IS_DONE
        status = _TRADES_FIRST if traders >> who & 1 and affordable_trades(after, who) else status
        hour = hour_reached(after, who, lost)
        feature(inputs, SHEET + (who * 3 + status) * SHEETS + major * (MINOR_SLOTS + 1) + minor, 1)
        feature(inputs, HOUR_IS + who * (MIDNIGHT + 1) + hour, 1)
        feature(inputs, OVERFLOW + who, (lost > 0) + lost / 4)
        feature(inputs, TOKENS + who, after.battle_tokens[who] / 16)
        front = max(front, hour)
        hours += hour - 1
        knowledge += major + minor

    dark_tokens = after.dark_tokens + after.discards
    to_wake = 0 if after.awake else max(0, after.wake_at - dark_tokens)
    feature(inputs, WAITING + waiting, 1)
    feature(inputs, PHASE_IS + after.phase, not placing)
    feature(inputs, DARK_HOUR_IS + after.dark_hour, 1)
    feature(inputs, GAP_IS + after.dark_hour - front, 1)
    feature(inputs, LEAD_IS + _LEAD_RANGE + max(-_LEAD_RANGE, min(_LEAD_RANGE, lead(after))), 1)
    feature(inputs, TO_WAKE_IS + min(_WAKE_RANGE, (to_wake + 1) // 2), 1)
    feature(inputs, LEAD, max(-32, min(32, lead(after))) / 4)
    feature(inputs, DARK_TOKENS, min(128, dark_tokens) / 32)
    feature(inputs, TO_WAKE, min(64, to_wake) / 16)
    feature(inputs, DARK_HOUR, (MIDNIGHT - after.dark_hour) / 4)
    feature(inputs, HOURS, hours / 8)
    feature(inputs, KNOWLEDGE, (knowledge - 12) / 8)


@rule
def _placing_features(after: State, inputs: Record) -> None:
    """How the cards left in the deck suit those who still need one."""
    waiting = after.alive & ~after.has_card
    if not after.drawn:
        return
    share = 4 / (DECK_SIZE - after.drawn)
    for who in range(TEAM_SIZE):
        if waiting >> who & 1:
            fits = gain = spill = 0
            for card in _TAKEN[who]:
                lost = overflow(after.major[who] + MAJOR_GAIN[card, who], after.minor[who] + MINOR_GAIN[card, who])
                fits += after.in_deck[card] * (lost == 0)
                gain += after.in_deck[card] * (VALUE[card] - lost)
                spill += after.in_deck[card] * lost
            feature(inputs, FITS + who, fits * share)
            feature(inputs, GAIN + who, gain * share / 3)
            feature(inputs, SPILL + who, spill * share / 2)
    wanted = unwanted_value = 0
    for card in range(NUM_FACES):
        is_wanted = TAKERS[card] & waiting != 0
        wanted += after.in_deck[card] * is_wanted
        unwanted_value += after.in_deck[card] * VALUE[card] * (not is_wanted)
    feature(inputs, COMING_DISCARDS, unwanted_value / (wanted + 1) / 2)
    feature(inputs, JOKERS_AND_WAITING + after.in_deck[JOKER] * (TEAM_SIZE + 1) + count_bits(waiting), 1)


@rule
def _battle_features(after: State, inputs: Record) -> None:
    """The Dark meets the characters from the front. How far must it come to meet more tokens than it has?"""
    dark_tokens = after.dark_tokens + after.discards
    deciding = 0
    rear = MIDNIGHT
    front = 0
    front_tokens = 0
    traded_lead = lead(after)
    for who in range(TEAM_SIZE):
        if after.alive >> who & 1:
            hour = after.hour[who]
            tokens_met = 0
            taken = 0
            for other in range(TEAM_SIZE):
                tokens_met += after.battle_tokens[other] * (after.hour[other] >= hour)
                taken |= 1 << after.hour[other]
            for step in range(2):
                feature(inputs, BUMPS + who * 2 + step, lowest_bit(~(taken >> hour + 1 + step)) / 2)
            deciding = max(deciding, hour * (tokens_met > dark_tokens))
            rear = min(rear, hour)
            if hour > front:
                front = hour
                front_tokens = tokens_met
            major, minor, _ = pending_sheet(after, who)
            traded_lead += min(major, minor, (major + minor) // 3)
    feature(inputs, DECIDING_GAP_IS + after.dark_hour - deciding, deciding > 0)
    feature(inputs, REAR_GAP_IS + after.dark_hour - rear, 1)
    feature(inputs, TRADED_LEAD_IS + _LEAD_RANGE + max(-_LEAD_RANGE, min(_LEAD_RANGE, traded_lead)), 1)
    feature(inputs, FRONT_LEAD, max(-64, front_tokens - dark_tokens) / 32)


FEATURES = Features(_bank.size, own_features, context_features, context_of)
FIRST_FEATURES = Features(_FIRST_SIZE, _first_features, context_features, context_of)
"""Models from release 9561354 rate the afterstate itself. On the foreseen one they win half as often."""
