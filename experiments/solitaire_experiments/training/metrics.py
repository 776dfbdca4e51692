"""A run's `metrics.csv`, and the same numbers for TensorBoard."""

import csv
import importlib.util
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from solitaire_core.errors import InputError, quote
from solitaire_experiments.reports.tables import csv_cell
from solitaire_experiments.storage.files import remove

_EVENTS_SUFFIX = ".metrics"


class Metrics:
    def __init__(self, folder: Path, kept_bytes: int) -> None:
        """Whatever was logged after the last checkpoint is dropped, so that the steps only rise."""
        self._folder = folder
        self._events: Any = None
        self._has_tensorboard = importlib.util.find_spec("tensorboard") is not None
        self._file = (folder / "metrics.csv").open("a+", encoding="utf-8", newline="")
        self._file.truncate(min(kept_bytes, self._file.tell()))
        self._writer = csv.writer(self._file, lineterminator="\n")
        for events in folder.glob(f"tensorboard/*{_EVENTS_SUFFIX}"):
            remove(events)
        self._file.seek(0)
        rows = list(csv.reader(self._file))
        for steps, name, value in rows[1:]:
            self._show(int(steps), name, float(value))
        if not rows:
            self._writer.writerow(["steps", "name", "value"])

    @property
    def size(self) -> int:
        self._file.flush()
        return (self._folder / "metrics.csv").stat().st_size

    def add(self, steps: int, scalars: Mapping[str, Any]) -> None:
        if not isinstance(scalars, Mapping):
            raise InputError(f"task.log takes a dict of numbers by name, not {quote(scalars)}.")
        for name, value in scalars.items():
            try:
                number = float(value.item() if hasattr(value, "item") else value)
            except (TypeError, ValueError, RuntimeError) as error:
                raise InputError(f"task.log takes one number for {quote(name)}, not {quote(value)}.") from error
            self._writer.writerow([steps, csv_cell(str(name)), number])
            self._show(steps, str(name), number)
        self._file.flush()

    def _show(self, steps: int, name: str, value: float) -> None:
        if not self._has_tensorboard:
            return
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        if self._events is None:
            self._events = EventFileWriter(str(self._folder / "tensorboard"), 1000, 10, _EVENTS_SUFFIX)
        event = Event(wall_time=time.time(), step=steps)
        event.summary.value.add(tag=name, simple_value=value)
        self._events.add_event(event)

    def close(self) -> None:
        self._file.close()
        if self._events:
            self._events.close()
