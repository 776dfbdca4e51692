"""The figures of our finished players. Sweeps of some hours measure them, so they ship as players.json."""

from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import numpy as np

from solitaire_core.errors import InputError
from solitaire_experiments.benchmarking.scoring import Scorer
from solitaire_experiments.benchmarking.tracks import Track, all_tracks
from solitaire_experiments.reports.stats import paired_difference, percent, wilson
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


class Players(NamedTuple):
    boards: list[Board]
    references: dict[str, dict[str, str]]
    """By track and id, the win rate of the track's reference player, scored as an entry is."""


def read_players() -> Players:
    content = read_json(PLAYERS, "players", PLAYERS_VERSION)
    return Players(content["boards"], content["references"])


def baseline_win_rates(env_id: str) -> dict[str, float]:
    """Of `heuristic` and `value`, for the level lines of a chart."""
    rows = [row for board in read_players().boards if board["title"] == env_id for row in board["rows"]]
    shown = (row for row in rows if row["deals"] == "test" and row["agent"].startswith(("heuristic", "value")))
    return {f"{row['agent']}, on test": row["win_rate"] for row in shown}


def _score_reference(track: Track, env_id: str) -> str:
    won = Scorer(str(track.reference), track, env_id).play_all()["won"]
    return percent(won.mean(), wilson(int(won.sum()), len(won)))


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
            board["rows"].append({"agent": result["agent_id"].rpartition(":")[2], "deals": deals, **figures, **time})
            if result["ceiling"] and not board["ceiling"]:
                interval = wilson(round(result["ceiling"] * games), games)
                board["ceiling"] = {"deals": deals, "win_rate": result["ceiling"], "ci95": interval}
            won = wins[title, deals, cell.settings["agent"]] = np.load(runs / file.stem / cell.folder / GAMES)["won"]
            if cell.settings["agent"] == "search" and (other := wins.get((title, deals, "value"))) is not None:
                ahead = int(np.sum(won & ~other))
                behind = int(np.sum(other & ~won))
                interval = paired_difference(ahead, behind, games)
                board["gain"] = {"deals": deals, "difference": (ahead - behind) / games, "ci95": interval}
    tracks = [track for track in all_tracks().values() if track.reference]
    references = {track.name: {env_id: _score_reference(track, env_id) for env_id in track.envs} for track in tracks}
    players = Players(list(boards.values()), references)
    write_json(runs / PLAYERS.name, "players", PLAYERS_VERSION, players._asdict(), indent=1)
    return players
