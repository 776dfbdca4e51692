"""Agents, the solver and the tools under Scoundrel's house rules."""

import json

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import DECK, SCOUNDREL, refusal, succeeds, wins_by_any_play
from solitaire_agents import make_agent
from solitaire_agents.solver import solve
from solitaire_core import InputError, load_game
from solitaire_core.wrappers import as_text
from solitaire_experiments import evaluate, review

pytestmark = [pytest.mark.xdist_group("solver"), pytest.mark.filterwarnings("ignore::UserWarning")]
CHANGES = [{"skipped": "shuffled"}, {"skipped": "shuffled_in"}, {"may_skip": False}, {"one_potion_a_room": False}]
each_change = pytest.mark.parametrize("change", CHANGES, ids=str)


@each_change
def test_every_agent_plays_legally_and_the_solver_wins_whatever_they_do(change):
    results = evaluate(["random", "heuristic", "value", "search"], SCOUNDREL, "0:12", change, budget=8)
    assert not any(results[name].illegal.any() for name in results)
    env, lines = gymnasium.make(SCOUNDREL, **change), [solve(SCOUNDREL, deal, options=change) for deal in range(12)]
    for deal, solution in enumerate(lines):
        env.reset(seed=deal)
        wins = any([env.step(action)[4]["is_success"] for action in solution.actions])  # noqa: C419
        assert wins == (solution.verdict == "winnable") >= any(results[name].won[deal] for name in results)
    assert any(solution.actions for solution in lines)


@each_change
@settings(max_examples=20)
@given(deal=st.integers(0, 2**64 - 1), health=st.integers(1, 20))
def test_the_solver_agrees_with_trying_everything(change, deal, health):
    game, cards = load_game(SCOUNDREL, **change), np.random.default_rng(deal).permutation(DECK).tolist()
    view = {**game.deal([0]).view(0), "room": cards[:4], "unseen": cards[4:8], "cards_in_dungeon": 4, "health": health}
    env = gymnasium.make(SCOUNDREL, **change)
    env.reset(seed=deal, options={"position": view})
    games = game.states([view])
    games._array[:] = env.unwrapped._states
    verdict = solve(SCOUNDREL, deal, position=view, options=change).verdict
    assert (verdict == "winnable") == wins_by_any_play(games)


@pytest.mark.parametrize("name", ["value", "search"])
@pytest.mark.parametrize("kind", ["shuffled", "shuffled_in"])
def test_no_agent_is_sure_of_a_shuffle(kind, name):
    """With one card unseen, a skip in order leaves nothing to chance. A shuffle does."""
    room, view = ["AS", "KS", "QS", "JS"], load_game(SCOUNDREL).deal([0]).view(0)
    view |= {"room": room, "unseen": ["10D", "2H", "AC", "9H"], "cards_in_dungeon": 4, "health": 12}
    observations = load_game(SCOUNDREL, skipped=kind).states([view]).observe()[0]
    agent = make_agent(name, SCOUNDREL, options={"skipped": kind})
    assert 0 < agent.action_values(observations)[0, 44] < 1


@each_change
def test_reviews_and_prompts_follow_the_rules_in_force(change):
    assert review("heuristic", SCOUNDREL, "0:8", change).mistakes
    usual, changed = (as_text(gymnasium.make(SCOUNDREL, **each)).reset(seed=7)[0] for each in ({}, change))
    words = {"skipped": "A skipped room", "may_skip": "No room may be", "one_potion_a_room": "Every potion heals"}
    assert words[next(iter(change))] in changed
    assert words[next(iter(change))] not in usual


def test_a_deck_that_is_shuffled_in_play_keeps_its_seed(here):
    rules, deck = ("--env", SCOUNDREL, "--option", "skipped=shuffled_in"), " ".join(DECK[::-1])
    succeeds("play", *rules, "--deck", deck, "--deal", 5, "--save", "game.json", typed="skip\nquit\n")
    record = json.loads((here / "game.json").read_text())
    assert (record["deal"], record["deck"], record["actions"]) == (5, DECK[::-1], [44])
    env = gymnasium.make(SCOUNDREL, skipped="shuffled_in", render_mode="ansi")
    env.reset(seed=5, options={"deck": deck})
    env.step(44)
    assert env.render().strip() in succeeds("replay", "game.json")
    assert "--record" in refusal("solve", *rules, "--deck", deck)
    with pytest.raises(InputError, match="seed"):
        solve(SCOUNDREL, deck=deck, options={"skipped": "shuffled_in"})
