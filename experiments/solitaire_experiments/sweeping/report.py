"""A sweep's results as one tidy CSV, and as a page for people."""

import importlib.util
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from solitaire_core.types import Json
from solitaire_experiments.reports.stats import percent
from solitaire_experiments.reports.tables import markdown_table, markdown_text, write_csv
from solitaire_experiments.reports.terminal import plain
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.sweeping.cell import SWEEP_VERSION, Cell
from solitaire_experiments.sweeping.groups import Group, cell_labels, flat_settings, groups_of
from solitaire_experiments.sweeping.plan import SOLVER, Plan
from solitaire_experiments.tracks import all_tracks
from solitaire_experiments.training.recipe import assignments
from solitaire_experiments.training.settings import RUN_SETTINGS

Results = dict[str, Json]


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
            elif name not in ("curve", "versions", "outdated", "used_game"):
                own[name] = value
        figures.append(own | {"version": SWEEP_VERSION})
    headers = list({name: None for row in settings + figures for name in row})
    return [{name: row.get(name) for name in headers} for row in map(dict.__or__, settings, figures)]


def _best_of(groups: list[Group]) -> list[Group]:
    """On each id, the best of the learners, or with none, of the fair players. Scores decide a tie."""
    fair = [each for each in groups if each.first.settings["agent"] != SOLVER]
    best = []
    for env_id in dict.fromkeys(each.first.variant.env_id for each in fair):
        players = [each for each in fair if each.first.variant.env_id == env_id]
        learners = [each for each in players if each.first.recipe]
        best.append(max(learners or players, key=lambda each: (each.win_rate, each.mean("mean_score") or 0)))
    return best


def _means_over_seeds(groups: list[Group], best: list[Group]) -> list[str]:
    rows = []
    for group in groups:
        if len(group.cells) == 1:
            continue
        score = group.mean("mean_score")
        regret = group.mean("regret")
        names = group.first.variant.env_id, group.label, group.first.deals.name
        figures = [
            percent(group.win_rate, group.ci95, 2),
            "" if score is None else f"{score:.1f}",
            "" if regret is None else f"{100 * regret:.1f}",
        ]
        rows.append([*map(markdown_text, names), len(group.cells), *figures, "**best**" if group in best else ""])
    headers = ["Id", "Setting", "Deals", "Seeds", "Mean won (95% over seeds and deals)", "Mean score", "Regret", ""]
    return ["## Means over seeds", markdown_table(headers, rows)] if rows else []


def _best_section(best: list[Group]) -> list[str]:
    page = ["## The best"] if best else []
    for group in best:
        env_id = group.first.variant.env_id
        page.append(markdown_text(f"On {env_id}: {group.label}, which won {percent(group.win_rate, group.ci95, 2)}."))
        if command := _benchmark_command(group, is_one_of_several=len(best) > 1):
            page += ["This enters it:", "    " + plain(command).replace("\n", " ")]
    return page


def _benchmark_command(group: Group, is_one_of_several: bool) -> str | None:
    """On the track that is nearest to how it was trained, if any track has its rules and its observation."""
    recipe = group.first.recipe
    if recipe is None or recipe.changed is None or recipe.variant.changes:
        return None
    plans = any(result.get("used_game") for result in group.results)
    tracks = [
        track
        for track in all_tracks().values()
        if recipe.variant.env_id in track.envs
        and recipe.variant.observation in (track.observation, *track.other_observations)
        and track.gives_game == plans
        and not track.training_rules
    ]
    if not tracks:
        return None
    track = min(tracks, key=lambda each: abs((each.budget or 0) - recipe.budget))
    words = ["solitaire-gym", "benchmark", str(recipe.learner.command_name), "--track", track.name]
    if track.budget is None:
        words += ["--steps", str(recipe.budget)]
    if is_one_of_several:
        words += ["--env", recipe.variant.env_id]
    names = (recipe.settings.named | recipe.changed.keys()) - RUN_SETTINGS.keys()
    words += assignments("--set", {name: recipe.spec.settings[name] for name in sorted(names)})
    return shlex.join([*words, "--out", f"runs/entry-{group.first.key[:6]}"])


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
    labels = cell_labels(plan.cells, results)
    done = [cell for cell in plan.cells if cell.key in results]
    groups = groups_of(done, labels, results, folder)
    best = _best_of(groups)
    page = [f"# {markdown_text(plan.title)}", *_best_section(best), *_means_over_seeds(groups, best)]
    if not importlib.util.find_spec("matplotlib"):
        page.append("The plots need the `plot` extra. Install it, and run the sweep again.")
    elif done:
        from solitaire_experiments.sweeping.plots import draw_plots

        page += draw_plots(groups, folder)

    headers = ["Id", "Setting", "Seed", "Deals", "Games", "Won (Wilson 95%)", "Mean score", "Note"]
    page += ["## Cells", markdown_table(headers, (_row(cell, labels[cell.key], results[cell.key]) for cell in done))]
    if failures:
        failed = (cell for cell in plan.cells if cell.key in failures)
        page += [
            "## Failed",
            "\n".join(f"- {markdown_text(f'{cell}: {failures[cell.key]}')}" for cell in failed),
        ]
    write_atomically(folder / "report.md", "\n\n".join(page) + "\n")
