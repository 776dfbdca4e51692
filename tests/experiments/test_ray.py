"""Ray, on nodes that these tests start on loopback. Run by `make test-ray`."""

import csv
import json
import secrets
import shutil
import subprocess
import time
from contextlib import chdir

import pytest

from helpers import COMMAND, STORMY, refusal, shipped_file

pytestmark = pytest.mark.cluster

PRIVATE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name, this keeps any node on loopback.
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
}
NODE = {"node_ip_address": "127.0.0.1", "object_store_memory": 100_000_000, "include_dashboard": False}
POLICY = """
import time
from choosing import first

def play(observations, masks):
    time.sleep(0.01)
    return first(masks)
"""
GRID = 'env = "Stormy-v0"\nagent = ["mine:play", "model.npz", "random"]\ndeals = "0:60"\nseed = [0, 1, 2, 3]'


@pytest.fixture
def project(here):
    (here / "mine.py").write_text(POLICY)
    (here / "choosing.py").write_text("def first(masks):\n    return masks.argmax(axis=1)")
    (here / "grid.toml").write_text(GRID)
    shutil.copy(shipped_file(STORMY), here / "model.npz")
    return here


def command(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, check=True, timeout=400)


@pytest.fixture
def cluster(monkeypatch):
    """A head with no cores of its own, so that all work goes to the workers."""
    for name, value in PRIVATE.items():
        monkeypatch.setenv(name, value)
    from ray.cluster_utils import Cluster

    # Even with the dashboard and usage reports off, this server asks cloud metadata addresses where it is.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    started = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, **NODE})
    yield started
    started.shutdown()


def add_worker(cluster):
    with chdir("/"):  # Away from the driver's files.
        return cluster.add_node(num_cpus=1, **NODE)


def wait_until(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.05)


def figures(folder):
    with (folder / "results.csv").open() as file:
        return [{**row, "cpu_seconds": None} for row in csv.DictReader(file)]


def test_bench_and_solve_give_the_same_figures_everywhere(project):
    bench = [
        "bench",
        "--env",
        "Stormy-v0",
        "--deals",
        "0:150",
        "--json",
        "--agent=random",
        "--agent=mine:play",
        "--agent=model.npz",
    ]
    solve = ["solve", "--env", "Scoundrel-v0", "--deals", "0:150", "--jsonl"]
    ways = [["--workers=1"], ["--workers=2", "--chunk=40"], ["--ray=local", "--chunk=64"]]
    benched = [
        [{**result, "games_per_second": 0} for result in json.loads(command(*bench, *way).stdout)] for way in ways
    ]
    assert benched[0] == benched[1] == benched[2]
    assert len({command(*solve, *way).stdout for way in ways}) == 1


def test_a_sweep_survives_its_worker_and_then_its_driver_being_killed(cluster, project):
    command("sweep", "grid.toml", "--out", "expected", "--workers=1")
    sweep = ["sweep", "grid.toml", "--out", "out", "--ray", cluster.address]

    def done():
        return {path: path.stat().st_mtime_ns for path in (project / "out" / "cells").glob("*.json")}

    worker = add_worker(cluster)
    driver = subprocess.Popen([*COMMAND, *sweep], stderr=subprocess.PIPE, text=True)
    try:
        wait_until(lambda: len(done()) >= 1, driver)
        time.sleep(0.5)  # Into the next cell.
        cluster.remove_node(worker, allow_graceful=False)
        at_worker_kill = len(done())
        add_worker(cluster)
        wait_until(lambda: len(done()) >= at_worker_kill + 2, driver)
    finally:
        driver.kill()
    assert "Failed" not in driver.communicate()[1]
    at_driver_kill = done()
    assert len(at_driver_kill) < 12

    assert f"{len(at_driver_kill)} of 12 cells are done" in command(*sweep).stderr
    assert at_driver_kill.items() <= done().items()
    assert figures(project / "out") == figures(project / "expected")


def test_a_task_that_always_dies_is_given_up_and_workers_bounds_a_cluster(cluster, project):
    (project / "bad.py").write_text("import os\n\ndef dies(observations, masks):\n    os._exit(1)")
    add_worker(cluster)
    arguments = ["bench", "--env", "Stormy-v0", "--deals", "0:4", "--ray", cluster.address, "--workers=1", "--chunk=1"]
    assert "random" in command(*arguments, "--agent=random").stdout
    with pytest.raises(subprocess.CalledProcessError) as failure:
        command(*arguments, "--agent=bad:dies")
    assert "failed 6 times" in failure.value.stderr


def test_a_private_ray_does_not_start_without_its_guard(monkeypatch):
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray was started"))
    assert "cloud metadata" in refusal("bench", "--env", STORMY, "--agent", "random", "--ray", "local")
