"""What the page is told of a game. All of it is public: no unseen card, and no deal number that is still secret."""

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np

from solitaire_core import InputError
from solitaire_core.drawing.markup import card_html, markup_of
from solitaire_core.game import verdict_words
from solitaire_core.text.cards import card_words
from solitaire_core.text.narrator import narrator_of
from solitaire_experiments.pages.board import board
from solitaire_experiments.records import GameRecord
from solitaire_experiments.reviewing.page import game_section
from solitaire_experiments.reviewing.run import review_records
from solitaire_experiments.stats import percent, wilson
from solitaire_experiments.web.app_game import AppGame
from solitaire_experiments.web.new_games import titles_of
from solitaire_experiments.web.players import Players

_MOVES_TOLD = 5
_MARKS = {"used_hints": "hints", "used_undo": "undo"}


def heading(record: GameRecord, is_over: bool) -> dict[str, Any]:
    about, variant = record.notes["web"], record.variant
    number = (
        "a real table" if record.cards is not None else "a given deck" if record.deal is None else f"deal {record.deal}"
    )
    secret = about.get("secret")
    parts = [number] if not secret else [str(secret), number] if is_over else [str(secret)]
    parts += [f"{name}={value}" for name, value in variant.changes.items()]
    if record.player:
        parts.append(f"played by {record.player}")
    marks = [mark for key, mark in _MARKS.items() if record.notes.get(key)]
    if about.get("replayed"):
        marks.append("seen before")
    return {"title": titles_of(variant)[0], "about": ", ".join(parts), "mode": about.get("mode"), "marks": marks}


def game_screen(game: AppGame, players: Players, with_hint: bool = False) -> dict[str, Any]:
    record, position, cards, mode = game.record, game.position, game.possible_cards, game.about["mode"]
    is_to_move, rules = not game.is_over and not cards, record.variant.game
    values = rater = coming = None
    if is_to_move and mode == "watch":
        coming, values, rater = players.next_move(game)
    elif is_to_move and (with_hint or mode == "table") and (rater := players.judge(record.variant)):
        values = rater.action_values(rater.observe(position)[0])[0]
    narrator, played = narrator_of(rules), len(record.moves)
    if game.is_over:
        question = verdict_words({"won": position.won[0], "score": position.scores[0]})
    elif cards:
        question = "Turn the next card of your deck, and tap it here."
    else:
        question = narrator.question(position.view(0))
    notes = [f"Chances to win are estimates by {rater.name}.", rater.caveat] if rater else []
    return heading(record, game.is_over) | {
        "revision": game.revision,
        "board": board(position, values, coming, is_live=mode in ("play", "table"), played_mark="next"),
        "question": question,
        "over": game.is_over,
        "won": bool(position.won[0]),
        "note": " ".join(filter(None, notes)),
        "log": [game.told(number) for number in range(played, max(0, played - _MOVES_TOLD), -1)],
        "moves": played,
        "cards": _card_picker(game, cards),
        "chores": _chores(game),
        "canUndo": game.can_undo and mode != "opened",
        "canReview": players.judge(record.variant) is not None,
        "rules": markup_of(rules).RULES or f"<pre>{escape(narrator.RULES)}</pre>",
    }


def _card_picker(game: AppGame, possible: list[str]) -> str:
    """A row for each suit. Cards that cannot come leave a gap, so that the rest keep their places."""
    chance, rows = game.record.variant.game.chance, dict[str, str]()
    if chance is None or not possible:
        return ""
    for name in chance.card_names:
        is_standard = name[-1] in "CSDH" or name == "JOKER"
        face, words = (card_html(name, "tiny"), card_words(name)) if is_standard else (escape(name), escape(name))
        button = f'<button data-card="{escape(name)}" aria-label="{words}">{face}</button>'
        suit = name[-1] if is_standard else ""
        rows[suit] = rows.get(suit, "") + (button if name in possible else "<span></span>")
    return "".join(f"<div>{row}</div>" for row in rows.values())


def _chores(game: AppGame) -> list[str]:
    """What to do with the real pieces."""
    if game.record.cards is None:
        return []
    before = game.turns[-2].position.view(0) if game.record.actions else None
    return list(markup_of(game.record.variant.game).chores(before, game.position.view(0)))


def review_screen(game: AppGame) -> dict[str, Any]:
    head, (found,) = heading(game.record, game.is_over), review_records([game.record]).games
    controls = '<button class="primary" data-do="play-on">Play on from here</button>'
    return head | {"html": game_section(found, f"{head['title']}: {head['about']}", 0, controls)}


def list_screen(records: Iterable[tuple[str, GameRecord | InputError]]) -> dict[str, Any]:
    games, results = [], dict[str, tuple[list[bool], list[bool]]]()
    for game_id, record in records:
        if isinstance(record, InputError):
            games.append({"id": game_id, "title": "A damaged file", "about": str(record), "marks": [], "status": ""})
            continue
        about = record.notes["web"]
        result, head = about["result"], heading(record, about["result"].get("over"))
        status = verdict_words(result) if result.get("over") else f"Move {len(record.actions) + 1}"
        games.append(
            head | {"id": game_id, "status": status, "over": result.get("over"), "started": about.get("started")}
        )
        if result.get("over") and head["mode"] in ("play", "table"):
            rules = ", ".join([head["title"], *(f"{name}={value}" for name, value in record.variant.changes.items())])
            unaided, everything = results.setdefault(rules, ([], []))
            # A deal picked by the solver is a kind of help, too.
            if not head["marks"] and "solver" not in str(about.get("secret")):
                unaided.append(result["won"])
            everything.append(result["won"])
    return {"games": games, "results": [[rules, *map(_tally, sides)] for rules, sides in sorted(results.items())]}


def _tally(wins: list[bool]) -> str:
    return (
        f"{sum(wins)} of {len(wins)}: {percent(float(np.mean(wins)), wilson(sum(wins), len(wins)), 0)}"
        if wins
        else "none"
    )
