"""Runs one cell. It may be on another machine, so all that it makes goes back as its return value."""

import base64
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.loading.description import describe
from solitaire_experiments.evaluation import solving
from solitaire_experiments.evaluation.games import PlaySettings
from solitaire_experiments.evaluation.luck import find_judge
from solitaire_experiments.evaluation.results import Results
from solitaire_experiments.evaluation.run import play_all
from solitaire_experiments.parallel.packing import Packed, pack_agent
from solitaire_experiments.parallel.pools import LocalPool
from solitaire_experiments.reports.progress import no_progress
from solitaire_experiments.sweeping.plan import Cell
from solitaire_experiments.training.folder import versions
from solitaire_experiments.training.run import run_recipe

_MAX_GAMES_KEPT = 1_000_000
_FIGURES = ("games", "wins", "win_rate", "ci95", "mean_score", "mean_steps", "illegal_moves", "truncated", "ceiling")
_MORE_FIGURES = ("caveat", "agent_id", "score_ci95", "unreadable", "adjusted_win_rate", "adjusted_ci95", "judge")


class CellOutput(NamedTuple):
    result: dict[str, Any]
    model: bytes | None = None
    model_suffix: str = ""


def run_cell(cell: Cell) -> CellOutput:
    with no_progress():
        if cell.packed is not None:
            return CellOutput(_bench(cell, cell.packed))
        if cell.recipe is None:
            return CellOutput(_solve(cell))
        with tempfile.TemporaryDirectory() as folder:
            run = run_recipe(cell.recipe, Path(folder))
            model = run.model
            training = {"curve": run.curve, "training_cpu_seconds": run.curve[-1]["cpu_seconds"]}
            packed = pack_agent(describe(str(model)), cell.recipe.algo, cell.variant, cell.recipe.seed)
            return CellOutput(
                {**_bench(cell, packed), "agent_id": cell.recipe.algo, **training}, model.read_bytes(), model.suffix
            )


def _bench(cell: Cell, packed: Packed) -> dict[str, Any]:
    how = PlaySettings(cell.settings["seed"], counts_statistics=cell.settings.get("habits", False))
    judge = Packed(find_judge(True, cell.variant)) if cell.settings.get("luck") else None
    began = time.process_time()
    result = play_all(cell.settings["agent"], packed, cell.variant, cell.deals, how, LocalPool(1), judge=judge)
    seconds = time.process_time() - began
    games = len(cell.deals)
    summary = dict(Results(cell.variant, cell.deals, {result.agent: result}).summary()[0])
    return {
        **{name: summary[name] for name in _FIGURES + _MORE_FIGURES if name in summary},
        **{name: total / games for name, total in sorted(result.played.statistics.items())},
        "cpu_seconds": seconds,
        "won": base64.b64encode(np.packbits(result.won).tobytes()).decode() if games <= _MAX_GAMES_KEPT else None,
        "versions": versions(),
    }


def _solve(cell: Cell) -> dict[str, Any]:
    began = time.process_time()
    solved = solving.solve_each(cell.variant, cell.deals, LocalPool(1), cell.settings["max_nodes"])
    found = solving.winnability(Counter(solution.verdict for _, solution in solved))
    about = {"caveat": "The solver sees every card.", "cpu_seconds": time.process_time() - began}
    return {**found, **about, "versions": versions()}
