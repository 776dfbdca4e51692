"""A resumed run keeps what it learned, and a stopped one loses as little as it can."""

import csv
import errno
import json
import os
import signal
import subprocess
import time
from enum import Enum
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from filelock import SoftFileLock
from gymnasium.wrappers.vector import NormalizeObservation
from platformdirs import user_data_path

from helpers import COMMAND, STORMY
from solitaire_core import ActionSampler, InputError
from solitaire_experiments import train
from solitaire_experiments.storage import locks
from solitaire_experiments.training import checkpoints

OFTEN = {"evaluations": 2, "eval_deals": 2, "checkpoint_seconds": 0}


class Stopped(BaseException):
    pass


def first(observations, masks):
    return masks.argmax(axis=1)


def stop_once(task, steps):
    if task.steps >= steps and not task.restored:
        raise Stopped


def stopped(learn, steps=10):
    with pytest.raises(Stopped):
        train(learn, STORMY, steps, out="run", settings=OFTEN)
    return lambda: train(learn, STORMY, steps, out="run", settings=OFTEN)


def counting(task):
    while task.steps < task.budget:
        task.count_moves(1)
        task.log({"count": task.steps})
        task.report(first)
        task.checkpoint(task.steps)
        stop_once(task, 6)
    return first


def logged(name):
    rows = csv.DictReader(Path("run/metrics.csv").read_text().splitlines())
    return [(int(row["steps"]), float(row["value"])) for row in rows if row["name"] == name]


class Phase(Enum):
    LEARN = 1


class Table:
    pass


def test_the_learners_own_classes_come_back_as_themselves(here):
    def learn(task):
        class Local(Enum):
            ONE = 1

        task.checkpoint(task.restored or (Phase.LEARN, Table(), Local.ONE))
        stop_once(task, 0)
        phase, table, local = task.restored
        assert phase == Phase.LEARN and isinstance(table, Table) and local is Local.ONE
        return first

    assert stopped(learn)().curve


def test_a_run_that_starts_again_finds_none_of_its_files_and_loses_none(here):
    def learn(task):
        assert not (task.folder / "table.txt").exists()
        (task.folder / "table.txt").write_text("learned")
        task.count_moves(1)
        raise Stopped

    for _ in range(3):
        stopped(learn)
    assert len(list(Path("run").rglob("table.txt"))) == 3


@pytest.mark.parametrize("name", ["metrics.csv", "curve.json"])
@pytest.mark.parametrize("share", [0, 0.5, 0.97])
def test_a_cut_log_does_not_block_a_whole_checkpoint(here, name, share):
    resume = stopped(counting)
    content = Path("run", name).read_bytes()
    Path("run", name).write_bytes(content[: int(share * len(content))])
    assert [point["steps"] for point in resume().curve] == [5, 10]
    assert logged("count")[-4:] == [(steps, steps) for steps in range(7, 11)]


def test_a_cut_checkpoint_is_called_cut_and_is_kept(here):
    resume = stopped(counting)
    cut = Path("run/checkpoint.pkl").read_bytes()[:-100]
    Path("run/checkpoint.pkl").write_bytes(cut)
    with pytest.raises(InputError, match=r"checkpoint\.pkl is cut off"):
        resume()
    assert Path("run/checkpoint.pkl").read_bytes() == cut


def test_tensorboard_loses_no_file_and_shows_each_step_once(here):
    pytest.importorskip("torch")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    resume = stopped(counting)
    files = set(Path("run/tensorboard").iterdir())
    running = EventAccumulator("run/tensorboard").Reload()
    resume()
    assert files < set(Path("run/tensorboard").iterdir())
    assert [(each.step, each.value) for each in running.Reload().Scalars("count")] == logged("count")


def test_a_full_disk_under_tensorboard_ends_no_run(here, capsys):
    pytest.importorskip("torch")
    full = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch("tensorboard.summary.writer.event_file_writer.EventFileWriter.add_event", side_effect=full):
        assert train(lambda task: first, STORMY, out="run", settings=OFTEN).curve
    assert "No space left on device. The run goes on without them" in capsys.readouterr().err


def test_a_wrappers_statistics_go_on(here):
    def learn(task):
        envs = NormalizeObservation(task.make_envs(4))
        _, infos = envs.reset(seed=0)
        if task.restored:
            assert envs.obs_rms.count > 40
            return first
        while True:
            infos = envs.step(ActionSampler(0)(infos["action_mask"]))[4]
            task.checkpoint(True)
            stop_once(task, 40)

    assert stopped(learn, 99)().curve


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_every_run_logs_its_training_games(here, mode):
    def learn(task):
        envs, games, length = task.make_envs(1, autoreset_mode=mode), [], 0
        _, infos = envs.reset(seed=0)
        while len(games) < 6:
            before = task.steps
            _, _, terminated, _, infos = envs.step(infos["action_mask"].argmax(axis=1))
            length += task.steps - before
            if terminated[0]:
                ending = infos.get("final_info", infos)
                games.append([float(ending["is_success"][0]), float(ending["score"][0]), length])
                length = 0
        (task.folder / "games.json").write_text(json.dumps(games))
        return first

    train(learn, STORMY, 1500, out="run", settings=OFTEN)
    columns = [[value for _, value in logged(f"train/{name}")] for name in ("win_rate", "mean_score", "episode_length")]
    assert np.transpose(columns).tolist() == json.loads(Path("run/games.json").read_text())


def test_a_slow_checkpoint_takes_under_a_tenth_of_the_time(here):
    clock = mock.Mock(monotonic=lambda: now)
    now = 0.0

    def write(*_):
        nonlocal now
        now += 5

    with mock.patch.object(checkpoints, "time", clock), mock.patch.object(checkpoints, "write_atomically", write):
        checkpointer = checkpoints.Checkpointer(here, 30)
        for _ in range(3000):
            now += 1
            if checkpointer.is_due:
                checkpointer.write(checkpoints.Checkpoint())
    assert 0.05 < (now - 3000) / now < 0.1


SLOW = """
import pathlib, time

def learn(task, offers=True):
    while True:
        task.count_moves(1)
        if task.steps == 3:
            pathlib.Path("begun").touch()
        if offers:
            task.checkpoint(task.steps)
        time.sleep(0.05)
"""


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize(
    ("command", "offers"),
    [
        ("train --algo mine:learn", True),
        ("train --algo mine:learn", False),
        ("benchmark mine:learn --track open", True),
    ],
)
def test_sigterm_writes_the_next_checkpoint_and_ends_the_run(here, command, offers):
    Path("mine.py").write_text(SLOW)
    arguments = f"{command} --env {STORMY} --steps 99999 --set offers={offers} --set checkpoint_seconds=999 --out out"
    with subprocess.Popen([*COMMAND, *arguments.split()]) as process:
        while not Path("begun").exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.terminate()
        assert process.wait(60) in (-signal.SIGTERM, 128 + signal.SIGTERM)
    assert any(here.rglob("checkpoint.pkl")) == offers


def test_a_device_that_is_missing_is_refused_before_any_work(here):
    pytest.importorskip("torch")
    with pytest.raises(InputError, match="no device 'cuda:99'"):
        train("ppo", STORMY, out="run", device="cuda:99")
    assert not Path("run").exists()
    train(lambda task: first, STORMY, out="run", device="auto", settings=OFTEN)
    about = json.loads(Path("run/run.json").read_text())
    assert about["device"] in ("cpu", "cuda") and "pytorch-optimizer" in about["versions"]


def test_tensors_from_a_gpu_open_without_one(here):
    torch = pytest.importorskip("torch")

    def learn(task):
        with mock.patch("torch.serialization.location_tag", return_value="cuda:99"):
            task.checkpoint((torch.ones(2), torch.device("cuda:99")))
        stop_once(task, 0)
        ones, device = task.restored
        assert (ones.tolist(), device.type) == ([1, 1], "cpu")
        return first

    assert stopped(learn)().curve


@pytest.mark.parametrize(("change", "is_read"), [(lambda key: key + b"\r\n", True), (lambda key: key[:-1], False)])
def test_a_signing_key_is_never_replaced(here, monkeypatch, change, is_read):
    for name in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
        monkeypatch.setenv(name, str(here / ".data"))
    resume = stopped(counting)
    file = user_data_path("solitaire-gym") / "signing-key"
    file.write_bytes(changed := change(file.read_bytes()))
    if is_read:
        assert resume().steps == 10
    else:
        with pytest.raises(InputError, match="signing-key, the key"):
            resume()
    assert file.read_bytes() == changed


@pytest.mark.posix
def test_without_flock_a_killed_jobs_lock_is_named_and_then_expires(here, monkeypatch):
    monkeypatch.setattr(locks, "FileLock", SoftFileLock)
    Path(".lock").write_text("1\nanother-node\n")
    with pytest.raises(InputError, match=r"delete .*\.lock"), locks.sole_use_of(here, 0):
        pass
    os.utime(".lock", (0, time.time() - 999))
    with locks.sole_use_of(here, 0):
        assert "another-node" not in Path(".lock").read_text()
