"""The figures of our finished players. Sweeps of some hours measure them, so they ship as players.json."""

from base64 import b64decode
from pathlib import Path
from typing import Any, TypedDict

from solitaire_core.errors import InputError
from solitaire_experiments.files import read_json, write_json
from solitaire_experiments.stats import paired_difference, wilson
from solitaire_experiments.sweeping.plan import read_plan
from solitaire_experiments.sweeping.runner import fill_folder, read_results

PLAYERS = Path(__file__).with_suffix(".json")
PLAYERS_VERSION = 1
_SWEEPS = ("baselines", "ppo", "search")


class Board(TypedDict):
    """The players under one set of rules."""

    title: str
    changes: dict[str, Any]
    rows: list[dict[str, Any]]
    ceiling: dict[str, Any] | None
    gain: dict[str, Any] | None
    """Of `search` over `value`, paired by deal."""


def read_players() -> list[Board]:
    return list(read_json(PLAYERS, "players", PLAYERS_VERSION)["boards"])


def measure_players(sweeps: Path, runs: Path, workers: int | None, ray: str | None) -> list[Board]:
    """Run whatever `runs` lacks of the sweep files, and leave a new players.json there."""
    files = [sweeps / f"{name}.toml" for name in _SWEEPS if name != "ppo" or (sweeps / "ppo.toml").exists()]
    boards, wins = dict[str, Board](), dict[tuple[str, str, str], int]()
    for file, plan in [(file, read_plan(file, ray is not None)) for file in files]:
        if fill_folder(plan, runs / file.stem, workers, ray):
            raise InputError(f"Some cells of {file.name} failed, so the leaderboard is left as it was.")
        results = read_results(plan, runs / file.stem)
        for cell in plan.cells:
            result, title, deals, games = results[cell.key], str(cell.variant), cell.deals.name, len(cell.deals)
            board = boards.setdefault(
                title, Board(title=title, changes=cell.variant.changes, rows=[], ceiling=None, gain=None)
            )
            figures = {name: result[name] for name in ("win_rate", "ci95", "mean_score", "caveat")}
            time = {"milliseconds": 1000 * result["cpu_seconds"] / games}
            board["rows"].append({"agent": result["agent_id"], "deals": deals, **figures, **time})
            if result["ceiling"] and not board["ceiling"]:
                interval = wilson(round(result["ceiling"] * games), games)
                board["ceiling"] = {"deals": deals, "win_rate": result["ceiling"], "ci95": interval}
            won = wins[title, deals, cell.settings["agent"]] = int.from_bytes(b64decode(result["won"] or ""))
            if cell.settings["agent"] == "search" and (other := wins.get((title, deals, "value"))) is not None:
                ahead, behind = (won & ~other).bit_count(), (other & ~won).bit_count()
                interval = paired_difference(ahead, behind, games)
                board["gain"] = {"deals": deals, "difference": (ahead - behind) / games, "ci95": interval}
    write_json(runs / PLAYERS.name, "players", PLAYERS_VERSION, {"boards": list(boards.values())}, indent=1)
    return list(boards.values())
