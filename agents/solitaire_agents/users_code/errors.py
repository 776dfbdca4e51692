"""An error in the user's own code, as one line and as a traceback."""

import traceback
from pathlib import Path

from solitaire_agents.users_code import watching
from solitaire_agents.users_code.ownership import is_own_path
from solitaire_core.errors import InputError


class CodeError(InputError):
    """The user's code has failed. Unlike an exception's cause, `trace` survives the way back from a worker."""

    def __init__(self, message: str, trace: str = "") -> None:
        super().__init__(message)
        self.trace = trace


def _is_users(frame: traceback.FrameSummary) -> bool:
    """A notebook's cell and a stored policy name no whole path. Nor does compiled code, which has no Python file."""
    file = Path(frame.filename)
    if file.is_absolute():
        return is_own_path(file)
    return file.suffix == ".py" or frame.filename.startswith(("<ipython", "<stdin", "<python-input"))


def _is_import_machinery(frame: traceback.FrameSummary) -> bool:
    return frame.filename.startswith("<frozen importlib") or frame.filename == watching.__file__


def describe_error(error: BaseException) -> str:
    """The error, and the user's last line before it, or else the line that raised it."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_import_machinery(frame)]
    shown = [frame for frame in frames if _is_users(frame)] or frames
    words = f"{type(error).__name__}: {error}"
    if not shown or (isinstance(error, ImportError) and not _is_users(shown[-1])):
        return words
    return f"{words} ({Path(shown[-1].filename).name}, line {shown[-1].lineno})"


def describe_failure(error: BaseException) -> str:
    cause = str(error) if isinstance(error, InputError) else describe_error(error)
    return " ".join([cause if cause.endswith(".") else f"{cause}.", *getattr(error, "__notes__", ())])


def users_traceback(error: BaseException) -> str:
    """From the user's first frame on. One of our own refusals needs none."""
    if isinstance(error, InputError):
        return error.trace if isinstance(error, CodeError) else ""
    report = traceback.TracebackException.from_exception(error)
    first = next((place for place, frame in enumerate(report.stack) if _is_users(frame)), 0)
    report.stack[:] = [frame for frame in report.stack[first:] if not _is_import_machinery(frame)]
    report.__notes__ = []  # They follow in the message.
    return "".join(report.format()).rstrip()


def as_code_error(error: BaseException) -> CodeError:
    return CodeError(describe_failure(error), users_traceback(error))
