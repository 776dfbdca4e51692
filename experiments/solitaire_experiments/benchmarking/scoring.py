"""How a track scores a player."""

import sys
from contextlib import redirect_stdout

import numpy as np

from solitaire_agents.description import describe
from solitaire_agents.factory import build_agent
from solitaire_core.engine.restrictions import NO_RESTRICTIONS, restricted
from solitaire_core.types import Array
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.games import PlaySettings, play_deals
from solitaire_experiments.tracks import Track

CHUNK = 1000


class Scorer:
    """It plays a track's deals in chunks, which take the rule sets in turn."""

    def __init__(self, player: str, track: Track, env_id: str) -> None:
        restrictions = NO_RESTRICTIONS if player == track.reference else track.restrictions
        self._how = PlaySettings(restrictions=restrictions)
        variants = track.variants(env_id, track.scoring_rules)
        with restricted(restrictions):
            self._agents = [build_agent(describe(player), each, 0) for each in variants]
        self._deals = find_deals(track.deals).array()
        self.chunk_starts = range(0, len(self._deals), CHUNK)

    def play_chunk(self, start: int) -> Array:
        places = np.arange(start, start + CHUNK)
        agent = self._agents[start // CHUNK % len(self._agents)]
        with redirect_stdout(sys.stderr):  # A policy that prints must not spoil the results.
            return play_deals(agent, self._deals[places], self._how, places).outcomes

    def play_all(self) -> Array:
        return np.concatenate([self.play_chunk(start) for start in self.chunk_starts])

    def wins_on(self, deals: Array) -> Array:
        """Other deals, shared evenly among the rule sets."""
        shares = zip(self._agents, np.array_split(deals, len(self._agents)), strict=True)
        return np.concatenate([play_deals(agent, share, self._how).outcomes["won"] for agent, share in shares])
