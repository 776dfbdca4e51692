"""An open game with the notes that the app keeps in its record, and what a real table adds to it."""

import copy
import hashlib
import itertools
import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from solitaire_app.open_game import OpenGame
from solitaire_core import InputError, States
from solitaire_experiments.storage.records import GameRecord, parse_record, record_bytes

MODES = ("play", "watch", "table", "opened")
_FIXES_KEPT = 9


class Event(NamedTuple):
    before: States
    entry: int | str
    """An action, or a card's name."""


class Entry(msgspec.Struct, omit_defaults=True):
    """A card or a move that the player entered, while it waits behind a fix."""

    words: str
    round: int
    card: str | None = None
    """The card that was tapped, or that the move was on."""
    action: int | None = None
    question: str | None = None
    """For one of the markup's `ANSWERS`, what was asked."""


def notes_of(record: GameRecord) -> dict[str, Any]:
    """The app's own notes in a record, which may have come from anywhere."""
    about = record.notes.get("web")
    if (
        not isinstance(about, dict)
        or about.get("mode") not in MODES
        or (about["mode"] == "table" and record.cards is None)
    ):
        about = record.notes["web"] = {"mode": "opened" if record.cards is None else "table"}
    return about


class AppGame(OpenGame):
    def __init__(self, record: GameRecord) -> None:
        self.about = notes_of(record)
        super().__init__(record)

    @property
    def revision(self) -> str:
        """Changes with every move, card and undo, so that a request from an older view can be told."""
        event_log = [self.record.actions, self.record.cards, self.about.get("undos")]
        return hashlib.sha256(json.dumps(event_log).encode()).hexdigest()[:12]

    @property
    def _forced_move(self) -> int | None:
        """At a real table, the only legal move needs no tap."""
        legal = np.flatnonzero(self.position.observe()[1][0])
        return int(legal[0]) if self.about["mode"] == "table" and len(legal) == 1 else None

    def play_forced_moves(self) -> None:
        while (action := self._forced_move) is not None:
            self.move(action)

    @property
    def queue(self) -> list[Entry]:
        """The entries that wait behind a fix."""
        try:
            return msgspec.convert(self.about.get("queue", []), list[Entry])
        except msgspec.ValidationError as error:
            raise InputError(f'The record\'s "queue" is damaged: {error}.') from None

    @property
    def _play(self) -> list[Any]:
        return [[*self.record.actions], [*(self.record.cards or ())], self.record.swaps, *self.about.get("queue", ())]

    def _replace_play(self, other: OpenGame, queue: list[Any]) -> None:
        self.record.actions = other.record.actions
        self.record.cards = other.record.cards
        self.record.swaps = other.record.swaps
        self.turns = other.turns
        self.about["queue"] = queue

    def fix(self, fixed: OpenGame, queue: list[Entry]) -> None:
        """Take over the play of a corrected game, in a way that Undo can reverse."""
        before = self._play
        self._replace_play(fixed, msgspec.to_builtins(queue))
        self.play_forced_moves()
        fixes = self.about.get("fixes")
        kept = fixes[-_FIXES_KEPT:] if isinstance(fixes, list) else []
        self.about["fixes"] = [*kept, [before, self._play]]

    @property
    def before_last_fix(self) -> tuple[GameRecord, list[Any]] | None:
        """The game and its queue before a fix, if that was the last thing done."""
        match self.about.get("fixes"):
            case [*_, [[list(actions), list(cards), list(swaps), *queue], after]] if after == self._play:
                return replace(self.record, actions=[*actions], cards=[*cards], swaps=swaps, notes={}), queue
        return None

    def undo(self) -> None:
        """Back to where the player last had a choice."""
        if earlier := self.before_last_fix:
            record, queue = earlier
            checked = parse_record(record_bytes(record).decode(), Path("The game before that fix"))
            self._replace_play(OpenGame(checked), queue)
            self.about["fixes"] = self.about["fixes"][:-1]
        else:
            super().undo()
            while self._forced_move is not None and self.can_undo:
                super().undo()
        undos = self.about.get("undos")
        self.about["undos"] = undos + 1 if type(undos) is int else 1

    def copy(self) -> "AppGame":
        other = copy.copy(self)
        other.about = {**self.about}
        notes = {**self.record.notes, "web": other.about}
        other.record = replace(self.record, actions=[*self.record.actions], notes=notes)
        other.turns = [*self.turns[:-1], replace(self.turns[-1], position=self.position[0])]
        return other

    def before_last_tap(self) -> "AppGame":
        earlier = self.copy()
        earlier.undo()
        return earlier

    def after(self, moves: int) -> "AppGame":
        """A watched game as it stood then. It is for looking back, and is never saved."""
        if moves == len(self.record.actions):
            return self
        earlier = self.copy()
        earlier.about["line"] = self.record.actions
        earlier.record = replace(earlier.record, actions=self.record.actions[:moves], forfeit=False)
        earlier.turns = self.turns[: moves + 1]
        return earlier

    def event_log(self) -> list[Event]:
        """Each move, and each card that the player tapped. A card that had to come is left out."""
        events = []
        game = self.from_the_start()
        cards = enumerate(self.record.cards or ())
        for turn, action in zip(self.turns, [*self.record.actions, None], strict=False):
            for place, card in itertools.islice(cards, len(turn.cards or ())):
                if len(game.record.cards or ()) <= place:
                    events.append(Event(game.position[0], card))
                    game.tap(card)
            if action is not None:
                game.turns[-1].position = turn.position  # with any swap
                events.append(Event(game.position, action))
                game.move(action)
        return events

    def from_the_start(self) -> OpenGame:
        return OpenGame(replace(self.record, actions=[], cards=[], swaps=[], notes={}))
