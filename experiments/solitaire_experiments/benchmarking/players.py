"""The figures of our finished players. Sweeps of some hours measure them, so they ship as players.json."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from solitaire_core.errors import InputError
from solitaire_core.registry import find_variant
from solitaire_experiments.benchmarking.scoring import Scorer
from solitaire_experiments.benchmarking.tracks import all_tracks
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.run import evaluate_here
from solitaire_experiments.reports.stats import paired_difference, wilson
from solitaire_experiments.storage.files import read_json, write_json
from solitaire_experiments.sweeping.cell import GAMES
from solitaire_experiments.sweeping.plan import read_plan
from solitaire_experiments.sweeping.runner import read_results, sweep

PLAYERS = Path(__file__).with_suffix(".json")
PLAYERS_VERSION = 1
_SWEEPS = ("baselines", "search")


class Board(TypedDict):
    """The players under one set of rules."""

    title: str
    changes: dict[str, Any]
    rows: list[dict[str, Any]]
    ceiling: dict[str, Any] | None
    gain: dict[str, Any] | None
    """Of `search` over `value`, paired by deal."""


class Reference(TypedDict):
    """A track's reference player on one id, scored as an entry is."""

    track: str
    env: str
    win_rate: float
    ci95: tuple[float, float]
    on_curve: float
    """On the deals and rules of the learning curves."""


class Players(NamedTuple):
    boards: list[Board]
    references: list[Reference]


def read_players() -> Players:
    content = read_json(PLAYERS, "players", PLAYERS_VERSION)
    return Players(content["boards"], content["references"])


def measure_references() -> Iterator[Reference]:
    for track in all_tracks().values():
        for env_id in track.envs if track.reference else ():
            won = Scorer(str(track.reference), track, env_id).play_all()["won"]
            dev = find_deals("dev")
            on_curve = evaluate_here(track.reference, find_variant(env_id), dev.part(0, track.curve_deals)).win_rate
            interval = wilson(int(won.sum()), len(won))
            yield Reference(track=track.name, env=env_id, win_rate=float(won.mean()), ci95=interval, on_curve=on_curve)


def measure_players(sweeps: Path, runs: Path, workers: int | None, ray: str | None) -> Players:
    """Run whatever `runs` lacks of the sweep files, and leave a new players.json there."""
    files = [sweeps / f"{name}.toml" for name in _SWEEPS]
    boards = dict[str, Board]()
    wins = dict[tuple[str, str, str], Any]()
    for file, plan in [(file, read_plan(file)) for file in files]:
        if any(row["error"] for row in sweep(file, runs / file.stem, workers=workers, ray=ray)):
            raise InputError(f"Some cells of {file.name} failed, so the leaderboard is left as it was.")
        results = read_results(plan.cells, runs / file.stem)
        for cell in plan.cells:
            result = results[cell.key]
            title = str(cell.variant)
            deals = cell.deals.name
            games = len(cell.deals)
            board = boards.setdefault(
                title, Board(title=title, changes=cell.variant.changes, rows=[], ceiling=None, gain=None)
            )
            figures = {name: result[name] for name in ("win_rate", "ci95", "mean_score", "caveat")}
            time = {"milliseconds": 1000 * result["cpu_seconds"] / games}
            board["rows"].append({"agent": result["agent_id"], "deals": deals, **figures, **time})
            if result["ceiling"] and not board["ceiling"]:
                interval = wilson(round(result["ceiling"] * games), games)
                board["ceiling"] = {"deals": deals, "win_rate": result["ceiling"], "ci95": interval}
            won = wins[title, deals, cell.settings["agent"]] = np.load(runs / file.stem / cell.folder / GAMES)["won"]
            if cell.settings["agent"] == "search" and (other := wins.get((title, deals, "value"))) is not None:
                ahead = int(np.sum(won & ~other))
                behind = int(np.sum(other & ~won))
                interval = paired_difference(ahead, behind, games)
                board["gain"] = {"deals": deals, "difference": (ahead - behind) / games, "ci95": interval}
    players = Players(list(boards.values()), list(measure_references()))
    write_json(runs / PLAYERS.name, "players", PLAYERS_VERSION, players._asdict(), indent=1)
    return players
