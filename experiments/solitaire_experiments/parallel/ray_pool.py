"""The pool for `--ray`. Ray does the scheduling."""

import itertools
import logging
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from solitaire_core.errors import InputError, quote, require_extra
from solitaire_core.types import Function
from solitaire_experiments.parallel.pools import Pool, Result
from solitaire_experiments.parallel.processes import WorkerDied

_RETRIES = 5
_TASKS_PER_CORE = 4  # How far submission runs ahead of the results, which bounds the driver's memory.


def _call(function: Function, *arguments: Any) -> Any:
    """Hands an error back as a value, so that it arrives with its own type and message."""
    try:
        return function(*arguments)
    except Exception as error:
        return error


def _call_once(function: Function, *arguments: Any) -> Any:
    """Ray counts a worker's calls by function."""
    return _call(function, *arguments)


class RayPool:
    """Tasks are retried here: Ray itself would retry one that is killed for its memory without end."""

    is_remote = True

    def __init__(self, ray: Any, workers: int | None) -> None:
        self._ray = ray
        self._workers = workers
        self._remote = ray.remote(num_cpus=1, max_retries=0)(_call).remote
        self._in_new_process = ray.remote(num_cpus=1, max_retries=0, max_calls=1)(_call_once).remote

    def run(self, function: Callable[..., Result], shared: Any, tasks: Iterable[Any], count: int) -> Iterator[Result]:
        stored = self._ray.put(shared)
        waiting = {}
        following = 0
        for place, outcome in self._run(self._remote, ((function, stored, task) for task in tasks)):
            if isinstance(outcome, Exception):
                raise outcome
            waiting[place] = outcome
            while following in waiting:
                yield waiting.pop(following)
                following += 1

    def run_each(
        self, function: Callable[..., Result], tasks: list[Any], in_new_processes: bool = False
    ) -> Iterator[tuple[int, Result | Exception]]:
        submit = self._in_new_process if in_new_processes else self._remote
        return self._run(submit, ((function, task) for task in tasks))

    def _run(self, submit: Function, calls: Iterable[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        numbered = enumerate(calls)
        running = dict[Any, tuple[int, Any, int]]()
        while True:
            limit = self._workers or _TASKS_PER_CORE * max(2, int(self._ray.cluster_resources().get("CPU", 0)))
            for place, call in itertools.islice(numbered, max(0, limit - len(running))):
                running[submit(*call)] = place, call, 0
            if not running:
                return
            (ready,), _ = self._ray.wait(list(running))
            place, call, retries = running.pop(ready)
            try:
                yield place, self._ray.get(ready)
            except self._ray.exceptions.RayError as error:
                if retries < _RETRIES:
                    running[submit(*call)] = place, call, retries + 1
                else:
                    cause = str(error).strip().splitlines()[0]
                    yield place, WorkerDied(f"A task failed {1 + _RETRIES} times on Ray: {cause}")


@contextmanager
def connect(address: str, workers: int | None) -> Iterator[Pool]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Despite its name, this keeps any node on loopback.
    require_extra("ray", "--ray", "ray")
    if address.startswith("ray://"):
        require_extra("ray", "--ray", "grpc")
    import ray

    if address not in ("local", "auto"):
        _check_reachable(address)
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address == "local":
            with _without_metadata_queries():
                ray.init(address, include_dashboard=False, num_cpus=workers, **quiet)
        else:
            ray.init(address, **quiet)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot join a Ray cluster at {quote(address)}: {error}") from error
    try:
        yield RayPool(ray, workers)
    finally:
        ray.shutdown()


def _without_metadata_queries() -> Any:
    """Even with the dashboard and usage reports off, Ray's API server asks cloud metadata addresses where it is."""
    try:
        from ray._private.node import Node

        if "start_api_server" in Node.start_head_processes.__code__.co_names and hasattr(Node, "start_api_server"):
            return mock.patch.object(Node, "start_api_server")
    except (ImportError, AttributeError):
        pass
    raise RuntimeError(
        "this version of Ray cannot be kept off cloud metadata addresses. Start it yourself, and give --ray auto"
    )


def _check_reachable(address: str) -> None:
    """Ray itself would try again for many minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--ray takes local, auto or HOST:PORT, not {quote(address)}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {quote(address)}: {error}.") from error
