"""Ray, on nodes that these tests start on loopback. Run by `make test-ray`."""

import csv
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from helpers import COMMAND
from solitaire_agents.weights_file import SHIPPED

pytestmark = pytest.mark.cluster

PRIVATE = {**os.environ, "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
POLICY = """
import time
from choosing import first

def play(observations, masks):
    time.sleep(0.01)
    return first(masks)
"""
GRID = 'env = "Stormy-v0"\nagent = ["mine:play", "model.npz", "random"]\ndeals = "0:200"\nseed = [0, 1, 2, 3]'


@pytest.fixture
def project(here):
    (here / "mine.py").write_text(POLICY)
    (here / "choosing.py").write_text("def first(masks):\n    return masks.argmax(axis=1)")
    (here / "grid.toml").write_text(GRID)
    shutil.copy(SHIPPED / "Stormy-v0.npz", here / "model.npz")
    return here


def command(*arguments):
    return subprocess.run([*COMMAND, *arguments], env=PRIVATE, capture_output=True, text=True, check=True, timeout=400)


class Cluster:
    """A head with no cores of its own, so that all work goes to the workers. They run in another folder."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.address, self.folder, self.nodes = f"127.0.0.1:{port}", folder, []
        # Without this file in its home, a head asks cloud metadata addresses where it is running.
        Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
        self._start("--head", f"--port={port}", "--num-cpus=0", "--include-dashboard=false", f"--temp-dir={folder}")

    def add_worker(self):
        return self._start(f"--address={self.address}", "--num-cpus=1")

    def _start(self, *arguments):
        log = Path(self.folder, f"node-{len(self.nodes)}.log")
        start = [
            Path(sys.executable).with_name("ray"),
            "start",
            "--block",
            "--node-ip-address=127.0.0.1",
            "--disable-usage-stats",
        ]
        with log.open("w") as file:
            arguments = [*start, "--object-store-memory=100000000", *arguments]
            environment = {**PRIVATE, "PYTHONUNBUFFERED": "1", "HOME": self.folder}
            self.nodes.append(subprocess.Popen(arguments, cwd=self.folder, env=environment, stdout=file, stderr=file))
        wait_until(lambda: "runtime started" in log.read_text(), self.nodes[-1])
        return self.nodes[-1]

    @staticmethod
    def kill(node):
        import psutil  # Ray brings it.

        with suppress(psutil.NoSuchProcess):
            for process in [psutil.Process(node.pid), *psutil.Process(node.pid).children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        node.wait()


@pytest.fixture
def cluster():
    pytest.importorskip("ray")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        started = Cluster(folder)
        yield started
        for node in reversed(started.nodes):
            started.kill(node)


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


def test_a_sweep_survives_its_worker_and_then_its_driver_being_killed(project, cluster):
    command("sweep", "grid.toml", "--out", "expected", "--workers=1")
    sweep = ["sweep", "grid.toml", "--out", "out", "--ray", cluster.address]

    def done():
        return {path: path.stat().st_mtime_ns for path in (project / "out" / "cells").glob("*.json")}

    worker = cluster.add_worker()
    driver = subprocess.Popen([*COMMAND, *sweep], env=PRIVATE, stderr=subprocess.PIPE, text=True)
    try:
        wait_until(lambda: len(done()) >= 1, driver)
        time.sleep(0.5)  # Into the next cell.
        cluster.kill(worker)
        at_worker_kill = len(done())
        cluster.add_worker()
        wait_until(lambda: len(done()) >= at_worker_kill + 2, driver)
    finally:
        driver.kill()
    assert "Failed" not in driver.communicate()[1]
    at_driver_kill = done()
    assert len(at_driver_kill) < 12

    assert f"{len(at_driver_kill)} of 12 cells are done" in command(*sweep).stderr
    assert at_driver_kill.items() <= done().items()
    assert figures(project / "out") == figures(project / "expected")
