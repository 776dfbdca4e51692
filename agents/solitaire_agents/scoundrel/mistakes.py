"""Names the kind of a mistake in Scoundrel, for `review`."""

from typing import Any

import numpy as np

from scoundrel_env.state import DRINK, EQUIP, SKIP, WITH_WEAPON
from solitaire_core.types import Array


def name_mistakes(fields: dict[str, Any], played: Array, values: Array) -> Array:
    """Each kind says how the best action differs from the one played."""
    best = np.nanargmax(values, axis=1)
    fought, armed, equipped, drank = _roles(played)
    _, arms, equips, drinks = _roles(best)
    rows = np.arange(len(played))
    other_means = (played + WITH_WEAPON) % EQUIP  # The same monster, fought the other way.
    halfway = (values[rows, played] + values[rows, best]) / 2
    other_means_would_serve = fought & (values[rows, other_means] > halfway)
    kinds = {
        "played a room that it should have skipped": best == SKIP,
        "skipped a room that it should have played": played == SKIP,
        "spent the weapon on a small monster": armed & (other_means_would_serve | (arms & (best > played))),
        "fought barehanded where the weapon would have served": other_means_would_serve,
        "fought before taking a weapon": fought & equips,
        "fought a monster that it should have left for later": fought,
        "drank the wrong potion": drank & drinks,
        "wasted a second potion": drank & (fields["potion_used"] > 0) & fields["one_potion_a_room"],
        "drank a potion that it should have kept": drank,
        "took the wrong weapon": equipped & equips,
    }
    return np.select(list(kinds.values()), list(kinds), "took a weapon too soon")


def _roles(actions: Array) -> tuple[Array, Array, Array, Array]:
    """Which are fights, fights with the weapon, weapons taken, and potions."""
    fights = actions < EQUIP
    return fights, fights & (actions >= WITH_WEAPON), ~fights & (actions < DRINK), (actions >= DRINK) & (actions < SKIP)
