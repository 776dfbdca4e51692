"""Positions with each action's value, for imitation and offline learning."""

import io
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.value.agent import make_judge
from solitaire_core.engine.rows import observe_games
from solitaire_core.errors import InputError
from solitaire_core.states import state_array
from solitaire_experiments.files import check_outputs, write_atomically
from solitaire_experiments.records import GameRecord, replay
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.reviewing.sources import batches, find_games

FORMAT, VERSION = "solitaire-gym-positions", 1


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
        if path.exists() and json.loads(str(np.load(path)["about"]))["format"] != FORMAT:
            raise ValueError
    except Exception:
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
                    full = (
                        observations
                        if variant == agent._variant
                        else observe_games(agent._variant.game, state_array(step.before))[0]
                    )
                    values = agent.action_values(full).astype(np.float32)
                    parts.append((games, np.full(len(games), number), observations, masks, step.actions, values))
            advance(len(places))
    names = ("games", "moves", "observations", "masks", "actions", "action_values")
    arrays: dict[str, Any] = {
        name: np.concatenate(column) for name, column in zip(names, zip(*parts, strict=True), strict=True)
    }
    order = np.argsort(arrays["games"], kind="stable")
    arrays = {name: column[order] for name, column in arrays.items()}
    about = {
        "format": FORMAT,
        "version": VERSION,
        **variant.stored(),
        "judge": agent.name,
        "deals": [each.deal for each in records],
    }
    np.savez_compressed(buffer := io.BytesIO(), about=np.array(json.dumps(about)), won=won[arrays["games"]], **arrays)
    write_atomically(path, buffer.getvalue())
    return len(order)
