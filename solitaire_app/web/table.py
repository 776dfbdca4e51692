"""What a player does at a real table beyond moving: tapping a card, and choosing between twins."""

from typing import NamedTuple

import numpy as np

from solitaire_app.open_game import OpenGame
from solitaire_app.web.app_game import AppGame, Event
from solitaire_core import InputError, States
from solitaire_core.cards import JOKER_NAME, SUIT_WORDS, card_words


class Tapped(NamedTuple):
    place: int
    """In the event log."""
    name: str
    round: int
    owner: str


def words_for(card: str) -> str:
    return card_words(card) if is_playing_card(card) else card


def is_playing_card(name: str) -> bool:
    return name[-1] in SUIT_WORDS or name == JOKER_NAME


def legal_actions(position: States) -> list[int]:
    return [] if position.over[0] else list(np.flatnonzero(position.observe()[1][0]).tolist())


def tap(game: AppGame, card: object) -> None:
    if game.possible_cards and card not in game.possible_cards and card in (game.record.cards or ()):
        raise InputError(f"{where_it_is(game.event_log(), str(card))} If that was wrong, use Fix a card.")
    game.tap(card)


def where_it_is(events: list[Event], card: str) -> str:
    entries = [each.entry for each in events]
    if card not in entries:
        return f"The {words_for(card)} cannot come there."
    before = entries[: len(entries) - entries[::-1].index(card)]
    cards = sum(isinstance(entry, str) for entry in before)
    return f"The {words_for(card)} is in already, as card {cards}, before move {len(before) - cards + 1}."


def tapped_cards(game: AppGame) -> list[Tapped]:
    markup = game.variant.markup
    events = game.event_log()
    tapped = []
    for place, (before, entry) in enumerate(events):
        if isinstance(entry, str):
            following = events[place + 1].entry if place + 1 < len(events) else None
            owner = markup.OWNERS.get(following, "") if isinstance(following, int) else ""
            tapped.append(Tapped(place, entry, markup.round_of(before.view(0)), owner))
    return tapped


def play_card(game: OpenGame, action: int, card: object) -> None:
    """Play an action on this card, of those that it may name."""
    cards = game.variant.markup.cards_played(game.view, action)
    if card not in cards or action not in legal_actions(game.position):
        raise InputError("That move is not legal now.")
    if card != cards[0]:
        game.swap(cards[0], str(card))
    game.move(action)
