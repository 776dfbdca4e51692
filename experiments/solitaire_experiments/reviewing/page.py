"""A review as HTML: a game to step through beside its graph, and a page of them that needs no other file."""

import base64
import hashlib
from collections.abc import Sequence
from html import escape

from solitaire_core.game import verdict_words
from solitaire_experiments.reports.tables import html_table
from solitaire_experiments.reviewing.board import STATIC, board, style_sheet
from solitaire_experiments.reviewing.findings import Findings, GameReview
from solitaire_experiments.reviewing.narration import describe_move, tell_step
from solitaire_experiments.reviewing.report import costliest, overview, title_of, verdict, where, whose_chances
from solitaire_experiments.storage.records import replay


def _graph(game: GameReview) -> str:
    """The lines stretch with the page. The marks and labels are HTML, so they keep their size."""
    curve = game.curve
    width = max(1, len(game.actions))
    points = " ".join(f"{place},{100 - 100 * chance:.1f}" for place, chance in enumerate(curve))
    bars = "".join(f"M{place + 0.5} 0v{-100 * luck:.1f}" for place, luck in enumerate(game.luck) if abs(luck) > 1e-3)
    reach = max(10, 100 * abs(game.luck).max(initial=0))
    marks = ""
    for move in sorted(game.blunders, key=lambda move: game.given_up[move - 1]):  # The worst lies on top.
        spot = f"left:{100 * (move - 1) / width:.2f}%;top:{100 - 100 * curve[move - 1]:.1f}%"
        words = f"Blunder: move {move} gave up {100 * game.given_up[move - 1]:.1f} points"
        marks += f'<button class="blunder" data-frame="{move - 1}" style="{spot}" aria-label="{words}">!</button>'
    label = f"The chance to win goes from {curve[0]:.0%} to {curve[-1]:.0%} over {len(game.actions)} moves."
    return f"""<figure><figcaption>Chance to win <small>(! marks a blunder)</small></figcaption>
<div class="graph"><span style="top:0">100%</span><span style="top:50%">50%</span><span style="top:100%">0%</span>
<svg viewBox="0 0 {width} 100" preserveAspectRatio="none" role="img" aria-label="{label}">
<path class="half" d="M0 50H{width}"/>
<polygon points="0,100 {points} {width},100"/><polyline points="{points}"/></svg><i class="cursor"></i>{marks}</div>
<figcaption>Luck of the cards <small>(up is good)</small></figcaption>
<div class="graph luck"><span style="top:0">+{reach:.0f}</span><span style="top:100%">-{reach:.0f}</span>
<svg viewBox="0 {-reach:.1f} {width} {2 * reach:.1f}" preserveAspectRatio="none" aria-hidden="true">
<path class="half" d="M0 0H{width}"/><path class="bars" d="{bars}"/></svg><i class="cursor"></i></div></figure>"""


def _frames(game: GameReview) -> str:
    frames = []
    steps = list(replay([game.record]))
    for place, step in enumerate(steps[1:]):
        move, *events = tell_step(game.record, step)
        lines = [f"<b>Move {place + 1}, at {game.chances[place]:.1%}.</b> {escape(move)}", escape(" ".join(events))]
        if game.kinds[place] and game.given_up[place] >= 0.0005:
            best = escape(describe_move(step.before, int(game.best_actions[place])))
            opening = "Blunder" if place + 1 in game.blunders else "Mistake"
            lines.append(f"<b>{opening}, which gave up {100 * game.given_up[place]:.1f} points:</b>")
            lines[-1] += f" {escape(str(game.kinds[place]))}. Best: {best}."
        if abs(game.luck[place]) >= 0.0005:
            lines.append(f"Luck of the cards that followed: {100 * game.luck[place]:+.1f} points.")
        if abs(game.revisions[place]) >= 0.005:
            lines.append(f"The judge then revised its own view by {100 * game.revisions[place]:+.1f} points.")
        frames.append((board(step.before, game.action_values[place], int(step.actions[0])), lines))
    frames.append((board(steps[-1].dealt), [f"<b>{'The end' if game.over else 'The game stands here'}.</b>"]))
    return "".join(
        f"<template>{table}<div>{''.join(f'<p>{line}</p>' for line in lines if line)}</div></template>"
        for table, lines in frames
    )


def game_section(game: GameReview, title: str, place: int = 0, controls: str = "", notes: Sequence[str] = ()) -> str:
    """The markup that `review.js` brings to life."""
    mistakes = "".join(
        f'<li><button class="link" data-frame="{move}">Move {move + 1}</button>'
        f" gave up {100 * game.given_up[move]:.1f}: {escape(str(game.kinds[move]))}</li>"
        for move in costliest(game, 5)
    )
    shown = [
        *(notes or [whose_chances(game.judge), game.caveat or ""]),
        f"Hindsight. {game.hindsight['words']}" if game.hindsight else "",
    ]
    result = verdict_words({"won": game.won, "score": game.score}) if game.over else "Not over"
    return f"""<section class="review" data-game="{place}">
<div class="title"><b class="result">{result}</b><h2>{escape(title)}</h2></div>
<div class="columns"><div class="table"></div><aside>{_graph(game)}
<div class="stepper"><button data-step="-1" aria-label="Previous move">◀\ufe0e</button>
<input type="range" min="0" max="{len(game.actions)}" value="0" aria-label="Position in the game">
<button data-step="1" aria-label="Next move">▶\ufe0e</button></div>
<div class="told" aria-live="polite"></div><div class="ways">{controls}</div></aside>
<div class="findings"><p>{escape(verdict(game))}</p>
{f"<h3>Costliest moves</h3><ul>{mistakes}</ul>" if mistakes else ""}
{"".join(f'<p class="note">{escape(note)}</p>' for note in shown if note)}</div></div>{_frames(game)}</section>"""


def _mistakes_table(review: Findings) -> str:
    title, headers, rows, notes = overview(review)
    cells = []
    for row, mistake in zip(rows, review.mistakes, strict=True):
        links = (
            f'<button class="link" data-open="{each["game"]}" data-at="{each["move"] - 1}">'
            f"{where({**each, 'file': None})}: {100 * each['given_up']:.1f}</button>"
            for each in mistake.examples
        )
        cells.append([*map(escape, row), "<br>".join(links)])
    return f"<section><h2>{escape(title)}</h2>{html_table([*headers, 'Costliest cases'], cells, notes)}</section>"


def whole_page(review: Findings) -> str:
    shown = dict.fromkeys([*(each["game"] for mistake in review.mistakes for each in mistake.examples)] or [0])
    sections = [_mistakes_table(review)] if len(review.games) > 1 else []
    sections += [game_section(review.games[place], title_of(review.games[place]), place) for place in shown]
    script = (STATIC / "review.js").read_text("utf-8") + "\nmountReviews(document.body);\n"
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>Review - Solitaire Gym</title>
<style>{style_sheet(game.record.variant for game in review.games)}</style></head>
<body><main><h1>Review</h1>{"".join(sections)}</main><script type="module">{script}</script></body></html>
"""
