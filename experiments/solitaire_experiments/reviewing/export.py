"""Positions with each action's value, for imitation and offline learning."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.factory import make_judge
from solitaire_agents.model_files.archives import open_archive, pack_archive
from solitaire_agents.model_files.trust import trusting
from solitaire_core.engine.steps import REWARDS
from solitaire_core.errors import InputError, check_choice
from solitaire_core.positions.states import potentials
from solitaire_core.types import Array, Options, StrPath
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.reviewing.sources import EXPORT_DEALS, batches, find_games
from solitaire_experiments.storage.files import check_outputs, exists, write_atomically
from solitaire_experiments.storage.records import NO_MOVE, GameRecord, Step, replay

VERSION = 2


def export_positions(
    path: StrPath,
    source: Any,
    env_id: str | None = None,
    deals: StrPath | Iterable[int] | None = None,
    options: Options | None = None,
    seed: int = 0,
    *,
    judge: StrPath | None = None,
    observation: str | None = None,
    reward: str = "win",
    trust_code: bool = False,
) -> int:
    """Write every position of some games as an `.npz` file, and return their number.

    `observation` and `reward` are the env's, for the file's arrays. The rest is as for `review`, except
    that an agent by default plays the deals `2000000:2001000`, which lie outside `dev` and `test`.
    """
    check_export(Path(path), reward)
    if env_id is not None and deals is None:
        deals = EXPORT_DEALS
    with trusting(trust_code):
        games = find_games(source, env_id, deals, options, seed, observation)
    return export_records(Path(path), games, os.fspath(judge) if judge else None, reward)


def check_export(path: Path, reward: str) -> None:
    check_choice("reward", reward, REWARDS)
    check_outputs({".npz": path})
    try:
        with open_archive(path, "positions", VERSION) if exists(path) else nullcontext():
            pass
    except InputError:
        raise InputError(f"{path} exists, and is no export of positions, so it is left alone.") from None


def export_records(path: Path, records: list[GameRecord], judge: str | None, reward: str = "win") -> int:
    variant = records[0].variant
    if any(record.variant != variant for record in records) or not any(record.actions for record in records):
        raise InputError("An export takes games of one id under the same rule options, with at least one move.")
    agent = make_judge(variant, judge)
    parts = list[dict[str, Array]]()
    won = np.zeros(len(records), bool)
    scores = np.zeros(len(records), np.int64)
    lengths = np.array([len(record.actions) for record in records])
    with progress("Exporting", len(records)) as advance:
        for places in map(np.array, batches(records)):
            for number, step in enumerate(replay([records[place] for place in places])):
                games = places[step.games]
                won[games] = step.dealt.won
                scores[games] = step.dealt.scores
                if number:
                    truncated = (lengths[games] == number) & ~step.dealt.over
                    part = {"games": games, "moves": np.full(len(games), number), "truncated": truncated}
                    part |= _transitions(step, agent, reward)
                    parts.append({name: column[step.actions != NO_MOVE] for name, column in part.items()})
            advance(len(places))
    order = np.argsort(np.concatenate([part["games"] for part in parts]), kind="stable")
    arrays = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
    arrays |= {"won": won[arrays["games"]], "scores": scores[arrays["games"]]}
    about = {**variant.stored(), "judge": agent.name, "reward": reward, "deals": [each.deal for each in records]}
    about["players"] = [each.player for each in records]
    write_atomically(path, pack_archive("positions", VERSION, about, True, **arrays))
    return len(order)


def _transitions(step: Step, judge: Agent, reward: str) -> dict[str, Array]:
    observations, masks = step.before.observe()
    next_observations, next_masks = step.dealt.observe()
    before, after = (potentials(games, reward) for games in (step.before, step.dealt))
    return {
        "observations": observations,
        "masks": masks,
        "actions": step.actions,
        "action_values": judge.action_values(judge.observe(step.before)[0]).astype(np.float32),
        "rewards": (after - before).astype(np.float32),
        "terminated": step.dealt.over,
        "next_observations": next_observations,
        "next_masks": next_masks,
    }
