"""What the commands print: results on standard output, and progress on standard error."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_QUIET_SECONDS = 1.5
_LOG_EVERY_SECONDS = 20

_shows_progress = ContextVar("shows_progress", default=True)

errors = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def plain(text: object) -> str:
    """Text with its control characters spelt out, so that a user's names cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def tell(message: object) -> None:
    errors.print(plain(message))


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns hold names; the others, figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1), collapse_padding=True)
    for place, header in enumerate(headers):
        table.add_column(header, justify="left" if place < left else "right", overflow="fold", no_wrap=place >= left)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(plain(title), style="bold", soft_wrap=True)
    console.print(table)


def markdown_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def markdown_text(text: object) -> str:
    """A user's text, escaped so that it shows as typed."""
    return re.sub(r"[\\`*_\[\]<>|&~#$!]", r"\\\g<0>", plain(text).replace("\n", " "))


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


def announce_compiling() -> None:
    """Say so, once, if a kernel has to be compiled because it is not in the disk cache."""
    from numba.core import event

    class Announcer(event.Listener):  # type: ignore[misc]
        announced = False

        def on_start(self, started: event.Event) -> None:
            if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("solitaire_"):
                self.announced = True
                tell("Compiling for this machine. It takes a moment, the first time only.")

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())
