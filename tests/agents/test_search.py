"""What `search` and the networks' features work out by the rules, beside plainer ways to the same answers."""

import numpy as np
import pytest

from helpers import DECK, SCOUNDREL, STORMY, well_played
from solitaire_agents import list_choices, make_agent
from solitaire_agents.solver import solve_state
from solitaire_agents.stormy.foresight import foresee
from solitaire_core import load_game
from solitaire_core.jit import kernel
from solitaire_core.positions.states import state_array
from solitaire_core.registry import find_variant

pytestmark = pytest.mark.xdist_group("solver")


def unseen(games):
    return len(DECK) - state_array(games)["drawn"]


def true_chance(game):
    """Plain expectimax for one game, over every order in which its cards can come."""
    if game.over[0] or unseen(game)[0] <= 1:
        rules = find_variant(SCOUNDREL).game
        return game.won[0] or (not game.over[0] and solve_state(rules, state_array(game), 10**6).verdict == "winnable")
    afterstates, chances = list_choices(game).afterstates, []
    for choice in range(len(afterstates)):
        rooms = afterstates[[choice]]
        while rooms.next_cards().any():
            rows, cards = rooms.next_cards().nonzero()
            rooms = rooms[rows]
            rooms.turn(cards)
        chances.append(np.mean([true_chance(rooms[[row]]) for row in range(len(rooms))]))
    return max(chances)


@pytest.mark.parametrize("name", ["value", "search"])
@pytest.mark.slow
def test_in_the_last_rooms_the_chance_is_the_true_one(name):
    games, agent = well_played(SCOUNDREL, 400)[0], make_agent(name, SCOUNDREL)
    games = games[np.isin(unseen(games), (4, 5))]
    chances = np.nanmax(agent.action_values(games.observe()[0]), axis=1)
    open_rows = [np.flatnonzero((chances > 0) & (chances < 1) & (unseen(games) == count))[:4] for count in (4, 5)]
    assert all(map(len, open_rows))
    for row in [*np.concatenate(open_rows), chances.argmin(), chances.argmax()]:
        assert chances[row] == pytest.approx(true_chance(games[[row]]), abs=1e-6)


def test_giving_up_on_poor_choices_never_changes_searchs_move():
    games, search = well_played(SCOUNDREL, 30)[0], make_agent("search", SCOUNDREL)
    observations, masks = games[np.isin(unseen(games), (6, 7))].observe()
    values = search.action_values(observations)
    taken = values[np.arange(len(masks)), search.act(observations, masks)]
    assert np.array_equal(taken, np.nanmax(values, axis=1))
    assert (taken > np.nanmin(values, axis=1)).sum() > 20


@pytest.mark.parametrize(("env_id", "budget", "other_budget"), [(STORMY, 1, 20), (SCOUNDREL, 256, 128)])
def test_each_games_search_has_its_own_budget(env_id, budget, other_budget):
    observations = well_played(env_id, 4)[0][::5].observe()[0]
    usual, same, other = (
        make_agent("search", env_id, budget=each).action_values(observations) for each in (None, budget, other_budget)
    )
    assert np.array_equal(usual, same, equal_nan=True)
    assert not np.array_equal(usual, other, equal_nan=True)


@kernel
def foresee_all(afterstates, views):
    for row in range(len(views)):
        foresee(afterstates[row], views[row])


def test_foresight_ends_the_upkeep_as_the_rules_do_and_reads_no_card():
    keep, games = load_game(STORMY).action_names.index("keep"), well_played(STORMY, 30)[0]
    games = games[games.observe()[1][:, keep]]
    views, played = games[:], games[:]
    foresee_all(state_array(games), state_array(views))
    for _ in range(4):  # Each character may have a trade to decline.
        keeps = played.observe()[1][:, keep] & ~played.over
        keeping = played[keeps]
        keeping.move([keep] * len(keeping))
        played[keeps] = keeping
    before, found, truth = map(state_array, (games, views, played))
    was_simple = played.next_cards().any(axis=1) & (truth["alive"] == before["alive"])
    assert was_simple.sum() > 300
    for name in ("major", "minor", "battle_tokens", "dark_tokens", "round"):
        assert np.array_equal(found[name][was_simple], truth[name][was_simple])
    alive = truth["hour"][was_simple] > 0
    found_gaps, true_gaps = ((each["dark_hour"][:, None] - each["hour"])[was_simple] for each in (found, truth))
    assert np.array_equal(found_gaps[alive], true_gaps[alive])
    assert not found["drawn"][was_simple].any()
