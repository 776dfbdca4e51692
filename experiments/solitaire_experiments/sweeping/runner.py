"""A sweep's folder: what it was made from, the cells done so far, and the run that adds the rest."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from solitaire_core.errors import InputError
from solitaire_experiments.parallel import open_pool
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage.files import is_unused, read_json, sole_use_of, write_atomically, write_json
from solitaire_experiments.sweeping.cell import run_cell
from solitaire_experiments.sweeping.plan import SWEEP_VERSION, Cell, Plan, read_plan
from solitaire_experiments.sweeping.report import flat_settings, result_rows, write_report


def _cell_file(folder: Path, cell: Cell) -> Path:
    return folder / "cells" / f"{cell.key}.json"


def read_results(plan: Plan, folder: Path) -> dict[str, dict[str, Any]]:
    """The results of the cells that are done, by key."""
    results = {}
    for cell in plan.cells:
        if (path := _cell_file(folder, cell)).exists():
            try:
                content = read_json(path, "cell", SWEEP_VERSION)
                if content.get("settings") != cell.settings or not isinstance(content.get("result"), dict):
                    raise InputError(f"{path} is damaged: it does not hold this cell's result.")
            except InputError as error:
                raise InputError(f"{error} Delete it to run that cell again.") from error
            result = results[cell.key] = content["result"]
            if cell.packed and cell.settings["agent"] in ("value", "search"):
                then = result.setdefault("agent_id", f"{cell.settings['agent']}-v0")
                now = cell.packed.agent.name
                result["outdated"] = (
                    f"Played by {then}, with other weights than today's {now}." if then != now else None
                )
    return results


def _with_stored_defaults(cell: Cell, stored: Iterable[Any]) -> Cell:
    """A folder goes on with the training defaults that it began with."""
    if cell.recipe is None or cell.recipe.learn:
        return cell
    for settings in stored:
        train = settings.get("train", {})
        own = cell.settings["train"]
        if {**settings, "train": own} == cell.settings and all(
            train.get(name) == own[name] for name in cell.named_settings
        ):
            older = {**cell.recipe.settings.implied(), **{name: train[name] for name in train.keys() - {"steps"}}}
            return replace(
                cell, settings=settings, recipe=replace(cell.recipe, settings=replace(cell.recipe.settings, **older))
            )
    return cell


def _check_folder(plan: Plan, folder: Path) -> None:
    if is_unused(folder):
        return
    if not (folder / "sweep.json").exists():
        raise InputError(f"{folder} is in use, and holds no sweep. Choose a new or empty folder.")
    there = read_json(folder / "sweep.json", "sweep", SWEEP_VERSION, 2**26).get("cells")
    if not isinstance(there, dict):
        raise InputError(f"{folder / 'sweep.json'} is damaged: it lists no cells.")
    if all(isinstance(each, dict) for each in there.values()):
        plan.cells[:] = [
            cell if cell.key in there else _with_stored_defaults(cell, there.values()) for cell in plan.cells
        ]
    if set(there) != {cell.key for cell in plan.cells}:
        was, now = (
            {(name, str(value)) for settings in side for name, value in flat_settings(settings).items()}
            for side in (there.values(), [cell.settings for cell in plan.cells])
        )
        names = ", ".join(sorted({name for name, _ in was ^ now})) or "how they are combined"
        raise InputError(f"{folder} was made from other settings (they differ in {names}). Choose another folder.")


def fill_folder(plan: Plan, folder: Path, workers: int | None, ray: str | None) -> dict[str, str]:
    """Run the cells that are missing, and write the CSV and the report. Returns the errors of those that failed."""
    pool_context = open_pool(workers, ray)
    _check_folder(plan, folder)
    failures = {}
    with sole_use_of(folder):
        write_json(
            folder / "sweep.json", "sweep", SWEEP_VERSION, {"cells": {cell.key: cell.settings for cell in plan.cells}}
        )
        done = read_results(plan, folder)
        missing = [cell for cell in plan.cells if cell.key not in done]
        tell(f"{plan.title}: {len(done)} of {len(plan.cells)} cells are done, and {len(missing)} are to run.")
        if missing:
            with pool_context as pool, progress("Cells", len(plan.cells), len(done)) as advance:
                advance(0)
                for place, output in pool.run_each(run_cell, missing):
                    cell = missing[place]
                    if isinstance(output, Exception):
                        failures[cell.key] = str(output) if isinstance(output, InputError) else repr(output)
                        tell(f"Failed: {cell}: {failures[cell.key]}")
                    else:
                        path = _cell_file(folder, cell)
                        if output.model is not None:
                            write_atomically(path.with_suffix(output.model_suffix), output.model)
                        write_json(path, "cell", SWEEP_VERSION, {"settings": cell.settings, "result": output.result})
                    advance(1)
        results = read_results(plan, folder)
        for note in sorted({result.get("outdated") for result in results.values()} - {None}):  # type: ignore[type-var]
            tell(f"Note: some cells are kept from before. {note} Delete their files to play them again.")
        write_report(plan, results, failures, folder)
    return failures


def sweep(
    file: str | os.PathLike[str], out: str | os.PathLike[str], *, workers: int | None = 1, ray: str | None = None
) -> list[dict[str, Any]]:
    """Run the cells of a sweep file that the folder `out` lacks, and return the rows of its `results.csv`.

    A cell that fails stops no other: its row has the `status` "failed", and its `error`.
    """
    plan = read_plan(Path(file), remote=ray is not None)
    failures = fill_folder(plan, Path(out), None if ray and workers == 1 else workers, ray)
    return result_rows(plan, read_results(plan, Path(out)), failures)
