"""The benchmark's tracks, read from tracks.toml."""

import tomllib
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

import msgspec

from solitaire_core.engine.restrictions import Restrictions
from solitaire_core.errors import InputError, check_choice
from solitaire_core.registry import Variant, find_variant
from solitaire_core.types import Json
from solitaire_experiments.storage.migrations import upgrade_track

TEST = range(1_000_000, 1_100_000)
DEV = range(1_100_000, 1_110_000)
NAMED_DEALS_WITHHELD = Restrictions(first_withheld_deal=TEST.start, withheld_deals=len(TEST) + len(DEV))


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

    @property
    def restrictions(self) -> Restrictions:
        """On the learner and on its policy."""
        return Restrictions(not self.gives_game, first_withheld_deal=TEST.start, withheld_deals=len(TEST))

    def variant(self, env_id: object) -> Variant:
        env_id = check_choice(f"id on {self.name}", str(env_id).rpartition(":")[2], self.envs)
        return find_variant(env_id, None, self.observation)

    def variants(self, env_id: str, rules: dict[str, list[Json]]) -> tuple[Variant, ...]:
        return tuple(find_variant(env_id, changes, self.observation) for changes in rules.get(env_id, [{}]))


@cache
def all_tracks() -> dict[str, Track]:
    content = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {each["name"]: msgspec.convert(content["every_track"] | each, Track) for each in content["track"]}


def find_track(name: object, version: int | None = None) -> Track:
    track = all_tracks()[check_choice("track", name, all_tracks())]
    if version not in (None, *range(1, track.version + 1)):
        raise InputError(f"The track {track.name} has no version {version}. This release's is {track.version}.")
    return Track(**upgrade_track(asdict(track), version or track.version))
