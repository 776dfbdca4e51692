"""Names the kind of a mistake in Stormy, for `review`."""

import numpy as np

from solitaire_core.types import Array
from stormy_env.rules import overflow
from stormy_env.state import DISCARD, KEEP, TEAM_SIZE, TRADE_MAJOR


def name_mistakes(fields: dict[str, Array], played: Array, values: Array) -> Array:
    rows = np.arange(len(played))
    best = np.nanargmax(values, axis=1)
    overflows = overflow(fields["major"] + fields["card_major"], fields["minor"] + fields["card_minor"]) > 0
    own, better = (overflows[rows, action % TEAM_SIZE] for action in (played, best))
    kinds = {
        "kept knowledge that it should have traded": played == KEEP,
        "traded knowledge that it should have kept": best == KEEP,
        "paid for a trade with the wrong suit": played >= TRADE_MAJOR,
        "moved the characters in the wrong order": played > DISCARD,
        "discarded a card that it should have given": played == DISCARD,
        "gave a card that it should have discarded": best == DISCARD,
        "overflowed where the card fitted someone else": own & ~better,
        "avoided an overflow that was worth taking": better & ~own,
    }
    return np.select(list(kinds.values()), list(kinds), "gave a card to the wrong character")
