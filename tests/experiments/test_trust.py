"""No code runs from someone else's file unless the user says so."""

import base64
import json
import pickle
import shutil
import stat
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from platformdirs import user_data_path

from helpers import STORMY, refusal, run
from solitaire_agents import make_agent
from solitaire_core import InputError
from solitaire_experiments import benchmark, evaluate, train, verify

MINE = """
import pathlib

class Marks:
    def __reduce__(self):
        return exec, ("open('marker', 'w').close()",)

def learn(task):
    task.checkpoint(Marks())
    if pathlib.Path("crash").exists():
        task.count_moves(1)
        raise OSError
    return lambda observations, masks, mark=Marks(): masks.argmax(axis=1)
"""
TRAIN = ["train", "--algo", "mine:learn", "--env", STORMY, "--set", "eval_deals=1", "--set", "checkpoint_seconds=0"]
AGENT = ["--env", STORMY, "--deals", "0:1", "--agent"]


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """A policy, a checkpoint and an entry that another user made."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("foreign"))
        patch.setattr(sys, "path", list(sys.path))
        for name in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
            patch.setenv(name, str(tmp_path_factory.mktemp("theirs")))
        Path("mine.py").write_text(MINE)
        benchmark("mine:learn", "model-free-1M", out="entry", envs=[STORMY], seeds=1)
        Path("crash").touch()
        run(*TRAIN, "--out", "run")
        shutil.copy("entry/policies/Stormy-v0-seed-0.policy", "a.policy")
        with zipfile.ZipFile("a.zip", "w") as archive:
            marks = base64.b64encode(pickle.dumps(_Marks())).decode()
            archive.writestr("data", json.dumps({"policy_class": {":serialized:": marks}}))
        Path("grid.toml").write_text('env = "Stormy-v0"\nagent = "a.policy"\ndeals = "0:1"')
        for name in ("crash", "marker"):
            Path(name).unlink()
        del sys.modules["mine"]
    return folder


class _Marks:
    def __reduce__(self):
        return exec, ("open('marker', 'w').close()",)


@pytest.mark.parametrize(
    "command",
    [
        ["bench", *AGENT, "a.policy"],
        ["bench", *AGENT, "a.zip"],
        ["review", *AGENT, "a.policy"],
        ["sweep", "grid.toml", "--out", "out"],
        [*TRAIN, "--out", "run", "--resume"],
        ["verify", "entry"],
    ],
    ids=lambda command: f"{command[0]} {command[-1]}",
)
@pytest.mark.xdist_group("trust")
def test_a_foreign_pickle_runs_only_when_it_is_trusted(foreign, here, command):
    shutil.copytree(foreign, here, dirs_exist_ok=True)
    assert "--trust-code" in refusal(*command)
    assert not Path("marker").exists()
    if "a.zip" in command:
        pytest.importorskip("sb3_contrib")
    ran = run(*command, "--trust-code")
    assert (ran.code, Path("marker").exists()) == (2 * ("a.zip" in command), True), ran.err


@pytest.mark.xdist_group("trust")
def test_nor_does_it_run_by_any_other_way_in(foreign, here):
    shutil.copytree(foreign, here, dirs_exist_ok=True)
    shutil.copytree("run", "entry/runs/Stormy-v0-seed-1")
    about = json.loads(Path("entry/runs/Stormy-v0-seed-0/run.json").read_text())
    Path("entry/runs/Stormy-v0-seed-1/run.json").write_text(json.dumps(about | {"seed": 1}))
    assert "--trust-code" in refusal("web", "--agent", "a.policy")
    for call in (
        lambda: make_agent("a.policy", STORMY),
        lambda: train(lambda task: "a.policy", STORMY, out="laundered"),
        lambda: benchmark("mine:learn", "model-free-1M", out="entry", envs=[STORMY], seeds=2),
    ):
        with pytest.raises(InputError, match="trust_code=True"):
            call()
    assert not Path("marker").exists()


class RunningMean:
    def __init__(self):
        self.calls = 0

    def act(self, observations, masks):
        self.calls += 1
        return np.where(masks, np.sin(self.calls * np.arange(12)), -2).argmax(axis=1)


def test_an_own_policy_opens_unless_it_is_edited_and_each_chunk_starts_from_it_as_stored(here):
    entry = benchmark(lambda task: RunningMean(), "model-free-1M", out="entry", envs=[STORMY], seeds=1)
    verify("entry")
    file = Path("entry/policies", entry.runs[0].policy)
    (result,) = evaluate(file, STORMY, range(1_000_000, 1_002_000), chunk=1000).values()
    (alone,) = evaluate(RunningMean(), STORMY, range(1_001_000, 1_002_000)).values()
    assert result.scores[1000:].tolist() == alone.scores.tolist() == entry.runs[0].scores[1000:2000].tolist()
    if sys.platform != "win32":
        assert stat.S_IMODE((user_data_path("solitaire-gym") / "signing-key").stat().st_mode) == 0o600
    file.write_bytes(file.read_bytes().replace(b"calls", b"balls"))
    assert "--trust-code" in refusal("bench", *AGENT, file)
