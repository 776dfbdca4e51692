"""The folder of saved games. Each is a record, named by an id that the server made up."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from solitaire_core import InputError
from solitaire_experiments.records import GameRecord, read_record, write_record
from solitaire_experiments.web.app_game import AppGame

_ID = re.compile(r"[A-Za-z0-9_-]{1,80}")


class NoSuchGame(InputError):
    pass


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _file(self, game_id: str) -> Path:
        file = self.folder / f"{game_id}.json"
        if not _ID.fullmatch(game_id) or not file.is_file():
            raise NoSuchGame("There is no such game. It may have been deleted.")
        return file

    def load(self, game_id: str) -> AppGame:
        return AppGame(read_record(self._file(game_id), replays=False))

    @contextmanager
    def change(self, game_id: str) -> Iterator[AppGame]:
        """A change counts only once it is on the disk."""
        game = self.load(game_id)
        yield game
        self._save(game_id, game)

    def add(self, game: AppGame) -> str:
        game.about["started"] = datetime.now(UTC).isoformat(timespec="seconds")
        self._save(game_id := secrets.token_hex(6), game)
        return game_id

    def _save(self, game_id: str, game: AppGame) -> None:
        game.about["result"] = result_of(game)
        write_record(self.folder / f"{game_id}.json", game.record)

    def delete(self, game_id: str) -> None:
        self._file(game_id).unlink()

    def records(self) -> Iterator[tuple[str, GameRecord | InputError]]:
        """Every game, the last played first. Its result is in its notes, so that few need replaying."""
        stamps = {file.stem: file.stat().st_mtime_ns for file in self.folder.glob("*.json") if _ID.fullmatch(file.stem)}
        for game_id in sorted(stamps, key=stamps.__getitem__, reverse=True):
            try:
                yield game_id, _listed(self._file(game_id), stamps[game_id])
            except InputError as error:
                yield game_id, error


@lru_cache(2**14)
def _listed(file: Path, _stamp: int) -> GameRecord:
    record = read_record(file, replays=False)
    about = record.notes.get("web")
    result = about.get("result") if isinstance(about, dict) else None
    # The terminal may have played on in it, or it may have been copied here.
    if not isinstance(result, dict) or result.get("moves") != len(record.actions):
        game = AppGame(record)
        game.about["result"] = result_of(game)
    return record


def result_of(game: AppGame) -> dict[str, Any]:
    ending = {"over": game.is_over, "won": bool(game.position.won[0]), "score": int(game.position.scores[0])}
    return {**ending, "moves": len(game.record.actions)}
