"""Runs one kernel on several threads. Numba's `parallel=True` would kill forked workers; this does not."""

import os
import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numpy as np

from solitaire_core.intrinsics import claim
from solitaire_core.jit import Array, rule

MIN_ROWS_PER_THREAD = 4096  # Waking a thread takes about as long as stepping this many games.
_BLOCKS_PER_CLAIM = 8
_SHARE = np.dtype({"names": ["next", "stop"], "formats": [(np.int64, (1,)), np.int64], "itemsize": 128}, align=True)


@rule
def claim_blocks(shares: Array, thread: int) -> tuple[int, int]:
    """The next blocks for a thread, or an empty range at the end.

    It takes from its own share, whose states its core has cached, and then from the shares of slower threads.
    """
    for turn in range(len(shares)):
        share = shares[(thread + turn) % len(shares)]
        first = claim(share.next, _BLOCKS_PER_CLAIM)
        if first < share.stop:
            return first, min(first + _BLOCKS_PER_CLAIM, share.stop)
    return 0, 0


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

    def __init__(self, num_threads: int, rows: int, blocks: int) -> None:
        self.size = max(1, min(num_threads, rows // MIN_ROWS_PER_THREAD))
        bounds = blocks * np.arange(self.size + 1) // self.size
        self.shares = np.zeros(self.size, _SHARE)  # Each is wider than a cache line, so that claims stay local.
        self.shares["stop"] = bounds[1:]
        self._cursors, self._firsts = self.shares["next"][:, 0], bounds[:-1]
        self._process: int | None = None

    def run(self, kernel: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        """Call `kernel(*arguments, thread)` on each thread with the shares renewed, and wait for all."""
        if self._process != os.getpid():
            self._start()
        self._cursors[:] = self._firsts
        for thread in range(1, self.size):
            self._jobs.put((kernel, (*arguments, thread)))
        try:
            kernel(*arguments, 0)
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
