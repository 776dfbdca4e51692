"""Counts how an agent plays Stormy, from the observations and actions alone."""

from collections import Counter

import numpy as np

from solitaire_core.jit import Array
from stormy_env.observation import KNOWLEDGE_UNIT, LAYOUT, ROUND_UNIT
from stormy_env.state import DISCARD, MAJOR_SLOTS, MINOR_SLOTS


class StormyHabits:
    """A watcher for `play_deals`. A card *fits* if some character may take it without overflowing."""

    def __init__(self, games: int) -> None:
        names = (
            "rounds",
            "overflows",
            "overflows_though_card_fits",
            "chosen_discards",
            "discards_though_card_fits",
        )
        self._counts = {name: np.zeros(games, np.int64) for name in names}

    def __call__(self, places: Array, observations: Array, masks: Array, actions: Array) -> None:
        seen, takers = observations.view(LAYOUT.dtype)[:, 0], masks[:, :DISCARD]
        major, minor = ((seen[suit] + seen[f"card_{suit}"]) * KNOWLEDGE_UNIT for suit in ("major", "minor"))
        overflowing = (major > MAJOR_SLOTS) | (minor > MINOR_SLOTS)
        fits = (takers & ~overflowing).any(axis=1) & (seen["card_value"] > 0)
        overflows = (overflowing & (actions[:, None] == np.arange(DISCARD))).any(axis=1)
        discards = (actions == DISCARD) & takers.any(axis=1) & (seen["card_value"] > 0)
        self._counts["rounds"][places] = seen["round"] * ROUND_UNIT
        self._counts["overflows"][places] += overflows
        self._counts["overflows_though_card_fits"][places] += overflows & fits
        self._counts["chosen_discards"][places] += discards
        self._counts["discards_though_card_fits"][places] += discards & fits

    def totals(self) -> Counter[str]:
        sums = {f"mean_{name}": int(counts.sum()) for name, counts in self._counts.items()}
        games = {
            f"share_with_{name}": int((counts > 0).sum()) for name, counts in self._counts.items() if name != "rounds"
        }
        return Counter(sums | games)
