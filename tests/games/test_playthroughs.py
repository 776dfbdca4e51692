"""Games from a separate model of the rules, reproduced step by step."""

import json

import gymnasium
import numpy as np
import pytest

import scoundrel_env  # noqa: F401
import stormy_env  # noqa: F401
from helpers import DATA, python

GAMES = [
    json.loads(line) for name in ("scoundrel", "stormy") for line in (DATA / f"{name}.jsonl").read_text().splitlines()
]


def shown(env, expected):
    view = env.unwrapped.view()
    return {key: view[key] for key in expected}


@pytest.mark.parametrize("game", GAMES, ids=lambda game: f"{game['env']}-{game['deal']}")
def test_playthrough(game):
    env = gymnasium.make(game["env"], **game["options"])
    _, info = env.reset(seed=game["deal"])
    terminated = False
    for step in game["steps"]:
        assert not terminated
        assert shown(env, step["view"]) == step["view"]
        assert np.flatnonzero(info["action_mask"]).tolist() == step["legal"]
        _, reward, terminated, _, info = env.step(step["action"])
    assert terminated
    assert shown(env, game["final_view"]) == game["final_view"]
    assert (info["is_success"], info["score"], reward) == (game["won"], game["score"], game["won"])


def test_the_rules_run_as_plain_python_where_a_debugger_can_stop_in_them():
    code = """
import sys, warnings
from games import test_playthroughs
warnings.simplefilter("error")
entered = set()
sys.setprofile(lambda frame, *_: entered.add(frame.f_code.co_name))
for game in test_playthroughs.GAMES:
    test_playthroughs.test_playthrough(game)
sys.setprofile(None)
print(*entered)
"""
    assert {"fight", "drink", "battle", "walk"} <= set(python(code, NUMBA_DISABLE_JIT="1").split())
