"""Draws cards and tokens on a table. It uses Pillow's own font and draws its suits, so it needs no system font."""

import math
from functools import cache
from typing import Any

import numpy as np

from solitaire_core.cards import JOKER_NAME
from solitaire_core.game import View, verdict_words
from solitaire_core.types import Array

WIDTH = 800  # Multiples of 16, as video encoders want.
HEIGHT = 512
PAPER = "#fbf8f0"
"""The colour of a card."""
INK = "#1c1c22"
"""The colour of the black suits."""
GOLD = "#f2c14e"
"""The colour for what stands out."""
PALE = "#d5dfd9"
"""The colour for labels."""
RED = "#c0272d"
BACK = "#2f4b8c"
CARD_SHAPE = 1.42
_OVERSAMPLING = 2

Point = tuple[float, float]

# Where the pips of each number lie, in a square from -1 to 1.
_CORNERS = [(-1, -1), (1, -1), (-1, 1), (1, 1)]
_SIX = [*_CORNERS, (-1, 0), (1, 0)]
_EIGHT = [*_CORNERS, *((x, y / 3) for x, y in _CORNERS)]
_PIPS: dict[str, list[Any]] = {
    "2": [(0, -1), (0, 1)],
    "3": [(0, -1), (0, 0), (0, 1)],
    "4": _CORNERS,
    "5": [*_CORNERS, (0, 0)],
    "6": _SIX,
    "7": [*_SIX, (0, -0.5)],
    "8": [*_SIX, (0, -0.5), (0, 0.5)],
    "9": [*_EIGHT, (0, 0)],
    "10": [*_EIGHT, (0, -2 / 3), (0, 2 / 3)],
}


@cache
def _font(size: int) -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(size)


def _ring(x: float, y: float, radius: float) -> list[Point]:
    return [(x + radius * math.cos(turn), y + radius * math.sin(turn)) for turn in np.linspace(0, math.tau, 32)]


@cache
def _suit_shapes(suit: str) -> list[list[Point]]:
    """Polygons that fill about a square from -1 to 1."""
    heart = [
        (
            math.sin(t) ** 3 * 0.95,
            -(13 * math.cos(t) - 5 * math.cos(2 * t) - 2 * math.cos(3 * t) - math.cos(4 * t)) / 15 - 0.15,
        )
        for t in np.linspace(0, math.tau, 60)
    ]
    stem = [(0.0, 0.0), (0.1, 0.65), (0.36, 1.0), (-0.36, 1.0), (-0.1, 0.65)]
    return {
        "H": [heart],
        "D": [[(0.0, -1.0), (0.76, 0.0), (0.0, 1.0), (-0.76, 0.0)]],
        "S": [[(0.95 * x, -0.84 * y - 0.2) for x, y in heart], stem],
        "C": [_ring(0, -0.54, 0.44), _ring(-0.5, 0.2, 0.44), _ring(0.5, 0.2, 0.44), _ring(0, 0, 0.25), stem],
    }[suit]


def suit_colour(suit: str) -> str:
    """Red or black."""
    return RED if suit in "DH" else INK


class Canvas:
    """A picture of 800 by 512 pixels to draw a table on. Colours are Pillow's, such as "#1f5c42"."""

    def __init__(self, background: str) -> None:
        from PIL import Image, ImageDraw  # An env that draws nothing need not load it.

        self._image = Image.new("RGB", (WIDTH * _OVERSAMPLING, HEIGHT * _OVERSAMPLING), background)
        self._draw = ImageDraw.Draw(self._image)

    def pixels(self) -> Array:
        """The finished picture, as RGB."""
        return np.array(self._image.reduce(_OVERSAMPLING))

    def box(
        self,
        x: float,
        y: float,
        width: float,
        height: float,
        fill: str | None,
        outline: str | None = None,
        line: int = 1,
    ) -> None:
        """A rounded rectangle, from its top left corner."""
        corners = [round(_OVERSAMPLING * each) for each in (x, y, x + width, y + height)]
        radius = round(_OVERSAMPLING * min(8, width / 7, height / 3))
        self._draw.rounded_rectangle(corners, radius, fill, outline, line * _OVERSAMPLING)

    def disc(
        self, x: float, y: float, radius: float, fill: str | None, outline: str | None = None, line: int = 1
    ) -> None:
        """A circle, from its centre."""
        corners = [_OVERSAMPLING * each for each in (x - radius, y - radius, x + radius, y + radius)]
        self._draw.ellipse(corners, fill, outline, line * _OVERSAMPLING)

    def write(
        self, x: float, y: float, words: object, size: float, fill: str = PAPER, anchor: str = "lm", bold: bool = False
    ) -> None:
        """`anchor` is Pillow's: l, m or r, then m for the vertical middle."""
        place = (_OVERSAMPLING * x, _OVERSAMPLING * y)
        font = _font(round(_OVERSAMPLING * size))
        self._draw.text(place, str(words), fill, font, anchor, stroke_width=int(bold), stroke_fill=fill)

    def suit(self, x: float, y: float, radius: float, suit: str, fill: str | None = None, upright: bool = True) -> None:
        tall = radius if upright else -radius
        for shape in _suit_shapes(suit):
            points = [
                (_OVERSAMPLING * (x + radius * across), _OVERSAMPLING * (y + tall * down)) for across, down in shape
            ]
            self._draw.polygon(points, fill or suit_colour(suit))

    def card(self, x: float, y: float, width: float, name: str) -> None:
        """A card face up, such as "10D", from its top left corner. A narrow one shows just its rank and suit."""
        height = width * CARD_SHAPE
        self.box(x, y, width, height, PAPER, "#55555c")
        middle_x = x + width / 2
        middle_y = y + height / 2
        rank = name[:-1]
        suit = name[-1]
        if name == JOKER_NAME:
            self.write(
                middle_x,
                middle_y,
                "Joker" if width > 44 else "Jk",
                min(26, max(13, width / 3.4)),
                BACK,
                "mm",
                True,
            )
        elif width < 70:
            self.write(middle_x, y + 0.28 * height, rank, 0.56 * width, suit_colour(suit), "mm", True)
            self.suit(middle_x, y + 0.72 * height, 0.24 * width, suit)
        else:
            for side in (-1, 1):
                corner_x = middle_x + side * 0.375 * width
                corner_y = middle_y + side * 0.41 * height
                self.write(corner_x, corner_y, rank, 0.17 * width, suit_colour(suit), "mm", True)
                self.suit(corner_x, corner_y - side * 0.16 * width, 0.06 * width, suit, upright=side < 0)
            for across, down in _PIPS.get(rank, ()):
                spot = middle_x + 0.175 * width * across, middle_y + 0.3 * height * down
                self.suit(*spot, 0.092 * width, suit, upright=down <= 0)
            if rank == "A":
                self.suit(middle_x, middle_y, 0.25 * width, suit)
            elif rank in "JQK":
                self.box(x + 0.24 * width, y + 0.18 * height, 0.52 * width, 0.64 * height, "#f3e7c3", "#b89a4a")
                self.write(middle_x, y + 0.38 * height, rank, 0.38 * width, suit_colour(suit), "mm", True)
                self.suit(middle_x, y + 0.65 * height, 0.14 * width, suit)

    def pile(self, x: float, y: float, width: float, count: int, empty: str) -> None:
        """Cards face down, with their number. With none, an outline in the colour `empty`."""
        height = width * CARD_SHAPE
        self.box(x, y, width, height, None, empty, 2)
        for layer in reversed(range(min(4, -(-count // 10)))):
            self.box(x + 2 * layer, y + 2 * layer, width, height, BACK, PAPER, 2)
        if count:
            self.disc(x + width / 2, y + height / 2, width / 3.6, None, "#8fa3d1", 2)
        self.write(x + width / 2, y + height / 2, count, width / 3.8, PAPER, "mm", True)

    def meter(self, x: float, y: float, width: float, share: float, fill: str, track: str) -> None:
        """A bar that is filled to `share`."""
        self.box(x, y, width, 12, track)
        if share > 0:
            self.box(x, y, max(6.0, width * min(1.0, share)), 12, fill)

    def verdict(self, view: View) -> None:
        """The result, in the top right corner, if the game is over."""
        if not view["over"]:
            return
        won = view["won"]
        self.box(WIDTH - 224, 12, 200, 34, GOLD if won else RED)
        self.write(WIDTH - 124, 29, verdict_words(view), 18, INK if won else PAPER, "mm", True)
