"""What was written against the first release, and what it stored, must keep working. Nothing here may be remade."""

import csv
import json
import shlex
import shutil
from pathlib import Path

import pytest

from helpers import python, run, succeeds

HERE = Path(__file__).parent / "9561354"
pytestmark = pytest.mark.xdist_group("solver")


@pytest.fixture
def stored(here):
    """Records, two runs that were stopped halfway, a sweep, saved specs, results and the toy game of that time."""
    shutil.unpack_archive(HERE / "stored.tar.xz", here)
    return here


def test_a_program_that_uses_every_public_name_finds_the_same(stored):
    found, expected = json.loads(python((HERE / "program.py").read_text(), stored)), (HERE / "program.json").read_text()
    # `search` means the newest network, which is trained for the rules that the first one warned of.
    assert found == json.loads(expected) | {"warned": []}


@pytest.mark.parametrize("name", ["scoundrel", "stormy"])
def test_a_record_tells_the_same_story(stored, name):
    assert succeeds("replay", f"{name}.json") == (stored / f"{name}.txt").read_text()


@pytest.mark.parametrize(
    ("env_id", "agent"),
    [
        ("Stormy-v0", "td/model.npz"),
        ("Scoundrel-v0", "ppo/model.zip"),
        *(
            (env_id, agent)
            for env_id in ("Scoundrel-v0", "ScoundrelClassic-v0", "Stormy-v0")
            for agent in ("value", "search")
        ),
    ],
)
def test_a_model_plays_as_it_did(stored, env_id, agent):
    if agent.endswith(".zip"):
        pytest.importorskip("sb3_contrib")
        pytest.importorskip("numpy", "2")
    expected = json.loads((stored / "results.json").read_text())[f"{env_id} {agent}"]
    budget = ["--budget", 16] * (agent == "search")
    agent += "-v0" * (agent in ("value", "search"))
    (found,) = json.loads(succeeds("bench", "--env", env_id, "--agent", agent, "--deals", "0:20", "--json", *budget))
    assert found.keys() >= expected.keys()
    for key in ("wins", "ci95", "ceiling", "options"):
        assert found[key] == expected[key]
    # A CPU without fused multiply-add may change a rare move.
    assert found["mean_score"] == pytest.approx(expected["mean_score"], abs=0.5)


@pytest.mark.parametrize("folder", ["td", "ppo"])
def test_a_stopped_run_goes_on_from_its_checkpoint(stored, folder):
    if folder == "ppo":
        pytest.importorskip("sb3_contrib")
        pytest.importorskip("numpy", "2")
    about, before = (json.loads((stored / folder / name).read_text()) for name in ("run.json", "curve.json"))
    succeeds(*shlex.split(about["command"])[1:-1], folder, "--resume")
    points = json.loads((stored / folder / "curve.json").read_text())["points"]
    assert points[: len(before["points"])] == before["points"]
    assert before["points"][-1]["steps"] < about["steps"] <= points[-1]["steps"]


def test_a_sweep_keeps_every_cell(stored):
    pytest.importorskip("sb3_contrib")
    before = list(csv.DictReader((stored / "sweep" / "results.csv").read_text().splitlines()))
    assert "12 of 12 cells are done, and 0 are to run" in run("sweep", "sweep.toml", "--out", "sweep").err
    after = csv.DictReader((stored / "sweep" / "results.csv").read_text().splitlines())
    assert all(old.items() <= new.items() for old, new in zip(before, after, strict=True))
