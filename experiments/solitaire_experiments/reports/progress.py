"""Progress on standard error: a bar in a terminal, and a line now and then in a log."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.text import Text

from solitaire_experiments.reports.terminal import errors, plain, tell
from solitaire_experiments.storage.files import remove

_QUIET_SECONDS = 1.5
_LOG_EVERY_SECONDS = 20
_POLL_SECONDS = 0.5

_shows_progress = ContextVar("shows_progress", default=True)


class _Bar(Progress):
    def get_renderables(self) -> Iterator[Any]:
        yield from super().get_renderables()
        yield from (Text(note.strip()) for task in self.tasks if (note := task.fields["note"]))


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
    )
    bar = _Bar(*columns, console=errors, transient=True, redirect_stdout=False, refresh_per_second=4)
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


@contextmanager
def run_progress(label: str, total: int, folder: Path, is_in_plan: bool) -> Iterator[Callable[[int, str], None]]:
    """Yields `show(steps, note)`. A plan's run may be in a worker, so it leaves its bar in a file for the driver."""
    file = folder / ".progress"
    shown = 0
    due = 0.0

    def show(steps: int, note: str) -> None:
        nonlocal shown, due
        if steps > shown and time.monotonic() > due:
            advance(steps - shown, note)
            shown = steps
            due = time.monotonic() + _POLL_SECONDS
            if is_in_plan:
                with suppress(OSError):  # A bar is not worth a run.
                    file.write_text(f"[{'#' * (20 * steps // total):<20}] {steps:,} of {total:,} moves {note}")

    try:
        with progress(label, total) as advance:
            yield show
    finally:
        with suppress(OSError):
            remove(file)


@contextmanager
def plan_progress(label: str, total: int, folder: Path) -> Iterator[Callable[..., None]]:
    """A bar for the plan, and under it one for each run in progress."""
    ended = threading.Event()
    began = time.time()

    def bars() -> str:
        with suppress(OSError):  # A run may end meanwhile.
            files = [each for each in sorted(folder.glob("*/*/.progress")) if each.stat().st_mtime > began]
            return "".join(f"\n{plain(each.parent.name)} {each.read_text()}" for each in files)
        return ""

    def poll() -> None:
        while not ended.wait(_POLL_SECONDS):
            advance(0, bars())

    with progress(label, total) as advance:
        poller = threading.Thread(target=poll, daemon=True)
        poller.start()
        try:
            yield lambda amount: advance(amount, bars())
        finally:
            ended.set()
            poller.join()
