"""The positions where agents differ most, as a page that needs no other file."""

from html import escape

import numpy as np

from solitaire_experiments.probing.regret import Regret
from solitaire_experiments.reports.tables import html_table
from solitaire_experiments.reviewing.board import board, style_sheet
from solitaire_experiments.reviewing.narration import describe_move

_SHOWN = 8  # for each agent


def _worst_places(regret: Regret, others: list[Regret]) -> list[int]:
    """Where it gives up most beyond the best of the others, with one position of a game at most."""
    excess = regret.by_position - (np.min([each.by_position for each in others], axis=0) if others else 0)
    by_game: dict[int, int] = {}
    for place in np.argsort(-excess, kind="stable")[: 20 * _SHOWN].tolist():
        if excess[place] >= 0.0005:
            by_game.setdefault(int(regret.probes.games[place]), place)
    return list(by_game.values())[:_SHOWN]


def _position(place: int, regrets: list[Regret]) -> str:
    probes = regrets[0].probes
    position = probes.states[place : place + 1]
    kinds, table = probes.kinds
    marks = {}
    lines = []
    for number, each in enumerate(regrets, 1):
        action = int(each.actions[place])
        marks[f"agent {number}"] = action
        move = describe_move(position, action) if action >= 0 else "No readable answer"
        lost = each.by_position[place]
        cost = f"That gives up {100 * lost:.1f} points: it {kinds[table[place, action]]}." if lost >= 0.0005 else ""
        lines.append(f"<p><b>Agent {number}, {escape(each.agent)}.</b> {escape(move)}. {escape(cost)}</p>")
    heading = f"Deal {probes.deals[probes.games[place]]}, move {probes.moves[place]}"
    return f"""<section class="review probe"><h3>{heading}</h3><div class="columns">
<div class="table">{board(position, probes.action_values[place], labels=marks)}</div>
<aside><div>{"".join(lines)}</div></aside></div></section>"""


def differences_page(
    regrets: list[Regret], title: str, headers: list[str], rows: list[list[str]], notes: list[str]
) -> str:
    sections = [
        f"<section><h2>{escape(title)}</h2>{html_table(headers, (map(escape, row) for row in rows), notes)}</section>"
    ]
    for regret in regrets:
        others = [each for each in regrets if each is not regret]
        if places := _worst_places(regret, others):
            sections.append(f"<h2>Where {escape(regret.agent)} {'does worse' if others else 'errs most'}</h2>")
            sections += [_position(place, regrets) for place in places]
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Probes - Solitaire Gym</title>
<style>{style_sheet([regrets[0].probes.variant])}</style></head>
<body><main><h1>Probes</h1>{"".join(sections)}</main></body></html>
"""
