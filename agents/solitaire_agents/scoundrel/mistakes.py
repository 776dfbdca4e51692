"""Names the kind of a mistake in Scoundrel, for `review`."""

import numpy as np

from scoundrel_env.state import BAREHANDED, DRINK, EQUIP, SKIP, WITH_WEAPON
from solitaire_core.jit import Array


def name_mistakes(fields: dict[str, Array], played: Array, values: Array) -> Array:
    rows, best = np.arange(len(played)), np.nanargmax(values, axis=1)
    fought, armed, drank = played < EQUIP, (played >= WITH_WEAPON) & (played < EQUIP), played >= DRINK
    # Would the same fight by the other means have saved most of what was lost?
    other_means = values[rows, played % WITH_WEAPON + np.where(armed, BAREHANDED, WITH_WEAPON)]
    by_means = fought & (other_means > (values[rows, played] + values[rows, best]) / 2)
    kinds = {
        "played a room that it should have skipped": best == SKIP,
        "skipped a room that it should have played": played == SKIP,
        "spent the weapon on a small monster": armed & (by_means | ((best > played) & (best < EQUIP))),
        "fought barehanded where the weapon would have served": by_means,
        "fought before taking a weapon": fought & (best >= EQUIP) & (best < DRINK),
        "fought a monster that it should have left for later": fought,
        "wasted a second potion": drank & (fields["potion_used"] > 0),
        "drank a potion that it should have kept": drank,
    }
    return np.select(list(kinds.values()), list(kinds), "took a weapon too soon")
