"""What release d4d150f stored must keep opening. Nothing here may be remade."""

import csv
import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from helpers import run, succeeds
from solitaire_app.web.api import Api
from solitaire_experiments import evaluate, export_positions

HERE = Path(__file__).parent / "d4d150f"
pytestmark = pytest.mark.xdist_group("solver")


@pytest.fixture
def stored(here):
    """An evaluation and a run that were stopped halfway, a sweep, the app's games, an export, and the toy game."""
    shutil.unpack_archive(HERE / "stored.tar.xz", here)
    return here


def test_a_stopped_evaluation_goes_on(stored, monkeypatch):
    monkeypatch.syspath_prepend(stored)
    import mine

    agents = {"heuristic": "heuristic", "named": "mine:act"}
    agents |= {"function": mine.act, "words": mine.words}
    for _ in range(2):
        results = evaluate(agents, "Scoundrel-v0", range(20), checkpoint="evaluation")
        scores = {name: result.scores.tolist() for name, result in results.items()}
        assert scores.items() < json.loads((stored / "evaluation.json").read_text()).items()
        assert [len(turns) for turns in results["words"].transcripts] == results["words"].steps.tolist()


def test_a_stopped_run_goes_on_from_its_checkpoint(stored):
    about, before = (json.loads((stored / "td" / name).read_text()) for name in ("run.json", "curve.json"))
    succeeds(*shlex.split(about["command"])[1:-1], "td", "--resume")
    points = json.loads((stored / "td" / "curve.json").read_text())["points"]
    assert points[: len(before["points"])] == before["points"]
    assert before["points"][-1]["steps"] < about["steps"] <= points[-1]["steps"]


def test_a_sweep_keeps_every_cell(stored):
    before = list(csv.DictReader((stored / "sweep" / "results.csv").read_text().splitlines()))
    assert "15 of 15 cells are done, and 0 are to run" in run("sweep", "sweep.toml", "--out", "sweep").err
    after = csv.DictReader((stored / "sweep" / "results.csv").read_text().splitlines())
    assert all(old.items() <= new.items() for old, new in zip(before, after, strict=True))


def test_the_apps_games_open_and_a_real_tables_record_tells_the_same_story(stored):
    api, expected = Api(stored / "games", ["Scoundrel-v0", "Stormy-v0"], []), (stored / "games.json").read_text()
    assert {game["id"]: [game["status"], game["mode"]] for game in api.games()["games"]} == json.loads(expected)
    assert sorted(api.show(game_id)["moves"] for game_id in json.loads(expected))[0] == 1
    assert succeeds("replay", "table.json") == (stored / "table.txt").read_text()


def test_an_export_may_be_written_again_and_keeps_its_arrays(stored):
    with np.load(stored / "positions.npz") as file:
        before = {name: file[name] for name in file.keys() - {"about"}}
    export_positions("positions.npz", "heuristic", "Stormy-v0", range(2))
    with np.load(stored / "positions.npz") as after:
        for name, array in before.items():
            np.testing.assert_allclose(after[name], array, atol=0.1 * (name == "action_values"))
