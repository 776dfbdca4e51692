import csv
import json

import pytest

import solitaire_experiments
from helpers import ROOT, refusal, run, succeeds
from solitaire_experiments.sweeping.plan import read_plan

GRID = """
title = "A <b>small</b> sweep"
env = "Scoundrel-v0"
agent = ["random", "heuristic"]
deals = "0:40"
seed = [0, 1]
[options]
max_health = ["none", 20]
"""
FLAKY = """
import os, pathlib

def raises(observations, masks):
    if pathlib.Path("broken").exists():
        raise RuntimeError("=not | yet")
    return masks.argmax(axis=1)

def dies(observations, masks):
    os._exit(1)
"""


def sweep(here, text, *arguments):
    (here / "grid.toml").write_text(text)
    return run("sweep", "grid.toml", "--out", "out", *(arguments or ["--workers", 1]))


def rows(here):
    with (here / "out" / "results.csv").open() as file:
        return list(csv.DictReader(file))


def test_each_cell_is_a_row_with_benchs_figures(here):
    assert sweep(here, GRID).code == 0
    assert len(rows(here)) == 8
    row = next(
        row for row in rows(here) if (row["agent"], row["seed"], row["option.max_health"]) == ("random", "1", "20")
    )
    arguments = [
        "--env",
        "Scoundrel-v0",
        "--agent",
        "random",
        "--deals",
        "0:40",
        "--seed",
        1,
        "--option",
        "max_health=20",
    ]
    assert float(row["mean_score"]) == json.loads(succeeds("bench", *arguments, "--json"))[0]["mean_score"]
    assert (here / "out" / "report.md").read_text().startswith(r"# A \<b\>small\</b\> sweep")


def test_a_second_run_does_only_what_is_missing_and_other_settings_are_refused(here):
    sweep(here, GRID)
    first, *others = sorted((here / "out" / "cells").glob("*.json"))
    first.unlink()
    stamps = [path.stat().st_mtime_ns for path in others]
    assert "7 of 8 cells are done, and 1 are to run" in sweep(here, GRID).err
    assert first.exists()
    assert "they differ in seed" in sweep(here, GRID.replace("[0, 1]", "[0, 2]")).err
    assert "8 of 12 cells are done" in sweep(here, GRID.replace("[0, 1]", "[2, 0, 1]")).err
    assert [path.stat().st_mtime_ns for path in others] == stamps
    rates = [
        float(row["win_rate"]) for row in rows(here) if row["agent"] == "heuristic" and not row["option.max_health"]
    ]
    assert f"| heuristic | 0:40 | 3 | {sum(rates) / 3:.2%} " in (here / "out" / "report.md").read_text()


def test_a_failed_cell_stops_no_other_and_is_tried_again(here):
    (here / "flaky.py").write_text(FLAKY)
    (here / "broken").touch()
    text = 'env = "Stormy-v0"\nagent = ["flaky:raises", "random"]\ndeals = "0:5"'
    assert sweep(here, text).code == 1
    assert [row["status"] for row in rows(here)] == ["failed", "done"]
    assert r"=not \| yet" in (here / "out" / "report.md").read_text()
    (here / "broken").unlink()
    assert sweep(here, text).code == 0
    assert [row["status"] for row in rows(here)] == ["done", "done"]


@pytest.mark.slow
def test_a_cell_that_kills_its_process_stops_no_other(here):
    (here / "flaky.py").write_text(FLAKY)
    ran = sweep(here, 'env = "Stormy-v0"\nagent = ["flaky:dies", "random"]\ndeals = "0:5"', "--workers", 2)
    assert (ran.code, [row["status"] for row in rows(here)]) == (1, ["failed", "done"])


def test_habits_are_counted_for_stormy(here):
    (here / "idle.py").write_text("def discard(observations, masks):\n    return [4] * len(masks)")
    sweep(
        here,
        'env = "Stormy-v0"\nagent = "idle:discard"\ndeals = "0:5"\nhabits = true\noptions = { wake_at = 0 }',
    )
    (row,) = rows(here)
    assert [float(row[name]) for name in ("mean_rounds", "mean_overflows", "share_with_chosen_discards")] == [
        11,
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed =", "seeds =", "Did you mean 'seed'"),
        ("heuristic", "heuristik", "Did you mean 'heuristic'"),
        ("20]", "5]", "above max_health"),
        ("max_health", "wake_at", "Unknown Scoundrel option"),
        ("0:40", "40:0", "empty"),
        ("[0, 1]", "[]", "seed is an empty list"),
        ("[0, 1]", str(list(range(3000))), "limit is 10,000"),
        ("[0, 1]", "[0, 1", "line 7"),
        ('"random"', '"td"', "needs steps"),
        ('"random"', '"gone.npz"', "no model file"),
        ("title", "version = 2\ntitle", "version 2"),
        ("title", 'version = "1"\ntitle', "version must be a whole number"),
        ("title", "budget = 5\ntitle", "applies to none"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_before_any_work(here, old, new, message):
    (here / "grid.toml").write_text(GRID.replace(old, new))
    assert message in refusal("sweep", "grid.toml", "--out", "out")
    assert not (here / "out").exists()


@pytest.mark.parametrize("path", sorted((ROOT / "experiments").glob("*.toml")), ids=lambda path: path.name)
def test_the_projects_own_sweep_files_are_sound(path):
    if "torch-ppo" in path.read_text():
        pytest.importorskip("torch")
    assert len(read_plan(path).cells) > 1


def test_a_cell_from_older_weights_is_kept_and_says_so(here):
    (here / "grid.toml").write_text('env = "Scoundrel-v0"\nagent = "value"\ndeals = "0:4"')
    succeeds("sweep", "grid.toml", "--out", "out", "--workers", 1)
    (cell,) = (here / "out" / "cells").glob("*.json")
    content = json.loads(cell.read_text())
    del content["result"]["agent_id"]  # As the first release wrote it.
    cell.write_text(json.dumps(content))
    succeeds("sweep", "grid.toml", "--out", "out", "--workers", 1)
    assert json.loads(cell.read_text()) == content
    assert "Played by value-v0, with other weights than today's value-v2" in (here / "out" / "report.md").read_text()


@pytest.mark.slow
def test_the_leaderboard_pairs_search_with_value(here):
    pytest.importorskip("matplotlib")
    for name, agent in {"baselines": "value", "search": "search"}.items():
        budget = "budget = 2" * (agent == "search")
        (here / f"{name}.toml").write_text(f'env = "Stormy-v0"\nagent = "{agent}"\ndeals = "0:4"\n{budget}')
    succeeds("leaderboard", "--sweeps", ".", "--workers", 1)
    page = (here / "docs" / "leaderboard.md").read_text()
    assert "Paired on `0:4`, `search` less `value` is" in page


@pytest.mark.slow
def test_the_leaderboard_is_what_the_shipped_data_gives(here):
    assert succeeds("leaderboard") in (ROOT / "README.md").read_text()
    assert (here / "docs" / "leaderboard.md").read_text() == (ROOT / "docs" / "results" / "leaderboard.md").read_text()


def test_a_grids_tables_add_to_those_at_the_top(here):
    tables = "[options]\nstart_health = 10\n[train]\nsteps = 9\ntd_lambda = 0.1\n"
    grid = "[[grid]]\n[grid.options]\nmax_health = 30\n[grid.train]\ntd_lambda = 0.2"
    (here / "grid.toml").write_text(f'env = "Scoundrel-v0"\nagent = "td"\n{tables}[[grid]]\n{grid}')
    cells = [cell.settings for cell in read_plan(here / "grid.toml").cells]
    found = [
        (*map(cell["options"].get, ("start_health", "max_health")), *map(cell["train"].get, ("steps", "td_lambda")))
        for cell in cells
    ]
    assert found == [(10, None, 9, 0.1), (10, 30, 9, 0.2)]


@pytest.mark.slow
def test_a_learners_own_choice_of_observation_needs_no_caveat(here):
    body = "task.make_envs(1, observation='one_hot')\n    return lambda observations, masks: masks.argmax(axis=1)"
    (here / "mine.py").write_text(f"def learn(task):\n    {body}")
    train = "[train]\nsteps = 9\neval_deals = 2"
    sweep(here, f'env = "Scoundrel-v0"\nagent = "./mine.py:learn"\ndeals = "0:2"\n{train}')
    assert [(row["status"], row["caveat"]) for row in rows(here)] == [("done", "")]


@pytest.mark.slow
def test_a_folder_that_left_the_epochs_to_alphazero_takes_another_seed(here):
    pytest.importorskip("torch")
    settings = "steps = 4096\neval_deals = 2\nevaluations = 1\nfinal_simulations = 2"
    grid = f'env = "Scoundrel-v0"\nagent = "alphazero"\ndeals = "0:2"\nseed = 1\n[train]\n{settings}'
    (here / "sweep.toml").write_text(grid)
    (cell,) = read_plan(here / "sweep.toml").cells
    stored = cell.settings | {"seed": 0, "train": cell.settings["train"] | {"epochs": None}}
    (here / "out").mkdir()
    (here / "out" / "sweep.json").write_text(
        json.dumps({"format": "solitaire-gym-sweep", "version": 1, "cells": {"0" * 16: stored}})
    )
    (row,) = solitaire_experiments.sweep("sweep.toml", "out")
    assert (row["status"], row["error"]) == ("done", None)
