"""What a Stormy player knows: as numbers, and turned back into a state."""

from typing import Any

import numpy as np

from solitaire_core.authoring import (
    Array,
    Field,
    Layout,
    Record,
    begin_shuffle,
    count_bits,
    lowest_bit,
    rule,
    scaled,
    scratch_copy,
    shuffle_up,
    whole,
    write_bits,
    write_scaled,
)
from stormy_env.rules import affordable_trades, lead
from stormy_env.state import (
    DECK_SIZE,
    DRAW,
    JOKER,
    MAJOR_GAIN,
    MAJOR_SLOTS,
    MAX_DISCARDS,
    MAX_OPTION,
    MAX_TOKENS,
    MIDNIGHT,
    MINOR_GAIN,
    MINOR_SLOTS,
    NO_CARD,
    NUM_FACES,
    ORDER,
    PLACE,
    TEAM_SIZE,
    TRADE,
    VALUE,
    State,
)

# Powers of two, so that every float is exact.
KNOWLEDGE_UNIT = 2
HOUR_UNIT = 4
TOKEN_UNIT = 16
DARK_UNIT = 32
ROUND_UNIT = 32
MAX_ROUND = 2048
_CARD = {"high": 4, "unit": KNOWLEDGE_UNIT}

LAYOUT = Layout(
    Field("phase", DRAW, "place, order, trade"),
    Field("alive", TEAM_SIZE, "the character lives"),
    Field("has_card", TEAM_SIZE, "was given a card this round"),
    Field("upkeep_due", TEAM_SIZE, "the placing is over, and this upkeep is still to come"),
    Field("trader", TEAM_SIZE, "is choosing a trade"),
    Field("hour", TEAM_SIZE, "the character's hour; 0 if dead", high=MIDNIGHT, unit=HOUR_UNIT),
    Field("major", TEAM_SIZE, "knowledge tokens in the major suit", high=MAJOR_SLOTS, unit=KNOWLEDGE_UNIT),
    Field("minor", TEAM_SIZE, "knowledge tokens in the minor suit", high=MINOR_SLOTS, unit=KNOWLEDGE_UNIT),
    Field("held_major", TEAM_SIZE, "the value of this round's card, if of the major suit", **_CARD),
    Field("held_minor", TEAM_SIZE, "the same, if of the minor suit", **_CARD),
    Field("card_major", TEAM_SIZE, "the drawn card's value, if of this character's major suit", **_CARD),
    Field("card_minor", TEAM_SIZE, "the same, if of the minor suit", **_CARD),
    Field("battle_tokens", TEAM_SIZE, "the character's battle tokens", high=MAX_TOKENS, unit=TOKEN_UNIT),
    Field(
        "in_deck",
        NUM_FACES,
        "copies not drawn this round: A-4 of clubs, spades, diamonds, hearts; jokers",
        high=2,
        unit=2,
    ),
    Field("card_value", 1, "the drawn card's value; 0 for a joker or no card", **_CARD),
    Field("discards", 1, "the sum of discards that the Dark has yet to feed on", high=MAX_DISCARDS, unit=HOUR_UNIT),
    Field("dark_hour", 1, "the Dark's hour", high=MIDNIGHT, unit=HOUR_UNIT),
    Field("dark_tokens", 1, "the Dark's battle tokens", high=MAX_TOKENS, unit=DARK_UNIT),
    Field("awake", 1, "the Dark is awake"),
    Field(
        "lead",
        1,
        "the team's battle tokens, less the Dark's and the discards",
        -MAX_TOKENS,
        4 * MAX_TOKENS,
        TOKEN_UNIT,
    ),
    Field("round", 1, "the round", high=MAX_ROUND, unit=ROUND_UNIT),
)
_TABLE = Layout(*(field for field in LAYOUT.fields if field.name not in ("in_deck", "round")))
WITH_OPTIONS = Layout(
    *LAYOUT.fields,
    Field("wake_at", 1, "the rule option", high=MAX_OPTION, unit=DARK_UNIT),
    Field("dark_start_tokens", 1, "the rule option", high=MAX_OPTION, unit=DARK_UNIT),
    Field("dark_wins_ties", 1, 'the rule option `ties` is `"dark_wins"`'),
)
HIDDEN_ORDER = Field(
    "hidden_order",
    DECK_SIZE - 1,
    "this round's deck, top first: 1 + the card's place in `in_deck`",
    high=NUM_FACES,
    unit=16,
)

# The card that a character holds, by the tokens that it brings. Without any it is the joker.
HELD = np.full((TEAM_SIZE, 5, 5), JOKER, np.int8)
for _card, _who in np.argwhere(MAJOR_GAIN + MINOR_GAIN):
    HELD[_who, MAJOR_GAIN[_card, _who], MINOR_GAIN[_card, _who]] = _card


@rule
def observe_table(state: State, seen: Record) -> None:
    write_bits(seen.phase, 1 << state.phase)
    write_bits(seen.alive, state.alive)
    write_bits(seen.has_card, state.has_card)
    write_bits(seen.upkeep_due, state.upkeep_due)
    write_bits(seen.trader, (state.phase == TRADE) << state.trader)
    write_scaled(seen.hour, state.hour, HOUR_UNIT)
    write_scaled(seen.major, state.major, KNOWLEDGE_UNIT)
    write_scaled(seen.minor, state.minor, KNOWLEDGE_UNIT)
    write_scaled(seen.held_major, state.held_major, KNOWLEDGE_UNIT)
    write_scaled(seen.held_minor, state.held_minor, KNOWLEDGE_UNIT)
    write_scaled(seen.card_major, MAJOR_GAIN[np.uint8(state.card)], KNOWLEDGE_UNIT)
    write_scaled(seen.card_minor, MINOR_GAIN[np.uint8(state.card)], KNOWLEDGE_UNIT)
    write_scaled(seen.battle_tokens, state.battle_tokens, TOKEN_UNIT)
    seen.card_value = scaled(VALUE[np.uint8(state.card)], KNOWLEDGE_UNIT)
    seen.discards = scaled(state.discards, HOUR_UNIT)
    seen.dark_hour = scaled(state.dark_hour, HOUR_UNIT)
    seen.dark_tokens = scaled(state.dark_tokens, DARK_UNIT)
    seen.awake = np.int32(state.awake)
    seen.lead = scaled(lead(state), TOKEN_UNIT)


@rule
def observe(state: State, seen: Record) -> None:
    observe_table(state, seen)
    write_scaled(seen.in_deck, state.in_deck, 2)
    seen.round = scaled(min(state.round, MAX_ROUND), ROUND_UNIT)


@rule
def observe_with_options(state: State, seen: Record) -> None:
    observe(state, seen)
    seen.wake_at = scaled(state.wake_at, DARK_UNIT)
    seen.dark_start_tokens = scaled(state.dark_start_tokens, DARK_UNIT)
    seen.dark_wins_ties = np.int32(state.dark_wins_ties)


OTHER_OBSERVATIONS = {
    "with_options": (WITH_OPTIONS, observe_with_options),
    "with_rules": (WITH_OPTIONS, observe_with_options),
    "table": (_TABLE, observe_table),
}


@rule
def observe_hidden_order(state: State, seen: Record) -> None:
    future = scratch_copy(state)
    seen.hidden_order[:] = 0
    for place in range(DECK_SIZE - state.drawn):
        seen.hidden_order[place] = (1 + shuffle_up(future, future.deck, state.drawn + place)) / 16


@rule
def _read_set(flags: Array) -> int:
    members = 0
    for place in range(len(flags)):
        members |= (flags[place] > 0) << place
    return members


@rule
def rebuild(state: State, seen: Record) -> bool:
    state.round = whole(seen.round, ROUND_UNIT, 1, MAX_ROUND)
    begin_shuffle(state, state.round)
    state.phase = min(DRAW, lowest_bit(_read_set(seen.phase)))
    state.alive = _read_set(seen.alive)
    state.has_card = _read_set(seen.has_card)
    state.upkeep_due = _read_set(seen.upkeep_due) & state.alive
    state.trader = lowest_bit(_read_set(seen.trader)) & 3
    state.discards = whole(seen.discards, HOUR_UNIT, 0, MAX_DISCARDS)
    state.dark_hour = whole(seen.dark_hour, HOUR_UNIT, 1, MIDNIGHT)
    state.dark_tokens = whole(seen.dark_tokens, DARK_UNIT, 0, MAX_TOKENS)
    state.awake = seen.awake > 0
    state.card = JOKER if state.phase == PLACE else NO_CARD
    fits = state.alive != 0 and (state.awake or state.dark_hour == MIDNIGHT)
    for who in range(TEAM_SIZE):
        state.hour[who] = whole(seen.hour[who], HOUR_UNIT, 0, MIDNIGHT)
        state.major[who] = whole(seen.major[who], KNOWLEDGE_UNIT, 0, MAJOR_SLOTS)
        state.minor[who] = whole(seen.minor[who], KNOWLEDGE_UNIT, 0, MINOR_SLOTS)
        state.held_major[who] = whole(seen.held_major[who], KNOWLEDGE_UNIT, 0, 4)
        state.held_minor[who] = whole(seen.held_minor[who], KNOWLEDGE_UNIT, 0, 4)
        state.battle_tokens[who] = whole(seen.battle_tokens[who], TOKEN_UNIT, 0, MAX_TOKENS)
        if seen.card_major[who] > 0:
            state.card = HELD[who, whole(seen.card_major[who], KNOWLEDGE_UNIT, 0, 4), 0]
        fits &= (state.hour[who] > 0) == (state.alive >> who & 1) and state.hour[who] < state.dark_hour

    state.drawn = DECK_SIZE
    undrawn_value = 0
    for card in range(NUM_FACES):
        state.in_deck[card] = whole(seen.in_deck[card], 2, 0, 2)
        undrawn_value += state.in_deck[card] * VALUE[card]
        for _ in range(state.in_deck[card]):
            state.drawn -= 1
            state.deck[state.drawn] = card

    if state.phase == PLACE or state.phase == DRAW:
        fits &= state.upkeep_due == 0
        all_value = state.discards + VALUE[state.card] + undrawn_value
        return fits and state.in_deck[JOKER] > 0 and state.alive & ~state.has_card != 0 and all_value <= MAX_DISCARDS
    if state.phase == ORDER:
        return fits and count_bits(state.upkeep_due) > 1
    return fits and state.phase == TRADE and affordable_trades(state, state.trader) != 0


def shows_ending(seen: Array) -> Any:
    """Everyone is dead, or the Dark has fought and has no tokens."""
    dark_is_spent = (np.rint(seen["awake"]) == 1) & (np.rint(seen["dark_tokens"] * DARK_UNIT) == 0)
    return dark_is_spent | ~np.rint(seen["alive"]).any(axis=1)


def is_coherent(fields: dict[str, Array]) -> Any:
    has_lead = fields["lead"] == fields["battle_tokens"].sum(axis=1) - fields["dark_tokens"] - fields["discards"]
    return has_lead & ((fields["awake"] == 1) | (fields["dark_hour"] == MIDNIGHT))
