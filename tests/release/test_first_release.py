"""What the first release stored must keep opening. Nothing here may be remade."""

import csv
import json
import shlex
import shutil
from pathlib import Path

import pytest

from helpers import run, succeeds

HERE = Path(__file__).parent / "9561354"
pytestmark = pytest.mark.xdist_group("solver")


@pytest.fixture
def stored(here):
    """Records, two runs that were stopped halfway, a sweep, saved specs, results and the toy game of that time."""
    shutil.unpack_archive(HERE / "stored.tar.xz", here)
    return here


@pytest.mark.parametrize("name", ["scoundrel", "stormy"])
def test_a_record_tells_the_same_story(stored, name):
    assert succeeds("replay", f"{name}.json") == (stored / f"{name}.txt").read_text()


@pytest.mark.parametrize(("env_id", "agent"), [("Stormy-v0", "td/model.npz"), ("Scoundrel-v0", "ppo/model.zip")])
def test_a_model_plays_as_it_did(stored, env_id, agent):
    if agent.endswith(".zip"):
        pytest.importorskip("sb3_contrib")
        pytest.importorskip("numpy", "2")
    expected = json.loads((stored / "results.json").read_text())[f"{env_id} {agent}"]
    (found,) = json.loads(
        succeeds("bench", "--env", env_id, "--agent", agent, "--deals", "0:20", "--json", "--trust-code")
    )
    assert found.keys() >= expected.keys()
    for key in ("wins", "ci95", "options"):
        assert found[key] == expected[key]
    # A CPU without fused multiply-add may change a rare move.
    assert found["mean_score"] == pytest.approx(expected["mean_score"], abs=0.5)


@pytest.mark.parametrize("folder", ["td", "ppo"])
def test_a_stopped_run_goes_on_from_its_checkpoint(stored, folder):
    if folder == "ppo":
        pytest.importorskip("sb3_contrib")
        pytest.importorskip("numpy", "2")
    about, before = (json.loads((stored / folder / name).read_text()) for name in ("run.json", "curve.json"))
    succeeds(*shlex.split(about["command"])[1:-1], folder, "--resume", "--trust-code")
    points = json.loads((stored / folder / "curve.json").read_text())["points"]
    assert points[: len(before["points"])] == before["points"]
    assert before["points"][-1]["steps"] < about["steps"] <= points[-1]["steps"]


def test_a_sweep_keeps_every_cell(stored):
    pytest.importorskip("sb3_contrib")
    before = list(csv.DictReader((stored / "sweep" / "results.csv").read_text().splitlines()))
    assert "12 of 12 cells are done, and 0 are to run" in run("sweep", "sweep.toml", "--out", "sweep").err
    after = csv.DictReader((stored / "sweep" / "results.csv").read_text().splitlines())
    assert all(old.items() <= new.items() for old, new in zip(before, after, strict=True))
