"""Runs one cell. It may be on another machine, so all that it makes goes back as its return value."""

import base64
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_experiments.evaluation import bench, solving
from solitaire_experiments.parallel.packing import PackedAgent, pack_agent
from solitaire_experiments.parallel.pools import LocalPool
from solitaire_experiments.reports.progress import no_progress
from solitaire_experiments.sweep.plan import Cell
from solitaire_experiments.training.run import train, versions

_MAX_GAMES_KEPT = 1_000_000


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
            began = time.process_time()
            model, curve = train(cell.recipe, Path(folder))
            training = {"curve": curve, "training_cpu_seconds": time.process_time() - began}
            packed = pack_agent(str(model), cell.variant, cell.recipe.seed)
            return CellOutput({**_bench(cell, packed), **training}, packed.content, model.suffix)


def _bench(cell: Cell, packed: PackedAgent) -> dict[str, Any]:
    chunk, began = bench.usual_chunk([packed]), time.process_time()
    tally = bench.play_all(packed, cell.deals, LocalPool(1), chunk, statistics=cell.settings.get("habits", False))
    seconds = time.process_time() - began
    (summary,) = bench.summarise([packed], [tally], cell.deals)
    names = [
        "games",
        "wins",
        "win_rate",
        "ci95",
        "mean_score",
        "mean_steps",
        "illegal_moves",
        "truncated",
        "ceiling",
        "caveat",
    ]
    return {
        **{name: summary[name] for name in names},
        **{name: total / tally.games for name, total in sorted(tally.statistics.items())},
        "cpu_seconds": seconds,
        "won": base64.b64encode(tally.won).decode() if tally.games <= _MAX_GAMES_KEPT else None,
        "versions": versions(),
    }


def _solve(cell: Cell) -> dict[str, Any]:
    began = time.process_time()
    solved = solving.solve_deals(cell.variant, cell.deals, LocalPool(1), cell.settings["max_nodes"])
    found = solving.winnability(Counter(solution.verdict for _, solution in solved))
    about = {"caveat": "The solver sees every card.", "cpu_seconds": time.process_time() - began}
    return {**found, **about, "versions": versions()}
