"""A sweep's plots: win rates by setting, and learning curves across seeds."""

from pathlib import Path

from matplotlib.ticker import PercentFormatter

from solitaire_experiments.reports.charts import METRICS, X_AXES, draw_curves, label, new_figure, save
from solitaire_experiments.sweeping.groups import Group

MAX_BARS = 60
MAX_CURVES = 10


def draw_plots(all_groups: list[Group], folder: Path) -> list[str]:
    """Draw them, and return the report's paragraphs that show them."""
    agents = list(dict.fromkeys(group.first.settings["agent"] for group in all_groups))
    page = []
    for env_id in dict.fromkeys(group.first.variant.env_id for group in all_groups):
        groups = [group for group in all_groups if group.first.variant.env_id == env_id]
        page.append(f"## {env_id}")
        stem = env_id.replace("/", "-")
        for number, part in enumerate(_parts(groups, MAX_BARS), 1):
            _draw_bars(folder / f"{stem}-win-rates-{number}.png", env_id, part, agents)
            page.append(f"![Win rates by setting, with 95% intervals]({stem}-win-rates-{number}.png)")
        learners = [group for group in groups if "curve" in group.results[0]]
        for number, part in enumerate(_parts(learners, MAX_CURVES), 1):
            for x, name in zip(X_AXES, ("learning", "learning-by-time"), strict=True):
                _draw_learning(folder / f"{stem}-{name}-{number}.png", env_id, part, x)
                page.append(f"![Learning curves]({stem}-{name}-{number}.png)")
    return page


def _parts(groups: list[Group], size: int) -> list[list[Group]]:
    return [groups[start : start + size] for start in range(0, len(groups), size)]


def _draw_learning(path: Path, title: str, groups: list[Group], x: str) -> None:
    curves = {group.label: [result["curve"] for result in group.results] for group in groups}
    last_points = [seeds[0][-1] for seeds in curves.values()]
    metrics = [metric for metric in METRICS if any(metric in point for point in last_points)]
    figure, all_axes = new_figure(5 * len(metrics), 4.2 + 0.2 * len(groups), len(metrics))
    for axes, metric in zip(all_axes, metrics, strict=True):
        draw_curves(axes, title, curves, {}, x, metric)
    save(figure, path)


def _draw_bars(path: Path, title: str, groups: list[Group], agents: list[str]) -> None:
    figure, (axes,) = new_figure(9, 1.3 + 0.3 * len(groups))
    for place, group in enumerate(groups):
        low, high = group.ci95
        axes.barh(place, group.win_rate, color=f"C{agents.index(group.first.settings['agent']) % 10}")
        axes.plot([low, high], [place, place], color="black", marker="|")
        axes.annotate(
            f"{group.win_rate:.1%}",
            (high, place),
            (6, 0),
            textcoords="offset points",
            va="center",
            annotation_clip=False,
        )
    axes.set_yticks(range(len(groups)), [label(group.label[-90:]) for group in groups])
    deals = ", ".join(dict.fromkeys(group.first.deals.name for group in groups))
    axes.set(
        title=label(title),
        xlabel=label(f"Win rate on {deals[:80]}"),
        xlim=(0, 1),
        ylim=(len(groups) - 0.4, -0.6),
    )
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    save(figure, path)
