"""The rules of Dark and Stormy Night, as docs/games/stormy.md gives them. Each is a function of one state record."""

from typing import Any

import numpy as np

from solitaire_core.authoring import (
    Array,
    begin_shuffle,
    bring_up,
    count_bits,
    finish,
    lowest_bit,
    routine,
    rule,
    shuffle_up,
)
from stormy_env import events
from stormy_env.events import Log, report
from stormy_env.state import (
    DECK_SIZE,
    DISCARD,
    DRAW,
    EVERYONE,
    GIVE,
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
    State,
)


@rule
def start(state: State) -> None:
    state.hour[:] = 1
    state.major[:] = state.minor[:] = state.battle_tokens[:] = 0
    state.alive = EVERYONE
    state.dark_hour = MIDNIGHT
    state.dark_tokens = state.dark_start_tokens
    state.awake = False
    state.round = 0
    begin_round(state)


@rule
def begin_round(state: State) -> None:
    state.round += 1
    begin_shuffle(state, state.round)
    for place in range(DECK_SIZE):
        state.deck[place] = NEW_DECK[place]
    state.in_deck[:] = 2
    state.held_major[:] = state.held_minor[:] = 0
    state.drawn = state.discards = state.has_card = state.upkeep_due = state.trader = 0
    state.card = NO_CARD
    state.phase = DRAW


@rule
def affordable_trades(state: State, who: int) -> int:
    return trades_paid_by(state.major[who], state.minor[who])


@rule
def trades_paid_by(major: int, minor: int) -> int:
    return ((major >= 2) & (minor >= 1)) << TRADE_MAJOR | ((major >= 1) & (minor >= 2)) << TRADE_MINOR


@rule
def legal_actions(state: State) -> int:
    if state.phase == PLACE:
        takers: int = TAKERS[np.uint8(state.card)]
        return takers & state.alive & ~state.has_card | 1 << DISCARD
    if state.phase == TRADE:
        return affordable_trades(state, state.trader) | 1 << KEEP
    return state.upkeep_due << GO_NEXT


@rule
def move(state: State, action: int) -> None:
    move_and_report(state, action, None)


@rule
def card_is_due(state: State) -> bool:
    return (state.phase == DRAW) & (not state.over)


@rule
def reveal(state: State) -> None:
    reveal_and_report(state, None)


@rule
def move_and_report(state: State, action: int, log: Log) -> None:
    if action <= DISCARD:
        place(state, action)
        if state.alive & ~state.has_card:
            state.phase = DRAW
            return
        feed_the_dark(state, log)
    elif action < TRADE_MAJOR:
        if do_upkeep(state, action - GO_NEXT, log):
            return
    elif action != KEEP:
        trade(state, action)
        if affordable_trades(state, state.trader):
            return
    finish_round(state, log)


@rule
def reveal_and_report(state: State, log: Log) -> None:
    while card_is_due(state):
        lay_out(state, shuffle_up(state, state.deck, state.drawn), log)


@rule
def count_next(state: State, copies: Array) -> None:
    for card in range(len(copies)):
        copies[card] = state.in_deck[card]


@rule
def turn(state: State, card: int) -> None:
    turn_and_report(state, card, None)


@rule
def turn_and_report(state: State, card: int, log: Log) -> None:
    bring_up(state, state.deck, state.drawn, card)
    lay_out(state, card, log)


@rule
def lay_out(state: State, card: int, log: Log) -> None:
    """A drawn card is for the player to place. The second joker ends the placing instead."""
    state.drawn += 1
    state.in_deck[np.uint8(card)] -= 1
    if (card == JOKER) & (state.in_deck[JOKER] == 0):
        report(log, events.SECOND_JOKER, 0, 0, 0)
        feed_the_dark(state, log)
        finish_round(state, log)
    else:
        state.card = card
        state.phase = PLACE


@rule
def place(state: State, action: int) -> None:
    """Give the card, or discard it. Both run the same lines, since a processor guesses this branch badly."""
    card = np.uint8(state.card)
    given = action != DISCARD
    who = (action - GIVE) % TEAM_SIZE
    state.discards += (not given) * VALUE[card]
    state.held_major[who] += given * MAJOR_GAIN[card, who]
    state.held_minor[who] += given * MINOR_GAIN[card, who]
    state.has_card |= given << who
    state.card = NO_CARD


@rule
def overflow(major: Any, minor: Any) -> Any:
    """How many of a character's knowledge tokens find no slot. A card feeds one suit only."""
    return np.maximum(np.maximum(major - MAJOR_SLOTS, minor - MINOR_SLOTS), 0)


@rule
def card_is_coming(state: State, who: int) -> bool:
    """True until a character's upkeep has added this round's card."""
    return (state.phase == PLACE) | (state.phase == DRAW) | (state.upkeep_due >> who & 1 == 1)


@rule
def pending_sheet(state: State, who: int) -> tuple[int, int, int]:
    """A character's major tokens, minor tokens and overflow, as they will be once its card has been added."""
    coming = card_is_coming(state, who)
    major = state.major[who] + coming * state.held_major[who]
    minor = state.minor[who] + coming * state.held_minor[who]
    return min(major, MAJOR_SLOTS), min(minor, MINOR_SLOTS), overflow(major, minor)


@rule
def movers(state: State) -> int:
    """The set of characters whose card will overflow, among those whose upkeep is due."""
    found = 0
    for who in range(TEAM_SIZE):
        lost = overflow(state.major[who] + state.held_major[who], state.minor[who] + state.held_minor[who])
        found |= (lost > 0) << who
    return found


@rule
def feed_the_dark(state: State, log: Log) -> None:
    state.dark_tokens += state.discards
    report(log, events.DARK_FEEDS, 0, state.discards, state.dark_tokens)
    state.discards = 0
    state.upkeep_due = state.alive
    state.phase = ORDER


@rule
def finish_round(state: State, log: Log) -> None:
    """Go on with the upkeep until the player has a choice. With none left, the Dark moves."""
    while state.upkeep_due and not state.over:
        staying = state.upkeep_due & ~movers(state)
        if not staying and count_bits(state.upkeep_due) > 1:
            state.phase = ORDER
            return
        if do_upkeep(state, lowest_bit(staying or state.upkeep_due), log):
            return
    if not state.over and (state.awake or state.dark_tokens >= state.wake_at):
        wake(state, log)
        move_the_dark(state, log)
        fight_battles(state, log)
    if not state.over:
        begin_round(state)


@rule
def do_upkeep(state: State, who: int, log: Log) -> bool:
    """One character's upkeep. True if it stops for a choice of trade."""
    major, minor, lost = pending_sheet(state, who)
    state.upkeep_due &= ~(1 << who)
    report(log, events.LEARNS, who, major - state.major[who], minor - state.minor[who])
    state.major[who] = major
    state.minor[who] = minor
    if lost:
        walk(state, who, lost, log)
    if state.over or not affordable_trades(state, who):
        return False
    state.phase = TRADE
    state.trader = who
    return True


@rule
def hour_reached(state: State, who: int, hours: int) -> int:
    """Where overflowing takes a character, before any bump: never past the Dark."""
    return min(int(state.hour[who]) + hours, state.dark_hour)


@rule
def standing_at(state: State, hour: int) -> int:
    """The set of characters at an hour."""
    found = 0
    for who in range(TEAM_SIZE):
        if state.hour[who] == hour:
            found |= 1 << who
    return found


@routine
def walk(state: State, who: int, hours: int, log: Log) -> None:
    hour = hour_reached(state, who, hours)
    report(log, events.OVERFLOWS, who, hours, hour)
    while standing_at(state, hour):
        hour += 1
        report(log, events.BUMPED, who, hour, 0)
    state.hour[who] = hour
    fight_battles(state, log)


@rule
def trade(state: State, action: int) -> None:
    who = state.trader
    state.major[who] -= 2 if action == TRADE_MAJOR else 1
    state.minor[who] -= 1 if action == TRADE_MAJOR else 2
    state.battle_tokens[who] += 1


@rule
def wake(state: State, log: Log) -> None:
    if log is not None and not state.awake:
        report(log, events.DARK_WAKES, 0, 0, 0)
    state.awake = True


@rule
def move_the_dark(state: State, log: Log) -> None:
    if state.dark_hour > 1:
        state.dark_hour -= 1
        report(log, events.DARK_MOVES, 0, state.dark_hour, 0)


@rule
def fight_battles(state: State, log: Log) -> None:
    while not state.over and standing_at(state, state.dark_hour):
        battle(state, lowest_bit(standing_at(state, state.dark_hour)), log)


@routine
def battle(state: State, who: int, log: Log) -> None:
    own = state.battle_tokens[who]
    dark = state.dark_tokens
    wake(state, log)
    report(log, events.BATTLE, who, own, dark)
    state.battle_tokens[who] = max(0, own - dark)
    state.dark_tokens = max(0, dark - own)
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
def team_tokens(state: State) -> int:
    total = 0
    for who in range(TEAM_SIZE):
        total += state.battle_tokens[who]
    return total


@rule
def lead(state: State) -> int:
    """The team's battle tokens less the Dark's, counting the discards that it is about to feed on."""
    return team_tokens(state) - state.dark_tokens - state.discards


@rule
def forfeit_score(state: State) -> int:
    return -MAX_TOKENS


@rule
def progress(state: State) -> float:
    """The lead, with a quarter for each knowledge token, held or coming. At the end it is the score."""
    if state.over:
        return state.score / 16
    knowledge = 0
    for who in range(TEAM_SIZE):
        major, minor, _ = pending_sheet(state, who)
        knowledge += major + minor
    return (lead(state) + knowledge / 4) / 16
