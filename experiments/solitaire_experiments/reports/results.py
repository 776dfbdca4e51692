"""Agents' results as a table, for a terminal or a notebook."""

from html import escape
from typing import NotRequired, TypedDict

from solitaire_agents.description import BUILT_IN
from solitaire_experiments.reports.stats import percent, wilson_percent, with_margin
from solitaire_experiments.reports.tables import html_table
from solitaire_experiments.reports.terminal import text_table


class ResultRow(TypedDict):
    """One agent's figures, as plain values. docs/reference/results.md explains each."""

    agent: str
    agent_id: str
    games: int
    wins: int
    win_rate: float
    ci95: list[float]
    mean_score: float
    score_ci95: list[float]
    score_quantiles: dict[str, float]
    mean_steps: float
    illegal_moves: int
    truncated: int
    errors: int
    unreadable: int
    retries: int
    games_per_second: float
    best_agent: str
    difference_to_best: float
    difference_ci95: list[float]
    score_difference_to_best: float
    score_difference_ci95: list[float]
    ceiling: float | None
    share_of_winnable: float | None
    caveat: str | None
    env: str
    options: dict[str, object]
    deals: str
    observation: str
    seed: int
    budget: int | None
    version: int
    gap_to_optimum: NotRequired[float]
    prompt_version: NotRequired[int]
    adjusted_win_rate: NotRequired[float]
    adjusted_ci95: NotRequired[list[float]]
    plain_difference_to_best: NotRequired[float]
    plain_difference_ci95: NotRequired[list[float]]
    judge: NotRequired[str]


def _to_best(row: ResultRow) -> str:
    if row["agent"] == row["best_agent"] and row["difference_ci95"] == [0, 0]:
        return "best"
    gap, low, high = (f"{100 * each:+.1f}" for each in (row["difference_to_best"], *row["difference_ci95"]))
    return f"{gap} ({low} to {high})"


def _name(row: ResultRow) -> str:
    is_shipped = row["agent"] in BUILT_IN and row["agent_id"].startswith(row["agent"])
    return row["agent_id"] if is_shipped else row["agent"]


def _cells(row: ResultRow) -> dict[str, str | None]:
    """By header. A column of None alone is left out."""
    counts = {
        "Illegal": row["illegal_moves"],
        "Errors": row["errors"],
        "Unreadable": row["unreadable"],
        "Asked again": row["retries"],
    }
    speed = row["games_per_second"]
    return {
        "Agent": _name(row),
        "Won (95% CI)": percent(row["win_rate"], row["ci95"]),
        "Less luck": percent(row["adjusted_win_rate"], row["adjusted_ci95"]) if "judge" in row else None,
        "To best": _to_best(row),
        "Of winnable": None if row["share_of_winnable"] is None else f"{row['share_of_winnable']:.1%}",
        "Gap to optimum": f"{100 * row['gap_to_optimum']:.1f}" if "gap_to_optimum" in row else None,
        "Score": with_margin(row["mean_score"], row["score_ci95"]),
        **{header: f"{count:,}" if count else None for header, count in counts.items()},
        "Games/s": f"{speed:,.0f}" if speed >= 10 else f"{speed:.2f}",
    }


def table_of(summary: list[ResultRow]) -> tuple[list[str], list[list[str]]]:
    rows = list(map(_cells, summary))
    headers = [header for header in rows[0] if any(row[header] is not None for row in rows)]
    return headers, [["0" if row[header] is None else str(row[header]) for header in headers] for row in rows]


def _notes(summary: list[ResultRow], with_caveats: bool) -> list[str]:
    first = summary[0]
    notes = []
    if "judge" in first:
        notes.append(f"Luck is judged by {first['judge']}, and is taken out of the differences too.")
    if len(summary) > 2:
        notes.append("The best was picked on these deals, so a narrow gap to it may be chance, even clear of zero.")
    if "gap_to_optimum" in first:
        notes.append(f"Ceiling: the best fair play wins {first['ceiling']:.2%} of all deals.")
    elif first["ceiling"] is not None:
        ceiling = wilson_percent(round(first["ceiling"] * first["games"]), first["games"], 2)
        notes.append(f"Ceiling: the solver, which sees every card, wins {ceiling}.")
    return notes + [f"Note: {row['caveat']}" for row in summary if row["caveat"] and with_caveats]


def as_text(title: str, summary: list[ResultRow], with_caveats: bool = True) -> str:
    return text_table(title, *table_of(summary), notes=_notes(summary, with_caveats))


def as_html(title: str, summary: list[ResultRow]) -> str:
    headers, rows = table_of(summary)
    table = html_table(headers, (map(escape, row) for row in rows), _notes(summary, True))
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(title)}</p>{table}</div>'  # A $ is not maths.
