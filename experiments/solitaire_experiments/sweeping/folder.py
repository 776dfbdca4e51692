"""A plan as a sweep's folder holds it: which stored cells are the planned ones, and what must be refused."""

from dataclasses import replace
from pathlib import Path
from typing import TypedDict

import msgspec

from solitaire_core.errors import InputError
from solitaire_core.types import Json
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.provenance.spec import Spec, changed_files, changed_values, check_same, differences, refuse
from solitaire_experiments.storage import migrations
from solitaire_experiments.storage.files import check_folder, read_json, write_json
from solitaire_experiments.sweeping.cell import GAMES, SWEEP_VERSION, Cell
from solitaire_experiments.sweeping.groups import flat_settings
from solitaire_experiments.sweeping.plan import Plan
from solitaire_experiments.training.folder import has_work, read_spec
from solitaire_experiments.training.recipe import Recipe


class _SweepFile(TypedDict):
    cells: dict[str, Json]


def write_plan(folder: Path, plan: Plan) -> None:
    cells = {cell.key: cell.settings for cell in plan.cells}
    write_json(folder / "sweep.json", "sweep", SWEEP_VERSION, {"cells": cells})


def plan_in(folder: Path, plan: Plan) -> Plan:
    """It may add cells, but may leave out none that is done, and its learners must be those that have worked here."""
    if not check_folder(folder, "sweep"):
        return plan
    stored = read_json(folder / "sweep.json", "sweep", SWEEP_VERSION, _SweepFile, 2**26)["cells"]
    _check_learners(folder, plan, stored)
    digests = [each.get("deals_digest") for each in stored.values() if each.get("deals") == "dev"]
    cells = [_with_dev(cell, migrations.deals_as_stored("dev", digests)) for cell in plan.cells]
    cells = _with_stored_runs(cells, folder, stored)
    for cell in cells:
        run = folder / cell.folder
        if cell.recipe and has_work(run):
            check_same(read_spec(run, cell.recipe), cell.recipe.spec, cell.recipe.learner.code, run, "run")
    keys = {cell.key for cell in cells}
    dropped = [each for key, each in stored.items() if key not in keys and _is_done(folder, key)]
    if dropped:
        gone = _all_values(dropped) - _all_values([cell.settings for cell in cells])
        names = ", ".join(sorted({name for name, _ in gone})) or "how they are combined"
        raise InputError(
            f"{folder} has {len(dropped):,} finished cells that this file leaves out (they differ in {names}). "
            "Add values beside the old ones, or choose another folder."
        )
    return Plan(plan.title, cells)


def _is_done(folder: Path, key: str) -> bool:
    return (folder / "cells" / f"{key}.json").exists()


def _has_begun(folder: Path, key: str) -> bool:
    return _is_done(folder, key) or has_work(folder / "cells" / key)


def _all_values(all_settings: list[Json]) -> set[tuple[str, str]]:
    return {(name, str(value)) for settings in all_settings for name, value in flat_settings(settings).items()}


def _check_learners(folder: Path, plan: Plan, stored: dict[str, Json]) -> None:
    """Against every run of theirs, whichever cells this call is to do."""
    recipes = {cell.settings["agent"]: cell.recipe for cell in plan.cells if cell.recipe}
    for key, settings in stored.items():
        recipe = recipes.get(settings.get("agent"))
        run = folder / "cells" / key
        if recipe and has_work(run):
            spec = read_spec(run)
            code = recipe.learner.code
            refuse(changed_files(spec, code) + changed_values(spec, recipe.spec, code), folder, "sweep")


def check_policies(cells: list[Cell], plan: Plan, folder: Path) -> None:
    """The user's policies must be those that have played here. For one job, one other cell of each shows that."""
    users = [cell for cell in plan.cells if cell.agent and cell.agent.target]
    played = [cell for cell in users if (folder / cell.folder / GAMES).exists()]
    one_of_each = {cell.settings["agent"]: cell for cell in played}
    keys = {cell.key for cell in [*cells, *one_of_each.values()]}
    for cell in played:
        if cell.key in keys and (player := cell.load_agent(is_remote=False)):
            cell.open_games(folder, player)


def _with_dev(cell: Cell, dev: str) -> Cell:
    """A folder goes on with the `dev` that it began with."""
    if dev == "dev":
        return cell
    if cell.recipe:
        cell = replace(cell, recipe=cell.recipe.with_dev(dev))
    if cell.deals.name != "dev":
        return cell
    deals = find_deals(dev)
    return replace(cell, deals=deals, settings=cell.settings | {"deals_digest": deals.digest})


def _with_stored_runs(cells: list[Cell], folder: Path, stored: dict[str, Json]) -> list[Cell]:
    """A run that began under other defaults has another key. It is the planned cell that has its spec."""
    keys = {cell.key for cell in cells}
    unclaimed = {key: each for key, each in stored.items() if key not in keys and _has_begun(folder, key)}
    recipes = [cell.recipe for cell in cells if cell.recipe]
    named = [(name, each.spec.settings.get(name)) for each in recipes for name in each.spec.named]

    def claim(cell: Cell, recipe: Recipe) -> Cell:
        for key, settings in unclaimed.items():
            if "train" not in settings or _evaluation_of(settings) != _evaluation_of(cell.settings):
                continue
            spec = _stored_spec(folder / "cells" / key, settings, recipe, named)
            if not differences(spec, recipe.spec, recipe.learner.code):
                return replace(cell, settings=unclaimed.pop(key), recipe=recipe.as_stored(spec))
        return cell

    return [claim(cell, cell.recipe) if cell.recipe and not _has_begun(folder, cell.key) else cell for cell in cells]


def _evaluation_of(settings: Json) -> Json:
    return {name: value for name, value in settings.items() if name not in ("train", "observation")}


def _stored_spec(run: Path, settings: Json, asked: Recipe, named_in_plan: list[tuple[str, object]]) -> Spec:
    if (run / "run.json").exists():
        return read_spec(run, asked)
    stored = migrations.spec_of_cell(settings, named_in_plan, asked.settings.arguments)
    return msgspec.convert(stored | {"algo": asked.spec.algo, "dev": asked.spec.dev}, Spec)
