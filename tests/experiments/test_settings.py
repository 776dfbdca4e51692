"""A learner's settings: dataclasses, defaults by game, and how a sweep reads them."""

import json
import re
import shutil
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Literal
from unittest import mock

import pytest

from helpers import CLASSIC, ROOT, SCOUNDREL, STORMY, refusal, run, succeeds
from solitaire_app.cli.common import read_assignments
from solitaire_core import InputError
from solitaire_core.registry import find_variant
from solitaire_experiments import benchmark, sweep, train
from solitaire_experiments.sweeping.plan import read_plan
from solitaire_experiments.training.learners import LEARNERS, find_learner

DEFAULTS = {"Stormy-v0": {"rate": 2}, "Scoundrel": {"rate": 3, "config.n_step": 4}, "ScoundrelClassic-v0": {"rate": 5}}
MINE = """
from dataclasses import dataclass

@dataclass
class Config:
    n_step: int = 3
    hidden: tuple[int, ...] = (128, 64)

def learn(task, config: Config = Config(), sizes: list[int] | None = None, rate=1):
    print(f"got {config} {sizes} {rate}")
    task.count_moves(task.budget)
    return lambda observations, masks: (masks * (config.n_step + masks.cumsum(axis=1))).argmax(axis=1)

def anything(task, **overrides):
    return learn(task, Config(**overrides))

def wrong(task):
    import numpy
    task.count_moves(1)
    return helper(numpy.zeros(3))

def helper(values):
    return values.reshape(1, 3).mean(axis=7)

def policy(observations, masks):
    return helper(observations[0, :3])
"""


@dataclass(frozen=True)
class Optimizer:
    rate: float = 0.1


@dataclass(frozen=True)
class Config:
    n_step: int = 3
    widths: tuple[int, ...] = (128, 64)
    optimizer: Optimizer = field(default_factory=Optimizer)


def learn(task, config: Config = Config(), rate=1):
    raise NotImplementedError


def arguments(env_id, given, function=learn):
    learner, variant = find_learner(function), find_variant(env_id)
    return learner.settings.resolve(variant, learner.defaults(variant), given).arguments


@pytest.mark.parametrize(
    ("env_id", "given", "config", "rate"),
    [
        (STORMY, {}, Config(), 2),
        (SCOUNDREL, {}, Config(4), 3),
        (CLASSIC, {}, Config(4), 5),
        (STORMY, {"config.widths": [8], "config.optimizer.rate": 1}, Config(3, (8,), Optimizer(1)), 2),
        (STORMY, {"config": {"n_step": 1}}, Config(1), 2),
        (SCOUNDREL, {"config.widths": [8], "config": Config(9)}, Config(9, (8,)), 3),
        (STORMY, {"Stormy-v0.rate": 7, "rate": 6, "Scoundrel-v0.config.n_step": 1}, Config(), 7),
        (SCOUNDREL, {"Stormy-v0.rate": 7, "rate": 6, "Scoundrel-v0.config.n_step": 1}, Config(1), 6),
    ],
)
def test_settings_come_from_the_signature_then_the_defaults_by_game_then_the_user(env_id, given, config, rate):
    assert arguments(env_id, given) == {"config": config, "rate": rate}


def test_a_choice_may_be_named_like_a_value():
    kinds = Enum("Kinds", ["SOME", "NONE"])

    def choose(task, a: Literal["gru", "none"], b: Literal["1", "2"], c: Literal["none", None], d=kinds.SOME):
        raise NotImplementedError

    given = read_assignments("--set", ["a=none", "b=2", "c=none", "d=NONE"])
    assert arguments(CLASSIC, given, choose) == {"a": "none", "b": "2", "c": None, "d": kinds.NONE}


def test_a_partials_keywords_hold_against_the_defaults():
    assert arguments(STORMY, {}, partial(learn, rate=9))["rate"] == 9


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"config.nstep": 1}, "Did you mean 'config.n_step'"),
        ({"Stromy-v0.rate": 1}, "Did you mean 'Stormy-v0'"),
        ({"Scoundrel-v0.rat": 1}, "Did you mean 'rate'"),
        ({"config": 3}, "set its fields"),
        ({"config.n_step": "three"}, "must be a number"),
    ],
)
def test_a_wrong_setting_is_named(given, message):
    with pytest.raises(InputError, match=message):
        arguments(STORMY, given)


@pytest.mark.parametrize("name", LEARNERS)
def test_an_unchanged_copy_of_a_baseline_is_that_baseline(here, name):
    if name != "td":
        pytest.importorskip("torch")
    shutil.copy(next((ROOT / "agents").rglob(f"{name.replace('-', '_')}.py")), "mine.py")
    for env_id in (SCOUNDREL, STORMY):
        assert arguments(env_id, {}, "./mine.py:learn") == arguments(env_id, {}, name)


def test_a_field_is_set_on_the_command_line_and_stored_as_data(here):
    Path("mine.py").write_text(MINE)
    command = ["train", "--algo", "mine:learn", "--env", STORMY, "--set", "eval_deals=2", "--out", "run"]
    with mock.patch("joblib.cpu_count", return_value=512):
        assert "got Config(n_step=1, hidden=(128, 64))" in run(*command, "--set", "config.n_step=1").err
    settings = json.loads(Path("run/run.json").read_text())["settings"]
    assert (settings["config.n_step"], settings["config.hidden"]) == (1, [128, 64])


@pytest.mark.parametrize(
    ("learner", "line", "name", "values"),
    [
        ("learn", '"config.n_step" = [1, 3]', "config.n_step", [1, 3]),
        ("learn", "config.n_step = [1, 3]", "config.n_step", [1, 3]),
        ("learn", "config.hidden = [8, 4]", "config.hidden", [[8, 4]]),
        ("learn", "config.hidden = [[8, 4], [2]]", "config.hidden", [[8, 4], [2]]),
        ("learn", "sizes = [8, 4]", "sizes", [[8, 4]]),
        ("learn", "Stormy-v0.rate = [8, 4]", "rate", [8, 4]),
        ("anything", "n_step = [1, 3]", "n_step", [1, 3]),
    ],
)
def test_a_sweep_tells_choices_from_a_tuple_by_the_settings_type(here, learner, line, name, values):
    Path("mine.py").write_text(MINE)
    Path("grid.toml").write_text(f'env = "Stormy-v0"\nagent = "mine:{learner}"\n[train]\nsteps = 9\n{line}')
    assert [cell.settings["train"][name] for cell in read_plan(Path("grid.toml")).cells] == values


@pytest.mark.slow
def test_a_sweeps_best_cell_is_marked_and_its_command_makes_a_labelled_entry(here):
    pytest.importorskip("matplotlib")
    Path("mine.py").write_text(MINE)
    table = "[train]\nsteps = 9\neval_deals = 2\nconfig.n_step = [-99, 3]"
    Path("grid.toml").write_text(f'env = "Stormy-v0"\nagent = "mine:learn"\ndeals = "0:50"\nseed = [0, 1]\n{table}')
    rows = sweep("grid.toml", "out", workers=2)
    best = max(rows, key=lambda row: (row["win_rate"], row["mean_score"]))["train.config.n_step"]
    report = Path("out/report.md").read_text()
    assert re.search(rf"config\.n\\_step={best} .*\*\*best\*\*", report)
    (command,) = re.findall("^    solitaire-gym (.*)", report, re.MULTILINE)
    assert f"--track model-free-1M --set config.n_step={best} --out" in command
    assert "3-step (partial)" in succeeds(*command.split(), "--seeds", 1, "--env", STORMY, "--name", "3-step")


@pytest.mark.slow
def test_entries_of_one_learner_are_told_apart_by_their_settings(here):
    Path("mine.py").write_text(MINE)
    one, other = (
        benchmark("mine:learn", "model-free-1M", out=f"{n}", envs=[STORMY], seeds=1, settings={"Stormy-v0.rate": n})
        for n in (2, 3)
    )
    assert list(one.labelled([other])) == ["mine, rate=2", "mine, rate=3"]
    assert (one.settings["Stormy-v0"]["rate"], one.settings["Scoundrel-v0"]["rate"]) == (2, 1)
    assert one.curves()[-1]["regret"] > 0
    for metric in ("mean_score", "regret"):
        (line, _) = one.plot(beside=[other], metric=metric, x="cpu_seconds").axes[0].lines[:2]
        assert tuple(line.get_xydata()[-1]) == (one.curves()[-1]["cpu_seconds"], one.curves()[-1][metric])


@pytest.mark.parametrize("command", ["train", "sweep", "bench"])
def test_a_mistake_in_the_users_code_is_shown_with_its_own_lines(here, command):
    Path("mine.py").write_text(MINE)
    Path("grid.toml").write_text('env = "Stormy-v0"\nagent = "mine:wrong"\ntrain.steps = 9')
    more = {
        "train": ["--algo", "mine:wrong", "--env", STORMY, "--out", "out"],
        "sweep": ["grid.toml", "--out", "out"],
        "bench": ["--agent", "mine:policy", "--env", STORMY],
    }
    printed = run(command, *more[command]).err
    trace = printed[printed.index("Traceback") :]
    assert re.match(r'Traceback.*\n  File ".*mine\.py", line \d+, in (wrong|policy)\n    return helper', trace)
    assert "out of bounds for array of dimension 2 (mine.py, line 23)" in printed
    if command != "bench":
        assert next(here.glob("out/**/traceback.txt")).read_text() in printed


def test_no_command_drops_a_repeated_option():
    assert "--deals is given 2 times" in refusal("bench", "--env", STORMY, "--deals", "0:1", "--deals=0:2")
    assert "use probe" in refusal("review", "--env", STORMY, "--agent", "random", "--agent", "heuristic")


def test_a_fork_finds_the_fields_of_its_observation_on_a_model_free_track(here):
    def fork(task):  # This file's DEFAULTS are for its other learners.
        width = task.make_envs(1, observation="one_hot").single_observation_space.shape[0]
        assert "cards" in task.slices and max(each.stop for each in task.slices.values()) == width
        return lambda observations, masks: masks.argmax(axis=1)

    assert train(fork, SCOUNDREL, track="model-free-1M", out="run", settings={"eval_deals": 2}).curve
