"""A game record: the rules, the cards, and the actions. That is a whole game."""

import difflib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.cards import read_cards
from solitaire_core.deals import check_deal
from solitaire_core.engine.rows import Setup
from solitaire_core.errors import InputError, check_choice, check_flag, check_whole, quote
from solitaire_core.positions.loading import LoadedGame
from solitaire_core.positions.states import States, deal_states, forfeit, variant_of
from solitaire_core.registry import Variant, read_variant
from solitaire_core.types import Array, Json
from solitaire_experiments.storage.files import parse_json, read_text, write_atomically
from solitaire_experiments.storage.migrations import upgrade_record

RECORD_VERSION = 3
MAX_ACTIONS = 10_000
MAX_BYTES = 2**23
NO_MOVE = -1
ENDINGS = {
    "error": "raised an error",
    "unreadable": "gave an unreadable answer",
    "step_limit": "reached the step limit",
}
"""The ways to lose without a move, as the note `ended_by` names them."""
_FILE_KEYS = ("format", "version", "env", "based_on", "observation", "options")
_GAME_KEYS = ("deal", "deck", "cards", "swaps", "actions", "forfeit", "player")
_KEYS = _FILE_KEYS + _GAME_KEYS


@dataclass
class GameRecord:
    variant: Variant
    deal: int | None
    deck: Any
    actions: list[int]
    player: str | None = None
    forfeit: bool = False
    """The last action is known to be illegal: that is how the player lost."""
    notes: Json = field(default_factory=dict)
    """Any other keys of the file, which are kept as they are."""
    cards: list[str] | None = None
    """For a game at a real table, in place of a deal or deck: the cards turned so far."""
    file: Path | None = None
    swaps: list[list[Any]] = field(default_factory=list)
    """At a real table: the place of a move, and two cards that play alike and change places before it."""

    @property
    def ending(self) -> str | None:
        """How the player lost without a move, in words, if it did."""
        return ENDINGS.get(str(self.notes.get("ended_by")))

    @property
    def moves(self) -> list[int]:
        """The actions, and then `NO_MOVE` for such an ending."""
        return [*self.actions, NO_MOVE] if self.ending else self.actions

    def positions(self) -> Iterator[States]:
        """The opening position, then the one after each action."""
        return (step.dealt for step in replay([self]))

    @property
    def setup(self) -> Setup | None:
        """A given deck. Where the rules shuffle it in play, `deal` is the seed of that."""
        return None if self.deck is None else Setup("deck", self.deck, is_seeded=self.deal is not None)

    @property
    def deal_words(self) -> str:
        if self.deck is not None:
            return "a given deck" if self.deal is None else f"a given deck, shuffled in play as deal {self.deal}"
        return "a real table" if self.cards is not None else f"deal {self.deal}"

    def __str__(self) -> str:
        return f"{self.variant}, {self.deal_words}"


class Step(NamedTuple):
    """One move of the games that are that long. Step 0 is the opening deal, which has no `before` and no `actions`."""

    games: Array
    before: Any
    actions: Any
    afterstates: States
    dealt: States
    turned: dict[int, list[int]]
    """By row, the cards that were turned at a real table."""


def replay(records: Sequence[GameRecord]) -> Iterator[Step]:
    """Play records of one variant side by side, refusing any move that breaks the rules."""
    decks = {row: record.setup for row, record in enumerate(records) if record.setup}
    moves = [record.moves for record in records]
    lengths = np.array([len(each) for each in moves])
    games: Array = np.arange(len(records))
    table_cards = {game: list(record.cards) for game, record in enumerate(records) if record.cards is not None}
    before = None
    actions = None
    after = deal_states(records[0].variant, [record.deal or 0 for record in records], decks, reveal=False)
    for number in range(1, lengths.max() + 2):
        dealt = after[:]
        turned = {}
        dealt.reveal()
        for row in np.flatnonzero(np.isin(games, list(table_cards))).tolist():
            record = records[games[row]]
            dealt[row], turned[row] = _turn_by_hand(
                after[row], record, table_cards[games[row]], len(record.moves) < number
            )
            for place, *names in record.swaps:
                if place == number - 1:
                    dealt[row] = swapped(dealt[row], *names)
        yield Step(games, before, actions, after, dealt, turned)
        not_done = lengths[games] >= number
        games = games[not_done]
        before = dealt[not_done]
        actions = np.array([moves[game][number - 1] for game in games.tolist()], np.int64)
        after = before[:]
        for row in np.flatnonzero(actions == NO_MOVE).tolist():
            after[row] = _abandoned(records[games[row]], before[row])
        for row in np.flatnonzero(before.over | after.move(np.maximum(actions, 0))).tolist():
            _check_forfeit(records[games[row]], number, before[row])


def swapped(position: States, one: str, other: str) -> States:
    """An action takes the first of two equal cards, so that is how a player gets the second."""
    names = {one: other, other: one}
    view = re.sub(r'(?<=")\w+(?=")', lambda name: names.get(name[0], name[0]), json.dumps(position.view(0)))
    return LoadedGame(variant_of(position)).states([json.loads(view)], 0)


def _refusal(record: GameRecord, fault: str) -> InputError:
    return InputError(f"{record.file or 'That'} is not a valid record. {fault}")


def _abandoned(record: GameRecord, position: States) -> States:
    if position.over[0]:
        raise _refusal(record, 'It has "ended_by", but its actions end the game.')
    forfeit(position, np.zeros(1, np.int64))
    return position


def _turn_by_hand(position: States, record: GameRecord, cards: list[str], is_last: bool) -> tuple[States, list[int]]:
    names = LoadedGame(record.variant).card_names
    turned = []
    while (chances := position.next_cards()[0]).any() and cards:
        if not chances[names.index(cards[0])]:
            raise _refusal(
                record, f'Card {len(record.cards or ()) - len(cards) + 1} of "cards", {cards[0]}, cannot come there.'
            )
        turned.append(names.index(cards.pop(0)))
        position.turn(turned[-1:])
    if cards if is_last else chances.any():
        raise _refusal(record, f'"cards" has too {"many" if cards else "few"} for its "actions".')
    return position, turned


def _check_forfeit(record: GameRecord, number: int, position: States) -> None:
    where = f"Move {number} (actions[{number - 1}])"
    legal = position.observe()[1][0].nonzero()[0].tolist()
    if position.over[0]:
        raise _refusal(record, f"{where} comes after the end of the game.")
    if not record.forfeit or number < len(record.actions):
        raise _refusal(
            record, f"{where} is action {record.actions[number - 1]}, which is illegal there. Legal: {legal}."
        )


def write_record(path: Path, record: GameRecord, durable: bool = True) -> None:
    write_atomically(path, record_bytes(record), durable)


def record_bytes(record: GameRecord) -> bytes:
    # As text, a deal number survives readers that keep JSON numbers as doubles. Small ones are safe as they are.
    deal = record.deal if record.deal is None or record.deal < 2**53 else str(record.deal)
    game = {
        "deck": None if record.deck is None else read_cards(record.deck),
        "cards": record.cards,
        "swaps": record.swaps or None,
        "deal": deal,
        "actions": record.actions,
        "forfeit": record.forfeit or None,
    }
    content = record.variant.stored() | {key: value for key, value in game.items() if value is not None}
    # Later versions only added keys, so a record without those stays readable by the first release.
    added_in = {"cards": 2, "swaps": 3}
    version = max(added_in.get(key, 1) for key in content)
    whole = {"format": "solitaire-gym-record", "version": version, **content, "player": record.player, **record.notes}
    # Escaped, accented text would grow threefold. Half a surrogate pair has no other form, and gets JSON's own escape.
    return (json.dumps(whole, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def read_record(path: Path, replays: bool = True) -> GameRecord:
    """A record whose every action has been checked against the rules, unless that is left to a later `replay`."""
    return parse_record(read_text(path, MAX_BYTES), path, replays)


def parse_record(text: str, path: Path, replays: bool = True) -> GameRecord:
    content = parse_json(text, path, "record", RECORD_VERSION)
    upgrade_record(content)
    try:
        record = _checked(content)
        deal_states(record.variant, [0], {0: record.setup} if record.setup else {})
    except InputError as error:
        raise InputError(f"{path} is not a valid record. {error}") from error
    record.file = path
    if replays:
        list(replay([record]))
    return record


def _checked(content: Json) -> GameRecord:
    for key in ("env", "actions"):
        if key not in content:
            raise InputError(f'It has no "{key}".')
    variant = read_variant(content)
    deal, deck, cards, actions = map(content.get, ("deal", "deck", "cards", "actions"))
    is_seed = deck is not None and variant.deck_needs_seed
    if sum(each is not None for each in (None if is_seed else deal, deck, cards)) != 1:
        raise InputError('It must have either a "deal", a "deck" or "cards".')
    if isinstance(deal, str) and deal.isdecimal() and len(deal) <= 20:
        deal = int(deal)
    if not isinstance(actions, list) or len(actions) > MAX_ACTIONS:
        raise InputError(f'"actions" must be a list of at most {MAX_ACTIONS:,} numbers, not {quote(actions)}.')
    for number, action in enumerate(actions, 1):
        check_whole(f"Move {number} (actions[{number - 1}])", action, 0, variant.game.num_actions - 1)
    if cards is not None:
        if variant.game.chance is None or not isinstance(cards, list):
            raise InputError('"cards" must be a list, for a game with chance nodes.')
        cards = [check_choice("card", card, variant.game.chance.card_names) for card in cards]
    player = content.get("player")
    is_forfeit = check_flag('"forfeit"', content.get("forfeit") or False)
    deal = None if deal is None else check_deal(deal, '"deal"')
    player = None if player is None else str(player)
    if content.get("ended_by") is not None:
        check_choice('"ended_by"', content["ended_by"], ENDINGS)
    swaps = content.get("swaps", [])
    if not isinstance(swaps, list) or not all(_is_swap(each, cards or []) for each in swaps):
        raise InputError('Each of "swaps" must be the place of a move and two of "cards".')
    return GameRecord(variant, deal, deck, actions, player, is_forfeit, _notes(content, variant), cards, swaps=swaps)


def _is_swap(swap: Any, cards: list[str]) -> bool:
    return (
        isinstance(swap, list) and len(swap) == 3 and type(swap[0]) is int and all(each in cards for each in swap[1:])
    )


def _notes(content: Json, variant: Variant) -> Json:
    """A key of the user's own is welcome, unless it looks meant to change the game."""
    notes = {key: value for key, value in content.items() if key not in _KEYS}
    for key, value in notes.items():
        for near in difflib.get_close_matches(key[:50].lower(), set(_KEYS) - {"swaps"}, 1, 0.8):
            raise InputError(f'It has the unknown key {quote(key)}. Did you mean "{near}"?')
        for name in (key, *(value if isinstance(value, dict) else ())):
            for near in difflib.get_close_matches(name[:50].lower(), variant.options, 1, 0.8):
                raise InputError(
                    f'It has the unknown key {quote(key)}. The rule option "{near}" belongs under "options".'
                )
    return notes
