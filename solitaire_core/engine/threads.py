"""Shares tasks between threads. Numba's `parallel=True` would kill forked workers; this does not."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

Result = TypeVar("Result")


class Threads:
    """The calling thread and its helpers, which start on first use, and again in a forked child."""

    def __init__(self, count: int, caller_works: bool = True) -> None:
        self._helpers = count - caller_works
        self._caller_works = caller_works
        self._process: int | None = None

    def run(self, tasks: Iterable[Callable[[], Result]]) -> list[Result]:
        return self.start(tasks)()

    def start(self, tasks: Iterable[Callable[[], Result]]) -> Callable[[], list[Result]]:
        """Offer tasks to the helpers. The function returned does those that none has begun, and gives all results."""
        waiting = list(tasks)
        if not self._helpers:
            return lambda: [task() for task in waiting]
        if self._process != os.getpid():
            self._pool = ThreadPoolExecutor(self._helpers)
            self._process = os.getpid()
        futures = [self._pool.submit(task) for task in waiting[: len(waiting) - self._caller_works]]

        def finish() -> list[Result]:
            try:
                if not self._caller_works:
                    return [future.result() for future in futures]
                # Helpers work from the front, so the caller works from the back.
                results = [task() for task in waiting[-1:]]
                for task, future in zip(waiting[-2::-1], futures[::-1], strict=True):
                    results.append(task() if future.cancel() else future.result())
                return results[::-1]
            finally:  # Even after Ctrl-C, or a late helper would run into the next call.
                wait([future for future in futures if not future.cancel()])

        return finish

    def close(self) -> None:
        if self._process == os.getpid():
            self._pool.shutdown(cancel_futures=True)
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
