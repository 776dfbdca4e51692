"""A sweep's results as one tidy CSV, and as a page for people."""

import importlib.util
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import fmean

from solitaire_core.types import Json
from solitaire_experiments.reports.stats import mean_interval, percent
from solitaire_experiments.reports.tables import markdown_table, markdown_text, write_csv
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.sweeping.cell import SWEEP_VERSION, Cell
from solitaire_experiments.sweeping.plan import SOLVER, Plan

Results = dict[str, Json]
_ALWAYS_SHOWN = r"budget|observation|argument\..*"
_SHOWN_IF_VARIED = r"deals|max_nodes|train\..*"


def flat_settings(settings: Json) -> Json:
    flat = {name: value for name, value in settings.items() if not isinstance(value, dict)}
    for table in ("options", "train", "arguments"):
        flat |= {f"{table.removesuffix('s')}.{name}": value for name, value in settings.get(table, {}).items()}
    return flat


def cell_labels(cells: list[Cell]) -> dict[str, str]:
    """For each cell, the settings that tell it from the others, apart from its id and seed."""
    values = defaultdict(set)
    for cell in cells:
        for name, value in flat_settings(cell.settings).items():
            values[name, name.startswith("train.") and cell.settings["agent"]].add(str(value))
    labels = {}
    for cell in cells:
        agent = cell.settings["agent"]
        words = [f"{agent} (sees every card)" if agent == SOLVER else agent]
        words += [f"{name}={value}" for name, value in cell.variant.changes.items()]
        for name, value in flat_settings(cell.settings).items():
            varies = len(values[name, name.startswith("train.") and agent]) > 1
            if re.fullmatch(_ALWAYS_SHOWN, name) or (varies and re.fullmatch(_SHOWN_IF_VARIED, name)):
                words.append(f"{name.rpartition('.')[2]}={value}")
        labels[cell.key] = ", ".join(words)
    return labels


def result_rows(plan: Plan, results: Results, failures: dict[str, str]) -> list[Json]:
    settings = []
    figures = []
    for cell in plan.cells:
        flat = flat_settings(cell.settings)
        settings.append({"cell": cell.key} | {name: flat[name] for name in flat if not name.endswith("_digest")})
        result = results.get(cell.key, {})
        own = {"status": "done" if result else "failed", "error": failures.get(cell.key)}
        for name, value in result.items():
            if name.endswith("ci95"):
                own[f"{name}_low"], own[f"{name}_high"] = value
            elif name not in ("curve", "versions", "outdated"):
                own[name] = value
        figures.append(own | {"version": SWEEP_VERSION})
    headers = list({name: None for row in settings + figures for name in row})
    return [{name: row.get(name) for name in headers} for row in map(dict.__or__, settings, figures)]


def _means_over_seeds(cells: list[Cell], labels: dict[str, str], results: Results) -> list[str]:
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.variant.env_id, labels[cell.key], cell.deals.name].append(results[cell.key]["win_rate"])
    rows = [
        [*map(markdown_text, names), len(rates), percent(fmean(rates), mean_interval(rates), 2)]
        for names, rates in groups.items()
        if len(rates) > 1
    ]
    headers = ["Id", "Setting", "Deals", "Seeds", "Mean won (Student's 95% over seeds)"]
    return ["## Means over seeds", markdown_table(headers, rows)] if rows else []


def _row(cell: Cell, label: str, result: Json) -> Iterable[str]:
    notes = [result.get("caveat"), result.get("outdated")]
    if "judge" in result:
        adjusted = percent(result["adjusted_win_rate"], result["adjusted_ci95"], 2)
        notes.append(f"Less luck, by {result['judge']}: {adjusted}.")
    if result.get("illegal_moves"):
        notes.append(f"{result['illegal_moves']:,} lost by illegal moves.")
    if "unknown" in result:
        notes.append(f"{result['unknown']:,} unknown.")
    label = re.sub(r"^(value|search)(?=,|$)", lambda _: result["agent_id"], label)
    names = cell.variant.env_id, label, cell.settings["seed"], cell.deals.name, f"{result['games']:,}"
    won = percent(result["win_rate"], result["ci95"], 2)
    score = f"{result['mean_score']:.1f}" if "mean_score" in result else ""
    return map(markdown_text, [*names, won, score, " ".join(filter(None, notes))])


def write_report(plan: Plan, results: Results, failures: dict[str, str], folder: Path) -> None:
    rows = result_rows(plan, results, failures)
    write_csv(folder / "results.csv", list(rows[0]), (row.values() for row in rows))
    labels = cell_labels(plan.cells)
    done = [cell for cell in plan.cells if cell.key in results]
    page = [f"# {markdown_text(plan.title)}"]
    if not importlib.util.find_spec("matplotlib"):
        page.append("The plots need the `plot` extra. Install it, and run the sweep again.")
    elif done:
        from solitaire_experiments.sweeping.plots import draw_plots

        page += draw_plots(done, labels, results, folder)

    headers = ["Id", "Setting", "Seed", "Deals", "Games", "Won (Wilson 95%)", "Mean score", "Note"]
    page += _means_over_seeds(done, labels, results)
    page += ["## Cells", markdown_table(headers, (_row(cell, labels[cell.key], results[cell.key]) for cell in done))]
    if failures:
        failed = (cell for cell in plan.cells if cell.key in failures)
        page += [
            "## Failed",
            "\n".join(f"- {markdown_text(f'{cell}: {failures[cell.key]}')}" for cell in failed),
        ]
    write_atomically(folder / "report.md", "\n\n".join(page) + "\n")
