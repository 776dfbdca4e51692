"""Runs one kernel on several threads. Numba's `parallel=True` would kill forked workers; this does not."""

import itertools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

MIN_ROWS_PER_THREAD = 4096  # Waking a thread takes about as long as stepping this many games.


class Threads:
    """The calling thread and a pool of helpers, which starts on first use, and again in a forked child."""

    def __init__(self, count: int, rows: int) -> None:
        self._shares = list(itertools.pairwise(rows * place // count for place in range(count + 1)))
        self._process: int | None = None

    def run(self, kernel: Callable[..., Any], *arguments: Any) -> None:
        """Call `kernel(*arguments, first, stop)` for each thread's share of the rows, and wait for all."""
        own, *others = self._shares
        if not others:
            kernel(*arguments, *own)
            return
        if self._process != os.getpid():
            self._pool, self._process = ThreadPoolExecutor(len(others)), os.getpid()
        futures = [self._pool.submit(kernel, *arguments, *share) for share in others]
        try:
            kernel(*arguments, *own)
        finally:
            wait(futures)  # Even after Ctrl-C, or a late helper would run into the next call.
        for future in futures:
            future.result()

    def close(self) -> None:
        if self._process == os.getpid():
            self._pool.shutdown()
        self._process = None


class SoleUse:
    """Kernels give up the GIL, so two threads in one batch would garble its games."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        if not self._lock.acquire(False):
            raise RuntimeError("Another thread is using this batch. Give each thread its own, or use num_threads.")

    def __exit__(self, *_: object) -> None:
        self._lock.release()
