"""Which of the user's modules and files some work really imports or reads.

Python's audit hooks report each file that is opened and each module that runs. They say nothing of importing a module
that is loaded already, so the import functions are wrapped as well while anyone watches.
"""

import builtins
import importlib
import os
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, TypeAlias
from unittest import mock

from platformdirs import user_cache_path

from solitaire_agents.users_code.ownership import file_of, has_own_file, is_own_path

_WRITES = os.O_WRONLY | os.O_RDWR
_SYSTEM = ("/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sys", "/usr", "/var/cache", "/var/lib", "/System")

LOST_TEXT = b"# This file was edited after it was imported.\n"
Stamp: TypeAlias = tuple[int, int] | None
"""When a file was last written, and its size. None if it is missing."""

_watches: list["Watch"] = []
_import_listeners: list[Callable[[str], None]] = []
_import_patches = ExitStack()
_loaded_texts: dict[Path, bytes] = {}
_read_on_import = defaultdict[Path, dict[Path, Stamp]](dict)
_is_started = False


class Watch:
    """What has been used so far, as a context. `roots` are the folders of the user's project."""

    def __init__(self, roots: Iterable[Path] = (), ignored: Iterable[Path] = ()) -> None:
        self.roots = [*roots, Path.cwd()]
        self.is_paused = False
        self.events = 0
        """It grows whenever there is something new."""
        self._ignored = [*ignored, *(each for each in _system_folders() if not self._holds_project(each))]
        self._imported: set[str] = set()
        self._read: dict[Path, Stamp] = {}
        self._written: set[Path] = set()
        self._began = time.time_ns()

    def __enter__(self) -> "Watch":
        start_watching()
        self._listening = ExitStack()
        self._listening.enter_context(after_each_import(self._note_import))
        _watches.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watches.remove(self)
        self._listening.close()

    @contextmanager
    def paused(self) -> Iterator[None]:
        was_paused = self.is_paused
        self.is_paused = True
        try:
            yield
        finally:
            self.is_paused = was_paused

    @property
    def modules(self) -> list[ModuleType]:
        loaded = [sys.modules.get(name) for name in sorted(self._imported - {"__main__"})]
        return [each for each in loaded if each and has_own_file(each) and self._is_source(Path(str(each.__file__)))]

    @property
    def data_files(self) -> dict[Path, Stamp]:
        """What was read and not written, each as it then was. A module's source is no data."""
        return {file: self._read[file] for file in sorted(self._read.keys() - self._written - _loaded_texts.keys())}

    @property
    def written(self) -> set[Path]:
        return set(self._written)

    def is_users_data(self, file: Path) -> bool:
        """False for the system's files, for caches and for hidden files, other than such as `.env` in the project."""
        if not is_own_path(file) or any(file.is_relative_to(folder) for folder in self._ignored):
            return False
        *folders, name = self._own_parts(file)
        if any(each.startswith(".") or "cache" in each.lower() for each in folders):
            return False
        return self.is_in_project(file) or not name.startswith(".")

    def is_in_project(self, file: Path) -> bool:
        return any(file.is_relative_to(root) for root in self.roots)

    def _is_source(self, file: Path) -> bool:
        """Compilers such as PyTorch's write modules of their own, in the temporary folder."""
        is_importable = any(file.is_relative_to(folder) for folder in sys.path if folder)
        is_temporary = file.is_relative_to(tempfile.gettempdir()) and not is_importable
        return file not in self._written and (self.is_in_project(file) or not is_temporary)

    def _own_parts(self, file: Path) -> tuple[str, ...]:
        """Those that it does not share with the project, which may itself lie in a hidden folder."""
        shared = [folder for folder in file.parents if self._holds_project(folder)]
        return file.relative_to(shared[0]).parts if shared else file.parts

    def _holds_project(self, folder: Path) -> bool:
        return any(root.is_relative_to(folder) for root in self.roots)

    def _note_import(self, name: str) -> None:
        if name not in self._imported and not self.is_paused:
            self._imported.add(name)
            self.events += has_own_file(sys.modules.get(name))

    def note_file(self, file: Path, is_written: bool) -> None:
        if self.is_paused or file in self._written or (file in self._read and not is_written):
            return
        if not self.is_users_data(file):
            return
        if is_written:
            self._written.add(file)
        elif file.is_file():
            # Compiled code writes files unseen, as torch.save does. One that is newer than the work is its output.
            if file.stat().st_mtime_ns > self._began:
                self._written.add(file)
            else:
                self._read[file] = stamp_of(file)
        self.events += 1


def stamp_of(file: Path) -> Stamp:
    if not file.is_file():
        return None
    status = file.stat()
    return status.st_mtime_ns, status.st_size


def _system_folders() -> list[Path]:
    pythons = [
        Path(prefix, name) for prefix in (sys.prefix, sys.base_prefix) for name in ("lib", "share", "etc", "ssl")
    ]
    named = [os.environ.get(name) for name in ("SYSTEMROOT", "PROGRAMFILES", "APPDATA", "HF_HOME", "TORCH_HOME")]
    return [*map(Path, _SYSTEM), *pythons, user_cache_path(), *(Path(each) for each in named if each)]


def start_watching() -> None:
    """From now on, keep the text of each of the user's modules as it is when it runs. A hook cannot be removed."""
    global _is_started
    if _is_started:
        return
    _is_started = True
    is_own_path(Path.cwd() / "file")  # It imports modules on its first call, which must not happen in the hook.
    for module in list(sys.modules.values()):
        if has_own_file(module):
            with suppress(OSError):
                _keep_text_of_earlier_import(module)
    sys.addaudithook(_audit)


def _keep_text_of_earlier_import(module: ModuleType) -> None:
    """Python's cache of the module notes when its source was written. If it has been since, that text is lost."""
    file = Path(str(module.__file__))
    _loaded_texts[file] = file.read_bytes()
    spec = module.__spec__
    if spec and spec.cached and type(spec.loader) is SourceFileLoader and not sys.dont_write_bytecode:
        is_edited = file.stat().st_mtime > Path(spec.cached).stat().st_mtime
        if is_edited and os.access(spec.cached, os.W_OK) and file.stat().st_mtime < time.time():
            _loaded_texts[file] = LOST_TEXT


def loaded_text(module: ModuleType) -> bytes:
    """As it was when the module ran. A later edit does not reach the code that is loaded."""
    file = Path(str(module.__file__))
    if file not in _loaded_texts:
        _loaded_texts[file] = file.read_bytes()
    return _loaded_texts[file]


def read_on_import(module: ModuleType) -> dict[Path, Stamp]:
    """The files that the module's top level read, each as it then was."""
    opened = _read_on_import[Path(str(file_of(module)))]
    return {file: stamp for file, stamp in opened.items() if stamp and file not in _loaded_texts}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.rename", "exec"):
        return
    with suppress(OSError, ValueError, TypeError):  # Whatever is wrong with the call, it will say so itself.
        if event == "exec":
            _note_module(arguments[0])
        elif event == "os.rename":
            _note_file(arguments[1], is_written=True)
        else:
            _note_file(arguments[0], is_written=bool(arguments[2] & _WRITES))


def _note_module(code: Any) -> None:
    if getattr(code, "co_name", None) != "<module>" or not code.co_filename.endswith(".py"):
        return
    file = Path(code.co_filename)
    if is_own_path(file):
        _loaded_texts[file] = file.read_bytes()
        _read_on_import.pop(file, None)


def _note_file(path: Any, is_written: bool) -> None:
    if isinstance(path, int):  # It was opened by its name before.
        return
    file = Path(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100 (Path.absolute keeps "..")
    if file.suffix == ".pyc" or not is_own_path(file) or _is_for_a_traceback(sys._getframe()):  # noqa: SLF001
        return
    for watch in _watches:
        watch.note_file(file, is_written)
    if importing := _module_being_imported(sys._getframe()):  # noqa: SLF001
        opened = _read_on_import[importing]
        opened[file] = None if is_written else opened.get(file, stamp_of(file))


def _is_for_a_traceback(frame: FrameType | None) -> bool:
    """A warning quotes the source too, and PyTorch notes the stack whenever it is seeded."""
    return any(each.f_globals.get("__name__") == "linecache" for each, _ in traceback.walk_stack(frame))


def _module_being_imported(frame: FrameType | None) -> Path | None:
    """A script's top level does not count, since it runs for as long as the program does."""
    while frame:
        if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
            return Path(frame.f_code.co_filename)
        frame = frame.f_back
    return None


@contextmanager
def after_each_import(listener: Callable[[str], None]) -> Iterator[None]:
    """Call it with the name of each module that is imported, whether or not that was loaded already."""
    if not _import_listeners:
        _wrap_import_functions()
    _import_listeners.append(listener)
    try:
        yield
    finally:
        _import_listeners.remove(listener)
        if not _import_listeners:
            _import_patches.close()


def _wrap_import_functions() -> None:
    bootstrap: Any = importlib._bootstrap  # noqa: SLF001 (`import_module` calls it, under whatever name)
    statement = builtins.__import__
    function = bootstrap._gcd_import  # noqa: SLF001

    def announce(name: str) -> None:
        for listener in _import_listeners:
            listener(name)

    def import_statement(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        module = statement(name, globals, locals, fromlist, level)
        whole_name = getattr(module, "__name__", name) if level else name
        announce(whole_name)
        for member in fromlist or ():
            announce(f"{whole_name}.{member}")
        return module

    def import_function(name: str, package: str | None = None, level: int = 0) -> Any:
        module = function(name, package, level)
        announce(getattr(module, "__name__", name))
        return module

    _import_patches.enter_context(mock.patch.object(builtins, "__import__", import_statement))
    _import_patches.enter_context(mock.patch.object(bootstrap, "_gcd_import", import_function))
