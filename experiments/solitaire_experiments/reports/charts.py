"""What all the charts share. Needs Matplotlib, from the `plot` extra."""

import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from solitaire_core.types import Array, StrPath
from solitaire_experiments.reports.terminal import plain
from solitaire_experiments.storage.files import picture_suffix, write_atomically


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
        figure.savefig(buffer := io.BytesIO(), format=picture_suffix(Path(path))[1:])
        write_atomically(Path(path), buffer.getvalue())
    return figure


def _at_equal_steps(curves: Sequence[Any], key: str) -> Array:
    """A row for each seed. Seeds report at slightly different steps, and at equal times a slow one is still behind."""
    lines = [np.transpose([(point["steps"], point[key]) for point in curve]) for curve in curves]
    return np.array([np.interp(lines[0][0], *line) for line in lines])


def draw_curves(
    axes: Any, title: str, learners: Mapping[str, Sequence[Any]], baselines: Mapping[str, float], axis: str = "steps"
) -> None:
    """Each learner has a curve for each of its seeds. The baselines are level lines."""
    for place, (name, curves) in enumerate(learners.items()):
        if not curves:
            continue
        marks = _at_equal_steps(curves, axis).mean(axis=0)
        rates = _at_equal_steps(curves, "win_rate")
        band = np.transpose([point["ci95"] for point in curves[0]])
        about = "95% interval"
        if len(curves) > 1:
            band = np.array([rates.min(axis=0), rates.max(axis=0)])
            about = f"worst to best of {len(curves)} seeds"
        axes.plot(marks, rates.mean(axis=0), f"C{place}o-", markersize=3, label=label(f"{name[:80]} (band: {about})"))
        axes.fill_between(marks, *band, color=f"C{place}", alpha=0.2, linewidth=0)
    for (name, win_rate), style in zip(baselines.items(), ("--", ":", "-."), strict=False):
        axes.axhline(win_rate, color="black", linestyle=style, linewidth=1, label=f"{name}: {win_rate:.1%}")
    axes.set(title=label(title), xlabel="Moves" if axis == "steps" else "CPU seconds", ylabel="Win rate on dev")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(fontsize="small", loc="lower right")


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
