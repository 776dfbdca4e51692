"""Runs one cell. It may be on another machine, so all that it makes goes back as its return value."""

import base64
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_experiments import bench, solving
from solitaire_experiments.console import no_progress
from solitaire_experiments.parcels import Parcel, pack_agent
from solitaire_experiments.sweep.plan import Cell
from solitaire_experiments.training.run import train, versions
from solitaire_experiments.workers import LocalPool

_MAX_GAMES_KEPT = 1_000_000


class CellOutput(NamedTuple):
    result: dict[str, Any]
    model: bytes | None = None
    model_suffix: str = ""


def run_cell(cell: Cell) -> CellOutput:
    with no_progress():
        if cell.parcel is not None:
            return CellOutput(_bench(cell, cell.parcel))
        if cell.recipe is None:
            return CellOutput(_solve(cell))
        with tempfile.TemporaryDirectory() as folder:
            began = time.process_time()
            model, curve = train(cell.recipe, Path(folder))
            training = {"curve": curve, "training_cpu_seconds": time.process_time() - began}
            parcel = pack_agent(str(model), cell.rules, cell.recipe.seed)
            return CellOutput({**_bench(cell, parcel), **training}, parcel.content, model.suffix)


def _bench(cell: Cell, parcel: Parcel) -> dict[str, Any]:
    chunk, began = bench.usual_chunk([parcel]), time.process_time()
    tally = bench.play_all(parcel, cell.deals, LocalPool(1), chunk, habits=cell.settings.get("habits", False))
    seconds = time.process_time() - began
    (summary,) = bench.summarise([parcel], [tally], cell.deals)
    names = (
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
    )
    return {
        **{name: summary[name] for name in names},
        **{name: total / tally.games for name, total in sorted(tally.habits.items())},
        "cpu_seconds": seconds,
        "won": base64.b64encode(tally.won).decode() if tally.games <= _MAX_GAMES_KEPT else None,
        "versions": versions(),
    }


def _solve(cell: Cell) -> dict[str, Any]:
    began = time.process_time()
    solved = solving.solve_deals(cell.rules, cell.deals, LocalPool(1), cell.settings["max_nodes"])
    found = solving.winnability(Counter(solution.verdict for _, solution in solved))
    about = {"caveat": "The solver sees every card.", "cpu_seconds": time.process_time() - began}
    return {**found, **about, "versions": versions()}
