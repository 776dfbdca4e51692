"""A run's checkpoints: what they hold, when one is due, and how one comes back."""

import io
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_agents.model_files.files import naming
from solitaire_agents.model_files.migrations import MigratingUnpickler
from solitaire_agents.model_files.pickles import (
    Pickler,
    copied_classes,
    pickle_by_value,
    read_header,
    unpickle,
    with_header,
)
from solitaire_agents.model_files.trust import is_signed, read_trusted, sign
from solitaire_agents.users_code.digests import objects_in
from solitaire_agents.users_code.ownership import is_users_own
from solitaire_core.errors import InputError
from solitaire_core.types import Json
from solitaire_experiments.parallel.processes import handling_sigterm
from solitaire_experiments.storage import migrations
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.training.curve import CurvePoint
from solitaire_experiments.training.folder import CHECKPOINT
from solitaire_experiments.training.recipe import Recipe

VERSION = 2
_SLOW_SECONDS = 0.25
_PAUSE_AFTER_SLOW = 12  # times as long as the checkpoint took, which keeps it under a tenth of the run
_SIGTERM_SECONDS = 5


class Checkpoint(NamedTuple):
    """A run at one moment. The defaults are its start."""

    state: Any = None
    steps: int = 0
    cpu_seconds: float = 0.0
    curve: Sequence[CurvePoint] = ()
    metrics_bytes: int = 0
    reported: Any = None
    statistics: Sequence[Json] = ()
    """Of the wrappers that normalize."""


class Checkpointer:
    def __init__(self, folder: Path, seconds: float) -> None:
        self._file = folder / CHECKPOINT
        self._seconds = seconds
        self._due_at = time.monotonic() + seconds
        self._is_terminated = False
        self._writing = threading.Lock()

    @property
    def is_due(self) -> bool:
        return self._is_terminated or time.monotonic() >= self._due_at

    def write(self, checkpoint: Checkpoint) -> None:
        began = time.monotonic()
        with self._writing:
            pickled = pickle_by_value(checkpoint._asdict(), "The state given to task.checkpoint", Pickler)
            write_atomically(self._file, sign(with_header("checkpoint", VERSION, {"steps": checkpoint.steps}, pickled)))
        if self._is_terminated:
            _die_of_sigterm()
        took = time.monotonic() - began
        pause = _PAUSE_AFTER_SLOW * took if took > _SLOW_SECONDS else 0
        self._due_at = time.monotonic() + max(self._seconds, pause)

    @contextmanager
    def heeding_sigterm(self) -> Iterator[None]:
        """The next checkpoint that is offered is then written, and the process ends. It ends soon in any case."""
        process = os.getpid()

        def give_up() -> None:
            with self._writing:
                os._exit(128 + signal.SIGTERM)

        def note(*_: object) -> None:
            if os.getpid() != process:  # One of the learner's own, which has inherited this handler.
                _die_of_sigterm()
            self._is_terminated = True
            timer = threading.Timer(_SIGTERM_SECONDS, give_up)
            timer.daemon = True
            timer.start()

        with handling_sigterm(note):
            yield
        if self._is_terminated:
            _die_of_sigterm()


def _die_of_sigterm() -> None:
    sys.stderr.flush()
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    os._exit(128 + signal.SIGTERM)


class Restored(NamedTuple):
    checkpoint: Checkpoint
    load_state: Callable[[], Any]
    """For `task.restored`."""


FRESH = Restored(Checkpoint(), lambda: None)


def read_checkpoint(folder: Path, recipe: Recipe) -> Restored | None:
    file = folder / CHECKPOINT
    if not file.exists():
        first = migrations.first_checkpoint(folder)
        if first is None:
            return None
        checkpoint = Checkpoint(**migrations.upgrade_checkpoint(migrations.read_first_checkpoint(first), 0, ""))
        return Restored(checkpoint, lambda: checkpoint.state)
    if not is_signed(file.read_bytes()):
        raise InputError(f"{file} is cut off or damaged. Put back a whole copy, or delete it to start the run again.")
    content = read_trusted(file)
    with naming(file):
        about, pickled = read_header(content, "checkpoint", VERSION)
    held = [] if recipe.learner.code.is_ours else objects_in([recipe.learner.function, recipe.settings.arguments])
    own_classes = {each.__name__: each for each in held if isinstance(each, type) and is_users_own(each.__module__)}

    def load(find_live: Callable[[str, str], type | None]) -> tuple[Checkpoint, bool]:
        unpickler = MigratingUnpickler(io.BytesIO(pickled), find_live)
        with naming(file):
            fields = migrations.upgrade_checkpoint(unpickle(unpickler), about["version"], recipe.learner.name)
        return Checkpoint(**fields), unpickler.has_copied_classes

    def find_held(module: str, name: str) -> type | None:
        return own_classes.get(name) if _is_same_module(own_classes.get(name), module) else None

    checkpoint, has_copied_classes = load(find_held)
    if not has_copied_classes:
        return Restored(checkpoint, lambda: checkpoint.state)
    # The learner may define a class in its body, or import it there. So it is looked for when the state is asked for.
    return Restored(checkpoint, lambda: load(lambda *name: find_held(*name) or _newest_class(*name))[0].state)


def _is_same_module(live: type | None, stored_module: str) -> bool:
    """A module that is imported by its file is named for its path, which may have changed."""
    if live is None:
        return False
    return live.__module__ == stored_module or all(
        each.startswith("policy_") for each in (live.__module__, stored_module)
    )


def _newest_class(module: str, name: str) -> type | None:
    classes = [object]
    for each in classes:  # The list grows. Python keeps each class's subclasses in the order of their making.
        classes += [child for child in type.__subclasses__(each) if child.__base__ is each]
    matches = [each for each in classes if each.__name__ == name and _is_same_module(each, module)]
    return next((each for each in reversed(matches) if each not in copied_classes), None)
