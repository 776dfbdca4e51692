"""What a player does at a real table beyond moving: tapping a card, and putting a wrong one right."""

from solitaire_app.web.app_game import AppGame
from solitaire_core import InputError
from solitaire_core.errors import check_whole
from solitaire_core.text.cards import JOKER_NAME, SUIT_WORDS, card_words

_CARDS_TO_FIX = 48


def words_for(card: str) -> str:
    return card_words(card) if is_playing_card(card) else card


def is_playing_card(name: str) -> bool:
    return name[-1] in SUIT_WORDS or name == JOKER_NAME


def tap(game: AppGame, card: object) -> None:
    if game.possible_cards and card not in game.possible_cards and card in (game.record.cards or ()):
        raise InputError(f"{_where(game.event_log(), str(card))} If that was wrong, use Fix a card.")
    game.tap(card)


def _where(event_log: list[int | str], card: str) -> str:
    if card not in event_log:
        return f"The {words_for(card)} has come already."
    before = event_log[: len(event_log) - event_log[::-1].index(card)]
    cards = sum(isinstance(event, str) for event in before)
    return f"The {words_for(card)} is in already, as card {cards}, before move {len(before) - cards + 1}."


def cards_to_fix(game: AppGame) -> list[tuple[int, int, str]]:
    """The latest cards tapped, the newest first: each one's place in the event_log, its number and its name."""
    tapped = [(place, event) for place, event in enumerate(game.event_log()) if isinstance(event, str)]
    return [(place, number, name) for number, (place, name) in enumerate(tapped, 1)][: -_CARDS_TO_FIX - 1 : -1]


def correct(game: AppGame, place: object, card: object) -> str:
    """Put another card where one was tapped. Returns what became of the later play, in words."""
    event_log = game.event_log()
    place = check_whole("place", place, 0, len(event_log) - 1)
    if not isinstance(wrong := event_log[place], str) or not isinstance(card, str):
        raise InputError("Only a card can be fixed, and only by another.")
    changed = [*event_log[:place], card, *event_log[place + 1 :]]
    if (kept := game.replay_log(changed)) <= place:
        raise InputError(_where(event_log[:place], card))
    if kept < len(changed) and card in event_log[place:]:  # The two may have been entered the wrong way round.
        swapped = [*changed]
        swapped[event_log.index(card, place)] = wrong
        kept = game.replay_log(swapped) if game.replay_log(swapped) > kept else game.replay_log(changed)
    lost = len(event_log) - kept
    rest = (
        f"The last {lost} of your entries no longer fit, so go on from here." if lost else "All the later play stands."
    )
    return f"The {words_for(wrong)} is now the {words_for(card)}. {rest}"


def swap_twins(game: AppGame, twins: object) -> None:
    """Two cards that play alike change names, so that the action for one takes the other."""
    one, _, other = str(twins).partition(" ")
    event_log = game.event_log()
    names: dict[int | str, str] = {one: other, other: one}
    if game.replay_log([names.get(event, event) for event in event_log]) < len(event_log):
        raise InputError("Those two cards do not play alike.")
