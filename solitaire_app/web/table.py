"""What a player does at a real table beyond moving: tapping a card, and putting a wrong one right."""

import itertools
import re
from typing import NamedTuple

import numpy as np

from solitaire_app.open_game import OpenGame
from solitaire_app.web.app_game import AppGame, Event
from solitaire_core import InputError, States
from solitaire_core.cards import JOKER_NAME, SUIT_WORDS, card_words
from solitaire_core.errors import check_whole
from solitaire_experiments.reviewing.narration import describe_move

_CARDS_TO_FIX = 48
_ENTRIES_LISTED = 12


def words_for(card: str) -> str:
    return card_words(card) if is_playing_card(card) else card


def is_playing_card(name: str) -> bool:
    return name[-1] in SUIT_WORDS or name == JOKER_NAME


def tap(game: AppGame, card: object) -> None:
    if game.possible_cards and card not in game.possible_cards and card in (game.record.cards or ()):
        raise InputError(f"{_where(game.event_log(), str(card))} If that was wrong, use Fix a card.")
    game.tap(card)


def _where(events: list[Event], card: str) -> str:
    entries = [each.entry for each in events]
    if card not in entries:
        return f"The {words_for(card)} has come already."
    before = entries[: len(entries) - entries[::-1].index(card)]
    cards = sum(isinstance(entry, str) for entry in before)
    return f"The {words_for(card)} is in already, as card {cards}, before move {len(before) - cards + 1}."


def cards_to_fix(game: AppGame) -> list[tuple[int, int, str]]:
    """The latest cards tapped, the newest first: each one's place in the event log, its number and its name."""
    tapped = [(place, entry) for place, (_, entry) in enumerate(game.event_log()) if isinstance(entry, str)]
    return [(place, number, name) for number, (place, name) in enumerate(tapped, 1)][: -_CARDS_TO_FIX - 1 : -1]


def play_card(game: OpenGame, action: int, card: object) -> None:
    """Play an action on this card, of those that it may name."""
    cards = game.variant.markup.cards_played(game.view, action)
    if card not in cards or action not in _legal(game.position):
        raise InputError("That move is not legal now.")
    if card != cards[0]:
        game.swap(cards[0], str(card))
    game.move(action)


class MustAsk(InputError):
    """A fix would delete entries."""


class Replay(NamedTuple):
    game: OpenGame
    lost: list[Event]
    declined: int


def correct(game: AppGame, place: object, card: object, may_drop: bool) -> list[str]:
    """Put another card where one was tapped. Returns what became of the later play, in words."""
    events = game.event_log()
    place = check_whole("place", place, 0, len(events) - 1)
    if not isinstance(wrong := events[place].entry, str) or not isinstance(card, str):
        raise InputError("Only a card can be fixed, and only by another.")
    words = [f"The {words_for(wrong)} is now the {words_for(card)}."]
    fixed = _replay(game, events, {place: card}, {wrong: card})
    if len(fixed.lost) >= len(events) - place:
        raise InputError(_where(events[:place], card))
    if fixed.lost and card in (game.record.cards or ()):  # The two may have been entered the wrong way round.
        later = [number for number in range(place + 1, len(events)) if events[number].entry == card]
        swapped = _replay(game, events, {place: card} | dict.fromkeys(later[:1], wrong), {wrong: card, card: wrong})
        if len(swapped.lost) < len(fixed.lost):
            fixed = swapped
            words = [f"The {words_for(wrong)} and the {words_for(card)} have changed places."]
    if fixed.lost and not may_drop:
        entries = [
            words_for(entry) if isinstance(entry, str) else describe_move(before, entry) for before, entry in fixed.lost
        ]
        more = f"\nand {len(entries) - _ENTRIES_LISTED} more" * (len(entries) > _ENTRIES_LISTED)
        listed = "\n".join(entries[:_ENTRIES_LISTED])
        raise MustAsk(f"With the {words_for(card)}, these entries no longer fit:\n{listed}{more}\nDelete them?")
    before = game.view
    game.fix(fixed.game)
    words += [f"{len(fixed.lost)} of your entries are gone." if fixed.lost else "All the later play stands."]
    words += ["A choice that this opens counts as declined."] * bool(fixed.declined)
    markup = game.variant.markup
    return [*words, *(markup.chores_to_undo if fixed.lost else markup.chores)(before, game.view)]


def _legal(position: States) -> list[int]:
    return [] if position.over[0] else list(np.flatnonzero(position.observe()[1][0]).tolist())


def _replay(original: AppGame, events: list[Event], cards: dict[int, str], renamed: dict[str, str]) -> Replay:
    """Play the events again with other `cards` at some places. A move follows its card, which may be `renamed`."""
    game = original.from_the_start()
    decline = game.variant.markup.PASS
    question = game.variant.narrator.question

    def offer(position: States) -> str | None:
        """The choice that may be declined there, if any."""
        return question(position.view(0)) if decline in _legal(position) else None

    offers = [offer(each.before) for each in events]
    lost = []
    declined = 0
    for place, (before, entry) in enumerate(events):
        while (now := offer(game.position)) and now not in itertools.takewhile(bool, offers[place:]):
            game.move(decline)
            declined += 1
        if offers[place] and (offers[place] != now or entry not in _legal(game.position)):
            lost += [events[place]] * (entry != decline)
            continue
        try:
            if isinstance(entry, str):
                game.tap(cards.get(place, entry))
            else:
                _follow_card(game, before, entry, renamed)
        except InputError:
            return Replay(game, [*lost, *events[place:]], declined)
    return Replay(game, lost, declined)


def _follow_card(game: OpenGame, before: States, action: int, renamed: dict[str, str]) -> None:
    rules = game.variant.game
    cards_played = game.variant.markup.cards_played
    if not (cards := cards_played(before.view(0), action)):
        return game.move(action)
    card = renamed.get(cards[0], cards[0])
    kinds = [re.sub(r"\d+", "", name) for name in rules.names_of_actions]
    view = game.view
    fitting = [each for each in range(rules.num_actions) if card in cards_played(view, each)]
    # The same kind of move, or for a card of another role, the only one that it has.
    alike = [each for each in fitting if kinds[each] == kinds[action]] or list(
        set(fitting) & set(_legal(game.position))
    )
    return play_card(game, alike[0] if len(alike) == 1 else -1, card)
