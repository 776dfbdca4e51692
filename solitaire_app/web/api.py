"""What the page can ask for. Each method takes the game's id, if any, and the request's body."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from solitaire_app.web import fixing, screens, table
from solitaire_app.web.app_game import AppGame
from solitaire_app.web.new_games import new_game, offer, play_on
from solitaire_app.web.players import Players
from solitaire_app.web.store import Store, new_id
from solitaire_core import InputError
from solitaire_core.errors import check_choice, check_whole
from solitaire_core.game import MAX_ACTIONS
from solitaire_core.registry import find_variant
from solitaire_core.types import Json
from solitaire_experiments.storage.files import decode
from solitaire_experiments.storage.records import GameRecord, parse_record

_REQUESTS = {
    "watch": ("advance",),
    "play": ("move", "undo", "hint"),
    "table": ("move", "undo", "tap", "correct"),
}


class Stale(InputError):
    pass


def _asked(body: bytes) -> Json:
    try:
        return {**json.loads(body)}
    except (ValueError, TypeError, RecursionError):
        raise InputError("The request is not a JSON object.") from None


def _enter(game: AppGame, asked: Json) -> None:
    if asked["do"] == "tap":
        table.tap(game, asked.get("card"))
    elif "twin" in asked and game.about["mode"] == "table":
        table.play_card(game, check_whole("action", asked.get("action"), 0, MAX_ACTIONS), asked["twin"])
    else:
        game.move(asked.get("action"))


class Api:
    def __init__(self, folder: Path, ids: Sequence[str], agents: Sequence[str]) -> None:
        self.ids = list(ids)
        self.folder = folder
        self._store = Store(folder)
        self._players = Players(agents)

    def setup(self) -> Any:
        return [offer(find_variant(env_id, None, "full"), self._players) for env_id in self.ids]

    def games(self) -> Any:
        return screens.list_screen(self._store.records(), self._store.attempts)

    def start(self, body: bytes) -> Any:
        game = new_game(_asked(body), self.ids, self._players)
        game_id = new_id()
        if game.about["mode"] == "play" and _asked(body).get("deal") == "daily":
            for other, record in self._store.records().items():
                if (
                    isinstance(record, GameRecord)
                    and record.deal == game.record.deal
                    and record.variant == game.variant
                ):
                    about = record.notes["web"]
                    if about["mode"] == "play" and not about["result"]["over"]:
                        return {"id": other}
        if game.about["mode"] == "watch":  # An agent that cannot play it is refused before it is saved.
            self._players.next_move(game_id, game)
        self._store.add(game_id, game)
        return {"id": game_id}

    def upload(self, body: bytes) -> Any:
        record = parse_record(decode(body, Path("The file")), Path("The file"))
        record.notes["web"] = {"mode": "opened"}
        game_id = new_id()
        self._store.add(game_id, AppGame(record))
        return {"id": game_id}

    def show(self, game_id: str) -> Any:
        with self._store.change(game_id) as game:
            return self._screen(game_id, game)

    def act(self, game_id: str, body: bytes) -> Any:
        asked = _asked(body)
        with self._store.change(game_id) as game:
            if asked.get("do") == "look" and game.about["mode"] == "watch":
                moves = len(game.record.actions)
                earlier = game.after(check_whole("moves", asked.get("moves"), 0, moves))
                return self._screen(game_id, earlier) | {"recorded": moves}
            if asked.get("revision") != game.revision:
                raise Stale("The game had moved on in another tab. Here it is as it stands.")
            request = check_choice("request", asked.get("do"), _REQUESTS.get(game.about["mode"], ()))
            if instructions := self._do(request, asked, game_id, game):
                game.about["instructions"] = [game.revision, instructions]
            else:
                game.about.pop("instructions", None)
            return self._screen(game_id, game, with_hint=request == "hint")

    def _do(self, request: str, asked: Json, game_id: str, game: AppGame) -> list[str] | None:
        """Returns what to tell a player at a real table, in place of the usual instructions."""
        dialog = fixing.Dialog(asked.get("answers"))
        if request == "undo":
            instructions = screens.undo_instructions(game)
            game.undo()
            return instructions
        if request == "correct":
            return fixing.correct(game, asked.get("place"), asked.get("card"), dialog)
        if request in ("move", "tap"):
            if game.queue:
                answered = game.copy()
                _enter(answered, asked)
                return fixing.go_on(game, answered, dialog)
            _enter(game, asked)
            game.play_forced_moves()
        elif request == "advance" and not game.is_over:
            game.move(self._players.next_move(game_id, game), may_forfeit=True)
        elif request == "hint" and not game.is_over:
            game.record.notes["used_hints"] = True
        return None

    def _screen(self, game_id: str, game: AppGame, with_hint: bool = False) -> Json:
        coming = None
        problem = ""
        if game.about["mode"] == "watch" and not game.is_over:
            try:
                coming = self._players.next_move(game_id, game)
            except InputError as error:
                problem = str(error)
        is_aided = self._store.attempts.is_aided(game_id, game.record)
        return screens.game_screen(game, self._players, with_hint, coming, is_aided) | {"problem": problem}

    def cards(self, game_id: str) -> Any:
        return screens.fixing_screen(self._store.load(game_id))

    def review(self, game_id: str, body: bytes) -> Any:
        if (game := self._store.load(game_id)).about["mode"] == "play" and not game.is_over:
            with self._store.change(game_id) as game:  # A review in mid-game is a hint.
                game.record.notes["used_hints"] = True
        return screens.review_screen(game)

    def play_on(self, game_id: str, body: bytes) -> Any:
        asked = _asked(body)
        game = self._store.load(game_id)
        if asked.get("revision", game.revision) != game.revision:
            raise Stale("The game has changed in another tab since this review. Reload to review it as it stands.")
        game = play_on(game, asked.get("moves"))
        game.play_forced_moves()
        copy_id = new_id()
        self._store.add(copy_id, game)
        return {"id": copy_id}

    def record(self, game_id: str) -> Any:
        if (game := self._store.load(game_id)).about.get("secret") and not game.is_over:
            raise InputError("The record names the deal, so it is kept until the game is over.")
        return self._store.file(game_id).read_bytes()

    def delete(self, game_id: str) -> Any:
        self._store.delete(game_id)
        return {}

    def warm_up(self) -> None:
        """Compile what a first game and its review will need."""
        for env_id in self.ids:
            game = new_game({"env": env_id, "mode": "play", "deal": "0"}, self.ids, self._players)
            game.move(game.position.observe()[1].argmax())
            if screens.game_screen(game, self._players, with_hint=True)["canReview"]:
                screens.review_screen(game)
