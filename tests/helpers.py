import io
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import gymnasium
import numpy as np

from solitaire_agents import Task, make_agent
from solitaire_agents.model_files.npz import pack_model
from solitaire_app import cli
from solitaire_core import ActionSampler, States, load_game
from solitaire_core.positions.states import state_array
from solitaire_core.registry import find_variant

ROOT = Path(__file__).parents[1]
BUST = ROOT / "examples" / "bust"
DATA = Path(__file__).parent / "data"

SCOUNDREL, CLASSIC, STORMY = (
    "scoundrel_env:Scoundrel-v0",
    "scoundrel_env:ScoundrelClassic-v0",
    "stormy_env:Stormy-v0",
)
SMALL = "scoundrel_env:ScoundrelSmall-v0"
OUR_IDS = [SCOUNDREL, CLASSIC, STORMY]
ALL_IDS = [*OUR_IDS, SMALL, "bust_game:Bust-v0"]

RANKS = ["2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K", "A"]
DECK = [rank + suit for suit in "CS" for rank in RANKS] + [rank + suit for suit in "DH" for rank in RANKS[:9]]
COMMAND = [sys.executable, "-m", "solitaire_app"]


def shipped_file(env_id):
    return max((ROOT / "agents").rglob(f"{env_id.partition(':')[2]}.npz"))


def standard_rules_model(env_id):
    """A model file in the current folder that knows its id's own rules alone."""
    Path("model.npz").write_bytes(pack_model(make_agent("value", env_id).model._replace(made_by={})))
    return "model.npz"


def plain_task(env_id, seed=0, budget=9, observation=None, **more):
    """A task outside any run."""
    variant = find_variant(env_id, None, observation)
    return Task(seed=seed, budget=budget, folder=Path(), variant=variant, _recorder=mock.Mock(), **more)


def play_out(env, deal, choose=None):
    """Yields the observation and info of every position of one game, the last included."""
    sampler = ActionSampler(deal)
    observation, info = env.reset(seed=deal)
    over = False
    while not over:
        yield observation, info
        mask = info["action_mask"]
        action = sampler(mask) if choose is None else choose(observation[None], mask[None])[0]
        observation, _, over, _, info = env.step(action)
    yield observation, info


def well_played(env_id, deals=4):
    """Every position of some well-played games, and their endings."""
    games, agent, seen = load_game(env_id).deal(range(deals)), make_agent("value", env_id), []
    while not games.over.all():
        seen.append(games[~games.over])
        games.step(agent.act(*games.observe()))
    return States.join(seen), games


def mid_game(env_id, steps=2, **arguments):
    """An env some random moves into a game, with its observation and info."""
    env = gymnasium.make(env_id, **arguments)
    for deal in range(1000):
        for step, (observation, info) in enumerate(play_out(env, deal)):
            if step == steps and not env.unwrapped.view()["over"]:
                return env, observation, info
    raise AssertionError("no game lasts that long")


def assert_same(left, right):
    """Equal to the bit, and of the same types, all the way down."""
    assert type(left) is type(right)
    if isinstance(left, dict):
        assert left.keys() == right.keys()
        left, right = list(left.values()), [right[key] for key in left]
    if isinstance(left, np.ndarray) and left.dtype != object:
        assert (left.dtype, left.shape, left.tobytes()) == (right.dtype, right.shape, right.tobytes())
    elif isinstance(left, list | tuple | np.ndarray):
        for one, other in zip(left, right, strict=True):
            assert_same(one, other)
    else:
        assert left == right


class Ran(NamedTuple):
    code: int
    out: str
    err: str


def run(*arguments, typed=""):
    """The command line, in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["solitaire-gym", *map(str, arguments)]),
        mock.patch.object(sys, "stdin", io.StringIO(typed)),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            cli.main()
        except SystemExit as stop:
            return Ran(stop.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command line always exits")


def changed(command, *changes):
    """The command with these options and values, in place of any that it has. `--set` is added to."""
    words = list(map(str, command))
    for option in set(map(str, changes[::2])) & set(words) - {"--set", "--option", "--no-browser"}:
        del words[words.index(option) : words.index(option) + 2]
    return [*words, *changes]


def succeeds(*arguments, **keywords):
    ran = run(*arguments, **keywords)
    assert ran.code == 0, ran.err
    return ran.out


def refusal(*arguments, **keywords):
    ran = run(*arguments, **keywords)
    assert ran.code == 2, ran
    return ran.err


def python(code, cwd=None, **variables):
    """What a new interpreter prints."""
    environment = {**os.environ, "PYTHONPATH": f"{ROOT / 'tests'}{os.pathsep}{BUST}", **variables}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=cwd, env=environment, capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def wins_by_any_play(games):
    """Plays every legal action from every position, with no cleverness but merging identical states."""
    while len(games) and not games.won.any():
        games = games[~games.over]
        rows, actions = np.nonzero(games.observe()[1])
        games = games[rows]
        games.step(actions)
        states = state_array(games)
        games = games[np.unique(states.view(f"V{states.itemsize}"), return_index=True)[1]]
    return bool(games.won.any())
