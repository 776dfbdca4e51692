"""One small test for each of Stormy's rules."""

from collections import Counter

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import STORMY, play_out
from solitaire_core.positions.states import deal_states, state_array
from solitaire_core.registry import find_variant
from stormy_env import state as pieces
from stormy_env.render import dark_mood

ABIGAIL, BRUCE, CARRIE, DONNIE, DISCARD = range(5)
NEXT, TRADE_MAJOR, TRADE_MINOR, KEEP = 5, 9, 10, 11
JOKER = pieces.JOKER


class Table:
    """The first round, with pieces set by hand and each card chosen as it is drawn."""

    def __init__(self, options=None, **fields):
        self.games = deal_states(find_variant(STORMY, options), [0])
        self.state = state_array(self.games)[0]
        for name, value in fields.items():
            self.state[name] = value
        self.state["alive"] = sum(1 << who for who in range(4) if self.state["hour"][who])
        self.state["in_deck"] = 2

    def draw(self, card):
        self.state["card"] = pieces.CARD_NAMES.index(card)
        return self

    def act(self, action, then="AC"):
        self.state["deck"] = pieces.CARD_NAMES.index(then)
        assert not self.games.step([action])[0]
        return self

    def round(self, cards=None, discard=None):
        """Give out `cards`, by character, and end the placing with the second joker."""
        moves = [*(cards or {}).items(), (DISCARD, discard or "JOKER")]
        for action, card in moves[:-1]:
            self.draw(card).act(action)
        self.state["in_deck"][JOKER] = 1
        self.draw(moves[-1][1])
        # The shuffle of the next round lays out a fresh deck, so only this draw is the joker.
        return self.act(DISCARD, then="JOKER")

    @property
    def legal(self):
        return np.flatnonzero(self.games.observe()[1][0]).tolist()

    def each(self, key):
        return [character and character[key] for character in self["characters"]]

    def __getitem__(self, key):
        return self.games.view(0)[key]


def test_the_opening():
    table = Table()
    assert table["characters"] == [{"hour": 1, "major": 0, "minor": 0, "battle_tokens": 0}] * 4
    assert table["dark"] == {"hour": 12, "battle_tokens": 0, "awake": False}


@pytest.mark.parametrize(("card", "takers"), [("2H", [0, 3]), ("2C", [1, 2]), ("2S", [0, 2]), ("2D", [1, 3])])
def test_a_card_goes_to_a_character_with_its_suit_or_is_discarded(card, takers):
    assert Table().draw(card).legal == [*takers, DISCARD]


def test_the_first_joker_goes_to_anyone_living():
    assert Table(hour=[1, 0, 1, 1]).draw("JOKER").legal == [ABIGAIL, CARRIE, DONNIE, DISCARD]


def test_one_card_a_round():
    assert Table().draw("2H").act(ABIGAIL).draw("3H").legal == [DONNIE, DISCARD]


def test_placing_ends_when_everyone_living_has_a_card():
    table = Table(hour=[1, 1, 0, 0]).draw("2H").act(ABIGAIL).draw("3D").act(BRUCE)
    assert (table["round"], table.each("major"), table.each("minor")) == (
        2,
        [2, 0, None, None],
        [0, 3, None, None],
    )


def test_the_second_joker_ends_the_placing():
    assert Table().round()["round"] == 2


def test_the_dark_feeds_on_the_discards():
    assert Table().draw("4H").act(DISCARD).round(discard="3C")["dark"]["battle_tokens"] == 7


def test_overflow_is_lost_and_moves_an_hour_a_token():
    table = Table(major=[6, 0, 0, 0]).round({ABIGAIL: "4H"})
    assert (table.each("major")[0], table.each("hour")) == (7, [4, 1, 1, 1])


def test_a_taken_hour_bumps_until_one_is_free():
    assert Table(major=[7, 0, 0, 0], hour=[1, 2, 3, 5]).round({ABIGAIL: "AH"}).each("hour") == [4, 2, 3, 5]


def test_overshooting_the_dark_stops_there_and_fights():
    table = Table(major=[7, 0, 0, 0], hour=[11, 1, 1, 1], battle_tokens=[5, 0, 0, 0], dark_tokens=3).round(
        {ABIGAIL: "4H"}
    )
    assert (table["won"], table["score"], table.each("hour")[0]) == (True, 2, 12)


def test_trades_cost_two_of_one_suit_and_one_of_the_other():
    table = Table(major=[3, 0, 0, 0], minor=[4, 0, 0, 0]).round()
    assert (table["trader"], table.legal) == (ABIGAIL, [TRADE_MAJOR, TRADE_MINOR, KEEP])
    assert table.act(TRADE_MAJOR).legal == [TRADE_MINOR, KEEP]
    assert table.act(TRADE_MINOR)["characters"][0] == {"hour": 1, "major": 0, "minor": 1, "battle_tokens": 2}
    assert table["round"] == 2


def test_one_suit_alone_buys_nothing():
    assert Table(major=[7, 0, 0, 0]).round()["phase"] == "place"


def test_those_who_stay_go_first_then_the_player_orders_the_movers():
    table = Table(major=[7, 7, 0, 2], minor=[0, 0, 0, 1]).round({ABIGAIL: "AH", BRUCE: "AC"})
    assert table["trader"] == DONNIE
    assert table.act(KEEP).legal == [NEXT + ABIGAIL, NEXT + BRUCE]
    assert table.act(NEXT + BRUCE).each("hour") == [3, 2, 1, 1]


@pytest.mark.parametrize(("tokens", "awake", "hour"), [(48, False, 12), (49, True, 11)])
def test_the_dark_wakes_at_fifty_and_moves_at_once(tokens, awake, hour):
    dark = Table(dark_tokens=tokens).round(discard="AC")["dark"]
    assert (dark["awake"], dark["hour"]) == (awake, hour)


def test_a_battle_wakes_the_dark_and_a_death_moves_it():
    table = Table(major=[7, 0, 0, 0], hour=[11, 1, 1, 1], battle_tokens=[2, 0, 0, 0], dark_tokens=9).round(
        {ABIGAIL: "AH"}
    )
    assert table["characters"][0] is None
    assert table["dark"] == {"hour": 10, "battle_tokens": 7, "awake": True}


def test_at_hour_one_the_dark_fights_everyone_in_turn():
    table = Table(awake=True, dark_hour=2, dark_tokens=5, battle_tokens=[1, 2, 6, 3]).round()
    assert (table.each("battle_tokens"), table["won"], table["score"]) == ([None, None, 4, 3], True, 7)


@pytest.mark.parametrize(("spare", "won"), [(0, False), (1, True)])
def test_a_tie_kills_both_and_wins_only_with_a_token_left(spare, won):
    table = Table(awake=True, dark_hour=6, dark_tokens=4, hour=[5, 1, 1, 1], battle_tokens=[4, spare, 0, 0]).round()
    assert (table["over"], table["won"], table["characters"][0]) == (True, won, None)


def test_under_dark_wins_a_tie_kills_the_character_alone():
    fields = {
        "awake": True,
        "dark_hour": 6,
        "dark_tokens": 4,
        "hour": [5, 1, 1, 1],
        "battle_tokens": [4, 1, 0, 0],
    }
    table = Table({"ties": "dark_wins"}, **fields).round()
    assert (table["over"], table["dark"]) == (False, {"hour": 4, "battle_tokens": 0, "awake": True})


@pytest.mark.parametrize(("ties", "mood"), [("both_fall", "slain"), ("dark_wins", "awake")])
def test_after_a_tie_with_the_last_character_the_dark_is_shown_as_it_is(ties, mood):
    table = Table({"ties": ties}, awake=True, dark_hour=6, dark_tokens=4, hour=[5, 0, 0, 0], battle_tokens=[4, 0, 0, 0])
    assert dark_mood(table.round().games.view(0)) == mood


def test_the_last_death_loses_and_the_dark_stays():
    table = Table(awake=True, dark_hour=6, dark_tokens=9, hour=[5, 0, 0, 0], battle_tokens=[4, 0, 0, 0]).round()
    assert (table["over"], table["won"], table["score"], table["dark"]["hour"]) == (True, False, -5, 5)


def test_options_set_the_handicap_and_the_waking():
    assert Table({"dark_start_tokens": 7, "wake_at": 7}).round()["dark"] == {
        "hour": 11,
        "battle_tokens": 7,
        "awake": True,
    }


@given(
    deal=st.integers(0, 2**64 - 1),
    wake_at=st.integers(0, 200),
    ties=st.sampled_from(["both_fall", "dark_wins"]),
)
def test_pieces_stay_in_their_places(deal, wake_at, ties):
    env = gymnasium.make(STORMY, wake_at=wake_at, ties=ties)
    for _ in play_out(env, deal):
        view = env.unwrapped.view()
        living = list(filter(None, view["characters"]))
        assert all(0 <= each["major"] <= 7 and 0 <= each["minor"] <= 4 for each in living)
        assert all(1 <= each["hour"] <= view["dark"]["hour"] - (not view["over"]) for each in living)
        hours = [each["hour"] for each in living if each["hour"] > 1]
        assert len(hours) == len(set(hours))
        cards = filter(None, [view["card"], *view["held"], *view["discards"], *view["unseen"]])
        assert Counter(cards) == Counter(pieces.CARD_NAMES * 2)
        if view["phase"] == "place":
            discarded = sum(int(card[0].replace("A", "1").replace("J", "0")) for card in view["discards"])
            assert view["dark_will_gain"] == discarded
