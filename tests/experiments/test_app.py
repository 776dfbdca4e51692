"""What the browser app keeps and answers, without a browser."""

import datetime
import json
import random
import threading

import pytest

from helpers import SCOUNDREL
from solitaire_app.web import new_games
from solitaire_app.web.api import Api
from solitaire_core import InputError

STORMY = "Stormy-v0"
RECORD = {"format": "solitaire-gym-record", "version": 2, "env": SCOUNDREL, "deal": 7, "actions": [44]}
POLICIES = """
import threading
asked, entered, release = [], threading.Event(), threading.Event()

def counted(observations, masks):
    asked.append(1)
    return masks.argmax(axis=1)

def slow(observations, masks):
    entered.set()
    assert release.wait(120)
    return masks.argmax(axis=1)

def raising(observations, masks):
    if not masks[0, 44]:
        raise ValueError("out of ideas")
    return [44]
"""


class Player(Api):
    def __init__(self, folder, *agents):
        super().__init__(folder, [SCOUNDREL, STORMY], agents)

    def new(self, **asked):
        return self.start(json.dumps({"env": SCOUNDREL, "mode": "play", "deal": "7"} | asked).encode())["id"]

    def do(self, game, request, **asked):
        return self.act(game, json.dumps({"do": request, "revision": self.show(game)["revision"]} | asked).encode())

    def lose(self, game):
        while not self.show(game)["over"]:
            self.do(game, "move", action=int(self._store.load(game).position.observe()[1].argmax()))
        assert not self.show(game)["won"]

    def unaided(self):
        return [row[1].partition(":")[0] for row in self.games()["results"]]


@pytest.fixture
def player(here):
    (here / "watched.py").write_text(POLICIES)
    return Player(here / "games", "watched:counted", "watched:slow", "watched:raising")


def test_a_first_attempt_outlasts_undo_deletion_and_a_restart(player):
    player.lose(game := player.new())
    player.do(game, "undo")
    assert player.unaided() == ["0 of 1"]
    player.delete(game)
    restarted = Player(player.folder)
    restarted.lose(again := restarted.new())
    assert (restarted.unaided(), restarted.show(again)["marks"]) == (["0 of 1"], ["seen before"])


def test_hints_in_a_second_game_are_help_for_the_first(player):
    first, second = player.new(), player.new()
    player.do(second, "hint")
    player.lose(first)
    assert player.games()["results"][0][1].endswith("0 lost, 1 aided, 0 unfinished")


def test_an_agents_game_is_never_the_players(player):
    game = player.new(mode="watch", agent="random")
    while not (screen := player.do(game, "advance"))["over"]:
        pass
    with pytest.raises(InputError, match="over there"):
        player.play_on(game, json.dumps({"moves": screen["moves"]}).encode())
    player.lose(player.play_on(game, b'{"moves": 1}')["id"])
    assert player.games()["results"] == []


def test_a_watched_policy_is_asked_once_a_move_and_is_not_needed_to_look(player):
    game = player.new(mode="watch", agent="watched:counted", env=STORMY)
    for _ in range(3):
        moves = player.do(game, "advance")["moves"]
        assert player.do(game, "look", moves=moves - 1)["moves"] == moves - 1
    assert len(__import__("watched").asked) == 4  # Three moves, and the next one.
    without = Player(player.folder)
    assert without.show(game)["moves"] == 3
    assert "not on offer" in without.do(game, "advance")["problem"]


def test_a_policy_that_raises_shows_its_error(player):
    game = player.new(mode="watch", agent="watched:raising")
    assert "out of ideas" in player.do(game, "advance")["problem"]


def test_a_slow_policy_blocks_nothing_else(player):
    other = player.new(mode="watch", agent="watched:counted")
    watched = __import__("watched")
    thinking = threading.Thread(target=player.new, kwargs={"mode": "watch", "agent": "watched:slow"})
    thinking.start()
    assert watched.entered.wait(120)
    assert (player.do(other, "advance")["moves"], len(player.games()["games"]), thinking.is_alive()) == (1, 1, True)
    watched.release.set()
    thinking.join()


def test_a_wrong_card_is_fixed_as_far_as_the_later_play_allows(player):
    game = player.new(mode="table")
    for card in ("9S", "5D", "2H", "KC"):
        player.do(game, "tap", card=card)
    player.do(game, "move", action=44)
    for card in ("3C", "4C"):
        player.do(game, "tap", card=card)
    assert "All the later play stands." in player.do(game, "correct", place=0, card="9C")["instructions"]
    assert (
        "All the later play stands." in player.do(game, "correct", place=1, card="4C", answers=[True])["instructions"]
    )
    assert json.loads(player.record(game))["cards"] == ["9C", "4C", "2H", "KC", "3C", "5D"]
    with pytest.raises(InputError, match="in already, as card 1"):
        player.do(game, "correct", place=3, card="9C")
    assert json.loads(player.record(game))["cards"][3] == "KC"


@pytest.mark.parametrize("seed", range(3))
def test_a_fix_of_any_card_by_its_twin_keeps_a_whole_game_and_undo_reverses_it(player, seed):
    game, shuffle = player.new(mode="table", options={"start_health": 100}), random.Random(seed)
    while not (loaded := player._store.load(game)).is_over:
        if cards := loaded.possible_cards:
            player.do(game, "tap", card=shuffle.choice(cards))
        else:
            player.do(game, "move", action=int(loaded.position.observe()[1][0, :44].nonzero()[0][-1]))
    entries = [each.entry for each in loaded.event_log()]
    place, card = shuffle.choice([each for each in enumerate(entries) if str(each[1])[-1] in "CS"][:9])
    twin = card[:-1] + {"C": "S", "S": "C"}[card[-1]]
    place, twin = (entries.index(twin), card) if twin in entries[:place] else (place, twin)
    player.do(game, "correct", place=place, card=twin, answers=[True])
    fixed = player._store.load(game)
    assert (fixed.record.actions, fixed.position.scores) == (loaded.record.actions, loaded.position.scores)
    assert fixed.record.cards != loaded.record.cards
    player.do(game, "undo")
    assert player._store.load(game).record.cards == loaded.record.cards


def test_the_days_deal_changes_at_midnight_and_a_started_one_does_not(player, monkeypatch):
    games = []
    for day in (30, 30, 31):
        monkeypatch.setattr(new_games, "date", type("Day", (), {"today": lambda day=day: datetime.date(2026, 12, day)}))
        games.append(player.new(deal="daily"))
    deals = [player._store.load(game).record.deal for game in games]
    assert games[0] == games[1] and deals[1] != deals[2]
    assert "2026-12-30" in player.show(games[0])["about"]


@pytest.mark.parametrize(
    "changes", [{"player": "\ud83d"}, {"note": float("nan")}, {"web": {"mode": "play", "result": {"over": True}}}]
)
@pytest.mark.posix
def test_an_odd_file_breaks_no_other(player, changes):
    sound = player.new()
    (player.folder / "odd.json").write_text(json.dumps(RECORD | changes))
    (player.folder / "dangling.json").symlink_to("nowhere")
    player.upload(json.dumps(RECORD | changes).encode())
    listed = json.loads(json.dumps(player.games(), allow_nan=False))["games"]
    assert [game["id"] for game in listed if game["title"] != "Scoundrel"] == ["dangling"]
    assert (len(listed), player.show("odd")["moves"], player.show(sound)["moves"]) == (4, 1, 0)


def test_a_large_upload_of_accented_letters_opens_again(player):
    game = player.upload(json.dumps(RECORD | {"note": "é" * 1_500_000}, ensure_ascii=False).encode())["id"]
    assert json.loads(player.record(game))["note"] == "é" * 1_500_000
    assert player.show(game)["moves"] == 1
