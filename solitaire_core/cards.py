"""Playing cards by name: how we write them, and the many ways in which people type them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from solitaire_core.errors import InputError, quote

JOKER_NAME = "JOKER"
"""A joker's name."""
SUIT_WORDS = {"C": "clubs", "S": "spades", "D": "diamonds", "H": "hearts"}
"""Each suit's word, by its letter."""
MAX_DECK_TEXT = 10_000

_RANK_WORDS = {"J": "jack", "Q": "queen", "K": "king", "A": "ace"}
_FACES = {1: "A", 11: "J", 12: "Q", 13: "K", 14: "A"}
_SUIT_SYMBOLS = str.maketrans("♣♧♠♤♦♢♥♡❤", "CCSSDDHHH")
_INVISIBLE = re.compile("[\ufeff\ufe0e\ufe0f\u200b]")
_SEPARATORS = re.compile(r"""[\s,;\[\]()"'\u2018\u2019\u201c\u201d]+""")
_UNICODE_CARD = re.compile("[\U0001f0a0-\U0001f0df]")
_RANK = "10|[2-9TJQKA]"
_CARD = re.compile(f"({_RANK})([CSDH])|([CSDH])({_RANK})")


def card_name(value: int, suit: str) -> str:
    """Rank then suit, such as `10D`. An ace is 1 or 14."""
    return f"{_FACES.get(value, value)}{suit}"


def card_words(name: str) -> str:
    """`KS` as "king of spades"."""
    if name == JOKER_NAME:
        return "joker"
    return f"{_RANK_WORDS.get(name[:-1], name[:-1])} of {SUIT_WORDS[name[-1]]}"


def read_cards(deck: Any) -> list[str]:
    """The names of the cards in a user's list or text."""
    if isinstance(deck, np.ndarray) and deck.size <= MAX_DECK_TEXT:
        deck = deck.tolist()
    if isinstance(deck, list | tuple) and len(deck) <= MAX_DECK_TEXT:
        for place, card in enumerate(deck, 1):
            if not isinstance(card, str):
                raise InputError(f"Card {place} of the deck must be text such as '10D', not {quote(card)}.")
        deck = " ".join(deck)
    if not isinstance(deck, str):
        raise InputError(f"A deck is a list of cards or a text, not {quote(deck)}.")
    if len(deck) > MAX_DECK_TEXT:
        raise InputError(f"A deck's text has at most {MAX_DECK_TEXT:,} characters, not {len(deck):,}.")

    text = _UNICODE_CARD.sub(r" \g<0> ", unicodedata.normalize("NFKC", _INVISIBLE.sub("", deck)))
    words = [word for word in _SEPARATORS.split(text) if word]
    return [_read_card(word, place) for place, word in enumerate(words, 1)]


def read_deck(deck: Any, expected: Sequence[str]) -> list[str]:
    """The names of a user's cards, which must be the `expected` ones in some order."""
    cards = read_cards(deck)
    given = Counter(cards)
    wanted = Counter(expected)
    faults = {
        "Missing": list(wanted - given),
        "Doubled": [card for card in given - wanted if card in wanted],
        "Not in this game": [card for card in given if card not in wanted],
    }
    if given != wanted:
        details = " ".join(f"{fault}: {' '.join(names)}." for fault, names in faults.items() if names)
        raise InputError(f"The deck must hold the game's {len(expected)} cards, and has {len(cards)}. {details}")
    return cards


def _read_card(word: str, place: int) -> str:
    if _UNICODE_CARD.fullmatch(word):
        suit, rank = divmod(ord(word) - 0x1F0A0, 16)
        if rank == 15:
            return JOKER_NAME
        if rank not in (0, 12):  # Unicode has a card back, and a knight between jack and queen.
            return card_name(rank - (rank > 12), "SHDC"[suit])
    plain = word.upper().translate(_SUIT_SYMBOLS)
    if plain == JOKER_NAME:
        return JOKER_NAME
    match = _CARD.fullmatch(plain)
    if match is None:
        raise InputError(f"Card {place} of the deck, {quote(word)}, is not a card. Write them like 2C, 10D or KS.")
    return (match[1] or match[4]).replace("T", "10") + (match[2] or match[3])
