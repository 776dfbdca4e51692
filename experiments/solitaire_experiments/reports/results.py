"""Agents' results as a table."""

from collections.abc import Callable
from typing import Any

from solitaire_experiments.reports.terminal import print_table
from solitaire_experiments.stats import percent, wilson


def print_results(title: str, results: list[dict[str, Any]]) -> None:
    first = results[0]
    columns: dict[str, Callable[[dict[str, Any]], str]] = {
        "Agent": lambda result: result["agent"],
        "Won (95% CI)": lambda result: percent(result["win_rate"], result["ci95"]),
        "To best": _difference,
        "Of winnable": lambda result: f"{result['share_of_winnable']:.1%}",
        "Score": lambda result: f"{result['mean_score']:.1f}",
        "Illegal": lambda result: f"{result['illegal_moves']:,}",
        "Games/s": lambda result: f"{result['games_per_second']:,.0f}",
    }
    if first["share_of_winnable"] is None:
        del columns["Of winnable"]
    rows = [[cell(result) for cell in columns.values()] for result in results]
    print_table(f"{title}, deals {first['deals']} ({first['games']:,} games)", list(columns), rows)
    if first["ceiling"] is not None:
        ceiling = percent(first["ceiling"], wilson(round(first["ceiling"] * first["games"]), first["games"]), 2)
        print(f"Ceiling: the solver, which sees every card, wins {ceiling}.")


def _difference(result: dict[str, Any]) -> str:
    low, high = result["difference_ci95"]
    return "best" if low == high else f"{100 * result['difference_to_best']:+.1f} ±{50 * (high - low):.1f}"
