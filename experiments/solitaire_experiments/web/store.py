"""The folder of saved games. Each is a record, named by an id that the server made up."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from solitaire_core import InputError
from solitaire_experiments.records import GameRecord, read_record, write_record
from solitaire_experiments.web.open_game import OpenGame

_ID = re.compile(r"[A-Za-z0-9_-]{1,80}")
_KEPT_OPEN = 32


class NoSuchGame(InputError):
    pass


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._open: dict[str, tuple[int, OpenGame]] = {}
        self._listed: dict[str, tuple[int, GameRecord]] = {}

    def _file(self, game_id: str) -> Path:
        file = self.folder / f"{game_id}.json"
        if not _ID.fullmatch(game_id) or not file.is_file():
            raise NoSuchGame("There is no such game. It may have been deleted.")
        return file

    def load(self, game_id: str) -> OpenGame:
        file = self._file(game_id)
        stamp, game = self._open.pop(game_id, (None, None))
        if game is None or stamp != file.stat().st_mtime_ns:
            game = OpenGame(read_record(file, replays=False))
        self._open = dict([*self._open.items(), (game_id, (file.stat().st_mtime_ns, game))][-_KEPT_OPEN:])
        return game

    @contextmanager
    def change(self, game_id: str) -> Iterator[OpenGame]:
        """A change counts only once it is on the disk."""
        game = self.load(game_id)
        del self._open[game_id]
        yield game
        self._save(game_id, game)

    def add(self, game: OpenGame) -> str:
        game.about["started"] = datetime.now(UTC).isoformat(timespec="seconds")
        self._save(game_id := secrets.token_hex(6), game)
        return game_id

    def _save(self, game_id: str, game: OpenGame) -> None:
        game.about["result"] = result_of(game)
        write_record(file := self.folder / f"{game_id}.json", game.record)
        self._open[game_id] = file.stat().st_mtime_ns, game

    def delete(self, game_id: str) -> None:
        self._file(game_id).unlink()

    def records(self) -> Iterator[tuple[str, GameRecord | InputError]]:
        """Every game, the last played first. Its result is in its notes, so that few need replaying."""
        stamps = {file.stem: file.stat().st_mtime_ns for file in self.folder.glob("*.json") if _ID.fullmatch(file.stem)}
        for game_id in sorted(stamps, key=stamps.__getitem__, reverse=True):
            try:
                if self._listed.get(game_id, (None,))[0] != stamps[game_id]:
                    record = read_record(self._file(game_id), replays=False)
                    about = record.notes.get("web")
                    # The terminal may have played on in it, or it may have been copied here.
                    if (
                        not isinstance(about, dict)
                        or not isinstance(about.get("result"), dict)
                        or about["result"].get("moves") != len(record.actions)
                    ):
                        game = OpenGame(record)
                        game.about["result"] = result_of(game)
                    self._listed[game_id] = stamps[game_id], record
                yield game_id, self._listed[game_id][1]
            except InputError as error:
                yield game_id, error


def result_of(game: OpenGame) -> dict[str, Any]:
    ending = {"over": game.is_over, "won": bool(game.position.won[0]), "score": int(game.position.scores[0])}
    return {**ending, "moves": len(game.record.actions)}
