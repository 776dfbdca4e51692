"""Each character's minor suit is the next one's major, so passing every seat and suit on by one changes nothing."""

import numpy as np

from solitaire_agents.kit import Symmetry
from solitaire_agents.stormy import features
from solitaire_core.jit import Array
from stormy_env.observation import LAYOUT
from stormy_env.state import CARD_NAMES, GIVE, GO_NEXT, MAJOR_SUITS, MIDNIGHT, MINOR_SUITS, NUM_ACTIONS, TEAM_SIZE

_SEATS = [MAJOR_SUITS.index(suit) for suit in MINOR_SUITS]
_CARDS = [
    CARD_NAMES.index(name[:-1] + name[-1].translate(str.maketrans(MAJOR_SUITS, MINOR_SUITS))) for name in CARD_NAMES
]
_SETS = [sum(1 << _SEATS[who] for who in range(TEAM_SIZE) if members >> who & 1) for members in range(2**TEAM_SIZE)]


def _rotation(size: int, *runs: tuple[int, list[int], int]) -> Array:
    """Each run is a start, where its blocks go, and their length. All else stays."""
    rotation = np.arange(size)
    for start, places, length in runs:
        blocks = rotation[start : start + len(places) * length].reshape(-1, length)
        blocks[:] = blocks[places]
    return rotation


_BY_SEAT = [(LAYOUT.starts[field.name], _SEATS, 1) for field in LAYOUT.fields if field.size == TEAM_SIZE]
SYMMETRY = Symmetry(
    order=TEAM_SIZE,
    observation=_rotation(LAYOUT.size, *_BY_SEAT, (LAYOUT.starts["in_deck"], _CARDS, 1)),
    actions=_rotation(NUM_ACTIONS, (GIVE, _SEATS, 1), (GO_NEXT, _SEATS, 1)),
    features=_rotation(
        features.FEATURES.size,
        (features.DRAWN, _CARDS, 1),
        (features.SHEET, _SEATS, 3 * features.SHEETS),
        (features.HOUR_IS, _SEATS, MIDNIGHT + 1),
        *(
            (start, _SEATS, 1)
            for start in (features.OVERFLOW, features.TOKENS, features.FITS, features.GAIN, features.SPILL)
        ),
        (features.BUMPS, _SEATS, 2),
        (features.WAITING, _SETS, 1),
    ),
)
