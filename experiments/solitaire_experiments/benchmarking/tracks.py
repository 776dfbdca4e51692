"""The tracks, read from tracks.toml."""

import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from solitaire_core.errors import check_choice
from solitaire_core.registry import Variant, find_variant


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
    budget: int | None = None
    observation: str = "full"
    gives_game: bool = False
    training_rules: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """By id, the rule sets that a learner's games take in turn. Without any, they have the id's own."""
    scoring_rules: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    reference: str | None = None
    """One of our players, to be shown beside the entries."""

    def variants(self, env_id: str, rules: dict[str, list[dict[str, Any]]]) -> tuple[Variant, ...]:
        return tuple(find_variant(env_id, changes, self.observation) for changes in rules.get(env_id, [{}]))


@cache
def all_tracks() -> dict[str, Track]:
    content = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {each["name"]: Track(**content["every_track"] | each) for each in content["track"]}


def find_track(name: object) -> Track:
    return all_tracks()[check_choice("track", name, all_tracks())]
