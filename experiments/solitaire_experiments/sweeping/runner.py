"""`sweep`: a plan with a run or an evaluation for each cell of a grid."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypedDict

from solitaire_agents.kit import kit_of
from solitaire_agents.model_files.npz import shipped_versions
from solitaire_agents.model_files.trust import trusting
from solitaire_core.errors import InputError
from solitaire_core.types import Json, StrPath
from solitaire_experiments.parallel.execution import Execution, Workers
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage import migrations
from solitaire_experiments.storage.files import read_json
from solitaire_experiments.storage.locks import sole_use_of
from solitaire_experiments.sweeping.cell import SWEEP_VERSION, Cell
from solitaire_experiments.sweeping.folder import check_policies, plan_in, write_plan
from solitaire_experiments.sweeping.plan import Plan, read_plan
from solitaire_experiments.sweeping.report import result_rows, write_report
from solitaire_experiments.training.devices import find_device
from solitaire_experiments.training.plan import SHARED_LOCK_SECONDS, Job, chosen, run_jobs, training_job


class _CellFile(TypedDict):
    result: Json


def sweep(
    file: StrPath,
    out: StrPath,
    *,
    device: str = "cpu",
    job: int | None = None,
    workers: Workers = "default",
    ray: str | None = None,
    trust_code: bool = False,
) -> list[Json]:
    """Run the cells of a sweep file that the folder `out` lacks, and return the rows of its `results.csv`.

    A cell that fails stops no other: its row has the `status` "failed", and its `error`. With `job`, only that cell is
    run and returned, and no report is written. The other arguments are as for `benchmark`.
    """
    folder = Path(out).absolute()
    execution = Execution(workers, ray, device, trust_code)
    with redirect_stdout(sys.stderr):
        plan = plan_in(folder, read_plan(Path(file), execution.on_one_core()))
    cells = [plan.cells[place] for place in chosen(len(plan.cells), job)]
    done = read_results(cells, folder)
    missing = [cell for cell in cells if cell.key not in done]
    if ray is None and any(cell.recipe for cell in missing):
        find_device(device)
    with trusting(trust_code), redirect_stdout(sys.stderr):
        check_policies(cells, plan, folder)
        jobs = [_job(cell, ray is not None) for cell in missing]
    with sole_use_of(folder, SHARED_LOCK_SECONDS):
        write_plan(folder, plan)
    tell(f"{plan.title}: {len(done)} of {len(cells)} cells are done, and {len(missing)} are to run.")
    failures = {}
    if jobs:
        with execution.pool() as pool:
            failures = {missing[place].key: error for place, error in run_jobs("Cells", jobs, folder, pool).items()}
    results = read_results(cells, folder)
    for note in sorted({result["outdated"] for result in results.values() if "outdated" in result}):
        tell(f"Note: some cells are kept from before. {note} Delete their files to play them again.")
    if job is None:
        with sole_use_of(folder, SHARED_LOCK_SECONDS):
            write_report(plan, results, failures, folder)
    return result_rows(Plan(plan.title, cells), results, failures)


def _job(cell: Cell, is_remote: bool) -> Job:
    if cell.recipe:  # The recipe travels apart from its cell, with the user's code.
        return training_job(str(cell), cell.recipe, replace(cell, recipe=None).train, cell.result)
    player = cell.load_agent(is_remote)
    if player and cell.agent and cell.agent.target:
        assert player.pickled  # One that cannot travel is refused before any work.
    return Job(str(cell), partial(cell.evaluate, player), cell.result)


def read_results(cells: Sequence[Cell], folder: Path) -> dict[str, Json]:
    """The results of the cells that are done, by key."""
    results = {}
    for cell in cells:
        if (path := folder / cell.result).exists():
            try:
                content = read_json(path, "cell", SWEEP_VERSION, _CellFile)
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
