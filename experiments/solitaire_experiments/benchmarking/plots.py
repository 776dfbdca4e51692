"""Entries' learning curves, side by side."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from solitaire_experiments.benchmarking.players import read_players
from solitaire_experiments.benchmarking.tracks import Track
from solitaire_experiments.reports.charts import label, learning_axes, new_figure


def draw_curves(track: Track, curves: Mapping[str, list[dict[str, Any]]]) -> Figure:
    """Each line is the mean of an entry's seeds, within the band from its worst to its best."""
    envs = [each for each in track.envs if any(row["env"] == each for rows in curves.values() for row in rows)]
    figure, all_axes = new_figure(5 * max(1, len(envs)), 3.6, max(1, len(envs)))
    axis = "steps" if track.budget else "cpu_seconds"
    for axes, env_id in zip(all_axes, envs, strict=False):
        for place, (name, rows) in enumerate(curves.items()):
            seeds = defaultdict(list)
            for row in rows:
                if row["env"] == env_id:
                    seeds[row["seed"]].append((row[axis], row["win_rate"]))
            if seeds:
                lines = [np.array(points).T for points in seeds.values()]
                marks = np.linspace(max(at[0] for at, _ in lines), np.mean([at[-1] for at, _ in lines]), 40)
                rates = np.array([np.interp(marks, *line) for line in lines])
                axes.plot(marks, rates.mean(axis=0), f"C{place}o-", markevery=[-1], markersize=4, label=label(name))
                axes.fill_between(
                    marks, rates.min(axis=0), rates.max(axis=0), color=f"C{place}", alpha=0.2, linewidth=0
                )
        for each in read_players().references:
            if (each["track"], each["env"]) == (track.name, env_id):
                axes.axhline(each["on_curve"], color="black", linestyle="--", linewidth=1, label=track.reference)
        learning_axes(axes, f"{env_id}, {track.name}")
        axes.set_xlabel("Moves" if track.budget else "CPU seconds")
        axes.legend(loc="lower right")
    return figure
