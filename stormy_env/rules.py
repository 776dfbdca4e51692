"""The rules of Dark and Stormy Night, as docs/stormy.md gives them. Each is a function of one state record."""

from typing import Any

import numpy as np

from solitaire_core.deals import begin_shuffle, shuffle_up
from solitaire_core.game import finish
from solitaire_core.intrinsics import assign, count_bits, find, lowest_bit, pick
from solitaire_core.jit import Record, routine, rule
from stormy_env import events
from stormy_env.events import Log, report
from stormy_env.state import (
    DISCARD,
    DRAW,
    EVERYONE,
    GO_NEXT,
    JOKER,
    KEEP,
    MAJOR_GAIN,
    MAJOR_SLOTS,
    MAX_TOKENS,
    MIDNIGHT,
    MINOR_GAIN,
    MINOR_SLOTS,
    NEW_DECK,
    NO_CARD,
    ORDER,
    PLACE,
    TAKERS,
    TEAM_SIZE,
    TRADE,
    TRADE_MAJOR,
    TRADE_MINOR,
    VALUE,
)

# The set of trades that can be paid for, by major and minor tokens.
_TRADES = np.array(
    [
        [(major >= 2 and minor >= 1) << TRADE_MAJOR | (major >= 1 and minor >= 2) << TRADE_MINOR for minor in range(8)]
        for major in range(8)
    ],
    np.int16,
)


@rule
def start(state: Record) -> None:
    assign(state.hour, 1)
    assign(state.major, 0)
    assign(state.minor, 0)
    assign(state.battle_tokens, 0)
    state.alive = EVERYONE
    state.dark_hour, state.dark_tokens, state.awake = MIDNIGHT, state.dark_start_tokens, False
    state.round = 0
    begin_round(state)


@rule
def begin_round(state: Record) -> None:
    state.round += 1
    begin_shuffle(state, state.round)
    assign(state.deck, NEW_DECK)
    assign(state.in_deck, 2)
    assign(state.held_major, 0)
    assign(state.held_minor, 0)
    state.drawn = state.discards = state.has_card = state.movers = state.upkeep_due = state.trader = 0
    state.card, state.phase = NO_CARD, DRAW


@rule
def affordable_trades(state: Record, who: int) -> Any:
    return _TRADES[state.major[who] & 7, state.minor[who] & 7]


@rule
def legal_actions(state: Record) -> Any:
    placings = TAKERS[np.uint8(state.card)] & state.alive & ~state.has_card | 1 << DISCARD
    trades = affordable_trades(state, state.trader & 3) | 1 << KEEP
    return pick(state.phase == PLACE, placings, pick(state.phase == TRADE, trades, state.upkeep_due << GO_NEXT))


@rule
def move(state: Record, action: int) -> None:
    move_and_report(state, action, None)


@rule
def card_is_due(state: Record) -> Any:
    return (state.phase == DRAW) & (not state.over)


@rule
def reveal(state: Record) -> None:
    reveal_and_report(state, None)


@rule
def move_and_report(state: Record, action: int, log: Log) -> None:
    if action <= DISCARD:
        place(state, action)
        if state.alive & ~state.has_card:
            state.phase = DRAW
            return
        feed_the_dark(state, log)
    elif action < TRADE_MAJOR:
        if keep_up(state, action - GO_NEXT, log):
            return
    elif action != KEEP:
        trade(state, action)
        if affordable_trades(state, state.trader):
            return
    finish_round(state, log)


@rule
def reveal_and_report(state: Record, log: Log) -> None:
    while card_is_due(state):
        turn_card(state, log)


@rule
def turn_card(state: Record, log: Log) -> None:
    """Draw a card for the player to place. The second joker ends the placing instead."""
    card = draw(state)
    if (card == JOKER) & (state.in_deck[JOKER] == 0):
        report(log, events.SECOND_JOKER, 0, 0, 0)
        feed_the_dark(state, log)
        finish_round(state, log)
    else:
        state.card, state.phase = card, PLACE


@rule
def draw(state: Record) -> Any:
    card = shuffle_up(state, state.deck, state.drawn)
    state.drawn += 1
    state.in_deck[np.uint8(card)] -= 1
    return card


@rule
def place(state: Record, action: int) -> None:
    """Give the card, or discard it. Both run the same lines, since a branch here is guessed wrong too often."""
    card, given, who = np.uint8(state.card), action != DISCARD, action & 3
    state.discards += pick(given, 0, VALUE[card])
    major, minor = given * MAJOR_GAIN[card, who], given * MINOR_GAIN[card, who]
    state.held_major[who] += major
    state.held_minor[who] += minor
    state.has_card |= given << who
    state.movers |= (overflow(state, who, major, minor) > 0) << who
    state.card = NO_CARD


@rule
def overflow(state: Record, who: int, major: int, minor: int) -> Any:
    """How many of these new tokens would find no slot. A card feeds one suit only."""
    return max(0, state.major[who] + major - MAJOR_SLOTS, state.minor[who] + minor - MINOR_SLOTS)


@rule
def feed_the_dark(state: Record, log: Log) -> None:
    state.dark_tokens += state.discards
    report(log, events.DARK_FEEDS, 0, state.discards, state.dark_tokens)
    state.discards = 0
    state.upkeep_due = state.alive
    state.phase = ORDER


@rule
def finish_round(state: Record, log: Log) -> None:
    """Go on with the upkeep until the player has a choice. With none left, the Dark moves."""
    while state.upkeep_due and not state.over:
        staying = state.upkeep_due & ~state.movers
        if not staying and count_bits(state.upkeep_due) > 1:
            state.phase = ORDER
            return
        if keep_up(state, lowest_bit(pick(staying != 0, staying, state.upkeep_due)), log):
            return
    if not state.over and (state.awake or state.dark_tokens >= state.wake_at):
        wake(state, log)
        move_the_dark(state, log)
        fight_battles(state, log)
    if not state.over:
        begin_round(state)


@rule
def keep_up(state: Record, who: int, log: Log) -> bool:
    """One character's upkeep. True if it stops for a choice of trade."""
    who &= 3
    state.upkeep_due &= ~(1 << who)
    lost = overflow(state, who, state.held_major[who], state.held_minor[who])
    major = min(MAJOR_SLOTS, state.major[who] + state.held_major[who])
    minor = min(MINOR_SLOTS, state.minor[who] + state.held_minor[who])
    report(log, events.LEARNS, who, major - state.major[who], minor - state.minor[who])
    state.major[who], state.minor[who] = major, minor
    if lost:
        walk(state, who, lost, log)
    if state.over or not affordable_trades(state, who):
        return False
    state.phase, state.trader = TRADE, who
    return True


@routine
def walk(state: Record, who: int, hours: int, log: Log) -> None:
    hour = min(state.hour[who] + hours, state.dark_hour)
    report(log, events.OVERFLOWS, who, hours, hour)
    while find(state.hour, hour):
        hour += 1
        report(log, events.BUMPED, who, hour, 0)
    state.hour[who] = hour
    fight_battles(state, log)


@rule
def trade(state: Record, action: int) -> None:
    who, mostly_major = state.trader & 3, action == TRADE_MAJOR
    state.major[who] -= 1 + mostly_major
    state.minor[who] -= 2 - mostly_major
    state.battle_tokens[who] += 1


@rule
def wake(state: Record, log: Log) -> None:
    if log is not None and not state.awake:
        report(log, events.DARK_WAKES, 0, 0, 0)
    state.awake = True


@rule
def move_the_dark(state: Record, log: Log) -> None:
    if state.dark_hour > 1:
        state.dark_hour -= 1
        report(log, events.DARK_MOVES, 0, state.dark_hour, 0)


@rule
def fight_battles(state: Record, log: Log) -> None:
    while not state.over and find(state.hour, state.dark_hour):
        battle(state, lowest_bit(find(state.hour, state.dark_hour)), log)


@routine
def battle(state: Record, who: int, log: Log) -> None:
    own, dark = state.battle_tokens[who], state.dark_tokens
    wake(state, log)
    report(log, events.BATTLE, who, own, dark)
    state.battle_tokens[who], state.dark_tokens = max(0, own - dark), max(0, dark - own)
    dark_falls = own > dark or (own == dark and not state.dark_wins_ties)
    if own <= dark:
        state.alive &= ~(1 << who)
        state.upkeep_due &= state.alive
        state.hour[who] = state.major[who] = state.minor[who] = 0
        report(log, events.FALLS, who, 0, 0)
    if dark_falls:
        report(log, events.DARK_FALLS, 0, 0, 0)
    if dark_falls or not state.alive:
        finish(state, dark_falls and team_tokens(state) > 0, team_tokens(state) - state.dark_tokens)
    else:
        move_the_dark(state, log)


@rule
def team_tokens(state: Record) -> Any:
    total = 0
    for who in range(TEAM_SIZE):
        total += state.battle_tokens[who]
    return total


@rule
def lead(state: Record) -> Any:
    """The team's battle tokens less the Dark's, counting the discards that it is about to feed on."""
    return team_tokens(state) - state.dark_tokens - state.discards


@rule
def card_is_coming(state: Record, who: int) -> Any:
    """1 until a character's upkeep has added this round's card, then 0."""
    return (state.phase == PLACE) | (state.phase == DRAW) | (state.upkeep_due >> who & 1)


@rule
def outlook(state: Record, who: int) -> tuple[int, int, int]:
    """A character's major tokens, minor tokens and overflow, as they will be once its card has been added."""
    coming = card_is_coming(state, who)
    major, minor = coming * state.held_major[who], coming * state.held_minor[who]
    lost = overflow(state, who, major, minor)
    return min(MAJOR_SLOTS, state.major[who] + major), min(MINOR_SLOTS, state.minor[who] + minor), lost


@rule
def forfeit_score(state: Record) -> Any:
    return -MAX_TOKENS


@rule
def progress(state: Record) -> Any:
    """The lead, with a quarter for each knowledge token, held or coming. At the end it is the score."""
    if state.over:
        return state.score / 16
    knowledge = 0
    for who in range(TEAM_SIZE):
        major, minor, _ = outlook(state, who)
        knowledge += major + minor
    return (lead(state) + knowledge / 4) / 16
