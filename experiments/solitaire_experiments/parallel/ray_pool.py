"""The pool for `--ray`. Ray does the scheduling, and retries a task whose worker dies."""

import itertools
import logging
import os
import socket
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from solitaire_core.errors import InputError, quote, require_extra
from solitaire_experiments.parallel.pools import Pool, Result, WorkerDied

_RETRIES = 5
_TASKS_PER_CORE = 4  # How far submission runs ahead of the results, which bounds the driver's memory.


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Hands an error back as a value, so that it arrives with its own type and message."""
    try:
        return function(*arguments)
    except Exception as error:
        return error


class RayPool:
    def __init__(self, ray: Any) -> None:
        self._ray = ray
        self._remote = ray.remote(num_cpus=1, max_retries=_RETRIES)(_call).remote

    def run(self, function: Callable[..., Result], shared: Any, tasks: Iterable[Any], count: int) -> Iterator[Result]:
        stored, tasks = self._ray.put(shared), iter(tasks)
        pending: deque[Any] = deque()
        for _ in range(count):
            window = _TASKS_PER_CORE * max(2, int(self._ray.cluster_resources().get("CPU", 0)))
            more = itertools.islice(tasks, max(0, window - len(pending)))
            pending.extend(self._remote(function, stored, task) for task in more)
            outcome = self._fetch(pending.popleft())
            if isinstance(outcome, Exception):
                raise outcome
            yield outcome

    def run_each(self, function: Callable[..., Result], tasks: list[Any]) -> Iterator[tuple[int, Result | Exception]]:
        places = {self._remote(function, task): place for place, task in enumerate(tasks)}
        while places:
            (ready,), _ = self._ray.wait(list(places))
            yield places.pop(ready), self._fetch(ready)

    def _fetch(self, reference: Any) -> Any:
        try:
            return self._ray.get(reference)
        except self._ray.exceptions.RayError as error:
            return WorkerDied(f"Ray gave up on a task: {str(error).strip().splitlines()[-1]}")


@contextmanager
def connect(address: str, workers: int | None) -> Iterator[Pool]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Despite its name, this keeps any node on loopback.
    require_extra("ray", "--ray", "ray")
    import ray

    if address not in ("local", "auto"):
        _check_reachable(address)
    quiet = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address == "local":
            # Even with the dashboard and usage reports off, this server asks cloud metadata addresses where it is.
            with mock.patch("ray._private.node.Node.start_api_server"):
                ray.init(address, include_dashboard=False, num_cpus=workers, **quiet)
        else:
            ray.init(address, **quiet)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot join a Ray cluster at {quote(address)}: {error}") from error
    try:
        yield RayPool(ray)
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would try again for many minutes."""
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--ray takes local, auto or HOST:PORT, not {quote(address)}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {quote(address)}: {error}.") from error
