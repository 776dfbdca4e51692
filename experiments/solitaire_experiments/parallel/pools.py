"""Runs the same tasks in this process, on the local cores, or on a Ray cluster."""

import itertools
import os
import secrets
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

import joblib

from solitaire_experiments.parallel.processes import WorkerDied, follow, run_in_new_processes

# joblib warns of the tasks that Ctrl-C cancels.
warnings.filterwarnings("ignore", r"[0-9]+ tasks (which were still|have been successfully)", UserWarning)

Result = TypeVar("Result")

_WORTH_STARTING_SECONDS = 3.0  # About three times what a worker takes to start.


class Pool(Protocol):
    is_remote: bool

    def run(self, function: Callable[..., Result], shared: Any, tasks: Iterable[Any], count: int) -> Iterator[Result]:
        """Yield `function(shared, task)` for each of the `count` tasks, in order."""

    def run_each(
        self, function: Callable[..., Result], tasks: list[Any], in_new_processes: bool = False
    ) -> Iterator[tuple[int, Result | Exception]]:
        """Yield the place of each task and `function(task)`, as they finish. One that fails stops no other."""


@dataclass
class LocalPool:
    """With `workers=None`, it starts processes only once the first tasks have shown that the job is long."""

    is_remote = False
    workers: int | None = None
    # joblib keeps its workers while their arguments are the same, and with them modules that have since been edited.
    _token: str = field(default_factory=secrets.token_hex)

    @property
    def _size(self) -> int:
        return self.workers or int(joblib.cpu_count())

    def run(self, function: Callable[..., Result], shared: Any, tasks: Iterable[Any], count: int) -> Iterator[Result]:
        tasks = iter(tasks)
        done = 0
        while done < count and (self.workers is None or self._size == 1):
            began = time.perf_counter()
            result = function(shared, next(tasks))
            seconds = time.perf_counter() - began
            done += 1
            yield result
            # The first task also loads the kernels, so its time says little.
            if self._size > 1 and done > 1 and seconds * (count - done) > _WORTH_STARTING_SECONDS:
                break
        if done < count:
            calls = (joblib.delayed(_run_in_worker)(function, shared, task) for task in tasks)
            yield from self._parallel(calls, "generator")

    def run_each(
        self, function: Callable[..., Result], tasks: list[Any], in_new_processes: bool = False
    ) -> Iterator[tuple[int, Result | Exception]]:
        if in_new_processes:
            yield from run_in_new_processes(function, tasks, self._size)
            return
        waiting = dict(enumerate(tasks))
        if self._size == 1 or (len(tasks) == 1 and self.workers is None):
            yield from (_attempt(function, place, task) for place, task in waiting.items())
            return
        # A worker that dies takes the whole pool down. The tasks left then run one at a time, to find the culprit.
        for together in itertools.chain([list(waiting)], ([place] for place in range(len(tasks)))):
            if not (places := [place for place in together if place in waiting]):
                continue
            try:
                calls = [joblib.delayed(_attempt)(function, place, waiting[place]) for place in places]
                for place, outcome in self._parallel(calls, "generator_unordered"):
                    del waiting[place]
                    yield place, outcome
            except WorkerDied as error:
                if len(places) == 1:
                    del waiting[places[0]]
                    yield places[0], error

    def _parallel(self, calls: Iterable[Any], order: str) -> Iterator[Any]:
        from joblib.externals.loky.process_executor import BrokenProcessPool

        with joblib.parallel_config(
            "loky", inner_max_num_threads=1, initializer=_start_worker, initargs=(os.getpid(), Path.cwd(), self._token)
        ):
            results = joblib.Parallel(self._size, return_as=order, batch_size=1, max_nbytes=None)(calls)
        try:
            yield from results
        except BrokenProcessPool as error:
            raise WorkerDied from error
        finally:
            results.close()


def _run_in_worker(function: Callable[..., Result], shared: Any, task: Any) -> Result:
    with redirect_stdout(sys.stderr):  # A policy that prints must not spoil the results.
        return function(shared, task)


def _attempt(function: Callable[..., Result], place: int, task: Any) -> tuple[int, Result | Exception]:
    try:
        return place, function(task)
    except Exception as error:
        return place, error


def _start_worker(parent: int, folder: Path, _token: str) -> None:
    os.chdir(folder)
    follow(parent)
