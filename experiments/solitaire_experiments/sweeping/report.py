"""A sweep's results as one tidy CSV, and as a page for people."""

import importlib.util
import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from solitaire_experiments.reports.stats import mean_interval, percent
from solitaire_experiments.reports.tables import markdown_table, markdown_text, write_csv
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.sweeping.cell import SWEEP_VERSION, Cell
from solitaire_experiments.sweeping.plan import SOLVER, Plan

Results = dict[str, dict[str, Any]]
_NOT_IN_CSV = ("ci95", "score_ci95", "adjusted_ci95", "curve", "versions", "outdated")


def flat_settings(settings: dict[str, Any]) -> dict[str, Any]:
    plain_values = {name: value for name, value in settings.items() if not isinstance(value, dict)}
    tables = (
        ("option", settings.get("options", {})),
        ("train", settings.get("train", {})),
        ("argument", settings.get("arguments", {})),
    )
    return plain_values | {f"{prefix}.{name}": value for prefix, table in tables for name, value in table.items()}


def cell_labels(cells: list[Cell]) -> dict[str, str]:
    """For each cell, the settings that tell it from the others, apart from its id and seed."""
    values = defaultdict(set)
    for cell in cells:
        for name, value in flat_settings(cell.settings).items():
            values[name, cell.settings["agent"] if name.startswith("train.") else ""].add(str(value))
    labels = {}
    for cell in cells:
        agent = cell.settings["agent"]
        words = [f"{agent} (sees every card)" if agent == SOLVER else agent]
        words += [f"{name}={value}" for name, value in cell.variant.changes.items()]
        for name, value in flat_settings(cell.settings).items():
            varies = len(values[name, agent if name.startswith("train.") else ""]) > 1
            if (
                name in ("budget", "observation")
                or name.startswith("argument.")
                or (varies and name.startswith(("train.", "max_nodes")))
                or (varies and name == "deals")
            ):
                words.append(f"{name.rpartition('.')[2]}={value}")
        labels[cell.key] = ", ".join(words)
    return labels


def result_rows(plan: Plan, results: Results, failures: dict[str, str]) -> list[dict[str, Any]]:
    settings = []
    figures = []
    for cell in plan.cells:
        flat = flat_settings(cell.settings)
        settings.append({"cell": cell.key} | {name: flat[name] for name in flat if not name.endswith("_digest")})
        result = results.get(cell.key, {})
        interval = dict(zip(("ci95_low", "ci95_high"), result.get("ci95", ()), strict=False))
        status = {"status": "done" if result else "failed", "error": failures.get(cell.key)}
        own = {name: value for name, value in result.items() if name not in _NOT_IN_CSV}
        for name in sorted({"score_ci95", "adjusted_ci95"} & result.keys()):
            own[f"{name}_low"], own[f"{name}_high"] = result[name]
        figures.append(status | dict(list(own.items())[:3]) | interval | own | {"version": SWEEP_VERSION})
    headers = list({name: None for row in settings + figures for name in row})
    return [{name: row.get(name) for name in headers} for row in map(dict.__or__, settings, figures)]


def _means_over_seeds(cells: list[Cell], labels: dict[str, str], results: Results) -> list[str]:
    groups = defaultdict(list)
    for cell in cells:
        groups[cell.variant.env_id, labels[cell.key], cell.deals.name].append(results[cell.key]["win_rate"])
    rows = [
        [*map(markdown_text, names), len(rates), percent(fmean(rates), np.clip(mean_interval(rates), 0, 1).tolist(), 2)]
        for names, rates in groups.items()
        if len(rates) > 1
    ]
    headers = ["Id", "Setting", "Deals", "Seeds", "Mean won (Student's 95% over seeds)"]
    return ["## Means over seeds", markdown_table(headers, rows)] if rows else []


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

    def row(cell: Cell) -> list[object]:
        result = results[cell.key]
        adjusted = (
            "judge" in result
            and f"Less luck, by {result['judge']}: {percent(result['adjusted_win_rate'], result['adjusted_ci95'], 2)}."
        )
        notes: list[Any] = [
            result.get("caveat"),
            result.get("outdated"),
            adjusted,
            f"{result['illegal_moves']:,} lost by illegal moves." if result.get("illegal_moves") else None,
            f"{result['unknown']:,} unknown." if "unknown" in result else None,
        ]
        score = f"{result['mean_score']:.1f}" if "mean_score" in result else ""
        names = (
            cell.variant.env_id,
            re.sub(r"^(value|search)(?=,|$)", lambda found: result.get("agent_id", found[0]), labels[cell.key]),
            cell.settings["seed"],
            cell.deals.name,
        )
        won = percent(result["win_rate"], result["ci95"], 2)
        return [
            *map(markdown_text, names),
            f"{result['games']:,}",
            won,
            score,
            markdown_text(" ".join(filter(None, notes))),
        ]

    headers = ["Id", "Setting", "Seed", "Deals", "Games", "Won (Wilson 95%)", "Mean score", "Note"]
    page += _means_over_seeds(done, labels, results)
    page += ["## Cells", markdown_table(headers, map(row, done))]
    if failures:
        failed = (cell for cell in plan.cells if cell.key in failures)
        page += [
            "## Failed",
            "\n".join(f"- {markdown_text(f'{cell}: {failures[cell.key]}')}" for cell in failed),
        ]
    write_atomically(folder / "report.md", "\n\n".join(page) + "\n")
