"""Stormy's rules of thumb: build a lead, keep free slots, and spend hours sparingly."""

from solitaire_core.intrinsics import count_bits
from solitaire_core.jit import rule
from solitaire_core.types import Record
from stormy_env.rules import lead, pending_sheet
from stormy_env.state import DRAW, JOKER, TAKERS, TEAM_SIZE, State

# In battle tokens. experiments/tune_heuristic.py found them on deals outside the named sets.
WEIGHTS = {
    "major": 0.399,
    "minor": 0.323,
    "crowded_major": 0.035,
    "crowded_minor": 0.041,
    "pair": 0.147,
    "hour": 0.227,
    "waiting": 0.239,
    "unwanted_suit": 0.426,
}
_LIFE = 3.5


@rule
def score(after: State, weights: Record) -> float:
    total: float = 1.0 * lead(after)
    for who in range(TEAM_SIZE):
        if after.alive >> who & 1:
            major, minor, lost = pending_sheet(after, who)
            total += _LIFE - weights.hour * (after.hour[who] + lost)
            total += weights.major * major - weights.crowded_major * major**2
            total += weights.minor * minor - weights.crowded_minor * minor**2
            total += weights.pair * min(major, minor, (major + minor) // 3)
    if after.phase == DRAW and after.drawn > 0:
        # While anyone waits for a card, each suit that none of them has will feed the Dark.
        waiting = after.alive & ~after.has_card
        total -= weights.waiting * count_bits(waiting)
        for ace in range(0, JOKER, 4):
            total -= weights.unwanted_suit * (TAKERS[ace] & waiting == 0)
    return total
