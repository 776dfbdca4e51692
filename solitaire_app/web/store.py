"""The folder of saved games. Each is a record, named by an id that the server made up."""

import os
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from solitaire_app.web.app_game import AppGame, notes_of
from solitaire_app.web.attempts import Attempts
from solitaire_core import InputError
from solitaire_core.types import Json
from solitaire_experiments.storage.files import exists, remove, write_atomically
from solitaire_experiments.storage.records import MAX_BYTES, GameRecord, read_record, record_bytes

_ID = re.compile(r"[A-Za-z0-9_-]{1,80}")
_RESULT = {"over": bool, "won": bool, "score": int, "moves": int}


class NoSuchGame(InputError):
    pass


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.attempts = Attempts(folder)
        self._locks: dict[str, threading.Lock] = {}

    def file(self, game_id: str) -> Path:
        file = self.folder / f"{game_id}.json"
        if not _ID.fullmatch(game_id) or not exists(file):
            raise NoSuchGame("There is no such game. It may have been deleted.")
        return file

    def load(self, game_id: str) -> AppGame:
        return AppGame(read_record(self.file(game_id), replays=False))

    @contextmanager
    def change(self, game_id: str) -> Iterator[AppGame]:
        """A change counts only once it is on the disk. Other games need not wait for it."""
        with self._locks.setdefault(self.file(game_id).stem, threading.Lock()):
            game = self.load(game_id)
            before = record_bytes(game.record)
            if self.attempts.was_played_meanwhile(game.record):
                game.about["replayed"] = True
            yield game
            if record_bytes(game.record) != before:
                self.file(game_id)  # It may have been deleted meanwhile.
                self._save(game_id, game)

    def add(self, game_id: str, game: AppGame) -> None:
        game.about["started"] = datetime.now(UTC).isoformat(timespec="seconds")
        self.records()  # Games from elsewhere, or from before the attempts were kept, come first.
        if self.attempts.is_known(game.record):
            game.about["replayed"] = True
        self._save(game_id, game)

    def _save(self, game_id: str, game: AppGame) -> None:
        game.about["result"] = _result_of(game)
        if len(content := record_bytes(game.record)) > MAX_BYTES:
            raise InputError(f"Saved, that would be larger than the limit of {MAX_BYTES >> 20} MiB.")
        write_atomically(self.folder / f"{game_id}.json", content)
        self.attempts.note([(game_id, game.record)])

    def delete(self, game_id: str) -> None:
        self.records()
        try:
            remove(self.file(game_id))
        except OSError as error:
            raise InputError(f"Cannot delete it: {error.strerror}.") from error

    def records(self) -> dict[str, GameRecord | InputError]:
        """Every game, the last played first. Its result is in its notes, so that few need replaying."""
        found: list[tuple[int, str, GameRecord | InputError]] = []
        for file in self.folder.glob("*.json"):
            if _ID.fullmatch(file.stem):
                try:
                    stamp = file.stat().st_mtime_ns
                    found.append((stamp, file.stem, _listed(file, stamp)))
                except (InputError, OSError) as error:
                    found.append((0, file.stem, InputError(str(error).replace(f"{self.folder}{os.sep}", ""))))
        sound = [(game_id, record) for _, game_id, record in found if isinstance(record, GameRecord)]
        self.attempts.note(
            sorted(sound, key=lambda each: (str(notes_of(each[1]).get("started")), "replayed" in notes_of(each[1])))
        )
        return {game_id: record for _, game_id, record in sorted(found, key=lambda each: -each[0])}


def new_id() -> str:
    return secrets.token_hex(6)


@lru_cache(2**14)
def _listed(file: Path, _stamp: int) -> GameRecord:
    record = read_record(file, replays=False)
    result = notes_of(record).get("result")
    # The terminal may have played on in it, or it may have been copied here.
    is_whole = isinstance(result, dict) and all(type(result.get(key)) is kind for key, kind in _RESULT.items())
    if not is_whole or notes_of(record)["result"]["moves"] != len(record.moves):
        notes_of(record)["result"] = _result_of(AppGame(record))
    return record


def _result_of(game: AppGame) -> Json:
    ending = {"over": game.is_over, "won": bool(game.position.won[0]), "score": int(game.position.scores[0])}
    return {**ending, "moves": len(game.record.moves)}
