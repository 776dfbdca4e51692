"""A position as HTML: the game's own table, with a button for each legal move."""

from collections.abc import Iterable
from html import escape
from pathlib import Path

import numpy as np

from solitaire_core.drawing.markup import markup_of
from solitaire_core.drawing.renderer import renderer_of
from solitaire_core.game import Game
from solitaire_core.jit import Array
from solitaire_core.positions.states import States, state_array, variant_of
from solitaire_core.text.prompts import legal_moves

STATIC = Path(__file__).parent / "static"


def style_sheet(games: Iterable[Game]) -> str:
    sheets = filter(None, (markup_of(game).STYLE for game in games))
    return "\n".join(sheet.read_text("utf-8") for sheet in dict.fromkeys([STATIC / "table.css", *sheets]))


def board(
    position: States,
    values: Array | None = None,
    played: int | None = None,
    is_live: bool = False,
    with_moves: bool = True,
    played_mark: str = "played",
    at_table: bool = False,
) -> str:
    """With `values`, each move shows its chance to win. Only a live board's moves can be pressed."""
    game = variant_of(position).game
    view = position.view(0)
    repeated = markup_of(game).REPEATED
    moves = legal_moves(game, state_array(position)) if with_moves else {}
    keys = dict[int, int]()

    def button(action: int, label: str) -> str:
        if action not in moves:
            return ""
        words = moves[action]
        marks = [played_mark] if action == played else []
        parts = f"<b>{label}</b><small>{escape(words.partition(': ')[2])}</small>"
        if values is not None:
            if values[action] == np.nanmax(values):
                marks.append("best")
            words += f". Chance to win {values[action]:.1%}" + "".join(f", {mark}" for mark in marks)
            parts += f"<em>{values[action]:.1%}{''.join(f' <mark>{mark}</mark>' for mark in marks)}</em>"
        if not is_live:
            return f'<div class="move {" ".join(marks)}">{parts}</div>'
        key = keys.setdefault(action, len(keys) + 1)  # In the order in which they are laid out.
        attributes = (
            f'class="move {" ".join(marks)}" data-action="{action}" data-key="{key}" aria-label="{escape(words)}"'
        )
        attributes += f' data-move="{escape(moves[action])}"' + (" data-repeats" if action in repeated else "")
        return f'<button {attributes} aria-keyshortcuts="{key}"><kbd>{key}</kbd>{parts}</button>'

    if draw := markup_of(game).board:
        return draw(view | {"at_table": True} if at_table else view, button)
    buttons = "".join(button(action, escape(words.partition(": ")[0])) for action, words in moves.items())
    return f'<div class="board plain"><pre>{escape(renderer_of(game).text(view))}</pre>{buttons}</div>'
