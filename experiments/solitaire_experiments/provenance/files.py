"""The user's files behind a piece of work, by names that hold when the project is moved."""

import hashlib
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from solitaire_agents.users_code.watching import Stamp, Watch, loaded_text, stamp_of

MAX_COPIED_BYTES = 2**20
_CHANGED_MEANWHILE = "changed as it was read"


class File(NamedTuple):
    path: Path
    digest: str
    content: bytes | None
    """What the work keeps a copy of. Of a large, hidden or far-away data file it keeps only the digest."""


Files: TypeAlias = dict[str, File]


def digest_of_text(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()


def digest_on_disk(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def digests_of(files: Files) -> dict[str, str]:
    return {name: file.digest for name, file in files.items()}


def import_root(module: ModuleType) -> Path:
    """The folder that it is imported from."""
    path = Path(str(module.__file__))
    depth = module.__name__.count(".") + (path.stem == "__init__")
    return path.parents[depth]


def module_files(modules: Iterable[ModuleType]) -> Files:
    files = {}
    for module in modules:
        path = Path(str(module.__file__))
        text = loaded_text(module)
        files[path.relative_to(import_root(module)).as_posix()] = File(path, digest_of_text(text), text)
    return files


def name_of(path: Path, roots: list[Path]) -> str:
    """A data file's name is its path from the project's folder, if it lies there."""
    root = next((each for each in roots if path.is_relative_to(each)), None)
    return (path.relative_to(root) if root else path).as_posix()


def data_files(stamps: dict[Path, Stamp], roots: list[Path], known: Files) -> Files:
    """Those that are `known` stay as they were first found."""
    names = {path: name_of(path, roots) for path in stamps}
    return {name: known.get(name) or _data_file(path, stamps[path], name) for path, name in names.items()}


@lru_cache(256)
def _data_file(path: Path, stamp: Stamp, name: str) -> File:
    if stamp_of(path) != stamp:
        return File(path, _CHANGED_MEANWHILE, None)
    is_in_project = not Path(name).is_absolute()
    is_copied = is_in_project and path.stat().st_size <= MAX_COPIED_BYTES and not path.name.startswith(".")
    return File(path, str(digest_on_disk(path)), path.read_bytes() if is_copied else None)


def watched_files(watch: Watch, known: Files) -> Files:
    with watch.paused():
        return module_files(watch.modules) | data_files(watch.data_files, watch.roots, known)


def modules_behind(modules: Iterable[Any], counts: Callable[[Any], bool]) -> list[ModuleType]:
    """These, and the loaded modules that they imported as they ran, and so on. Only one that `counts` is followed."""
    found = [each for each in dict.fromkeys(modules) if counts(each)]
    for module in found:  # The list grows.
        for name in _modules_named_in(module):
            other = sys.modules.get(name)
            if other is not None and counts(other) and other not in found:
                found.append(other)
    return found


def _modules_named_in(module: ModuleType) -> list[str]:
    """An import that has happened cannot be watched. It leaves its names in the module, and in its top-level code."""
    names = [module.__name__.rpartition(".")[0]]
    for value in list(vars(module).values()):
        kind = type(value)
        if issubclass(kind, ModuleType):
            names.append(vars(value).get("__name__", ""))
        else:
            names.append(str((value if issubclass(kind, type) else kind).__module__))
    for name in _top_level_names(module):
        names += [name, f"{module.__package__}.{name}"]
    return names


def _top_level_names(module: ModuleType) -> tuple[str, ...]:
    return compile(loaded_text(module), str(module.__file__), "exec", dont_inherit=True).co_names
