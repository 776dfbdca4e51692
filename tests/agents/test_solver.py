import json
import signal
import subprocess
from functools import partial

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import CLASSIC, COMMAND, DATA, DECK, SCOUNDREL, STORMY, mid_game, refusal, succeeds, wins_by_any_play
from solitaire_agents.solver import solve, solve_env, solve_state
from solitaire_core import InputError
from solitaire_core.positions.states import deal_states, state_array
from solitaire_core.registry import find_variant

pytestmark = pytest.mark.xdist_group("solver")
UNWINNABLE = json.loads((DATA / "winnable.json").read_text())["unwinnable"]
OPTIONS = st.fixed_dictionaries(
    {
        "weapon_hits_equal": st.booleans(),
        "play_last_room": st.booleans(),
        "max_health": st.sampled_from([None, 20, 24]),
    }
)


def wins(env, actions):
    *before, last = (env.step(action) for action in actions)
    return last[4]["is_success"] and not any(step[2] for step in before)


@pytest.mark.parametrize("env_id", UNWINNABLE)
def test_verdicts_match_a_separate_solver_and_lines_win(env_id):
    env = gymnasium.make(env_id)
    for deal in {*range(150), *UNWINNABLE[env_id][:12], 485, 5793}:
        solution = solve(env_id, deal)
        assert solution.verdict == ("unwinnable" if deal in UNWINNABLE[env_id] else "winnable")
        env.reset(seed=deal)
        assert wins(env, solution.actions) if solution.verdict == "winnable" else not solution.actions


@settings(max_examples=120)
@given(deal=st.integers(0, 2**64 - 1), options=OPTIONS, cards_left=st.integers(3, 13), health=st.integers(1, 16))
def test_short_endgames_agree_with_exhaustive_search(deal, options, cards_left, health):
    games, generator = deal_states(find_variant(SCOUNDREL, options), [deal]), np.random.default_rng(deal)
    while games.view(0)["cards_in_dungeon"] + len(games.view(0)["room"]) > cards_left:
        state_array(games)["health"] = 20
        games.step([generator.choice(np.flatnonzero(games.observe()[1]))])
    state_array(games)["health"] = health
    solution = solve_state(find_variant(SCOUNDREL).game, state_array(games), 10**6)
    assert (solution.verdict == "winnable") == wins_by_any_play(games[0])
    for action in solution.actions:
        assert not games.step([action])[0]
    assert games.won[0] == (solution.verdict == "winnable")


def test_a_game_in_progress_is_solved_and_left_alone():
    env, _, _ = mid_game(CLASSIC, start_health=20, max_health=40)
    view, solution = env.unwrapped.view(), solve_env(env)
    assert env.unwrapped.view() == view
    assert wins(env, solution.actions)


def test_a_line_can_be_solved_from_its_middle():
    line = solve(SCOUNDREL, 1).actions
    env = gymnasium.make(SCOUNDREL)
    env.reset(seed=1)
    assert wins(env, line[:8] + solve(SCOUNDREL, 1, actions=line[:8]).actions)
    with pytest.raises(InputError, match=r"actions\[1\], which is 44, is not legal"):
        solve(SCOUNDREL, 1, actions=[44, 44])


def test_a_deck_of_monsters_first_is_lost():
    assert solve(SCOUNDREL, deck=DECK).verdict == "unwinnable"


def test_a_spent_budget_gives_unknown():
    solution = solve(SCOUNDREL, 0, max_nodes=3)
    assert (solution.verdict, solution.actions, solution.nodes) == ("unknown", [], 3)


def test_the_solver_says_that_it_cannot_solve_stormy():
    assert "can't solve Stormy-v0" in refusal("solve", "--env", STORMY, "--deals", "0:1")


def test_the_command_prints_a_line_a_deal():
    lines = [
        json.loads(line)
        for line in succeeds("solve", "--env", "Scoundrel-v0", "--deals", "75:78", "--jsonl").splitlines()
    ]
    assert [(line["deal"], line["verdict"]) for line in lines] == [
        (75, "winnable"),
        (76, "unwinnable"),
        (77, "winnable"),
    ]


@pytest.mark.posix
def test_ctrl_c_keeps_what_was_solved():
    solve(SCOUNDREL, 0)
    arguments = [
        "solve",
        "--env",
        CLASSIC,
        "--deals",
        "0:50000",
        "--jsonl",
        "--workers",
        "2",
        "--chunk",
        "10",
    ]
    # A shell's background job ignores SIGINT, and its children would inherit that.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, *arguments], text=True, preexec_fn=heed_ctrl_c, **pipes) as process:
        lines = [process.stdout.readline()]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
        errors = process.stderr.read()
    assert [json.loads(line)["deal"] for line in lines] == list(range(len(lines)))
    assert process.returncode == 130
    assert "of 50,000 deals" in errors
    assert "Traceback" not in errors
