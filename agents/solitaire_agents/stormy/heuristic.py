"""Stormy's rules of thumb: build a lead, keep free slots, and spend hours sparingly."""

from typing import Any

from solitaire_core.jit import Array, Record, rule
from stormy_env.rules import lead, outlook
from stormy_env.state import DRAW, TEAM_SIZE

# In battle tokens. experiments/tune_heuristic.py found them on deals outside the named sets.
WEIGHTS = {
    "major": 0.3,
    "minor": 0.3,
    "crowded_major": 0.03,
    "crowded_minor": 0.05,
    "pair": 0.05,
    "hour": 0.3,
    "waiting": 0.3,
    "alive": 3.0,
}


@rule
def worth(after: Record, all_weights: Array) -> Any:
    weights = all_weights[0]
    total = 1.0 * lead(after)
    for who in range(TEAM_SIZE):
        if not after.alive >> who & 1:
            continue
        major, minor, lost = outlook(after, who)
        total += weights.major * major - weights.crowded_major * major**2
        total += weights.minor * minor - weights.crowded_minor * minor**2
        total += weights.pair * min(major, minor, (major + minor) // 3)
        total -= weights.hour * (after.hour[who] + lost)
        total -= weights.waiting * (after.phase == DRAW and after.drawn > 0 and not after.has_card >> who & 1)
        total += weights.alive
    return total
