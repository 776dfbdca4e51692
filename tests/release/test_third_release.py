"""What release 5b40ba8 stored must keep opening. Nothing here may be remade."""

import csv
import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import bust_kit
from helpers import refusal, run, succeeds
from solitaire_agents.kit import register_kit
from solitaire_agents.model_files.npz import load_model
from solitaire_app.web.api import Api
from solitaire_experiments import benchmark, evaluate, load_entry, train, verify

pytestmark = pytest.mark.xdist_group("solver")
ITS_PYTHON = sys.version_info[:2] == (3, 11)


@pytest.fixture
def expected(here, monkeypatch):
    """Policies, an entry, stopped runs, a sweep, an evaluation and the app's games."""
    shutil.unpack_archive(Path(__file__).parent / "5b40ba8" / "stored.tar.xz", here)
    return json.loads((here / "expected.json").read_text())


@pytest.mark.parametrize("name", ["heuristic", "network", "torch-ppo", "pqn", "gru-ppo", "alphazero"])
def test_a_policy_plays_as_it_did_once_it_is_trusted(expected, name):
    if name not in ("heuristic", "network"):
        pytest.importorskip("torch")
    env_id, scores = expected["policies"][name]
    command = ["bench", "--env", env_id, "--agent", file := f"policies/{name}.policy"]
    assert "--trust-code" in refusal(*command)
    if not ITS_PYTHON:
        assert "holds code for Python 3.11" in refusal(*command, "--trust-code")
    elif np.__version__ >= "2":
        found = evaluate(file, env_id, range(20), trust_code=True)[file].scores
        assert np.sum(found != scores) <= 1  # Another CPU may round a rare move differently.


def test_an_entry_opens_verifies_and_grows_on_its_own_track_version(expected):
    assert load_entry("entry").win_rates == expected["entry"]
    entry = benchmark("mine:learn", "model-free-1M", out="entry", envs=["Scoundrel-v0"], seeds=3)
    assert (len(entry.runs), entry.terms.version) == (3, 1)
    assert json.loads(Path("entry/runs/Scoundrel-v0-seed-2/curve.json").read_text())["deals"] == "0:10000"
    assert "--trust-code" in refusal("verify", "entry")
    if ITS_PYTHON and np.__version__ >= "2":
        assert len(verify("entry", trust_code=True)) == 3


@pytest.mark.parametrize("folder", ["td", "ppo"])
def test_a_stopped_run_goes_on_from_its_checkpoint(expected, folder):
    about, before = (json.loads(Path(folder, name).read_text()) for name in ("run.json", "curve.json"))
    command = [*shlex.split(about["command"])[1:-1], folder, "--resume"]
    if folder == "ppo":
        pytest.importorskip("sb3_contrib")
        assert "--trust-code" in refusal(*command)
    register_kit(bust_kit.KIT)
    succeeds(*command, "--trust-code")
    after = json.loads(Path(folder, "curve.json").read_text())
    assert (after["points"][: len(before["points"])], after["deals"]) == (before["points"], "0:10000")
    assert after["points"][-1]["steps"] == about["steps"]
    if folder == "td":
        np.testing.assert_allclose(
            load_model(Path("td/model.npz")).network.last[:-1, 0], expected["td_last_layer"], atol=0.01
        )


def test_a_run_that_lost_its_checkpoint_keeps_its_model(expected):
    Path("td/checkpoint.npz").unlink()
    command = shlex.split(json.loads(Path("td/run.json").read_text())["command"])[1:-1]
    register_kit(bust_kit.KIT)
    assert "would overwrite model.npz" in refusal(*command, "td", "--resume")


def test_a_finished_run_is_returned_as_it_is(expected):
    about, before = json.loads(Path("own/run.json").read_text()), Path("own/model.policy").read_bytes()
    found = train(
        about["algo"], about["env"], about["steps"], about["seed"], out="own", settings=about["settings"], resume=True
    )
    assert found.model.read_bytes() == before


def test_a_sweep_keeps_its_cells_and_its_dev(expected):
    pytest.importorskip("sb3_contrib")
    kept = {file: file.read_bytes() for file in Path("sweep/cells").iterdir()}
    assert "7 of 10 cells are done" in run("sweep", "sweep.toml", "--out", "sweep", "--workers", 1).err
    assert all(file.read_bytes() == content for file, content in kept.items())
    rows = list(csv.DictReader(Path("sweep/results.csv").read_text().splitlines()))
    assert {row["status"] for row in rows} == {"done"}
    assert {float(row["mean_score"]) for row in rows if row["agent"] == "mine:act"} == {expected["evaluation"]["named"]}


def test_an_evaluation_goes_on_with_the_dev_that_it_began_with(expected):
    agents = {"heuristic": "heuristic"} | ({"named": "mine:act"} if ITS_PYTHON else {})  # A digest covers bytecode.
    for _ in range(2):
        results = evaluate(agents, "Scoundrel-v0", checkpoint="evaluation")
        assert {name: each.mean_score for name, each in results.items()}.items() <= expected["evaluation"].items()


def test_the_apps_games_and_attempts_open(expected):
    listed = Api(Path("games"), ["Scoundrel-v0", "Stormy-v0"], []).games()
    assert {game["id"]: game["status"] for game in listed["games"]} == expected["games"]
    ((rules, unaided),) = listed["results"]
    assert rules == "Scoundrel"
    assert unaided.startswith("2 of 5: 40% to 80%") and "1 lost, 1 aided, 1 unfinished" in unaided
