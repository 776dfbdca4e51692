"""An open game with the notes that the app keeps in its record, and what a real table adds to it."""

import copy
import hashlib
import itertools
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from solitaire_app.open_game import OpenGame
from solitaire_core.errors import InputError
from solitaire_experiments.storage.records import GameRecord

MODES = ("play", "watch", "table", "opened")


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

    def undo(self) -> None:
        """Back to where the player last had a choice."""
        super().undo()
        while self._forced_move is not None and self.can_undo:
            super().undo()
        undos = self.about.get("undos")
        self.about["undos"] = undos + 1 if type(undos) is int else 1

    def before_last_tap(self) -> "AppGame":
        earlier = copy.copy(self)
        earlier.record = replace(self.record, actions=[*self.record.actions], notes={**self.record.notes})
        earlier.turns = [*self.turns]
        earlier.about = {**self.about}
        earlier.undo()
        return earlier

    def event_log(self) -> list[int | str]:
        """The actions, and among them the cards that the player tapped. Cards that had to come are left out."""
        told: list[int | str] = []
        replayed = self._from_the_start()
        for event in self._events():
            if isinstance(event, int):
                replayed.move(event)
            elif len(replayed.record.cards or ()) <= event[0]:
                replayed.tap(event[1])
            else:
                continue
            told.append(event if isinstance(event, int) else event[1])
        return told

    def _events(self) -> Iterator[int | tuple[int, str]]:
        cards = enumerate(self.record.cards or ())
        for turn, action in zip(self.turns, [*self.record.actions, None], strict=False):
            yield from itertools.islice(cards, len(turn.cards or ()))
            if action is not None:
                yield action

    def _from_the_start(self) -> OpenGame:
        return OpenGame(replace(self.record, actions=[], cards=[], notes={}))

    def replay_log(self, event_log: list[int | str]) -> int:
        """Play a changed event_log as far as it stays legal. Returns how much of it that is."""
        replayed = self._from_the_start()
        kept = 0
        with suppress(InputError):
            for event in event_log:
                if isinstance(event, int):
                    replayed.move(event)
                else:
                    replayed.tap(event)
                kept += 1
        self.record.actions = replayed.record.actions
        self.record.cards = replayed.record.cards
        self.turns = replayed.turns
        return kept
