"""Putting a wrong card right. A fix changes the one card, and the later entries wait in a queue until they fit."""

from typing import NamedTuple

import msgspec

from solitaire_app.open_game import OpenGame
from solitaire_app.web.app_game import AppGame, Entry, Event
from solitaire_app.web.table import legal_actions, play_card, where_it_is, words_for
from solitaire_core import InputError
from solitaire_core.errors import check_choice, check_whole
from solitaire_experiments.reviewing.narration import describe_move

_ENTRIES_LISTED = 12


class MustAsk(InputError):
    """The page puts this question to the player, and sends its request again with the answer."""


class Dialog:
    def __init__(self, answers: object) -> None:
        self._answers = iter(answers if isinstance(answers, list) else ())

    def agrees(self, question: str) -> bool:
        answer = next(self._answers, None)
        if answer is None:
            raise MustAsk(question)
        return answer is True


class Progress(NamedTuple):
    waiting: list[Entry]
    unplayable: list[Entry]


def correct(game: AppGame, place: object, card: object, dialog: Dialog) -> list[str]:
    """Put another card where one was tapped. Returns what to tell the player."""
    events = game.event_log()
    place = check_whole("place", place, 0, len(events) - 1)
    card = check_choice("card", card, game.card_names)
    wrong = events[place].entry
    if not isinstance(wrong, str):
        raise InputError("Only a card can be fixed.")

    later = [_entry(game, event) for event in events[place + 1 :] if not _was_forced(event)] + game.queue
    queue = _moves_follow(later, {wrong: card})
    fixed = _with_card(game, events[:place], card)
    progress = _play_queue(fixed, queue)
    words = f"The {words_for(wrong)} is now the {words_for(card)}."

    twice = next((entry for entry in progress.unplayable if entry.action is None and entry.card == card), None)
    question = f"You also entered the {words_for(card)} later. Was that one the {words_for(wrong)}?"
    if twice and game.variant.markup.UNIQUE_CARDS and dialog.agrees(question):
        fixed = _with_card(game, events[:place], card)
        progress = _play_queue(fixed, _exchanged(queue, twice, wrong))
        words = f"The {words_for(wrong)} and the {words_for(card)} have changed places."
    return [words, *_settle(game, fixed, progress, dialog)]


def go_on(game: AppGame, answered: OpenGame, dialog: Dialog) -> list[str]:
    """Take the player's answer to a new question, and play what waited for it."""
    return _settle(game, answered, _play_queue(answered, game.queue), dialog)


def waiting_words(queue: list[Entry]) -> str:
    waiting = "1 later entry waits" if len(queue) == 1 else f"{len(queue)} later entries wait"
    return f"{waiting}. Leave your table as it is, and answer this first:"


def _was_forced(event: Event) -> bool:
    return isinstance(event.entry, int) and len(legal_actions(event.before)) == 1


def _entry(game: AppGame, event: Event) -> Entry:
    markup = game.variant.markup
    view = event.before.view(0)
    if isinstance(event.entry, str):
        return Entry(words=f"The {words_for(event.entry)}", round=markup.round_of(view), card=event.entry)
    return Entry(
        words=describe_move(event.before, event.entry).partition(":")[0],
        round=markup.round_of(view),
        card=next(iter(markup.cards_played(view, event.entry)), None),
        action=event.entry,
        question=game.variant.narrator.question(view) if event.entry in markup.ANSWERS else None,
    )


def _moves_follow(entries: list[Entry], names: dict[str, str]) -> list[Entry]:
    """Give the moves on a card its new name, until another card is tapped under the old one."""
    followed = []
    for entry in entries:
        if entry.action is None:
            names = {old: new for old, new in names.items() if old != entry.card}
        followed.append(msgspec.structs.replace(entry, card=names[entry.card]) if entry.card in names else entry)
    return followed


def _exchanged(queue: list[Entry], tapped: Entry, card: str) -> list[Entry]:
    place = next(place for place, entry in enumerate(queue) if entry is tapped)
    other = msgspec.structs.replace(tapped, card=card, words=f"The {words_for(card)}")
    return [*queue[:place], other, *_moves_follow(queue[place + 1 :], {str(tapped.card): card})]


def _with_card(game: AppGame, earlier: list[Event], card: str) -> OpenGame:
    fixed = game.from_the_start()
    for before, entry in earlier:
        if isinstance(entry, str):
            fixed.tap(entry)
        else:
            fixed.turns[-1].position = before  # with any swap
            fixed.move(entry)
    fixed.record.swaps = [swap for swap in game.record.swaps if swap[0] < len(fixed.record.actions)]
    if card not in fixed.possible_cards:
        raise InputError(where_it_is(earlier, card))
    fixed.tap(card)
    return fixed


def _play_queue(game: OpenGame, queue: list[Entry]) -> Progress:
    """Play the entries, until none is left or the game asks what none of them answers."""
    markup = game.variant.markup
    waiting = [*queue]
    unplayable = []
    is_open = False  # The entry that was meant for this position has failed, so no later one may take its place.
    while waiting:
        if game.is_over or waiting[0].round < markup.round_of(game.view):
            left_over = waiting.pop(0)
            if left_over.action not in markup.PASSES:
                unplayable.append(left_over)
        elif not is_open and (place := _next_entry(game, waiting)) is not None:
            entry = waiting.pop(place)
            try:
                _play(game, entry)
            except InputError:
                unplayable.append(entry)
                is_open = entry.question is None
        elif len(legal := legal_actions(game.position)) == 1:
            game.move(legal[0])
            is_open = False
        else:
            break
    return Progress(waiting, unplayable)


def _next_entry(game: OpenGame, waiting: list[Entry]) -> int | None:
    """The place of the entry that answers what the game asks now."""
    markup = game.variant.markup
    legal = legal_actions(game.position)
    now = markup.round_of(game.view)
    this_round = [(place, entry) for place, entry in enumerate(waiting) if entry.round == now]
    if set(legal) & set(markup.ANSWERS):
        question = game.variant.narrator.question(game.view)
        for place, entry in this_round:
            if entry.question == question and (entry.action in legal or entry.action not in markup.PASSES):
                return place
        return None
    for place, entry in this_round:
        if entry.question is None:
            is_card = entry.action is None
            return place if is_card == bool(game.possible_cards) else None
    return None


def _play(game: OpenGame, entry: Entry) -> None:
    if entry.action is None:
        game.tap(entry.card)
    elif entry.card is None:
        game.move(entry.action)
    else:
        play_card(game, _same_move_on(game, entry.card, entry.action), entry.card)


def _same_move_on(game: OpenGame, card: str, action: int) -> int:
    """The same kind of move on this card, or for a card of another role, the only one that it has."""
    rules = game.variant.game
    view = game.view
    kinds = ["".join(filter(str.isalpha, name)) for name in rules.names_of_actions]
    on_card = [each for each in range(rules.num_actions) if card in game.variant.markup.cards_played(view, each)]
    fitting = [each for each in on_card if kinds[each] == kinds[action]]
    fitting = fitting or [each for each in on_card if each in legal_actions(game.position)]
    if len(fitting) != 1:
        raise InputError("That move is not legal now.")
    return fitting[0]


def _settle(game: AppGame, fixed: OpenGame, progress: Progress, dialog: Dialog) -> list[str]:
    words = []
    if count := len(progress.unplayable):
        if not dialog.agrees(_deletion_question(progress.unplayable)):
            raise InputError("Nothing was changed.")
        words.append("1 entry is deleted." if count == 1 else f"{count} entries are deleted.")
    if not game.queue:
        game.about["table"] = game.view
    game.fix(fixed, progress.waiting)
    if progress.waiting:
        return [*words, waiting_words(progress.waiting)]
    words.append("The rest of the play stands." if count else "All the later play stands.")
    return [*words, *game.variant.markup.chores(game.about.get("table", game.view), game.view)]


def _deletion_question(entries: list[Entry]) -> str:
    lines = [f"Round {entry.round}: {entry.words}" if entry.round else entry.words for entry in entries]
    if len(lines) > _ENTRIES_LISTED:
        lines[_ENTRIES_LISTED:] = [f"and {len(lines) - _ENTRIES_LISTED} more"]
    if len(lines) == 1:
        return f"This entry can no longer be played:\n{lines[0]}\nDelete it?"
    return "\n".join(["These entries can no longer be played:", *lines, "Delete them?"])
