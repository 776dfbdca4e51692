"""The figures of our finished players. Sweeps of some hours measure them, so they ship as players.json."""

from collections import defaultdict
from pathlib import Path
from typing import TypedDict

import numpy as np

from solitaire_core.errors import InputError
from solitaire_core.types import Array, Json
from solitaire_experiments.benchmarking.scoring import Scorer
from solitaire_experiments.parallel.execution import Execution
from solitaire_experiments.reports.stats import paired_difference, wilson_percent
from solitaire_experiments.storage.files import read_json, write_json
from solitaire_experiments.sweeping.cell import GAMES
from solitaire_experiments.sweeping.plan import read_plan
from solitaire_experiments.sweeping.runner import sweep
from solitaire_experiments.tracks import all_tracks

PLAYERS = Path(__file__).with_suffix(".json")
PLAYERS_VERSION = 1


class _PlayersFile(TypedDict):
    boards: Json
    references: Json


def read_players() -> Json:
    """`boards` has their rows and notes by rules. `references` has each track's reference player's wins, by id."""
    return read_json(PLAYERS, "players", PLAYERS_VERSION, _PlayersFile)


def is_headline(row: Json) -> bool:
    return bool(row["deals"] == "test" and row["agent"].startswith(("heuristic", "value")))


def baseline_levels(env_id: str, metric: str) -> dict[str, float]:
    """Of `heuristic` and `value`, for the level lines of a chart."""
    rows = filter(is_headline, read_players()["boards"][env_id]["rows"])
    return {f"{row['agent']}, on test": row[metric] for row in rows if metric in row}


def measure_players(sweeps: Path, runs: Path, execution: Execution) -> Json:
    """Run whatever `runs` lacks of the sweep files, and leave a new players.json there."""
    boards: Json = {}
    wins = {}
    plans = {name: read_plan(sweeps / f"{name}.toml") for name in ("baselines", "search")}
    for name, plan in plans.items():
        file = sweeps / f"{name}.toml"
        results = sweep(file, runs / name, workers=execution.workers, ray=execution.ray)
        for cell, result in zip(plan.cells, results, strict=True):
            if result["error"]:
                raise InputError(f"Some cells of {file.name} failed, so the leaderboard is left as it was.")
            rules = str(cell.variant)
            deals = result["deals"]
            board = boards.setdefault(rules, {"changes": cell.variant.changes, "rows": [], "notes": []})
            won = wins[rules, deals, result["agent"]] = np.load(runs / name / cell.folder / GAMES)["won"]
            board["rows"].append(
                {
                    "agent": result["agent_id"].rpartition(":")[2],
                    "deals": deals,
                    "win_rate": won.mean(),
                    "won": wilson_percent(won.sum(), len(won)),
                    "mean_score": result["mean_score"],
                    "milliseconds": 1000 * result["cpu_seconds"] / len(won),
                }
            )
            board["notes"] += filter(None, [result["caveat"]])
            if result["ceiling"] and deals == "test":
                board["ceiling"] = wilson_percent(round(result["ceiling"] * len(won)), len(won), 2)
            if result["agent"] == "search" and (rules, deals, "value") in wins:
                board["notes"].append(_gain(won, wins[rules, deals, "value"], deals))
    references = defaultdict[str, Json](dict)
    for track in all_tracks().values():
        for env_id in track.envs if track.reference else ():
            won = Scorer(str(track.reference), track, env_id).play_all()["won"]
            references[track.name][env_id] = wilson_percent(won.sum(), len(won))
    players = {"boards": boards, "references": references}
    write_json(runs / PLAYERS.name, "players", PLAYERS_VERSION, players, indent=1)
    return players


def _gain(search: Array, value: Array, deals: str) -> str:
    low, high = paired_difference(sum(search & ~value), sum(value & ~search), len(search))
    gain = f"{100 * (search.mean() - value.mean()):+.2f} points ({100 * low:+.2f} to {100 * high:+.2f})"
    return f"Paired on `{deals}`, `search` less `value` is {gain}."
