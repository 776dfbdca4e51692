"""A Stormy afterstate as the network's inputs. Shipped weights depend on every number here."""

from typing import Any

from solitaire_agents.kit import FeatureBank, Features, feature
from solitaire_core.jit import Record, rule
from stormy_env.rules import card_is_coming, hour_reached, lead, pending_sheet
from stormy_env.state import (
    DRAW,
    MAJOR_SLOTS,
    MIDNIGHT,
    MINOR_SLOTS,
    NUM_FACES,
    TEAM_SIZE,
    TRADE,
)

SHEETS = (MAJOR_SLOTS + 1) * (MINOR_SLOTS + 1)
_NEEDS_CARD, _MAY_TRADE, _IS_DONE = range(3)
_LEAD_RANGE, _WAKE_RANGE = 24, 30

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


@rule
def context_of(after: Record) -> Any:
    return after.drawn * (after.phase == DRAW)


@rule
def context_features(after: Record, inputs: Record) -> None:
    """The cards drawn, which stop mattering when the placing ends."""
    if after.phase == DRAW and after.drawn:
        for card in range(NUM_FACES):
            feature(inputs, DRAWN + card, (2 - after.in_deck[card]) / 2)


@rule
def own_features(after: Record, inputs: Record) -> None:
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
        hour = hour_reached(after, who, lost)
        feature(inputs, SHEET + (who * 3 + status) * SHEETS + major * (MINOR_SLOTS + 1) + minor, 1)
        feature(inputs, HOUR_IS + who * (MIDNIGHT + 1) + hour, 1)
        feature(inputs, OVERFLOW + who, (lost > 0) + lost / 4)
        feature(inputs, TOKENS + who, after.battle_tokens[who] / 16)
        front, hours, knowledge = max(front, hour), hours + hour - 1, knowledge + major + minor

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


FEATURES = Features(_bank.size, own_features, context_features, context_of)
