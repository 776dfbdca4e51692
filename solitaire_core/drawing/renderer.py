"""A game's text and picture, read from its `renderer_module`. They get only the view, so they give nothing away."""

import importlib
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from solitaire_core.drawing.canvas import INK, Canvas
from solitaire_core.game import Game, View
from solitaire_core.types import Array


class Renderer(NamedTuple):
    text: Callable[[View], str]
    picture: Callable[[View], Array]


@cache
def renderer_of(game: Game) -> Renderer:
    names = vars(importlib.import_module(game.renderer_module)) if game.renderer_module else {}
    text = names.get("text", lambda view: "\n".join(f"{key}: {value}" for key, value in view.items()))

    def picture_of_text(view: View) -> Array:
        canvas = Canvas(INK)
        for place, line in enumerate(text(view).splitlines()):
            canvas.write(24, 32 + 28 * place, line, 20)
        return canvas.pixels()

    return Renderer(text, names.get("picture", picture_of_text))
