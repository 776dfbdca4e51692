"""The tracks, read from tracks.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from solitaire_core.errors import check_choice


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


@cache
def all_tracks() -> dict[str, Track]:
    content = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {each["name"]: Track(**content["every_track"] | each) for each in content["track"]}


def find_track(name: object) -> Track:
    return all_tracks()[check_choice("track", name, all_tracks())]
