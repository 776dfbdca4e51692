"""A sweep's plots: win rates by setting, and learning curves across seeds."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from matplotlib.ticker import PercentFormatter

from solitaire_core.types import Json
from solitaire_experiments.reports.charts import draw_curves, label, new_figure, save
from solitaire_experiments.reports.stats import mean_interval
from solitaire_experiments.sweeping.cell import Cell

MAX_BARS = 60
MAX_CURVES = 10

Groups = dict[str, list[Json]]


def draw_plots(cells: list[Cell], labels: dict[str, str], results: dict[str, Json], folder: Path) -> list[str]:
    """Draw them, and return the report's paragraphs that show them."""
    by_env: dict[str, Groups] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        by_env[cell.variant.env_id][labels[cell.key]].append({**results[cell.key], "agent": cell.settings["agent"]})
    agents = list(dict.fromkeys(cell.settings["agent"] for cell in cells))
    page = [
        "With several seeds, a bar is their mean, and its interval is Student's 95% over seeds. "
        "With one seed, a bar has its Wilson interval."
    ]
    for env_id, groups in by_env.items():
        page.append(f"## {env_id}")
        stem = env_id.replace("/", "-")
        deals = ", ".join(dict.fromkeys(cell.deals.name for cell in cells if cell.variant.env_id == env_id))
        for number, part in enumerate(_parts(groups, MAX_BARS), 1):
            _draw_bars(folder / f"{stem}-win-rates-{number}.png", env_id, deals, part, agents)
            page.append(f"![Win rates by setting]({stem}-win-rates-{number}.png)")
        learners = {name: seeds for name, seeds in groups.items() if "curve" in seeds[0]}
        for number, part in enumerate(_parts(learners, MAX_CURVES), 1):
            figure, (axes,) = new_figure(8, 4.5)
            draw_curves(axes, env_id, {name: [seed["curve"] for seed in seeds] for name, seeds in part.items()}, {})
            save(figure, folder / f"{stem}-learning-{number}.png")
            page.append(f"![Learning curves]({stem}-learning-{number}.png)")
    return page


def _parts(groups: Groups, size: int) -> list[Groups]:
    items = list(groups.items())
    return [dict(items[start : start + size]) for start in range(0, len(items), size)]


def _draw_bars(path: Path, title: str, deals: str, groups: Groups, agents: list[str]) -> None:
    figure, (axes,) = new_figure(9, 1.3 + 0.3 * len(groups))
    for place, seeds in enumerate(groups.values()):
        rates = [result["win_rate"] for result in seeds]
        mean = np.mean(rates)
        low, high = mean_interval(rates)
        if low == high:
            low, high = seeds[0]["ci95"]
        axes.barh(place, mean, color=f"C{agents.index(seeds[0]['agent']) % 10}")
        axes.plot([low, high], [place, place], color="black", marker="|")
        axes.annotate(
            f"{mean:.1%}",
            (high, place),
            (6, 0),
            textcoords="offset points",
            va="center",
            annotation_clip=False,
        )
    axes.set_yticks(range(len(groups)), [label(name[-90:]) for name in groups])
    axes.set(
        title=label(title),
        xlabel=label(f"Win rate on {deals[:80]}"),
        xlim=(0, 1),
        ylim=(len(groups) - 0.4, -0.6),
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    save(figure, path)
