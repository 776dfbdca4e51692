"""Each deal's first attempt, kept apart from the games, so that no undo or deletion rewrites a player's record."""

import copy
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from solitaire_app.web.app_game import notes_of
from solitaire_app.web.wording import rules_words
from solitaire_core.errors import InputError
from solitaire_experiments.storage.files import read_json, write_json
from solitaire_experiments.storage.records import GameRecord

_VERSION = 1
_KINDS = {"game": str, "rules": str, "aided": bool, "won": bool | None}


class Attempts:
    def __init__(self, folder: Path) -> None:
        self._file = folder / ".attempts.json"
        self._lock = threading.Lock()
        self._firsts = dict[str, Any]()
        with suppress(InputError, KeyError, AttributeError):  # Without it, the saved games tell what they can.
            for deal, first in read_json(self._file, "attempts", _VERSION)["firsts"].items():
                if all(isinstance(first[key], kind) for key, kind in _KINDS.items()):
                    self._firsts[deal] = first

    def note(self, games: Iterable[tuple[str, GameRecord]]) -> None:
        """Take in how some games stand, the oldest first."""
        with self._lock:
            before = copy.deepcopy(self._firsts)
            for game_id, record in games:
                if record.deal is not None:
                    self._note(game_id, record)
            if self._firsts != before:
                write_json(self._file, "attempts", _VERSION, {"firsts": self._firsts}, indent=None)

    def _note(self, game_id: str, record: GameRecord) -> None:
        about = notes_of(record)
        fresh = {"game": game_id, "rules": rules_words(record.variant), "aided": False, "won": None}
        first = self._firsts.setdefault(_key(record), fresh)
        has_help = about["mode"] != "play" or record.notes.get("used_hints") or record.notes.get("used_undo")
        if first["won"] is not None:
            return
        if first["game"] != game_id:  # Another game on its deal shows cards, or hints, that it should not have.
            first["aided"] |= bool(has_help or record.actions)
            return
        # A deal picked by the solver is a kind of help, too.
        first["aided"] |= bool(has_help or about.get("replayed") or "solver" in str(about.get("secret")))
        if about["result"]["over"]:
            first["won"] = about["result"]["won"]

    def is_known(self, record: GameRecord) -> bool:
        return _key(record) in self._firsts

    def is_aided(self, game_id: str, record: GameRecord) -> bool:
        first = self._firsts.get(_key(record))
        return bool(first and first["game"] == game_id and first["aided"])

    def unaided(self) -> dict[str, list[bool]]:
        """By rules, the results of the first attempts that ended with no help."""
        results = defaultdict(list)
        for first in list(self._firsts.values()):
            if first["won"] is not None and not first["aided"]:
                results[first["rules"]].append(first["won"])
        return results


def _key(record: GameRecord) -> str:
    return f"{record.variant.game.name} {record.deal}"
