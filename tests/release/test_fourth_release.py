"""What release 7984f6d stored must keep opening. Nothing here may be remade."""

import csv
import json
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import bust_kit
from helpers import run
from solitaire_agents.kit import register_kit
from solitaire_app.web.api import Api
from solitaire_experiments import benchmark, evaluate, load_entry, sweep, verify

pytestmark = pytest.mark.xdist_group("releases")
ITS_PYTHON = sys.version_info[:2] == (3, 11)
RUNS_ITS_PICKLES = ITS_PYTHON and np.__version__ >= "2"


@pytest.fixture
def expected(here):
    """Stopped and finished runs, a sweep, a half-done entry, a half-done evaluation and the app's games."""
    shutil.unpack_archive(Path(__file__).parent / "7984f6d" / "stored.tar.xz", here)
    return json.loads((here / "expected.json").read_text())


@pytest.mark.parametrize("model", ["ppo/model.zip", "gru-ppo/model.onnx"])
def test_a_model_plays_as_it_did(expected, model):
    pytest.importorskip("torch")
    file = f"finished/{model}"
    found = evaluate(file, "Stormy-v0", range(20), trust_code=True)[file].scores
    assert np.sum(found != expected["models"][file]) <= 1  # Another CPU may round a rare move differently.


@pytest.mark.parametrize(
    "name",
    [
        "mine",
        "td",
        "ppo",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("torch-ppo", "pqn", "gru-ppo", "alphazero")),
    ],
)
def test_a_stopped_run_goes_on_with_its_curve_metrics_and_settings(expected, name):
    if name not in ("mine", "td"):
        pytest.importorskip("torch")
    register_kit(bust_kit.KIT)
    folder = Path("stopped", name)
    about, before = (json.loads((folder / file).read_text()) for file in ("run.json", "curve.json"))
    metrics = (folder / "metrics.csv").read_text()
    ran = run(*shlex.split(about["command"])[1:-1], folder, "--trust-code")
    if not RUNS_ITS_PICKLES and ran.code:
        assert "Python 3.11" in ran.err or "numpy" in ran.err
        return
    assert (ran.code, "goes on from" in ran.err) == (0, True), ran.err
    points = json.loads((folder / "curve.json").read_text())["points"]
    assert points[: len(before["points"])] == before["points"]
    assert before["points"][-1]["steps"] < points[-1]["steps"] == 640
    assert (folder / "metrics.csv").read_text().startswith(metrics)
    settings = json.loads((folder / "run.json").read_text())["settings"]
    assert all(settings[key] == value for key, value in about["settings"].items() if key != "config")  # once a repr


def test_a_sweep_keeps_every_cell(expected):
    if not ITS_PYTHON:  # The digest of its policy covers bytecode.
        with pytest.raises(ValueError, match="set its attribute digest"):
            sweep("sweep.toml", "sweep")
        return
    before = list(csv.DictReader(Path("sweep/results.csv").read_text().splitlines()))
    stamps = {file: file.stat().st_mtime_ns for file in Path("sweep/cells").glob("*.json")}
    rows = sweep("sweep.toml", "sweep")
    assert [row["mean_score"] for row in rows] == expected["sweep"]
    assert [row["cell"] for row in rows] == [row["cell"] for row in before]
    assert stamps == {file: file.stat().st_mtime_ns for file in Path("sweep/cells").glob("*.json")}


def test_an_entry_opens_and_goes_on(expected):
    assert load_entry("entry").win_rates == expected["entry"]
    if RUNS_ITS_PICKLES:
        entry = benchmark("mine:learn", "model-free-1M", out="entry", envs=["Stormy-v0"], seeds=2, trust_code=True)
        assert entry.win_rates == {"Stormy-v0": 2 * expected["entry"]["Stormy-v0"]}
        assert len(verify("entry", trust_code=True)) == 2


@pytest.mark.parametrize(
    ("name", "agent"), [("heuristic", "heuristic"), ("named", "mine:act"), ("onnx", "finished/gru-ppo/model.onnx")]
)
def test_an_evaluation_goes_on(expected, name, agent):
    if name == "onnx":
        pytest.importorskip("onnxruntime")
    if name == "named" and not ITS_PYTHON:  # A digest covers bytecode.
        with pytest.raises(ValueError, match="set its attribute digest"):
            evaluate({name: agent}, "Stormy-v0", range(40), checkpoint="evaluation")
        return
    found = evaluate({name: agent}, "Stormy-v0", range(40), checkpoint="evaluation")[name].scores
    assert np.sum(found != expected["evaluation"][name]) <= (name == "onnx")


def test_the_apps_games_and_attempts_open(expected):
    listed = Api(Path("games"), ["Scoundrel-v0", "Stormy-v0"], []).games()
    assert {game["id"]: game["status"] for game in listed["games"]} == expected["games"]
    assert "1 lost, 0 aided, 1 unfinished" in listed["results"][0][1]
