"""An open game with the notes that the app keeps in its record."""

import hashlib
import json
from typing import Any

from solitaire_experiments.play.open_game import OpenGame
from solitaire_experiments.records import GameRecord

MODES = ("play", "watch", "table", "opened")


class AppGame(OpenGame):
    def __init__(self, record: GameRecord) -> None:
        if not isinstance(record.notes.get("web"), dict) or record.notes["web"].get("mode") not in MODES:
            record.notes["web"] = {"mode": "opened" if record.cards is None else "table"}
        self.about: dict[str, Any] = record.notes["web"]
        super().__init__(record)

    @property
    def revision(self) -> str:
        """Changes with every move, card and undo, so that a request from an older view can be told."""
        story = [self.record.actions, self.record.cards, self.about.get("undos")]
        return hashlib.sha256(json.dumps(story).encode()).hexdigest()[:12]

    def undo(self) -> None:
        super().undo()
        self.about["undos"] = self.about.get("undos", 0) + 1
