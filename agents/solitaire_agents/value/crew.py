"""Shares tasks between the calling thread and its helpers."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


class Crew:
    def __init__(self, threads: int) -> None:
        self._helpers = ThreadPoolExecutor(threads - 1) if threads > 1 else None

    def start(self, tasks: Iterable[Callable[[], Result]]) -> Callable[[], list[Result]]:
        """Offer tasks to the helpers. The function returned does those that none has begun, and gives all results."""
        offers = [(task, self._helpers and self._helpers.submit(task)) for task in tasks]

        def finish() -> list[Result]:
            # Helpers work from the front, so the caller works from the back.
            return [offer.result() if offer and not offer.cancel() else task() for task, offer in offers[::-1]][::-1]

        return finish

    def close(self) -> None:
        if self._helpers:
            self._helpers.shutdown(cancel_futures=True)
