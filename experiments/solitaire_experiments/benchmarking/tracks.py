"""The tracks, read from tracks.toml, and how one scores a player."""

import sys
import tomllib
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from solitaire_agents.loading.description import describe
from solitaire_agents.loading.factory import build_agent
from solitaire_core.errors import InputError, check_choice
from solitaire_core.registry import Variant, find_variant
from solitaire_core.types import Array, Json
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.games import PlaySettings, play_deals
from solitaire_experiments.storage.migrations import upgrade_track

CHUNK = 1000


@dataclass(frozen=True)
class Track:
    name: str
    version: int
    about: str
    envs: list[str]
    seeds: int
    deals: str
    curve_points: int
    curve_deals: int
    dev: str
    other_observations: list[str]
    """Those that a learner may choose instead."""
    budget: int | None = None
    observation: str = "full"
    gives_game: bool = False
    training_rules: dict[str, list[Json]] = field(default_factory=dict)
    """By id, the rule sets that a learner's games take in turn. Without any, they have the id's own."""
    scoring_rules: dict[str, list[Json]] = field(default_factory=dict)
    reference: str | None = None
    """One of our players, to be shown beside the entries."""

    def variant(self, env_id: object) -> Variant:
        env_id = check_choice(f"id on {self.name}", str(env_id).rpartition(":")[2], self.envs)
        return find_variant(env_id, None, self.observation)

    def variants(self, env_id: str, rules: dict[str, list[Json]]) -> tuple[Variant, ...]:
        return tuple(find_variant(env_id, changes, self.observation) for changes in rules.get(env_id, [{}]))


@cache
def all_tracks() -> dict[str, Track]:
    content = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {each["name"]: Track(**content["every_track"] | each) for each in content["track"]}


def find_track(name: object, version: int | None = None) -> Track:
    track = all_tracks()[check_choice("track", name, all_tracks())]
    if version not in (None, *range(1, track.version + 1)):
        raise InputError(f"The track {track.name} has no version {version}. This release's is {track.version}.")
    return Track(**upgrade_track(asdict(track), version or track.version))


class Scorer:
    """It plays a track's deals in chunks, which take the rule sets in turn."""

    def __init__(self, player: str, track: Track, env_id: str) -> None:
        self._agents = [build_agent(describe(player), each, 0) for each in track.variants(env_id, track.scoring_rules)]
        self._deals = find_deals(track.deals).array()
        self.chunk_starts = range(0, len(self._deals), CHUNK)

    def play_chunk(self, start: int) -> Array:
        places = np.arange(start, start + CHUNK)
        agent = self._agents[start // CHUNK % len(self._agents)]
        with redirect_stdout(sys.stderr):  # A policy that prints must not spoil the results.
            return play_deals(agent, self._deals[places], PlaySettings(), places).outcomes

    def play_all(self) -> Array:
        return np.concatenate([self.play_chunk(start) for start in self.chunk_starts])

    def wins_on(self, deals: Array) -> Array:
        """Other deals, shared evenly among the rule sets."""
        shares = zip(self._agents, np.array_split(deals, len(self._agents)), strict=True)
        return np.concatenate([play_deals(agent, share, PlaySettings()).outcomes["won"] for agent, share in shares])
