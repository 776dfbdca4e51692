"""The leaderboard's picture and table of what each learner reaches in a given CPU time."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from solitaire_experiments.reports.markdown import markdown_table
from solitaire_experiments.stats import percent
from solitaire_experiments.sweep.plan import Cell

_NAMES = {
    "td": "train --algo td",
    "ppo": "train --algo ppo",
    "example_learners.py:batch_ppo": "examples/batch_ppo.py",
    "example_learners.py:afterstate_learner": "examples/afterstate_learner.py",
}
_INTRODUCTION = """\
Each point is a whole run with seed 0 and the default settings for learning, on one core, and its win rate on
`{deals}`. The time is that of training and then playing those deals, with any compiling, and for `ppo` with
its ten evaluations on `dev`. `ppo` is Stable-Baselines3's MaskablePPO. The two PPOs learn from observations and
rewards alone; the other two learners also use the rules, to look at afterstates."""


def time_section(cells: list[Cell], results: dict[str, dict[str, Any]], picture: Path) -> list[str]:
    """Draw the chart, and return the section's paragraphs."""
    from matplotlib.ticker import PercentFormatter, ScalarFormatter

    from solitaire_experiments.reports.charts import label, new_figure, save

    runs: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        result, name = results[cell.key], _NAMES.get(cell.settings["agent"], cell.settings["agent"])
        steps = (cell.settings.get("train") or cell.settings.get("arguments", {})).get("steps", 0)
        seconds = result.get("training_cpu_seconds", 0) + result["cpu_seconds"]
        runs[str(cell.variant)][name].append({**result, "steps": steps, "seconds": seconds})

    figure, all_axes = new_figure(5.5 * len(runs), 4.2, len(runs))
    rows, colours = [], dict[str, str]()
    for axes, (title, learners) in zip(all_axes, runs.items(), strict=True):
        for name, points in learners.items():
            points.sort(key=lambda point: point["steps"])
            seconds, rates = ([point[key] for point in points] for key in ("seconds", "win_rate"))
            errors = [[abs(point["ci95"][end] - point["win_rate"]) for point in points] for end in (0, 1)]
            colour = colours.setdefault(name, f"C{len(colours)}")
            axes.errorbar(seconds, rates, errors, marker="o", markersize=4, color=colour, label=label(name))
            rows += [
                [title, f"`{name}`", f"{at['steps']:,}", f"{at['seconds']:.0f} s", percent(at["win_rate"], at["ci95"])]
                for at in points
            ]
        axes.set(title=label(title), xscale="log", xlabel="CPU seconds")
        axes.set_xticks([30, 100, 300, 1000], minor=False)
        axes.tick_params("x", which="minor", labelbottom=False)
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.locator_params("y", steps=[1, 2, 5, 10])  # Whole percents would mislabel ticks 2.5 apart.
        axes.legend(loc="lower right", fontsize="small")
    all_axes[0].set_ylabel("Win rate on test deals (95% interval)")
    save(figure, picture)
    return [
        "## Time to a result",
        f"![Each learner's win rate against its CPU time]({picture.name})",
        _INTRODUCTION.format(deals=cells[0].deals.name),
        markdown_table(["Id", "Learner", "Steps", "CPU time", "Won"], rows),
    ]
