"""Agents' results as a table, for a terminal or a notebook."""

import html
from collections.abc import Callable
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from solitaire_agents.loading.description import BUILT_IN
from solitaire_experiments.reports.stats import percent, wilson, with_margin
from solitaire_experiments.reports.terminal import text_table


class ResultRow(TypedDict):
    """One agent's figures. docs/guides/evaluation.md says what each means."""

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
    options: dict[str, Any]
    deals: str
    observation: str
    seed: int
    budget: int | None
    version: int
    adjusted_win_rate: NotRequired[float]
    adjusted_ci95: NotRequired[list[float]]
    plain_difference_to_best: NotRequired[float]
    plain_difference_ci95: NotRequired[list[float]]
    judge: NotRequired[str]
    prompt_version: NotRequired[int]


Summary: TypeAlias = list[ResultRow]


def _to_best(row: ResultRow) -> str:
    if row["agent"] == row["best_agent"] and row["difference_ci95"] == [0, 0]:
        return "best"
    gap, low, high = (f"{100 * each:+.1f}" for each in (row["difference_to_best"], *row["difference_ci95"]))
    return f"{gap} ({low} to {high})"


def _name(row: ResultRow) -> str:
    return row["agent_id"] if row["agent"] in BUILT_IN and row["agent_id"].startswith(row["agent"]) else row["agent"]


def table_of(summary: Summary) -> tuple[list[str], list[list[str]]]:
    def count(
        key: Literal["illegal_moves", "errors", "unreadable", "retries"],
    ) -> tuple[bool, Callable[[ResultRow], str]]:
        return any(row[key] for row in summary), lambda row: f"{row[key]:,}"

    first = summary[0]
    columns: dict[str, tuple[bool, Callable[[ResultRow], str]]] = {
        "Agent": (True, _name),
        "Won (95% CI)": (True, lambda row: percent(row["win_rate"], row["ci95"])),
        "Less luck": ("judge" in first, lambda row: percent(row["adjusted_win_rate"], row["adjusted_ci95"])),
        "To best": (True, _to_best),
        "Of winnable": (first["share_of_winnable"] is not None, lambda row: f"{row['share_of_winnable']:.1%}"),
        "Score": (True, lambda row: with_margin(row["mean_score"], row["score_ci95"])),
        "Illegal": count("illegal_moves"),
        "Errors": count("errors"),
        "Unreadable": count("unreadable"),
        "Asked again": count("retries"),
        "Games/s": (True, lambda row: f"{row['games_per_second']:,.{0 if row['games_per_second'] >= 10 else 2}f}"),
    }
    cells = {header: cell for header, (is_shown, cell) in columns.items() if is_shown}
    return list(cells), [[cell(row) for cell in cells.values()] for row in summary]


def _notes(summary: Summary, with_caveats: bool) -> list[str]:
    first = summary[0]
    notes = []
    if "judge" in first:
        notes.append(f"Luck is judged by {first['judge']}, and is taken out of the differences too.")
    if len(summary) > 2:
        notes.append("The best was picked on these deals, so a narrow gap to it may be chance, even clear of zero.")
    if first["ceiling"] is not None:
        ceiling = percent(first["ceiling"], wilson(round(first["ceiling"] * first["games"]), first["games"]), 2)
        notes.append(f"Ceiling: the solver, which sees every card, wins {ceiling}.")
    return notes + [f"Note: {row['caveat']}" for row in summary if row["caveat"] and with_caveats]


def as_text(title: str, summary: Summary, with_caveats: bool = True) -> str:
    return text_table(title, *table_of(summary), notes=_notes(summary, with_caveats))


def as_html(title: str, summary: Summary) -> str:
    headers, rows = table_of(summary)
    notes = _notes(summary, True)

    def line(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = line("th", headers) + "".join(line("td", row) for row in rows)
    paragraphs = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
    table = f"<table><caption>{html.escape(title)}</caption>{body}</table>"
    return f'<div class="tex2jax_ignore mathjax_ignore">{table}{paragraphs}</div>'  # A $ in a name is not maths.
