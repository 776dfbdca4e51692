"""Stormy's pieces, actions, options and state record."""

from typing import Annotated

import numpy as np

from solitaire_core.authoring import (
    JOKER_NAME,
    Array,
    Flag,
    GameState,
    Int8,
    Int16,
    Options,
    Record,
    card_name,
    check_choice,
    check_whole,
)

NAMES = ("Abigail", "Bruce", "Carrie", "Donnie")
MAJOR_SUITS = "HCSD"
MINOR_SUITS = "SDCH"
MAJOR_SLOTS = 7
MINOR_SLOTS = 4
TEAM_SIZE = 4
EVERYONE = 0b1111
MIDNIGHT = 12

# Actions. GIVE and GO_NEXT are the starts of runs, by character.
GIVE = 0
DISCARD = 4
GO_NEXT = 5
TRADE_MAJOR = 9
TRADE_MINOR = 10
KEEP = 11
ACTION_NAMES = (
    *(f"give to {name}" for name in NAMES),
    "discard",
    *(f"{name} goes next" for name in NAMES),
    "trade 2 major and 1 minor",
    "trade 1 major and 2 minor",
    "keep",
)
NUM_ACTIONS = len(ACTION_NAMES)

# The player decides in the first three phases. DRAW is the afterstate in which a card is due.
PHASES = ("place", "order", "trade", "draw")
PLACE, ORDER, TRADE, DRAW = range(4)

_FACES = [(value, suit) for suit in "CSDH" for value in range(1, 5)]
CARD_NAMES = (*(card_name(value, suit) for value, suit in _FACES), JOKER_NAME)
JOKER = 16
NO_CARD = 17
NUM_FACES = len(CARD_NAMES)
NEW_DECK = np.repeat(np.arange(NUM_FACES, dtype=np.int8), 2)
DECK_SIZE = len(NEW_DECK)
VALUE = np.array([*(value for value, _ in _FACES), 0, 0], np.int8)


def _knowledge(suits: str) -> Array:
    rows = [[value * (suit == own) for own in suits] for value, suit in _FACES]
    return np.array([*rows, [0] * TEAM_SIZE, [0] * TEAM_SIZE], np.int8)


MAJOR_GAIN = _knowledge(MAJOR_SUITS)
MINOR_GAIN = _knowledge(MINOR_SUITS)
"""The knowledge tokens that a card brings, by card and character."""

TAKERS = ((MAJOR_GAIN + MINOR_GAIN > 0) @ (1 << np.arange(TEAM_SIZE, dtype=np.int64))).astype(np.int8)
"""The set of characters who have a card's suit."""
TAKERS[JOKER] = EVERYONE

MAX_OPTION = 200
MAX_DISCARDS = int(VALUE[NEW_DECK].sum())
MAX_TOKENS = MAX_OPTION + (MIDNIGHT - 1) * MAX_DISCARDS
"""The most that the Dark can hold: it wakes with 200 at most, and the game ends within eleven more feeds."""


class State(GameState):
    """A set of characters is a bit set. The dead have zeros for their hour and tokens."""

    battle_tokens: Annotated[Array, np.int16, TEAM_SIZE]
    hour: Annotated[Array, np.int8, TEAM_SIZE]
    major: Annotated[Array, np.int8, TEAM_SIZE]
    minor: Annotated[Array, np.int8, TEAM_SIZE]
    held_major: Annotated[Array, np.int8, TEAM_SIZE]  # what this round's card brings
    held_minor: Annotated[Array, np.int8, TEAM_SIZE]
    in_deck: Annotated[Array, np.int8, NUM_FACES]  # copies of each card not yet drawn this round
    deck: Annotated[Array, np.int8, DECK_SIZE]  # from `drawn` on, those same cards, shuffled as they are drawn
    drawn: Int8
    round: Annotated[int, np.int32]
    dark_tokens: Int16
    wake_at: Int16
    dark_start_tokens: Int16
    dark_hour: Int8
    discards: Int8  # their sum, until the Dark feeds on it
    card: Int8
    phase: Int8
    alive: Int8
    has_card: Int8
    upkeep_due: Int8
    trader: Int8
    awake: Flag
    dark_wins_ties: Flag


DEFAULT_OPTIONS = {"wake_at": 50, "dark_start_tokens": 0, "ties": "both_fall"}


def configure(state: Record, options: Options) -> None:
    for name in ("wake_at", "dark_start_tokens"):
        state[name] = check_whole(name, options[name], 0, MAX_OPTION)
    state["dark_wins_ties"] = check_choice("ties", options["ties"], ("both_fall", "dark_wins")) == "dark_wins"
