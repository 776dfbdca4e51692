"""One run for every learner: logs, checkpoints, sources, reports and job arrays."""

import csv
import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from filelock import FileLock

from helpers import COMMAND, SCOUNDREL, STORMY, changed, refusal, run, succeeds
from solitaire_core import InputError, load_game
from solitaire_experiments import benchmark, evaluate, load_entry, sweep, train, verify
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.tracks import DEV, TEST

QUICK = {"evaluations": 4, "eval_deals": 20}
ONE = {"envs": ["Stormy-v0"], "seeds": 1}
MINE = """
import pathlib, time

def learn(task, rate=1):
    from helper import pick
    count = task.restored or 0
    while task.steps < task.budget:
        task.count_moves(task.budget // 10)
        count += 1
        task.report(pick)
        task.log({"count": count})
        if count <= 4:
            task.checkpoint(count)
        if count == 6 and not task.restored and pathlib.Path("hang").exists():
            pathlib.Path("hanging").touch()
            time.sleep(99)
    return pick

def act(observations, masks):
    from helper import pick
    return pick(observations, masks)

def lazy(observations, masks):
    order = int(pathlib.Path("weights.txt").read_text())
    return (masks * (20 + order * __import__("numpy").arange(12))).argmax(axis=1)
"""
GRID = """
env = "Stormy-v0"
agent = "mine:learn"
deals = "0:9"
train = { steps = 100, eval_deals = 2, checkpoint_seconds = 0 }
"""
SETTINGS = ["--set", "checkpoint_seconds=0"]
COMMANDS = {
    "train": [
        "train",
        "--algo",
        "mine:learn",
        "--env",
        STORMY,
        "--steps",
        "100",
        "--set",
        "eval_deals=2",
        *SETTINGS,
        "--resume",
    ],
    "sweep": ["sweep", "grid.toml"],
    "benchmark": [
        "benchmark",
        "mine:learn",
        "--track",
        "open",
        "--steps",
        "100",
        "--env",
        STORMY,
        "--seeds",
        "1",
        *SETTINGS,
    ],
}


def first(observations, masks):
    return masks.argmax(axis=1)


@pytest.fixture
def project(here):
    (here / "mine.py").write_text(MINE)
    (here / "helper.py").write_text("def pick(observations, masks):\n    return masks.argmax(axis=1)\n")
    (here / "grid.toml").write_text(GRID)
    return here


def edit_helper():
    Path("helper.py").write_text("def pick(observations, masks):\n    return masks.cumsum(axis=1).argmax(axis=1)\n")


def test_curves_are_on_dev():
    assert (find_deals("dev").numbers, find_deals("test").numbers) == (DEV, TEST)


@pytest.mark.slow
@pytest.mark.parametrize(("command", "how"), [("train", "SIGTERM"), ("sweep", "SIGKILL"), ("benchmark", "SIGKILL")])
def test_a_pre_empted_command_goes_on_with_one_rising_step_axis(project, command, how):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    arguments = [*COMMANDS[command], "--out", "out", "--workers", "2"]
    (project / "hang").touch()
    (project / "tmp").mkdir()
    with subprocess.Popen([*COMMAND, *arguments], env=os.environ | {"TMPDIR": str(project / "tmp")}) as process:
        while not (project / "hanging").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.Signals[how])
    assert "goes on from 40 moves" in run(*arguments[:-1], 1).err
    (file,) = project.rglob("metrics.csv")
    rows = list(csv.DictReader(file.read_text().splitlines()))
    counts = [(int(row["steps"]), float(row["value"])) for row in rows if row["name"] == "count"]
    assert counts == [(10 * count, count) for count in range(1, 11)]
    assert [int(row["steps"]) for row in rows if row["name"] == "dev/win_rate"] == list(range(10, 101, 10))
    events = EventAccumulator(str(file.parent / "tensorboard")).Reload()
    assert [(each.step, each.value) for each in events.Scalars("count")] == counts
    assert not any((project / "tmp").iterdir())


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.slow
def test_work_is_not_reused_after_an_edit_to_an_imported_file(project, command):
    arguments = [*COMMANDS[command], "--workers", 1, "--out"]
    succeeds(*arguments, "out")
    succeeds(*arguments, "out")
    edit_helper()
    assert "helper.py has changed" in refusal(*arguments, "out")
    succeeds(*arguments, "new")
    old, new = (json.loads(next(project.glob(f"{out}/**/curve.json")).read_text()) for out in ("out", "new"))
    assert old["points"][-1]["mean_score"] != new["points"][-1]["mean_score"]
    assert {file.read_text() for file in project.glob("new/**/sources/helper.py")} == {Path("helper.py").read_text()}


@pytest.mark.parametrize("policy", ["act", "lazy"])
@pytest.mark.parametrize("command", ["bench", "sweep"])
def test_games_are_not_reused_after_a_policy_has_changed(project, command, policy):
    (project / "grid.toml").write_text(f'env = "Stormy-v0"\nagent = "mine:{policy}"\ndeals = "0:9"')
    bench = ["bench", "--env", STORMY, "--agent", f"mine:{policy}", "--deals", "0:9", "--checkpoint", "out"]
    arguments = bench if command == "bench" else ["sweep", "grid.toml", "--out", "out"]
    (project / "weights.txt").write_text("1")
    succeeds(*arguments)
    succeeds(*arguments)
    edit_helper() if policy == "act" else (project / "weights.txt").write_text("-1")
    assert ("helper.py has changed" if policy == "act" else "how the policy plays") in refusal(*arguments)


@pytest.mark.slow
def test_jobs_share_a_folder_and_an_entry_reruns_from_its_own_sources(project):
    arguments = changed(COMMANDS["benchmark"], "--seeds", "4", "--out", "entry")
    jobs = [subprocess.Popen([*COMMAND, *arguments, "--job", str(job)]) for job in (0, 1, 3)]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert [each.seed for each in load_entry("entry").runs] == [0, 1, 3]
    assert "from 0 to 3" in refusal(*arguments, "--job", 4)
    succeeds(*arguments)
    assert len(verify("entry")) == 4
    for name in ("mine.py", "helper.py"):
        (project / name).unlink()
    again = f"train --algo entry/sources/mine.py:learn --env {STORMY} --steps 10 --set eval_deals=1 --out again"
    subprocess.run([*COMMAND, *again.split()], check=True)


@pytest.mark.slow
def test_a_job_of_a_sweep_does_one_cell_and_writes_no_report(project):
    (project / "grid.toml").write_text(f"seed = [0, 1, 2]\n{GRID}")
    assert [(row["seed"], row["status"]) for row in sweep("grid.toml", "out", job=1)] == [(1, "done")]
    assert not (project / "out" / "report.md").exists()
    assert "1 of 3 cells are done" in run("sweep", "grid.toml", "--out", "out", "--workers", 1).err


class Noisy:
    def __init__(self):
        self.seen = 0

    def act(self, observations, masks):
        self.seen += len(masks)
        return (masks * (np.random.random(masks.shape) + random.random())).argmax(axis=1)


def test_measuring_the_curve_changes_nothing_and_returns_the_win_rate(here):
    def draws(evaluations):
        def learn(task):
            random.seed(0)
            np.random.seed(0)
            policy = Noisy()
            for _ in range(8):
                task.count_moves(1)
                rates.append(task.report(policy))
                found.append((random.random(), np.random.random(), policy.seen))
            return policy

        found, rates = [], []
        made = train(learn, STORMY, 8, out=f"{evaluations}", settings={**QUICK, "evaluations": evaluations})
        assert [rate for rate in rates if rate is not None] == [point["win_rate"] for point in made.curve[:-1]]
        return found

    assert draws(1) == draws(4)


@pytest.mark.parametrize("ending", ["budget", "error", "no return"])
def test_the_policy_is_kept_as_it_was_reported(here, ending):
    def learn(task):
        sign = [-1]
        task.count_moves(5)
        task.report(lambda observations, masks: (masks * (20 + sign[0] * np.arange(12))).argmax(axis=1))
        sign[0] = 1
        if ending != "no return":
            task.count_moves(99 if ending == "budget" else 1 // 0)

    if ending == "error":
        with pytest.raises(ZeroDivisionError) as caught:
            train(learn, STORMY, 9, out="run", settings=QUICK)
        assert "is kept as" in caught.value.__notes__[-1]
    else:
        train(learn, STORMY, 9, out="run", settings=QUICK)
    kept, wanted = evaluate(["run/model.policy", first], STORMY, range(20)).values()
    assert np.array_equal(kept.scores, wanted.scores)


def test_a_learner_without_checkpoints_starts_again_and_the_command_says_so(here):
    (here / "mine.py").write_text("def learn(task):\n    task.count_moves(3)\n    1 / 0")
    command = ["train", "--algo", "mine:learn", "--env", STORMY, "--out", "run"]
    assert "ZeroDivisionError: division by zero (mine.py, line 3). The learner mine:learn failed after 3" in refusal(
        *command
    )
    assert "starts again" in refusal(*command)


@pytest.mark.parametrize("held", [lambda task: task, lambda task: task.make_envs(1), lambda task: threading.Lock()])
def test_a_policy_that_cannot_be_stored_is_refused_at_the_first_report(here, held):
    def learn(task):
        task.report(lambda observations, masks, held=held(task): first(observations, masks))  # noqa: B008
        pytest.fail("It went on.")

    with pytest.raises(InputError, match="cannot be stored"):
        train(learn, STORMY, out="run")


def own_batch(task):
    envs = gymnasium.make_vec(STORMY, 2)
    envs.reset()
    envs.step([4, 4])


def own_env(task):
    env = gymnasium.make(STORMY)
    env.reset()
    env.step(4)


@pytest.mark.parametrize("learn", [own_batch, own_env, lambda task: load_game(STORMY).deal([0]).step([4])])
def test_a_track_refuses_moves_that_it_cannot_count(here, learn):
    with pytest.raises(InputError, match="counts every move"):
        train(learn, STORMY, track="model-free-1M", out="run")
    own_batch(None)


@pytest.mark.slow
@pytest.mark.posix
def test_nor_can_other_processes_play_uncounted(here):
    def learn(task):
        envs = task.make_envs(2)
        envs.reset()
        if not (child := os.fork()):
            try:
                envs.step([4, 4])
            except InputError:
                os._exit(7)
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
        code = "from solitaire_core import load_game; load_game('Stormy-v0').deal([0]).step([4])"
        assert (
            "counts every move" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
        )
        return first

    train(learn, STORMY, track="model-free-1M", out="run", settings=QUICK)


def test_illegal_moves_are_counted_and_the_task_says_where_to_work(here, capsys):
    def learn(task):
        assert (task.env_id, task.device, task.folder.resolve().parent.name) == ("Scoundrel-v0", "cpu:0", "runs")
        return lambda observations, masks: masks.argmin(axis=1)

    entry = benchmark(learn, "model-free-1M", out="entry", envs=[SCOUNDREL], seeds=1, device="cpu:0")
    assert "2,000 of 2,000 games on dev by illegal moves" in capsys.readouterr().err
    assert "20,000" in repr(entry).splitlines()[-1]


TWO_WORKERS = [*COMMAND, "benchmark", "mine:learn", "--track", "memory-10M", "--seeds", "2", "--workers", "2"]


@pytest.mark.slow
@pytest.mark.two_workers
def test_a_benchmark_runs_on_two_workers(here):
    Path("mine.py").write_text("def learn(task):\n    return lambda observations, masks: masks.argmax(axis=1)")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*TWO_WORKERS, "--out", "out"], capture_output=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert b"-----" in done.stdout and b"?" not in done.stdout
    assert len(list(here.glob("out/runs/*.npz"))) == 2


@pytest.mark.slow
@pytest.mark.two_workers
def test_workers_end_with_a_killed_parent(here):
    learner = "import time\ndef learn(task):\n    (task.folder / 'begun').touch()\n    time.sleep(600)"
    Path("mine.py").write_text(learner)
    with subprocess.Popen([*TWO_WORKERS, "--out", "out"]) as process:
        while len(begun := list(here.glob("out/runs/*/begun"))) < 2:
            assert process.poll() is None
            time.sleep(0.1)
        process.kill()
    for file in begun:  # A worker holds its run's lock for as long as it lives.
        assert FileLock(file.with_name(".lock"), timeout=30).acquire()
