"""The package as users get it, on each Python that the quick tests do not run on. Run by `make test-install`."""

import itertools
import json
import shutil
import subprocess
import sys
import tomllib

import pytest

from helpers import BUST, ROOT

pytestmark = pytest.mark.install

CLASSIFIERS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["classifiers"]
PYTHONS = [each.rpartition(" ")[2] for each in CLASSIFIERS if "Python :: 3." in each]
BETWEEN = list(zip(PYTHONS[1:-1], itertools.cycle(["wheel", "git"])))
EVERY_REWARD = """
import gymnasium, numpy
from solitaire_agents import make_agent

for env_id in ("scoundrel_env:Scoundrel-v0", "stormy_env:Stormy-v0"):
    agent, returns = make_agent("heuristic", env_id), {}
    for reward in ("win", "score", "shaped"):
        env, batch = gymnasium.make(env_id, reward=reward), gymnasium.make_vec(env_id, 1, reward=reward)
        (observation, info), over, returns[reward] = env.reset(seed=7), False, 0
        batch.reset(seed=7)
        while not over:
            actions = agent.act(observation[None], info["action_mask"][None])
            observation, paid, over, _, info = env.step(actions[0])
            assert paid == batch.step(actions)[1][0]
            returns[reward] += paid
    assert (returns["win"], returns["score"]) == (info["is_success"], info["score"]) and returns["shaped"]
"""


@pytest.mark.parametrize(("version", "source"), BETWEEN)
def test_the_base_install_plays_benches_and_trains(tmp_path, version, source):
    def run(program, *arguments, check=True):
        done = subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stderr
        return done

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
        run(sys.executable, "-m", "twine", "check", "--strict", package, *tmp_path.glob("*.tar.gz"))
    run(run(ROOT / ".ci/python", version).stdout.strip(), "-m", "venv", "venv")
    # One of the Pythons gets the Gymnasium that RLlib pins.
    run(tmp_path / "venv/bin/pip", "install", package, "gymnasium==1.2.2" if source == "git" else "gymnasium")
    command = tmp_path / "venv/bin/solitaire-gym"

    bench = run(command, "bench", "--env", "Scoundrel-v0", "--agent", "value", "--deals", "hard", "--json")
    (result,) = json.loads(bench.stdout)
    assert (result["games"], result["ceiling"]) == (1000, 1)
    assert "Compiling" in bench.stderr
    run(tmp_path / "venv/bin/python", "-c", EVERY_REWARD)
    for env_id in ("Scoundrel-v0", "Stormy-v0"):
        settings = ["--set", "evaluations=1", "--set", "eval_deals=50"]
        trained = run(command, "train", "--algo", "td", "--env", env_id, "--steps", "50000", *settings, "--out", env_id)
        assert "this run" in trained.stdout
    shutil.copytree(BUST, tmp_path / "bust")
    run(tmp_path / "venv/bin/pip", "install", "./bust")
    run(command, "train", "--algo", "td", "--env", "Bust-v0", "--steps", "50000", "--out", "bust-run")
    assert "heuristic" in run(command, "bench", "--env", "Bust-v0").stdout
    train = run(command, "train", "--env", "Stormy-v0", "--out", "run", check=False)
    assert train.returncode == 2
    assert "solitaire-gym[train]" in train.stderr
