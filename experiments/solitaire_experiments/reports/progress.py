"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from solitaire_experiments.reports.terminal import errors, plain, tell

_QUIET_SECONDS = 1.5
_LOG_EVERY_SECONDS = 20

_shows_progress = ContextVar("shows_progress", default=True)


@contextmanager
def no_progress() -> Iterator[None]:
    """For work that is one step of a larger job, which has its own bar."""
    token = _shows_progress.set(False)
    try:
        yield
    finally:
        _shows_progress.reset(token)


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount, note="")`. A short job shows nothing, unless `advance(0)` asks for the bar at once.

    A log file gets a line now and then.
    """
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=20),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    bar = Progress(*columns, console=errors, transient=True, redirect_stdout=False, refresh_per_second=4)
    task = bar.add_task(plain(label), total=total, completed=done, note="")
    next_showing = time.monotonic() + (_QUIET_SECONDS if _shows_progress.get() else math.inf)

    def advance(amount: int, note: str = "") -> None:
        nonlocal next_showing, done
        done = min(total, done + amount)
        bar.update(task, completed=done, note=note)
        if time.monotonic() >= next_showing or (amount == 0 and errors.is_terminal):
            next_showing = time.monotonic() + _LOG_EVERY_SECONDS
            if errors.is_terminal:
                bar.start()
            else:
                tell(f"{label}: {done:,} of {total:,} ({done / total:.0%}) {note}".rstrip())

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()
