"""A deck reads the same however it was typed."""

import gymnasium
import numpy as np
import pytest

from helpers import DECK, RANKS, SCOUNDREL, STORMY
from solitaire_core import InputError
from solitaire_core.cards import read_deck

ORDER = DECK[::-1]
TEXT = " ".join(ORDER)


def unicode_card(card):
    rank = 1 if card[0] == "A" else RANKS.index(card[:-1]) + 2 + (card[0] in "QK")
    return chr(0x1F0A0 + 16 * "SHDC".index(card[-1]) + rank)


@pytest.mark.parametrize(
    "deck",
    [
        ORDER,
        tuple(ORDER),
        np.array(ORDER),
        TEXT.lower(),
        str(ORDER),
        *(separator.join(ORDER) for separator in (",", ", ", ";", "\n", "\r\n", "\t", "\u00a0")),
        TEXT.replace("10", "T"),
        TEXT.translate(str.maketrans("CSDH", "♣♠♦♥")),
        TEXT.translate(str.maketrans("CSDH", "♧♤♢♡")),
        TEXT.replace("H", "♥\ufe0f"),
        [card[-1] + card[:-1] for card in ORDER],
        "\ufeff" + TEXT + ",\n",
        "".join(map(unicode_card, ORDER)),
        list(map(unicode_card, ORDER)),
    ],
    ids=lambda deck: ascii(deck)[:16],
)
def test_every_spelling_gives_the_same_cards(deck):
    assert read_deck(deck, DECK) == ORDER


@pytest.mark.parametrize(
    ("deck", "message"),
    [
        (TEXT.replace("KS", "QS"), "Missing: KS. Doubled: QS."),
        (TEXT.replace("2H", "AH"), "Missing: 2H. Not in this game: AH."),
        (ORDER[:-1], "has 43. Missing: 2C."),
        (TEXT.replace("9H", "1H"), "Card 2 of the deck, '1H', is not a card"),
        ([*ORDER[:-1], 2], "Card 44 of the deck must be text"),
        (44, "list of cards or a text"),
        ("2C " * 10**6, "at most 10,000 characters"),
        ("\U0001f0ac", "is not a card"),
    ],
    ids=lambda value: ascii(value)[:16],
)
def test_a_wrong_deck_is_explained(deck, message):
    with pytest.raises(InputError, match=message):
        read_deck(deck, DECK)


def test_a_deck_has_no_deal_number_and_the_stream_goes_on_past_it():
    env, other = gymnasium.make(SCOUNDREL), gymnasium.make(SCOUNDREL)
    for each in (env, other):
        each.reset(seed=3)
    env.reset(options={"deck": TEXT})
    assert (env.unwrapped.deal, env.unwrapped.view()["room"]) == (None, ORDER[:4])
    for each in (env, other):
        each.reset()
    assert (env.unwrapped.deal, env.unwrapped.view()) == (other.unwrapped.deal, other.unwrapped.view())


def test_the_hidden_order_is_the_decks():
    observation, _ = gymnasium.make(SCOUNDREL, show_hidden_order=True).reset(options={"deck": DECK})
    assert (observation[-40:-37] * 32).tolist() == [-12, -14, -16]  # 6C, 7C, 8C


def test_stormy_takes_no_deck():
    with pytest.raises(InputError, match="takes no deck"):
        gymnasium.make(STORMY).reset(options={"deck": TEXT})
