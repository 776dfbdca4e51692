"""Each deal's first attempt, kept apart from the games, so that no undo or deletion rewrites a player's record."""

import copy
import itertools
import operator
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from solitaire_agents.kit import kit_of
from solitaire_app.web.app_game import notes_of
from solitaire_app.web.wording import rules_words
from solitaire_core.errors import InputError
from solitaire_core.types import Json
from solitaire_experiments.storage.files import read_json, write_json
from solitaire_experiments.storage.records import GameRecord, replay

_VERSION = 2
_KINDS = {"game": str, "rules": str, "aided": bool, "won": bool | None}


class _AttemptsFile(TypedDict):
    firsts: Json


class Attempts:
    def __init__(self, folder: Path) -> None:
        self._file = folder / ".attempts.json"
        self._lock = threading.Lock()
        self._firsts = dict[str, Any]()
        with suppress(InputError, KeyError, AttributeError):  # Without it, the saved games tell what they can.
            for deal, first in read_json(self._file, "attempts", _VERSION, _AttemptsFile)["firsts"].items():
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
        has_help = _has_help(record)
        first = self._firsts.get(_key(record))
        is_first = first is None or first["game"] == game_id
        if not (record.moves or has_help):  # It has shown nothing but the opening.
            if first and is_first and first["won"] is None and not first["aided"]:
                del self._firsts[_key(record)]
            return
        fresh = {"game": game_id, "rules": rules_words(record.variant), "aided": False, "won": None}
        first = self._firsts.setdefault(_key(record), fresh)
        if not is_first:
            first["aided"] |= first["won"] is None and (has_help or _shows_more(record, first.get("actions", [])))
        elif about["mode"] != "play" or about.get("replayed") or "solver" in str(about.get("secret")):
            first["game"] = ""  # That was settled before the first move, so leaving it out biases nothing.
        elif first["won"] is None:
            first["aided"] |= has_help
            first["won"] = about["result"]["won"] if about["result"]["over"] else None
            first["actions"] = [] if about["result"]["over"] else [*record.actions]

    def is_known(self, record: GameRecord) -> bool:
        return _key(record) in self._firsts

    def was_played_meanwhile(self, record: GameRecord) -> bool:
        """Whether this game is not yet begun or marked, and its deal has been played since it was opened."""
        is_untouched = not (record.moves or _has_help(record) or notes_of(record).get("replayed"))
        return is_untouched and self.is_known(record)

    def is_aided(self, game_id: str, record: GameRecord) -> bool:
        first = self._firsts.get(_key(record))
        return bool(first and first["game"] == game_id and first["aided"])

    def begun(self) -> list[Json]:
        """The player's first attempts."""
        return [first for first in list(self._firsts.values()) if first["game"]]


def _has_help(record: GameRecord) -> bool:
    return bool(notes_of(record)["mode"] != "play" or record.notes.get("used_hints") or record.notes.get("used_undo"))


def _shows_more(record: GameRecord, actions: list[int]) -> bool:
    """Whether a copy turned a card after it had left the first attempt's moves."""
    shared = len(list(itertools.takewhile(bool, map(operator.eq, record.actions, actions))))
    later = itertools.islice(replay([record]), 1 + shared, None) if shared < len(record.actions) else ()
    return any(not record.variant.game.chance or step.afterstates.next_cards().any() for step in later)


def _key(record: GameRecord) -> str:
    variant = record.variant
    # A small game has its parent's name, and other deals.
    deck = variant.env_id if kit_of(variant.game).solved else variant.game.name
    return f"{deck} {record.deal}"
