"""A new process for each task, so that nothing that one leaves in memory can reach another."""

import io
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import wait
from typing import Any, NamedTuple

from solitaire_core.errors import InputError

_EXIT_SECONDS = 30  # for a process that has been told to end, and may first write a checkpoint
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")


class WorkerDied(InputError):
    def __init__(self, message: str = "A worker process died. It may have run out of memory, or been killed.") -> None:
        super().__init__(message)


class _Started(NamedTuple):
    place: int
    process: Any
    messages: Any


class _Terminated(BaseException):
    pass


def run_in_new_processes(function: Callable[[Any], Any], tasks: list[Any], at_once: int) -> Iterator[tuple[int, Any]]:
    """Yield the place of each task and `function(task)` or its error, as they finish."""
    waiting = deque(enumerate(tasks))
    running: list[_Started] = []
    with _passing_on_sigterm(running):
        while waiting or running:
            while waiting and len(running) < at_once:
                running.append(_start(function, *waiting.popleft()))
            wait([each.messages for each in running], timeout=1)
            for started in list(running):
                outcome = _receive(started)
                if outcome:
                    running.remove(started)
                    _end(started)
                    yield started.place, outcome[0]


def _start(function: Callable[[Any], Any], place: int, task: Any) -> _Started:
    # Unlike multiprocessing's own, these processes do not run the caller's script again.
    from joblib.externals.loky.backend.context import get_context

    context = get_context("loky")
    messages, sender = context.Pipe(duplex=False)
    relays_text = sys.stderr is not sys.__stderr__  # as in a notebook, which would not show the child's own
    process = context.Process(target=_work, args=(function, task, sender, os.getpid(), relays_text), env=_ONE_THREAD)
    process.start()
    sender.close()
    return _Started(place, process, messages)


def _receive(started: _Started) -> list[Any]:
    """Its outcome as a list of one, or an empty list if it is still at work."""
    is_alive = started.process.is_alive()  # A process that it started may keep the pipe open after its death.
    try:
        while started.messages.poll():
            message = started.messages.recv()
            if not isinstance(message, str):
                return list(message)
            sys.stderr.write(message)
    except (EOFError, OSError):
        return [WorkerDied()]
    return [] if is_alive else [WorkerDied()]


def _end(started: _Started) -> None:
    started.messages.close()
    started.process.join(_EXIT_SECONDS)
    if started.process.is_alive():
        with suppress(OSError):
            os.kill(started.process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))


@contextmanager
def _passing_on_sigterm(running: list[_Started]) -> Iterator[None]:
    """However this process stops, its children get SIGTERM and the time to heed it."""

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise _Terminated

    is_terminated = False
    with handling_sigterm(stop):
        try:
            yield
        except _Terminated:
            is_terminated = True
        finally:
            for each in running:
                each.process.terminate()
            for each in running:
                _end(each)
    if is_terminated:
        signal.raise_signal(signal.SIGTERM)


@contextmanager
def handling_sigterm(handler: Callable[..., None]) -> Iterator[None]:
    """A program that handles the signal itself, as a scheduler's client may, is left to do so."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


class _Relay(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, send: Callable[[Any], None]) -> None:
        self._send = send

    def write(self, text: str) -> int:
        with suppress(OSError):  # The parent has stopped listening.
            self._send(text)
        return len(text)

    def fileno(self) -> int:
        return 2


def _work(function: Callable[[Any], Any], task: Any, sender: Any, parent: int, relays_text: bool) -> None:
    lock = threading.Lock()

    def send(message: Any) -> None:
        with lock:
            sender.send(message)

    follow(parent)
    multiprocessing.set_start_method(None, force=True)  # A learner's own processes start as they would in a script.
    if relays_text:
        sys.stderr = _Relay(send)
    sys.stdout = sys.stderr  # A learner that prints must not spoil the results.
    try:
        outcome = function(task)
    except Exception as error:
        outcome = error
    with suppress(OSError):
        send([outcome])


def follow(parent: int) -> None:
    """In a worker: leave Ctrl-C to the parent, and end if the parent is killed."""

    def watch() -> None:
        if sys.platform == "win32":  # An orphan there keeps its parent's id.
            multiprocessing.parent_process().join()
        else:
            while os.getppid() == parent:
                time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
