"""A position as HTML: the game's own table, with a button for each legal move."""

from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path

import numpy as np

from solitaire_core.positions.states import States, state_array, variant_of
from solitaire_core.registry import Variant
from solitaire_core.text.prompts import legal_moves
from solitaire_core.types import Array

STATIC = Path(__file__).parent / "static"


def style_sheet(variants: Iterable[Variant]) -> str:
    sheets = filter(None, (variant.markup.STYLE for variant in variants))
    return "\n".join(sheet.read_text("utf-8") for sheet in dict.fromkeys([STATIC / "table.css", *sheets]))


def board(
    position: States,
    values: Array | None = None,
    played: int | None = None,
    is_live: bool = False,
    with_moves: bool = True,
    played_mark: str = "played",
    at_table: bool = False,
    labels: Mapping[str, int] | None = None,
) -> str:
    """With `values`, each move shows its chance to win. `labels` say who plays which. A live board's can be pressed."""
    variant = variant_of(position)
    view = position.view(0)
    repeated = variant.markup.REPEATED
    moves = legal_moves(variant.game, state_array(position)) if with_moves else {}
    keys = dict[int, int]()

    def button(action: int, label: str) -> str:
        if action not in moves:
            return ""
        words = moves[action]
        marks = [played_mark] if action == played else []
        marks += [name for name, labelled in (labels or {}).items() if labelled == action]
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

    if draw := variant.markup.board:
        return draw(view | {"at_table": True} if at_table else view, button)
    buttons = "".join(button(action, escape(words.partition(": ")[0])) for action, words in moves.items())
    return f'<div class="board plain"><pre>{escape(variant.renderer.text(view))}</pre>{buttons}</div>'
