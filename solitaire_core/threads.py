"""Runs one kernel on several threads. Numba's `parallel=True` would kill forked workers; this does not."""

import os
import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

MIN_ROWS_PER_THREAD = 4096  # Waking a thread takes about as long as stepping this many games.


def _serve(jobs: SimpleQueue[Any], outcomes: SimpleQueue[BaseException | None]) -> None:
    while (job := jobs.get()) is not None:
        try:
            job[0](*job[1])
            outcome = None
        except BaseException as error:
            outcome = error
        del job  # Let go of the arrays now, so that the next step can reuse their memory.
        outcomes.put(outcome)


def _dismiss(jobs: SimpleQueue[Any], count: int) -> None:
    for _ in range(count):
        jobs.put(None)


class Crew:
    """The calling thread and its helpers, which start on first use, and again in a forked child."""

    def __init__(self, num_threads: int, rows: int) -> None:
        self.size = max(1, min(num_threads, rows // MIN_ROWS_PER_THREAD))
        self._bounds = [rows * share // self.size for share in range(self.size + 1)]
        self._process: int | None = None

    def run(self, kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        """Call `kernel(*arguments, first, stop)` for each thread's share of the rows, and wait for all."""
        if self._process != os.getpid():
            self._start()
        bounds = self._bounds
        for share in range(1, self.size):
            self._jobs.put((kernel, (*arguments, bounds[share], bounds[share + 1])))
        try:
            kernel(*arguments, 0, bounds[1])
            errors = [self._outcomes.get() for _ in range(1, self.size)]
        except BaseException:
            self.close()  # After Ctrl-C, a late outcome must not pass for the next step's.
            raise
        for error in errors:
            if error is not None:
                raise error

    def _start(self) -> None:
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        self._outcomes: SimpleQueue[BaseException | None] = SimpleQueue()
        self._helpers = [
            threading.Thread(target=_serve, args=(self._jobs, self._outcomes), daemon=True) for _ in range(1, self.size)
        ]
        for helper in self._helpers:
            helper.start()
        self._dismiss = weakref.finalize(self, _dismiss, self._jobs, self.size - 1)
        self._process = os.getpid()

    def close(self) -> None:
        if self._process == os.getpid():
            self._dismiss()
            for helper in self._helpers:
                helper.join()
        self._process = None
