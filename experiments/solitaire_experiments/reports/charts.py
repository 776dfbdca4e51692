"""What all the charts share. Needs Matplotlib, from the `plot` extra."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from matplotlib.transforms import offset_copy

from solitaire_core.types import Array, StrPath
from solitaire_experiments.reports.terminal import plain
from solitaire_experiments.storage.files import picture_suffix, write_atomically

_MOST_KINDS = 10  # one for each colour
X_AXES = {"steps": "Moves", "cpu_seconds": "CPU seconds"}
METRICS = {"win_rate": "Win rate on dev", "mean_score": "Mean score on dev", "regret": "Regret, in points a game"}


def label(text: object) -> str:
    """A user's text, which Matplotlib must neither typeset as maths nor hide for its leading underscore."""
    return re.sub("^_", "\u200b_", plain(text).replace("$", r"\$"))


def new_figure(width: float, height: float, panels: int = 1) -> tuple[Figure, list[Any]]:
    figure = Figure((width, height), dpi=130, layout="constrained")
    all_axes = list(figure.subplots(1, panels, squeeze=False)[0])
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, all_axes


def save(figure: Figure, path: StrPath | None) -> Figure:
    if path is not None:
        buffer = io.BytesIO()
        figure.savefig(buffer, format=picture_suffix(Path(path))[1:])
        write_atomically(Path(path), buffer.getvalue())
    return figure


def _at_equal_steps(curves: Sequence[Any], key: str) -> Array:
    """A row for each seed. Seeds report at slightly different steps, and at equal times a slow one is still behind."""
    lines = [np.transpose([(point["steps"], point[key]) for point in curve]) for curve in curves]
    return np.array([np.interp(lines[0][0], *line) for line in lines])


def draw_curves(
    axes: Any,
    title: str,
    learners: Mapping[str, Sequence[Any]],
    baselines: Mapping[str, float],
    x: str = "steps",
    metric: str = "win_rate",
) -> None:
    """Each learner has a curve for each of its seeds. The baselines are level lines."""
    bands = set()
    for place, (name, all_curves) in enumerate(learners.items()):
        curves = [[each for each in curve if None not in (each.get(metric), each.get(x))] for curve in all_curves]
        if not curves or not all(curves):  # An earlier release did not measure the regret.
            continue
        marks = _at_equal_steps(curves, x).mean(axis=0)
        values = _at_equal_steps(curves, metric)
        axes.plot(marks, values.mean(axis=0), f"C{place}o-", markersize=3, label=label(name[:80]))
        if len(curves) > 1:
            band = np.array([values.min(axis=0), values.max(axis=0)])
            bands.add("the worst seed to the best")
        elif metric == "win_rate":
            band = np.transpose([point["ci95"] for point in curves[0]])
            bands.add("one seed's 95% interval")
        else:
            continue
        axes.fill_between(marks, *band, color=f"C{place}", alpha=0.2, linewidth=0)
    for (name, level), style in zip(baselines.items(), ("--", ":", "-.", (0, (6, 1, 1, 1, 1, 1))), strict=False):
        figure = f"{level:.1%}" if metric == "win_rate" else f"{level:.1f}"
        axes.axhline(level, color="black", linestyle=style, linewidth=1, label=f"{name}: {figure}")
    axes.set(title=label(title), xlabel=X_AXES[x], ylabel=METRICS[metric])
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if metric == "win_rate":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    elif metric == "regret":
        axes.yaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    legend_below(axes, f"Bands: {' or '.join(sorted(bands))}" if bands else None)


def legend_below(axes: Any, title: str | None = None, columns: int | None = None) -> None:
    """Inside the axes it would sooner or later cover a line."""
    labels = axes.get_legend_handles_labels()[1]
    if not labels:
        return
    under_the_label = offset_copy(axes.transAxes, axes.figure, y=-32, units="points")
    axes.legend(
        title=title,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=under_the_label,
        ncols=columns or (2 if max(map(len, labels)) < 30 else 1),
        fontsize="small",
        title_fontsize="small",
        frameon=False,
    )


def draw_regrets(title: str, points: Sequence[Any]) -> Figure:
    """The costliest kinds of mistake. On a log scale, those that fade fall and the rest stay level."""
    figure, (axes,) = new_figure(8, 5.8)
    steps = [point["steps"] for point in points]
    axes.plot(steps, [100 * point["regret"] for point in points], "ko-", markersize=3, label="all kinds")
    by_kind = {
        kind: [100 * point["regret_by_kind"].get(kind, 0) for point in points] for kind in points[-1]["regret_by_kind"]
    }
    costliest = sorted((kind for kind in by_kind if any(by_kind[kind])), key=lambda kind: -by_kind[kind][-1])
    for kind in costliest[:_MOST_KINDS]:
        axes.plot(steps, by_kind[kind], "o-", markersize=3, label=label(kind))
    axes.set_yscale("symlog", linthresh=0.1, linscale=0.3)
    axes.set(title=label(title), xlabel="Moves", ylabel=METRICS["regret"])
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter("{x:g}")
    legend_below(axes, columns=2)
    return figure


def draw_scores(title: str, scores: Mapping[str, Any]) -> Figure:
    """Each agent's distribution of scores, as a histogram and as the share of games at or above each score."""
    figure, (counts, shares) = new_figure(10, 4, panels=2)
    low = min(each.min() for each in scores.values())
    high = max(each.max() for each in scores.values())
    width = 1 + (high - low) // 60  # Whole, so that every bar spans equally many scores.
    for name, each in scores.items():
        counts.hist(
            each,
            np.arange(low, high + width + 1, width) - 0.5,
            weights=np.full(len(each), 1 / len(each)),
            histtype="step",
            linewidth=1.5,
        )
        shares.ecdf(each, complementary=True, compress=True, label=label(name))
    counts.set(xlabel="Score", ylabel="Share of games")
    shares.set(xlabel="Score", ylabel="Share of games that score more")
    for axes in (counts, shares):
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    shares.legend()
    figure.suptitle(label(title))
    return figure
