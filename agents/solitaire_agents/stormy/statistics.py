"""Counts how an agent plays Stormy, from the observations and actions alone."""

from collections import Counter

import numpy as np

from solitaire_core.types import Array
from stormy_env.observation import KNOWLEDGE_UNIT, LAYOUT, ROUND_UNIT
from stormy_env.rules import overflow
from stormy_env.state import DISCARD

_EVENTS = ("overflows", "overflows_though_card_fits", "chosen_discards", "discards_though_card_fits")


class StormyStatistics:
    """A card *fits* if some character may take it without overflowing."""

    def __init__(self, games: int) -> None:
        self._rounds = np.zeros(games, np.int64)
        self._counts = np.zeros((len(_EVENTS), games), np.int64)

    def watch(self, games: Array, observations: Array, masks: Array, actions: Array) -> None:
        seen = observations.view(LAYOUT.dtype)[:, 0]
        takers = masks[:, :DISCARD]
        overflowing = (
            overflow(*((seen[suit] + seen[f"card_{suit}"]) * KNOWLEDGE_UNIT for suit in ("major", "minor"))) > 0
        )
        fits = (takers & ~overflowing).any(axis=1) & (seen["card_value"] > 0)
        overflows = (overflowing & (actions[:, None] == np.arange(DISCARD))).any(axis=1)
        discards = (actions == DISCARD) & takers.any(axis=1) & (seen["card_value"] > 0)
        self._rounds[games] = seen["round"] * ROUND_UNIT
        self._counts[:, games] += [overflows, overflows & fits, discards, discards & fits]

    def totals(self) -> Counter[str]:
        totals = Counter({"mean_rounds": int(self._rounds.sum())})
        for name, counts in zip(_EVENTS, self._counts, strict=True):
            totals[f"mean_{name}"] = int(counts.sum())
            totals[f"share_with_{name}"] = int((counts > 0).sum())
        return totals
