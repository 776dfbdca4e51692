"""A fix against entering the corrected game from the start, through the page's requests and with no browser."""

import json
import random
from collections import defaultdict

import numpy as np
import pytest

from solitaire_app.web.api import Api
from solitaire_app.web.fixing import MustAsk
from solitaire_core import InputError, load_game
from solitaire_experiments.storage.records import read_record

KEEP, DISCARD, SKIP = 11, 4, 44
END_ROUND = ["JOKER", DISCARD, "JOKER"]


class Table:
    def __init__(self, folder, env_id="Stormy-v0", **options):
        self.api = Api(folder, [env_id], [])
        self.api._players.judge = lambda variant: None  # The advice is not what is tested, and takes the most time.
        self.id = self.api.start(json.dumps({"env": env_id, "mode": "table", "options": options}).encode())["id"]
        self.screen, self.asked = self.api.show(self.id), []

    def do(self, request, answers=(True, True), **more):
        for count in range(len(answers) + 1):
            body = {"do": request, "revision": self.screen["revision"], "answers": answers[:count], **more}
            try:
                self.screen = self.api.act(self.id, json.dumps(body).encode())
                return self
            except MustAsk as question:
                self.asked.append(str(question))
        raise AssertionError(self.asked)

    def enter(self, *entries):
        for entry in entries:
            self.do("tap", card=entry) if isinstance(entry, str) else self.do("move", action=entry)
        return self

    def fix(self, wrong, card, **more):
        return self.do("correct", place=[each.entry for each in self.game.event_log()].index(wrong), card=card, **more)

    @property
    def game(self):
        return self.api._store.load(self.id)


def from_the_start(next_card, answer):
    """A game of Stormy by the rules alone: its last view, and each entry with the question that it answered."""
    rules = load_game("Stormy-v0")
    game, entries = rules.deal([0], reveal=False), []
    while not game.over[0]:
        view, legal = game.view(0), np.flatnonzero(game.observe()[1][0]).tolist()
        question = view["round"], view["phase"], view["trader"], len(view["unseen"]) * (view["phase"] == "place")
        if len(legal) == 1:
            game.move(legal)
        elif legal:
            entries.append((question, answer(question, legal)))
            game.move([entries[-1][1]])
        elif card := next_card(view):
            entries.append((question, card))
            game.turn([rules.card_names.index(card)])
        else:
            break
    return game.view(0), entries


def corrected_game(cards, entries):
    """With the old answers where they are legal, and else the last legal one. None unless all the cards fit."""
    left, answers = [*cards], defaultdict(list)
    for question, entry in entries:
        answers[question].append(entry)

    def answer(question, legal):
        fitting = [each for each in answers[question] if each in legal] or legal[-1:]
        if fitting[0] in answers[question]:
            answers[question].remove(fitting[0])
        return fitting[0]

    view, _ = from_the_start(lambda view: left and left[0] in view["unseen"] and left.pop(0), answer)
    return view if all(view["characters"]) and not left else None


@pytest.mark.parametrize("seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 25))])
def test_a_fix_of_a_value_gives_the_game_that_would_have_been_entered(tmp_path, seed):
    chance = random.Random(seed)
    original, entries = from_the_start(
        lambda view: view["round"] < 6 and chance.choice(view["unseen"]),
        lambda question, legal: chance.choice(legal[:-1] if question[1] == "place" else legal),
    )
    table = Table(tmp_path).enter(*(entry for _, entry in entries))
    cards, compared = table.game.record.cards, 0
    places = [place for place, each in enumerate(table.game.event_log()) if isinstance(each.entry, str)]
    for number in chance.sample([number for number, card in enumerate(cards) if card != "JOKER"], 8):
        corrected = [*cards[:number], chance.choice("A234") + cards[number][-1], *cards[number + 1 :]]
        if not (wanted := corrected_game(corrected, entries)):
            continue
        table.do("correct", place=places[number], card=corrected[number])
        steps = 1
        while not (game := table.game).possible_cards:
            assert game.view["phase"] in ("trade", "order")
            table.enter(int(np.flatnonzero(game.position.observe()[1][0])[-1]))
            steps += 1
        assert (game.record.cards, game.queue, game.view) == (corrected, [], wanted)
        assert all("Trade" in line for question in table.asked for line in question.splitlines()[1:-1])
        for _ in range(steps):
            table.do("undo")
        assert table.game.view == original
        compared += 1
    assert compared or not all(original["characters"])


@pytest.mark.parametrize("trades", [(9, 10), (10, 9)])
def test_a_fix_changes_one_card_and_asks_about_a_trade_that_cannot_be_paid(tmp_path, trades):
    table = Table(tmp_path).enter("2C", 1, *END_ROUND, "2S", 2, *END_ROUND, "2D", 3, *END_ROUND)
    table.enter("4S", 0, *END_ROUND, "2H", 0, *END_ROUND, KEEP, "AH", 0, *END_ROUND, *trades).fix("2H", "AH")
    (question,) = table.asked
    assert "Round 6: Trade" in question and "Delete it?" in question
    assert table.game.record.cards.count("AH") == 2
    assert table.game.view["characters"][0]["battle_tokens"] == 1
    assert "1 entry is deleted." in table.screen["instructions"]


def test_a_new_question_is_put_to_the_player_and_the_queue_outlives_a_reload(tmp_path):
    table = Table(tmp_path).enter("AH", 0, *END_ROUND, "AS", 0, *END_ROUND, "4C", 2, *END_ROUND).fix("AH", "2H")
    assert table.screen == table.api.show(table.id)
    assert (table.screen["question"], table.asked) == ("Does Abigail trade?", [])
    assert "5 later entries wait" in table.screen["instructions"][-1]
    table.enter(9)
    assert table.game.view["round"] == 4 and table.screen["instructions"] == ["All the later play stands."]
    assert table.do("undo").screen["question"] == "Does Abigail trade?"
    assert table.do("undo").game.record.cards[0] == "AH" and not table.game.queue


def test_who_goes_next_comes_and_goes_and_the_later_play_stands(tmp_path):
    table = Table(tmp_path).enter("4S", 0, "4D", 1, *END_ROUND, "2S", 0, "AH", 3, "AD", 1, *END_ROUND, 6)
    table.enter("3C", 2, *END_ROUND).fix("4D", "3D")
    assert (table.game.view["round"], table.asked, table.game.queue) == (4, [], [])
    assert "Who goes next?" in table.fix("3D", "4D").screen["question"]
    assert table.enter(5).game.view["round"] == 4
    assert "Move the pawn" in table.screen["instructions"][-1]


def test_a_card_that_is_shuffled_in_leaves_the_real_one_its_moves(tmp_path):
    table = Table(tmp_path, "Scoundrel-v0", skipped="shuffled_in").enter("7C", "5D", "9S", "4H", SKIP)
    table.enter("7C", "8C", "2H", "3D", 7 - 2).fix("7C", "8C")
    assert (table.game.view["room"], table.game.view["health"], table.asked) == (["8C", "2H", "3D"], 13, [])


def test_two_cards_change_places_only_if_the_player_says_so(tmp_path):
    table = Table(tmp_path, "Scoundrel-v0").enter(
        "7C", "5D", "9S", "4H", 7 - 2, 24 + 5, 33 + 4, "3S", "8D", "6C", 3 - 2
    )
    before = read_record(tmp_path / f"{table.id}.json").cards
    with pytest.raises(InputError, match="Nothing was changed"):
        table.fix("7C", "3S", answers=(False, False))
    assert "Was that one the 7 of clubs?" in table.asked[0] and "The 3 of spades" in table.asked[1]
    assert table.game.record.cards == before
    assert table.fix("7C", "3S").game.record.cards == ["3S", "5D", "9S", "4H", "7C", "8D", "6C"]
    assert table.game.view["health"] == 20 - 3 + 4 - 7


def test_an_undo_names_no_empty_list_and_a_reload_repeats_it(tmp_path):
    table = Table(tmp_path).enter("AH", 0, *END_ROUND, "2C").do("undo")
    assert table.api.show(table.id)["instructions"] == ["Taken back: the 2 of clubs."]
    labels = table.api.cards(table.id)["entered"]
    assert "Card 1, ace of hearts, round 1, Abigail" in labels and "Card 2, joker, round 1, discarded" in labels
