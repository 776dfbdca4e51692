"""What the rules report while they run, for narration. With None for a log, the reports compile to nothing."""

from typing import TypeAlias

import numpy as np

from solitaire_core.authoring import Array, rule

Log: TypeAlias = Array | None

# Each event has a character (or 0) and up to two numbers.
SECOND_JOKER = 0
DARK_FEEDS = 1  # its gain, its tokens now
LEARNS = 2  # tokens added to the major suit, and to the minor
OVERFLOWS = 3  # tokens lost, the hour reached
BUMPED = 4  # the hour reached
DARK_WAKES = 5
DARK_MOVES = 6  # the hour reached
BATTLE = 7  # the character's tokens, the Dark's
FALLS = 8
DARK_FALLS = 9

_CAPACITY = 128  # A step holds at most two rounds' upkeep.


def new_log() -> Array:
    """Row 0 counts the events; the others hold them."""
    return np.zeros((_CAPACITY, 4), np.int64)


@rule
def report(log: Log, event: int, who: int, first: int, second: int) -> None:
    if log is not None:
        log[0, 0] += 1
        row = log[log[0, 0]]
        row[0] = event
        row[1] = who
        row[2] = first
        row[3] = second
