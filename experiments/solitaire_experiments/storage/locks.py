"""One writer at a time in a folder."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLock, Timeout

from solitaire_core.errors import InputError

# Without flock, a lock is a file that outlives a killed process. So its holder keeps touching it.
_TOUCH_SECONDS = 10
_STALE_SECONDS = 120


@contextmanager
def sole_use_of(folder: Path, seconds: float = 5) -> Iterator[None]:
    """Wait this long for any other process that writes the files in `folder`."""
    file = folder / ".lock"
    lock = _acquire(file, seconds)
    is_released = threading.Event()

    def keep_fresh() -> None:
        while not is_released.wait(_TOUCH_SECONDS):
            with suppress(OSError):
                os.utime(file)

    try:
        if isinstance(lock, SoftFileLock):
            threading.Thread(target=keep_fresh, daemon=True).start()
        for draft in folder.glob(f".{'[0-9a-f]' * 16}.part"):
            draft.unlink()
        yield
    finally:
        is_released.set()
        lock.release()


def _acquire(file: Path, seconds: float) -> BaseFileLock:
    lock: BaseFileLock = FileLock(file)
    deadline = time.monotonic() + seconds
    while True:
        try:
            lock.acquire(timeout=1)
        except Timeout as error:
            if isinstance(lock, SoftFileLock) and _is_stale(file):
                file.unlink(missing_ok=True)
            elif time.monotonic() > deadline:
                message = f"Another process is writing into {file.parent}. If none is, delete {file}."
                raise InputError(message) from error
        except OSError as error:
            raise InputError(f"Cannot write in {file.parent}: {error.strerror}.") from error
        else:
            return lock


def _is_stale(file: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - file.stat().st_mtime > _STALE_SECONDS
    return False
