"""A run's `metrics.csv`, and the same numbers for TensorBoard."""

import csv
import importlib.util
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_core.errors import InputError, quote
from solitaire_experiments.reports.tables import csv_cell
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage.files import WriteError


class Row(NamedTuple):
    steps: int
    name: str
    value: float


def read_metrics(folder: Path) -> list[Row]:
    """A line that is damaged is passed over."""
    rows = []
    with (folder / "metrics.csv").open(encoding="utf-8", errors="replace", newline="") as file:
        for cells in csv.reader(line.replace("\0", "") for line in file):
            with suppress(ValueError):
                steps, name, value = cells
                rows.append(Row(int(steps), name, float(value)))
    return rows


class Metrics:
    def __init__(self, folder: Path, kept_bytes: int) -> None:
        """Whatever was logged after the last checkpoint is dropped, so that the steps only rise."""
        self._path = folder / "metrics.csv"
        self._board = _TensorBoard(folder / "tensorboard")
        with self._writing():
            with self._path.open("ab+") as file:
                file.seek(0)
                whole_lines = file.read(kept_bytes).rfind(b"\n") + 1
                file.truncate(whole_lines)
            self._file = self._path.open("a", encoding="utf-8", newline="")
            self._writer = csv.writer(self._file, lineterminator="\n")
            if not whole_lines:
                self._writer.writerow(Row._fields)
        for row in read_metrics(folder):
            self._board.add(row)

    @property
    def size(self) -> int:
        with self._writing():
            self._file.flush()
        return self._path.stat().st_size

    def add(self, steps: int, scalars: Mapping[str, Any]) -> None:
        if not isinstance(scalars, Mapping):
            raise InputError(f"task.log takes a dict of numbers by name, not {quote(scalars)}.")
        rows = [Row(steps, str(name), _number(name, value)) for name, value in scalars.items()]
        with self._writing():
            self._writer.writerows([row.steps, csv_cell(row.name), row.value] for row in rows)
            self._file.flush()
        for row in rows:
            self._board.add(row)

    def close(self) -> None:
        with suppress(OSError):  # Each row was flushed as it came, or else that error has been raised.
            self._file.close()
        self._board.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise WriteError(f"Cannot write {self._path}: {error.strerror}.") from error


def _number(name: object, value: Any) -> float:
    try:
        return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"task.log takes one number for {quote(name)}, not {quote(value)}.") from error


class _TensorBoard:
    """It only repeats `metrics.csv`, so a failure here ends no run."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._events: Any = None
        self._is_on = importlib.util.find_spec("tensorboard") is not None

    def add(self, row: Row) -> None:
        if not self._is_on:
            return
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        event = Event(wall_time=time.time(), step=row.steps)
        event.summary.value.add(tag=row.name, simple_value=row.value)
        with self._trying():
            if self._events is None:
                self._events = EventFileWriter(str(self._folder), max_queue_size=1000, flush_secs=10)
                # A start at step 0 has TensorBoard forget the earlier files, which a running one must not lose.
                self._events.add_event(Event(wall_time=time.time(), session_log=SessionLog(status=SessionLog.START)))
            self._events.add_event(event)

    def close(self) -> None:
        if self._is_on and self._events:
            with self._trying():
                self._events.close()

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._is_on = False
            tell(
                f"Cannot write TensorBoard's events in {self._folder}: {error.strerror}. The run goes on without them."
            )
