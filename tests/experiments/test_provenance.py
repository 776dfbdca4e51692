"""A run is what its record says: stored work is reused only for the very same experiment."""

import importlib
import json
import os
import random
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from helpers import COMMAND, SCOUNDREL, STORMY, python, refusal, run, succeeds
from solitaire_core import InputError, load_game
from solitaire_experiments import benchmark, evaluate, load_entry, sweep, train, verify
from solitaire_experiments.sweeping.folder import plan_in
from solitaire_experiments.sweeping.plan import read_plan

QUICK = {"evaluations": 1, "eval_deals": 2}
SMALL_TD = "steps = 200, evaluations = 1, eval_deals = 2, width = 64, positions_per_round = 64, batch_size = 64"
ONE = {"envs": [STORMY], "seeds": 1, "steps": 10}
FIRST = "lambda observations, masks: masks.argmax(axis=1)"


def first(observations, masks):
    return masks.argmax(axis=1)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def record(folder):
    return json.loads(Path(folder, "run.json").read_text())


def again(learner, **more):
    return train(learner, STORMY, 10, out="run", resume=True, **{"settings": QUICK} | more)


TABLE = f"""
import os
TABLE = []

def learn(task):
    TABLE.append(task.seed)
    (task.folder / "seen.txt").write_text(f"{{TABLE}} {{os.getpid()}}")
    return {FIRST}
"""


def test_each_run_of_a_plan_has_a_new_process_and_a_fresh_table(here):
    write("mine.py", TABLE)
    again("mine:learn")
    with pytest.raises(InputError, match="TABLE holds what an earlier run"):
        benchmark(sys.modules["mine"].learn, "open", out="entry", **ONE)
    benchmark("mine:learn", "open", out="entry", **ONE | {"seeds": 2})
    tables, processes = zip(*(file.read_text().split() for file in sorted(here.glob("entry/**/seen.txt"))), strict=True)
    assert tables == ("[0]", "[1]")
    assert len({*processes, str(os.getpid())}) == 3


def make(name):
    def learn(task):
        return lambda observations, masks: masks.argmax(axis=1) if name == "a" else masks.cumsum(axis=1).argmax(axis=1)

    return learn


def linear(rate):
    return lambda progress: rate * progress


class Plain:
    def __init__(self, rate):
        self.rate = rate


def with_setting(task, schedule=None):
    return first


def test_a_closure_is_known_by_what_it_has_captured(here):
    assert again(make("a")) == again(make("a"))
    with pytest.raises(InputError, match="it differs in name"):
        again(make("b"))


@pytest.mark.slow
def test_so_it_is_in_an_entry(here):
    assert benchmark(make("a"), "open", out="entry", **ONE).runs
    assert benchmark(make("a"), "open", out="entry", **ONE).runs
    with pytest.raises(InputError, match="it differs in name"):
        benchmark(make("b"), "open", out="entry", **ONE)


@pytest.mark.parametrize("kind", [linear, Plain, lambda rate: np.full(500, rate), lambda rate: {"a": [Plain(rate)]}])
def test_a_setting_is_known_by_its_value_and_not_by_its_name_or_address(here, kind):
    assert again(with_setting, settings=QUICK | {"schedule": kind(1e-3)}) == again(
        with_setting, settings=QUICK | {"schedule": kind(1e-3)}
    )
    assert " at 0x" not in Path("run/run.json").read_text()
    assert record("run")["command"] is None
    with pytest.raises(InputError, match="schedule is"):
        again(with_setting, settings=QUICK | {"schedule": kind(1e-1)})


def test_a_librarys_object_is_known_by_its_values_too(here):
    torch = pytest.importorskip("torch")
    again(with_setting, settings=QUICK | {"schedule": torch.nn.LeakyReLU(0.1)})
    with pytest.raises(InputError, match="schedule is LeakyReLU"):
        again(with_setting, settings=QUICK | {"schedule": torch.nn.LeakyReLU(0.2)})


@pytest.mark.xdist_group("training")
def test_no_settings_do_not_mean_those_of_the_run_before(here):
    small = QUICK | {"width": 64, "positions_per_round": 64, "batch_size": 64}
    again("td", settings=small | {"learning_rate": 0.5})
    with pytest.raises(InputError, match=r"learning_rate is 0\.5 there, not 0\.005"):
        again("td", settings=small)


def test_a_grid_that_is_added_has_the_defaults_and_not_its_neighbours_settings(here):
    top = f'env = "Stormy-v0"\nagent = "td"\ndeals = "0:2"\ntrain = {{ {SMALL_TD} }}\n'
    write("grid.toml", top + "[[grid]]\ntrain.learning_rate = [0.5]\n")
    (cell,) = read_plan(Path("grid.toml")).cells
    write(
        "out/sweep.json",
        json.dumps({"format": "solitaire-gym-sweep", "version": 1, "cells": {cell.key: cell.settings}}),
    )
    write(f"out/{cell.result}", "")
    write("grid.toml", Path("grid.toml").read_text() + "[[grid]]\ntrain.td_lambda = [0.7, 0.2]\n")
    planned = [each.settings["train"] for each in plan_in(here / "out", read_plan(Path("grid.toml"))).cells]
    assert [(each["learning_rate"], each["td_lambda"]) for each in planned] == [(0.5, 0.7), (0.005, 0.7), (0.005, 0.2)]


CHOOSES = f"""
def learn(task):
    task.make_envs(1, observation="one_hot" if "one_hot" in task.observations else None)
    return {FIRST}

def insists(task):
    task.make_envs(1, observation="one_hot")
"""


@pytest.mark.parametrize(("named", "used"), [(None, "one_hot"), ("full", "full"), ("with_rules", "with_rules")])
def test_an_observation_that_is_named_is_used_or_refused(here, named, used):
    write("mine.py", CHOOSES)
    model = again("mine:learn", observation=named).model
    assert record("run")["observation"] == evaluate(model, STORMY, [0]).summary()[0]["observation"] == used
    with pytest.raises(InputError, match=f"observation is {used} there"):
        again("mine:learn", observation=None if named else "full")
    with pytest.raises(InputError, match="observation is full, not 'one_hot'"):
        train("mine:insists", STORMY, out="other", observation="full")


READS = {
    "a file in the learner": ("import json\ndef learn(task):\n    json.load(open('config.json'))", "config.json"),
    "a file at its top": ("import json\nCONFIG = json.load(open('config.json'))\ndef learn(task):", "config.json"),
    "importlib": ("from importlib import import_module\ndef learn(task):\n    import_module('helper')", "helper.py"),
    "a constant": ("from helper import RATE\ndef learn(task):", "helper.py"),
    "beside a game": ("from stormy_env.env import STORMY\nimport helper\ndef learn(task):", "mine.py"),
}


@pytest.mark.parametrize("way", READS)
@pytest.mark.parametrize("is_loaded", [False, True])
def test_an_edit_to_whatever_a_run_has_read_is_refused(here, way, is_loaded):
    text, edited = READS[way]
    write("mine.py", f"{text}\n    return {FIRST}\n\ndef other():\n    import unused\n")
    for name, content in {"config.json": "1", "helper.py": "RATE = 1", "unused.py": "", "notes.txt": ""}.items():
        write(name, content)
    if is_loaded:
        sys.path.insert(0, str(here))
        for name in ("helper", "unused", "mine"):
            importlib.import_module(name)
    again("mine:learn")
    assert Path("run/sources", edited).read_text() == Path(edited).read_text()
    write("unused.py", "x = 1")
    write("notes.txt", "more")
    again("mine:learn")
    write(edited, Path(edited).read_text() + "\n\n")
    with pytest.raises(InputError, match=f"{edited} has changed"):
        again("mine:learn")


def test_output_caches_and_system_files_never_cause_a_refusal_and_large_data_is_not_copied(here):
    body = """
import json, pathlib

def learn(task):
    for name in ("big.bin", ".env", ".cache/a.txt", "my_cache/b.txt", json.__file__):
        pathlib.Path(name).read_bytes()
    if pathlib.Path("/proc/uptime").exists():
        pathlib.Path("/proc/uptime").read_text()
    for file in (pathlib.Path("log.txt"), task.folder / "own.txt"):
        file.write_text(file.read_text() + "more" if file.exists() else "")
        file.read_text()
"""
    write("mine.py", f"{body}    return {FIRST}")
    for name in (".env", ".cache/a.txt", "my_cache/b.txt", "log.txt"):
        write(name, "old")
    write("big.bin", "0" * 2**21)
    again("mine:learn")
    assert record("run")["files"].keys() == {"mine.py", "big.bin", ".env"}
    assert [file.name for file in Path("run/sources").iterdir()] == ["mine.py"]
    for name in (".cache/a.txt", "my_cache/b.txt", "log.txt", "run/own.txt"):
        write(name, "new")
    again("mine:learn")
    write("big.bin", "1" * 2**21)
    with pytest.raises(InputError, match=r"big\.bin has changed"):
        again("mine:learn")


@pytest.mark.parametrize("command", [pytest.param("benchmark", marks=pytest.mark.slow), "sweep"])
@pytest.mark.slow
def test_a_job_is_refused_after_an_edit_and_the_folder_goes_on_once_that_is_undone(here, command):
    write("mine.py", f"{READS['a file in the learner'][0]}\n    return {FIRST}")
    write("config.json", "1")
    write("grid.toml", 'env = "Stormy-v0"\nagent = "mine:learn"\ndeals = "0:2"\nseed = [0, 1]\ntrain.steps = 9')
    entry = shlex.split(f"benchmark mine:learn --track open --steps 9 --env {STORMY} --seeds 2")
    arguments = [*(entry if command == "benchmark" else ["sweep", "grid.toml"]), "--out", "out"]
    succeeds(*arguments, "--job", 0)
    for name in ("config.json", "mine.py"):
        before = Path(name).read_text()
        write(name, before + "\n")
        assert f"{name} has changed" in refusal(*arguments, "--job", 1)
        write(name, before)
    succeeds(*arguments)


@pytest.mark.slow
def test_a_run_that_finds_another_file_than_its_neighbours_did_fails(here):
    body = "import pathlib\ndef learn(task):\n    pathlib.Path('config.txt').read_text()\n"
    edit = "    if task.seed == 0:\n        __import__('os').system('echo 2 > config.txt')\n"
    write("mine.py", f"{body}    task.count_moves(1)\n{edit}    return {FIRST}")
    write("config.txt", "1")
    with pytest.raises(InputError, match=r"1 of 2 runs failed.*config\.txt has changed"):
        benchmark("mine:learn", "open", out="entry", **ONE | {"seeds": 2})
    assert len(load_entry("entry").runs) == 1


def test_an_entry_keeps_the_source_that_ran(here):
    text = f"WORD = 'old'\ndef learn(task):\n    (task.folder / WORD).touch()\n    return {FIRST}"
    write("mine.py", text)
    sys.path.insert(0, str(here))
    learn = importlib.import_module("mine").learn
    write("mine.py", text.replace("old", "newer"))
    benchmark(learn, "open", out="entry", **ONE)
    assert Path("entry/runs/Stormy-v0-seed-0/old").exists()
    assert Path("entry/source.txt").read_text() == Path("entry/sources/mine.py").read_text() == text


@pytest.mark.slow
def test_a_file_that_was_edited_before_we_could_see_it_is_refused(here):
    write("mine.py", f"def learn(task):\n    return {FIRST}")
    code = """
import mine, pathlib, time
time.sleep(0.05)
pathlib.Path("mine.py").write_text("")
from solitaire_experiments import train
try:
    train(mine.learn, "Stormy-v0", out="run")
except ValueError as error:
    print(error)
"""
    assert "mine.py has been edited since it was imported" in python(code, here, PYTHONDONTWRITEBYTECODE="")


@pytest.mark.slow
def test_a_clock_at_the_top_of_a_file_is_no_other_experiment_but_a_variable_of_the_environment_is(here):
    top = "import os, time\nBEGAN = time.time()\nRATE = os.environ['RATE']\n"
    write("mine.py", f"{top}def learn(task):\n    print(BEGAN, RATE)\n    return {FIRST}")
    command = [*COMMAND, *f"train --algo mine:learn --env {STORMY} --set eval_deals=2 --out run --resume".split()]
    done = [subprocess.run(command, env=os.environ | {"RATE": rate}, capture_output=True, text=True) for rate in "112"]
    assert [each.returncode for each in done] == [0, 0, 2]
    assert "it differs in RATE." in done[2].stderr


def test_a_run_seeds_the_global_generators_and_leaves_the_callers_alone(here):
    def draws(seed, out):
        def learn(task):
            (task.folder / "drawn").write_text(f"{random.random()} {np.random.random()}")
            return first

        before = random.getstate(), np.random.get_state()[1].tolist()
        train(learn, STORMY, 9, seed, out=out, settings=QUICK)
        assert before == (random.getstate(), np.random.get_state()[1].tolist())
        return Path(out, "drawn").read_text().split()

    one, same, other = draws(3, "a"), draws(3, "b"), draws(4, "c")
    assert one == same and not set(one) & set(other)


@pytest.mark.slow
@pytest.mark.parametrize("imports", ["import torch\ndef learn(task):", "def learn(task):\n    import torch"])
def test_and_pytorchs_whenever_it_is_imported(here, imports):
    torch = pytest.importorskip("torch")
    write("mine.py", f"{imports}\n    print(torch.rand(1).item())\n    return {FIRST}")
    command = f"train --algo mine:learn --env {STORMY} --seed 3 --set eval_deals=2 --out run".split()
    printed = subprocess.run([*COMMAND, *command], capture_output=True, text=True, check=True).stderr
    assert str(torch.rand(1, generator=torch.Generator().manual_seed(3)).item()) in printed


def test_a_learner_may_change_the_current_folder(here):
    def learn(task):
        os.chdir(task.folder)
        return first

    assert train(learn, STORMY, 9, out="runs/x", settings=QUICK).model == here / "runs/x/model.policy"
    assert Path("runs/x/model.policy").exists()


@pytest.mark.slow
def test_a_renamed_sweep_finishes_its_half_done_cell(here):
    write("mine.py", f"def learn(task):\n    return {FIRST}")
    write("grid.toml", 'env = "Stormy-v0"\nagent = "mine:learn"\ndeals = "0:4"\ntrain = { steps = 9, eval_deals = 2 }')
    (row,) = sweep("grid.toml", "out")
    Path(f"out/cells/{row['cell']}.json").unlink()
    shutil.move("out", "moved")
    assert [(each["status"], each["mean_score"]) for each in sweep("grid.toml", "moved")] == [
        ("done", row["mean_score"])
    ]


def test_our_own_learners_record_their_release_and_files(here):
    pytest.importorskip("torch")
    from solitaire_experiments.training.learners import find_learner

    code = find_learner("gru-ppo").code.suite_code
    assert {Path(name).name for name in code.files} == {"gru_ppo.py", "torch_ppo.py", "common.py"}
    assert code.release == importlib.metadata.version("solitaire-gym")


def test_an_entry_of_ours_takes_no_run_from_another_release(here):
    shutil.copytree(load_entry("td", "open").folder, "entry")
    with pytest.raises(InputError, match=r"the code of td is 2\.0\.0 or earlier there"):
        benchmark("td", "open", steps=3_000_000, out="entry", seeds=6)


@pytest.mark.slow
def test_a_sweep_gives_runs_of_different_code_no_common_mean(here):
    write("grid.toml", f'env = "Stormy-v0"\nagent = "td"\ndeals = "0:4"\nseed = [0, 1]\ntrain = {{ {SMALL_TD} }}')
    cell = Path(f"out/cells/{sweep('grid.toml', 'out')[0]['cell']}.json")
    assert "Means over seeds" in Path("out/report.md").read_text()
    content = json.loads(cell.read_text())
    del content["result"]["code"]  # As release 2.0.0 wrote it.
    cell.write_text(json.dumps(content))
    sweep("grid.toml", "out")
    report = Path("out/report.md").read_text()
    assert "Means over seeds" not in report and "td, code=2.0.0 or earlier" in report


def plans(observations, masks):
    return load_game(STORMY).sample_states(observations).observe()[1].argmax(axis=1)


def holding(game):
    return lambda task: lambda observations, masks: game.sample_states(observations).observe()[1].argmax(axis=1)


@pytest.mark.parametrize(
    ("track", "learn", "message"),
    [
        ("open", lambda task: task.game.deal([1_000_000]), "belongs to dev or test"),
        (None, lambda task: task.game.deal([5, 1_109_999]), "1109999 belongs to dev or test"),
        ("open", lambda task: load_game(STORMY).deal([1_099_999]), "belongs to dev or test"),
        ("open", lambda task: lambda seen, masks: load_game(STORMY).deal([1_000_000]), "belongs to dev or test"),
        ("model-free-1M", lambda task: load_game(STORMY), "gives no game"),
        ("model-free-1M", lambda task: plans, "gives no game"),
        ("model-free-1M", holding(load_game(STORMY)), "gives no game"),
    ],
)
def test_a_track_withholds_its_deals_and_its_rules_from_the_learner_and_the_policy(here, track, learn, message):
    with pytest.raises(InputError, match=message):
        train(learn, STORMY, 9, track=track, out="run", settings=QUICK)
    assert not load_game(STORMY).deal([1_000_000]).over[0]


@pytest.mark.slow
def test_a_learner_that_does_not_pickle_is_imported_by_each_run(here):
    write(
        "mine.py",
        f"import threading\nLOCK = threading.Lock()\ndef learn(task):\n    with LOCK:\n        return {FIRST}",
    )
    benchmark("./mine.py:learn", "open", out="entry", **ONE)
    assert len(verify("entry")) == 1


@pytest.mark.slow
def test_a_kit_that_is_registered_here_reaches_the_new_process(here):
    import bust_kit
    from solitaire_agents.kit import register_kit

    register_kit(bust_kit.KIT)
    write("grid.toml", f'env = "bust_game:Bust-v0"\nagent = "td"\ndeals = "0:4"\ntrain = {{ {SMALL_TD} }}')
    assert [row["error"] for row in sweep("grid.toml", "out")] == [None]


@pytest.mark.parametrize("by_name", [False, True])
def test_the_command_in_a_record_repeats_the_run(here, by_name):
    write("mine.py", f"def learn(task, widths=(8, 4), word='a b'):\n    return {FIRST}")
    sys.path.insert(0, str(here))
    learner = "mine:learn" if by_name else importlib.import_module("mine").learn
    settings = QUICK | {"widths": (2,), "word": "it's"}
    train(learner, SCOUNDREL, 9, 5, out="run", settings=settings, options={"max_health": 30}, observation="table")
    assert run(*shlex.split(record("run")["command"])[1:]).code == 0
    keys = ("options", "observation", "seed", "steps", "settings", "named", "files")
    assert [record("DIR")[key] for key in keys] == [record("run")[key] for key in keys]
