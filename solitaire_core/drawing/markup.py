"""A game's table in the browser: its `markup_module`, and cards as HTML. The page's style sheet has their classes."""

import importlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from html import escape
from pathlib import Path

from solitaire_core.cards import JOKER_NAME, card_words
from solitaire_core.game import Button, Game, View
from solitaire_core.types import Json, Options

SUIT_SYMBOLS = {"C": "♣", "S": "♠", "D": "♦", "H": "♥"}


@dataclass(frozen=True)
class Markup:
    """Each field is the name of the same spelling in the module."""

    board: Callable[[View, Button], str] | None = None
    STYLE: Path | None = None
    RULES: str | Callable[[Options], str] = ""
    """How to play, as HTML, or a function that words it from the rule options."""
    CREDIT: str = ""
    TITLES: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """By id, a title and a line about it."""
    OPTIONS: Mapping[str, list[str]] = field(default_factory=dict)
    """By rule option, its label and then any choices."""
    difficulties: Callable[[Options], dict[str, Json]] = lambda _: {}
    """From the id's own options, the changes for `easy` and `hard`."""
    chores: Callable[[View | None, View], Iterable[str]] = lambda *_: ()
    """What to do with real cards, since the player's last tap or at the start."""
    chores_to_undo: Callable[[View, View], Iterable[str]] = lambda *_: ()
    """What to put back, to go from one view to an earlier one."""
    cards_played: Callable[[View, int], Sequence[str]] = lambda *_: ()
    """The cards on the table that an action may name, of which it takes the first. A fixed card keeps its move."""
    UNIQUE_CARDS: bool = False
    """Whether the deck has each card once, so that two cards may have been entered the wrong way round."""
    round_of: Callable[[View], int] = lambda _: 0
    """The round, from 1, if the game has rounds. After a fix, each entry stays in its own."""
    OWNERS: Mapping[int, str] = field(default_factory=dict)
    """By action, who gets the card that was just turned."""
    ANSWERS: Collection[int] = ()
    """The actions that answer the narrator's question, which a fix may bring up, take away or put in another order."""
    PASSES: Collection[int] = ()
    """Those of them that gain nothing, so that a fix drops them when their question is gone."""
    tips: Callable[[View, Options], Iterable[str]] = lambda *_: ()
    """From a view and the rule options, the rules that matter now. A player is shown each once."""
    REPEATED: Collection[int] = ()
    """The actions for which a quick second tap is meant."""


@cache
def markup_of(game: Game) -> Markup:
    names = vars(importlib.import_module(game.markup_module)) if game.markup_module else {}
    return Markup(**{each.name: names[each.name] for each in fields(Markup) if each.name in names})


def suit_html(letter: str) -> str:
    """A suit's symbol as HTML, in a form that phones do not draw as an emoji."""
    return f'<span class="{"red" if letter in "DH" else "black"}">{SUIT_SYMBOLS[letter]}\ufe0e</span>'


def card_html(name: str, size: str = "") -> str:
    """A card face up, as HTML. `size` is "", "small" or "tiny"."""
    rank, pip = ("Jk", "★") if name == JOKER_NAME else (escape(name[:-1]), suit_html(name[-1]))
    colour = "red" if name[-1] in "DH" else "black"
    face = f"<b>{rank}</b><i>{pip}</i>"
    return f'<span class="card {size} {colour}" role="img" aria-label="{card_words(name)}">{face}</span>'


def cards_html(names: list[str]) -> str:
    """A row of tiny cards, as HTML."""
    return f'<div class="cards">{"".join(card_html(name, "tiny") for name in names)}</div>'


def piece_attributes(name: str, *state: object) -> str:
    """Attributes by which the page outlines a piece when its state has changed."""
    return f'data-piece="{name}" data-state="{escape(str(state))}"'


def pile_html(count: int, size: str = "") -> str:
    """Cards face down, with their number, as HTML."""
    classes = f"card back {size}" if count else f"card back {size} empty"
    return f'<span class="{classes}" role="img" aria-label="{count} cards">{count}</span>'
