"""docs/results/calibration.md: a network's chance to win, beside how often it then wins.

python experiments/calibration.py [AGENT [GAMES]]

It prints the page's tables, and writes calibration.png here.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import PercentFormatter

from solitaire_agents import make_agent
from solitaire_core import load_game
from solitaire_core.types import Array, Json
from solitaire_experiments.reports.charts import new_figure, save
from solitaire_experiments.reports.stats import wilson, wilson_percent
from solitaire_experiments.reports.tables import markdown_table
from solitaire_experiments.tracks import find_track

FIRST_TEST_DEAL = 1_000_000
MOVES = {"Scoundrel-v0": (0, 12, 24, 36), "Stormy-v0": (0, 50, 100, 150)}
FAVOURED_RULES: dict[str, list[Json]] = {
    "Scoundrel-v0": [
        {},
        {"start_health": 30},
        {"start_health": 10},
        {"weapon_hits_equal": True, "max_health": 20},
        {"weapon_hits_equal": True, "max_health": 10, "start_health": 10},
    ],
    "Stormy-v0": [{}, {"wake_at": 100}, {"dark_start_tokens": 15}],
}
BANDS = 10
LEAST_IN_A_BAND = 200


def play(name: str, env_id: str, options: Json, deals: range) -> tuple[Array, Array]:
    """Each game's estimates at the chosen moves, which are NaN once it is over, and whether it was won."""
    agent = make_agent(name, env_id, options=options)
    games = load_game(env_id, **options).deal(deals)
    estimates = np.full((len(deals), len(MOVES[env_id])), np.nan)
    move = 0
    while not games.over.all():
        live = ~games.over
        actions = np.zeros(len(deals), np.int64)
        observations, masks = games[live].observe()
        if move in MOVES[env_id]:
            estimates[live, MOVES[env_id].index(move)] = np.nanmax(agent.action_values(observations), axis=1)
        actions[live] = agent.act(observations, masks)
        games.step(actions)
        move += 1
    return estimates, games.won


def comparison(estimates: Array, won: Array) -> list[str]:
    gap = 100 * (estimates.mean() - won.mean())
    return [f"{estimates.mean():.1%}", wilson_percent(won.sum(), len(won)), f"{gap:+.1f}"]


def draw_reliability(axes: Any, estimates: Array, won: Array, label: str) -> None:
    bands = np.minimum(BANDS - 1, (estimates * BANDS).astype(int))
    members = [bands == band for band in range(BANDS) if (bands == band).sum() >= LEAST_IN_A_BAND]
    said, rates = ([column[rows].mean() for rows in members] for column in (estimates, won))
    ends = np.reshape([wilson(won[rows].sum(), rows.sum()) for rows in members], (-1, 2))
    axes.errorbar(said, rates, np.abs(ends.T - rates), marker="o", markersize=3, linewidth=1, label=label)


def measure(name: str, env_id: str, games: int, axes: Any) -> None:
    rule_sets = [*FAVOURED_RULES[env_id], *find_track("new-rules-10M").scoring_rules[env_id]]
    rows = []
    played = []
    for place, options in enumerate(rule_sets):
        first = FIRST_TEST_DEAL + place * games
        estimates, won = play(name, env_id, options, range(first, first + games))
        rules = ", ".join(f"`{option}={value}`" for option, value in options.items()) or "the id's own"
        rows.append([rules, *comparison(estimates[:, 0], won)])
        played.append((estimates, won))
    print(markdown_table([f"`{env_id}` with", "Says", "Wins", "Gap"], rows), end="\n\n")

    estimates, won = map(np.concatenate, zip(*played, strict=True))
    rows = []
    for move, column in zip(MOVES[env_id], estimates.T, strict=True):
        live = ~np.isnan(column)
        rows.append([str(move), f"{live.sum():,}", *comparison(column[live], won[live])])
        draw_reliability(axes, column[live], won[live], f"after {move} moves")
    print(markdown_table([f"Moves into `{env_id}`", "Games still on", "Says", "Wins", "Gap"], rows), end="\n\n")


def main(name: str = "value", games: str = "5000") -> None:
    figure, all_axes = new_figure(9, 4.4, len(MOVES))
    for env_id, axes in zip(MOVES, all_axes, strict=True):
        measure(name, env_id, int(games), axes)
        axes.plot([0, 1], [0, 1], color="black", linestyle="--", linewidth=0.8)
        axes.set(title=env_id, xlabel="Its chance to win", ylabel="Games then won (95% interval)")
        axes.legend()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
    save(figure, Path("calibration.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])
