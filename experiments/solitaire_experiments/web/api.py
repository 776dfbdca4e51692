"""What the page can ask for. Each method takes the game's id, if any, and the request's body."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from solitaire_core import InputError
from solitaire_core.errors import check_choice
from solitaire_core.registry import find_variant
from solitaire_experiments.files import decode
from solitaire_experiments.records import GameRecord, parse_record
from solitaire_experiments.web import screens
from solitaire_experiments.web.app_game import AppGame
from solitaire_experiments.web.new_games import new_game, offer, play_on
from solitaire_experiments.web.players import Players
from solitaire_experiments.web.store import Store


class Stale(InputError):
    pass


def _asked(body: bytes) -> dict[str, Any]:
    try:
        return {**json.loads(body)}
    except (ValueError, TypeError, RecursionError):
        raise InputError("The request is not a JSON object.") from None


class Api:
    def __init__(self, folder: Path, ids: Sequence[str], agents: Sequence[str]) -> None:
        self.ids, self.folder, self._store, self._players = list(ids), folder, Store(folder), Players(agents)

    def setup(self) -> Any:
        return [offer(find_variant(env_id, None, "full"), self._players) for env_id in self.ids]

    def games(self) -> Any:
        return screens.list_screen(self._store.records())

    def start(self, body: bytes) -> Any:
        game = new_game(_asked(body), self.ids, self._players)
        record = game.record
        others = (other for _, other in self._store.records() if isinstance(other, GameRecord))
        game.about["replayed"] = record.deal is not None and any(
            (other.deal, other.variant.game.name) == (record.deal, record.variant.game.name) for other in others
        )
        screens.game_screen(game, self._players)  # An agent that cannot play it is refused before it is saved.
        return {"id": self._store.add(game)}

    def upload(self, body: bytes) -> Any:
        record = parse_record(decode(body, Path("The file")), Path("The file"))
        record.notes["web"] = {"mode": "opened"}
        return {"id": self._store.add(AppGame(record))}

    def show(self, game_id: str) -> Any:
        return screens.game_screen(self._store.load(game_id), self._players)

    def act(self, game_id: str, body: bytes) -> Any:
        asked = _asked(body)
        with self._store.change(game_id) as game:
            if asked.get("revision") != game.revision:
                raise Stale("The game had moved on, in another tab or by a double click. Here it is as it stands.")
            by_mode = {"watch": ("advance", "undo"), "play": ("move", "undo", "hint"), "table": ("move", "undo", "tap")}
            deed = check_choice("request", asked.get("do"), by_mode.get(game.about["mode"], ()))
            if deed == "move":
                game.move(asked.get("action"))
            elif deed == "advance" and not game.is_over:
                game.move(self._players.next_move(game)[0], may_forfeit=True)
            elif deed == "tap":
                game.tap(asked.get("card"))
            elif deed == "undo":
                game.undo()
            elif not game.is_over:
                game.record.notes["used_hints"] = True
        return screens.game_screen(game, self._players, with_hint=deed == "hint")

    def review(self, game_id: str, body: bytes) -> Any:
        if (game := self._store.load(game_id)).about["mode"] == "play" and not game.is_over:
            with self._store.change(game_id) as game:  # A review in mid-game is a hint.
                game.record.notes["used_hints"] = True
        return screens.review_screen(game)

    def play_on(self, game_id: str, body: bytes) -> Any:
        return {"id": self._store.add(play_on(self._store.load(game_id), _asked(body).get("moves")))}

    def record(self, game_id: str) -> Any:
        if (game := self._store.load(game_id)).about.get("secret") and not game.is_over:
            raise InputError("The record names the deal, so it is kept until the game is over.")
        return json.loads((self._store.folder / f"{game_id}.json").read_bytes())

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
