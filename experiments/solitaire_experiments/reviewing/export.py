"""Positions with each action's value, for imitation and offline learning."""

import os
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.archives import open_archive, pack_archive
from solitaire_agents.factory import make_judge
from solitaire_core.errors import InputError
from solitaire_experiments.files import check_outputs, exists, write_atomically
from solitaire_experiments.records import GameRecord, replay
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.reviewing.sources import batches, find_games

VERSION = 1


def export_positions(
    path: str | os.PathLike[str],
    source: Any,
    env_id: str | None = None,
    deals: str | os.PathLike[str] | Iterable[int] | None = None,
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    *,
    judge: str | os.PathLike[str] = "value",
) -> int:
    """Write every position of some games as an `.npz` file, and return their number. The rest is as for `review`."""
    check_export(Path(path))
    return export_records(Path(path), find_games(source, env_id, deals, options, seed), os.fspath(judge))


def check_export(path: Path) -> None:
    check_outputs({".npz": path})
    try:
        with open_archive(path, "positions", VERSION) if exists(path) else nullcontext():
            pass
    except InputError:
        raise InputError(f"{path} exists, and is no export of positions, so it is left alone.") from None


def export_records(path: Path, records: list[GameRecord], judge: str) -> int:
    variant = records[0].variant
    if any(record.variant != variant for record in records) or not any(record.actions for record in records):
        raise InputError("An export takes games of one id under the same rule options, with at least one move.")
    agent, parts, won = make_judge(variant, judge), [], np.zeros(len(records), np.bool_)
    with progress("Exporting", len(records)) as advance:
        for places in map(np.array, batches(records)):
            for number, step in enumerate(replay([records[place] for place in places])):
                games = places[step.games]
                won[games] = step.dealt.won
                if number:
                    observations, masks = step.before.observe()
                    values = agent.action_values(agent.observe(step.before)[0]).astype(np.float32)
                    parts.append((games, np.full(len(games), number), observations, masks, step.actions, values))
            advance(len(places))
    names = ("games", "moves", "observations", "masks", "actions", "action_values")
    arrays: dict[str, Any] = {
        name: np.concatenate(column) for name, column in zip(names, zip(*parts, strict=True), strict=True)
    }
    order = np.argsort(arrays["games"], kind="stable")
    arrays = {name: column[order] for name, column in arrays.items()}
    about = {**variant.stored(), "judge": agent.name, "deals": [each.deal for each in records]}
    write_atomically(path, pack_archive("positions", VERSION, about, True, won=won[arrays["games"]], **arrays))
    return len(order)
