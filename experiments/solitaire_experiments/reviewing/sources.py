"""The games to review: from files, from folders, or played by an agent."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from solitaire_core.errors import InputError, quote
from solitaire_core.registry import find_variant
from solitaire_experiments.evaluation.deal_sets import as_deal_set
from solitaire_experiments.evaluation.games import PlaySettings
from solitaire_experiments.evaluation.recordings import records_of
from solitaire_experiments.evaluation.run import evaluate_here
from solitaire_experiments.storage.records import GameRecord, read_record

MAX_GAMES = 20_000
DEFAULT_DEALS = "1100000:1101000"  # the start of dev
EXPORT_DEALS = "2000000:2001000"  # Training data lies outside the named sets.
_GAMES_AT_ONCE = 500


def find_games(
    source: Any, env_id: str | None, deals: Any, options: Any, seed: int, observation: str | None = None
) -> list[GameRecord]:
    if env_id is not None:
        variant = find_variant(env_id, options, observation)
        deal_set = as_deal_set(DEFAULT_DEALS if deals is None else deals)
        _check_count(len(deal_set))
        result = evaluate_here(source, variant, deal_set, PlaySettings(seed, keeps_actions=True))
        return records_of(variant, result.agent_id, deal_set.array(), result.played)
    if deals is not None or options:
        raise InputError("Deals and options are for an agent, with an env id. A record holds its own.")
    files = [file for each in (source if isinstance(source, list | tuple) else [source]) for file in _files_at(each)]
    _check_count(len(files))
    records = [read_record(file, replays=False) for file in files]
    if observation is None:
        return records
    records[0].variant.game.observed_as(observation)
    return [replace(record, variant=replace(record.variant, observation=observation)) for record in records]


def _files_at(place: object) -> list[Path]:
    if not isinstance(place, str | os.PathLike):
        raise InputError(f"Give a record or a folder of them, or an agent with an env id, not {quote(place)}.")
    if not os.path.isdir(place):  # noqa: PTH112 (Path.is_dir raises for a long text)
        return [Path(place)]
    files = [file for file in Path(place).rglob("*.json") if not file.name.startswith(".")]
    if not files:
        raise InputError(f"{place} holds no records.")
    return sorted(files, key=lambda file: (file.parent, len(file.name), file.name))  # 9.json before 10.json


def _check_count(games: int) -> None:
    if not 0 < games <= MAX_GAMES:
        raise InputError(f"A review takes from 1 to {MAX_GAMES:,} games, not {games:,}.")


def batches(records: list[GameRecord], size: int = _GAMES_AT_ONCE) -> Iterator[list[int]]:
    """The places of records that can be replayed side by side."""
    groups: dict[str, list[int]] = {}
    for place, record in enumerate(records):
        groups.setdefault(repr(record.variant), []).append(place)
    for places in groups.values():
        yield from (places[start : start + size] for start in range(0, len(places), size))
