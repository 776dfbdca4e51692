"""Each character's minor suit is the next one's major, so passing every seat and suit on by one changes nothing."""

import numpy as np

from solitaire_agents.kit import Symmetry
from solitaire_agents.stormy import features
from solitaire_core.layout import Layout
from solitaire_core.types import Array
from stormy_env import one_hot
from stormy_env.observation import LAYOUT, WITH_OPTIONS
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


def _of_observation(layout: Layout) -> Array:
    by_seat = [each for each in layout.fields if each.size == TEAM_SIZE or each.name == "characters"]
    runs = [(layout.starts[each.name], _SEATS, each.size // TEAM_SIZE) for each in by_seat]
    return _rotation(layout.size, *runs, (layout.starts["in_deck"], _CARDS, 1))


SYMMETRY = Symmetry(
    order=TEAM_SIZE,
    observation=_of_observation(LAYOUT),
    other_observations={"with_rules": _of_observation(WITH_OPTIONS), "one_hot": _of_observation(one_hot.LAYOUT)},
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
