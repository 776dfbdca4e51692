"""A Stormy afterstate as the network's inputs. Shipped weights depend on every number here."""

from typing import Any

import numpy as np

from solitaire_agents.lookahead import Choices, Lookahead, extend_plan
from solitaire_agents.network import FeatureBank, feature
from solitaire_core.intrinsics import copy_record, lowest_bit
from solitaire_core.jit import Array, Record, routine, rule
from stormy_env.env import STORMY
from stormy_env.rules import card_is_coming, lead, legal_actions, move, outlook
from stormy_env.state import (
    DRAW,
    MAJOR_SLOTS,
    MIDNIGHT,
    MINOR_SLOTS,
    NEXT_CARD,
    NEXT_SEAT,
    NUM_FACES,
    TEAM_SIZE,
    TRADE,
)

_SHEETS = (MAJOR_SLOTS + 1) * (MINOR_SLOTS + 1)
_NEEDS_CARD, _MAY_TRADE, _IS_DONE = range(3)
_LEAD_RANGE, _WAKE_RANGE = 24, 30

_bank = FeatureBank()
DRAWN = _bank.reserve(NUM_FACES)
SHEET = _bank.reserve(TEAM_SIZE * 3 * _SHEETS)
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


@routine
def list_moves(state: Record, choices: Choices) -> int:
    actions, count = legal_actions(state), 0
    while actions:
        action = lowest_bit(actions)
        actions &= actions - 1
        copy_record(choices.afterstates[count], state)
        move(choices.afterstates[count], action)
        choices.plans[count] = extend_plan(0, 0, action)
        count += 1
    return count


@rule
def is_afterstate(state: Record) -> bool:
    return True


@rule
def context_of(after: Record) -> Any:
    return after.drawn * (after.phase == DRAW)


@rule
def context_features(after: Record, work: Record) -> None:
    """The cards drawn, which stop mattering when the placing ends."""
    if after.phase == DRAW and after.drawn:
        for card in range(NUM_FACES):
            feature(work, DRAWN + card, (2 - after.in_deck[card]) / 2)


@rule
def own_features(after: Record, work: Record) -> None:
    """Each character as it will be once its card has been added, then the Dark as it will be once fed."""
    placing = after.phase == DRAW
    waiting = after.alive & ~after.has_card if placing else 0
    front = hours = knowledge = 0
    for who in range(TEAM_SIZE):
        if not after.alive >> who & 1:
            feature(work, HOUR_IS + who * (MIDNIGHT + 1), 1)
            continue
        major, minor, lost = outlook(after, who)
        trades = card_is_coming(after, who) or (after.phase == TRADE and after.trader == who)
        status = _NEEDS_CARD if waiting >> who & 1 else _MAY_TRADE if trades else _IS_DONE
        hour = min(after.hour[who] + lost, after.dark_hour)
        feature(work, SHEET + (who * 3 + status) * _SHEETS + major * (MINOR_SLOTS + 1) + minor, 1)
        feature(work, HOUR_IS + who * (MIDNIGHT + 1) + hour, 1)
        feature(work, OVERFLOW + who, (lost > 0) + lost / 4)
        feature(work, TOKENS + who, after.battle_tokens[who] / 16)
        front, hours, knowledge = max(front, hour), hours + hour - 1, knowledge + major + minor

    dark_tokens = after.dark_tokens + after.discards
    to_wake = 0 if after.awake else max(0, after.wake_at - dark_tokens)
    feature(work, WAITING + waiting, 1)
    feature(work, PHASE_IS + after.phase, not placing)
    feature(work, DARK_HOUR_IS + after.dark_hour, 1)
    feature(work, GAP_IS + after.dark_hour - front, 1)
    feature(work, LEAD_IS + _LEAD_RANGE + max(-_LEAD_RANGE, min(_LEAD_RANGE, lead(after))), 1)
    feature(work, TO_WAKE_IS + min(_WAKE_RANGE, (to_wake + 1) // 2), 1)
    feature(work, LEAD, max(-32, min(32, lead(after))) / 4)
    feature(work, DARK_TOKENS, min(128, dark_tokens) / 32)
    feature(work, TO_WAKE, min(64, to_wake) / 16)
    feature(work, DARK_HOUR, (MIDNIGHT - after.dark_hour) / 4)
    feature(work, HOURS, hours / 8)
    feature(work, KNOWLEDGE, (knowledge - 12) / 8)


def _quarter_turn() -> Array:
    """Where each feature goes when every seat and suit moves on by one."""
    turn = np.arange(_bank.size)
    for start, size in ((SHEET, 3 * _SHEETS), (HOUR_IS, MIDNIGHT + 1), (OVERFLOW, 1), (TOKENS, 1)):
        seats = turn[start : start + TEAM_SIZE * size].reshape(TEAM_SIZE, size)
        seats[:] = seats[NEXT_SEAT]
    turn[DRAWN : DRAWN + NUM_FACES] = DRAWN + np.array(NEXT_CARD)
    for waiting in range(2**TEAM_SIZE):
        turn[WAITING + waiting] = WAITING + sum(1 << NEXT_SEAT[who] for who in range(TEAM_SIZE) if waiting >> who & 1)
    return turn


LOOKAHEAD = Lookahead(
    STORMY, list_moves, is_afterstate, _bank.size, context_of, context_features, own_features, _quarter_turn()
)
