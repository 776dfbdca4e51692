"""`sweep`: a plan with a run or an evaluation for each cell of a grid."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path

from solitaire_agents.kit import kit_of
from solitaire_agents.loading.trust import trusting
from solitaire_agents.value.weights_file import shipped_versions
from solitaire_core.errors import InputError
from solitaire_core.types import Json, StrPath
from solitaire_experiments.evaluation.deal_sets import DealSet, find_deals
from solitaire_experiments.parallel import DEFAULT_WORKERS, open_pool
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage import migrations
from solitaire_experiments.storage.files import check_folder, read_json, sole_use_of, write_json
from solitaire_experiments.sweeping.cell import SWEEP_VERSION, Cell
from solitaire_experiments.sweeping.plan import Plan, read_plan
from solitaire_experiments.sweeping.report import flat_settings, result_rows, write_report
from solitaire_experiments.training.folder import as_stored, has_work
from solitaire_experiments.training.plan import SHARED_LOCK_SECONDS, Job, chosen, run_jobs


def sweep(
    file: StrPath,
    out: StrPath,
    *,
    device: str = "cpu",
    job: int | None = None,
    workers: int | None = DEFAULT_WORKERS,
    ray: str | None = None,
    trust_code: bool = False,
) -> list[Json]:
    """Run the cells of a sweep file that the folder `out` lacks, and return the rows of its `results.csv`.

    A cell that fails stops no other: its row has the `status` "failed", and its `error`. With `job`, only that cell is
    run and returned, and no report is written. The other arguments are as for `benchmark`.
    """
    folder = Path(out)
    plan = plan_in(folder, read_plan(Path(file)))
    cells = [plan.cells[place] for place in chosen(len(plan.cells), job)]
    cells = [
        replace(cell, recipe=cell.recipe and replace(cell.recipe, device=device, trust_code=trust_code))
        for cell in cells
    ]
    pool_context = open_pool(workers, ray)
    done = read_results(cells, folder)
    missing = [cell for cell in cells if cell.key not in done]
    with trusting(trust_code), redirect_stdout(sys.stderr):
        for cell in cells:
            _check_unchanged(cell, folder)
        jobs = [_job(cell, ray is not None) for cell in missing]
    with sole_use_of(folder, SHARED_LOCK_SECONDS):
        write_json(
            folder / "sweep.json", "sweep", SWEEP_VERSION, {"cells": {cell.key: cell.settings for cell in plan.cells}}
        )
    tell(f"{plan.title}: {len(done)} of {len(cells)} cells are done, and {len(missing)} are to run.")
    failures = {}
    if jobs:
        with pool_context as pool:
            failures = {missing[place].key: error for place, error in run_jobs("Cells", jobs, folder, pool).items()}
    results = read_results(cells, folder)
    for note in sorted({result["outdated"] for result in results.values() if "outdated" in result}):
        tell(f"Note: some cells are kept from before. {note} Delete their files to play them again.")
    if job is None:
        with sole_use_of(folder, SHARED_LOCK_SECONDS):
            write_report(plan, results, failures, folder)
    return result_rows(Plan(plan.title, cells), results, failures)


def _job(cell: Cell, is_remote: bool) -> Job:
    player = cell.load_agent(is_remote)
    if player and cell.agent and cell.agent.target:
        assert player.pickled  # One that cannot travel is refused before any work.
    return Job(str(cell), partial(cell.run, player), cell.result)


def _check_unchanged(cell: Cell, folder: Path) -> None:
    if cell.recipe and not cell.recipe.learner.is_ours and has_work(folder / cell.folder):
        as_stored(cell.recipe, folder / cell.folder)
    if cell.agent and cell.agent.target and (folder / cell.folder).exists() and (player := cell.load_agent(False)):
        cell.open_games(folder, player)


def read_results(cells: Sequence[Cell], folder: Path) -> dict[str, Json]:
    """The results of the cells that are done, by key."""
    results = {}
    for cell in cells:
        if (path := folder / cell.result).exists():
            try:
                content = read_json(path, "cell", SWEEP_VERSION, {"result": dict})
                if content.get("settings") != cell.settings:
                    raise InputError(f"{path} is damaged: it does not hold this cell's result.")
            except InputError as error:
                raise InputError(f"{error} Delete it to run that cell again.") from error
            agent = cell.settings["agent"]
            result = results[cell.key] = migrations.upgrade_cell_result(agent, content["result"])
            if agent in ("value", "search"):
                today = f"{agent}-v{max(shipped_versions(kit_of(cell.variant.game)), default=0)}"
                if result["agent_id"] != today:
                    result["outdated"] = f"Played by {result['agent_id']}, with other weights than today's {today}."
    return results


def plan_in(folder: Path, plan: Plan) -> Plan:
    """The plan as this folder holds it. It may add cells, but may leave out none that is done."""
    if not check_folder(folder, "sweep"):
        return plan
    stored = read_json(folder / "sweep.json", "sweep", SWEEP_VERSION, {"cells": dict}, 2**26)["cells"]
    if not all(isinstance(each, dict) for each in stored.values()):
        raise InputError(f"{folder / 'sweep.json'} is damaged: it lists no cells.")
    dev = migrations.deals_as_stored(
        find_deals("dev"), [each.get("deals_digest") for each in stored.values() if each.get("deals") == "dev"]
    )
    cells = [_as_stored(cell, dev, stored) for cell in plan.cells]
    keys = {cell.key for cell in cells}
    if dropped := [
        each for key, each in stored.items() if key not in keys and (folder / "cells" / f"{key}.json").exists()
    ]:
        was, now = (
            {(name, str(value)) for settings in side for name, value in flat_settings(settings).items()}
            for side in (dropped, [cell.settings for cell in cells])
        )
        names = ", ".join(sorted({name for name, _ in was - now})) or "how they are combined"
        raise InputError(
            f"{folder} has {len(dropped):,} finished cells that this file leaves out (they differ in {names}). "
            "Add values beside the old ones, or choose another folder."
        )
    return Plan(plan.title, cells)


def _as_stored(cell: Cell, dev: DealSet, stored: Json) -> Cell:
    """A folder goes on with the `dev`, and our learners with the defaults, that it began with."""
    if dev.name != "dev":
        cell = replace(cell, recipe=cell.recipe and replace(cell.recipe, dev=dev.name))
        if cell.deals.name == "dev":
            cell = replace(cell, deals=dev, settings=cell.settings | {"deals_digest": dev.digest})
    if cell.key in stored or not cell.recipe or not cell.recipe.learner.is_ours:
        return cell
    own = cell.settings["train"]
    named = own.keys() & {"steps", *cell.recipe.named}
    for settings in stored.values():
        train = settings.get("train", {})
        if settings | {"train": own, "seed": cell.recipe.seed} == cell.settings and all(
            train.get(name) == own[name] for name in named
        ):
            recipe = cell.recipe.with_stored(migrations.upgrade_settings(cell.recipe.learner.name, train))
            return replace(cell, settings=cell.settings | {"train": train}, recipe=recipe)
    return cell
