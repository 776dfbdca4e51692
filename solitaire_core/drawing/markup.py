"""Cards as HTML, for a game's table in the browser. The page's style sheet has the classes used here."""

from html import escape

from solitaire_core.cards import JOKER, card_words

SUIT_SYMBOLS = {"C": "♣", "S": "♠", "D": "♦", "H": "♥"}


def suit(letter: str) -> str:
    # The variation selector keeps phones from drawing an emoji.
    return f'<span class="{"red" if letter in "DH" else "black"}">{SUIT_SYMBOLS[letter]}\ufe0e</span>'


def card(name: str, size: str = "") -> str:
    """A card face up. `size` is "", "small" or "tiny"."""
    rank, pip = ("Jk", "★") if name == JOKER else (escape(name[:-1]), suit(name[-1]))
    colour = "red" if name[-1] in "DH" else "black"
    face = f"<b>{rank}</b><i>{pip}</i>"
    return f'<span class="card {size} {colour}" role="img" aria-label="{card_words(name)}">{face}</span>'


def cards(names: list[str]) -> str:
    """A row of tiny cards."""
    return f'<div class="cards">{"".join(card(name, "tiny") for name in names)}</div>'


def piece(name: str, *state: object) -> str:
    """Attributes by which the page outlines a piece when its state has changed."""
    return f'data-piece="{name}" data-state="{escape(str(state))}"'


def pile(count: int, size: str = "") -> str:
    """Cards face down, with their number."""
    return (
        f'<span class="card back {size} {"empty" * (not count)}" role="img" aria-label="{count} cards">{count}</span>'
    )
