"""The user's own source files behind a learner or a policy. Stored work is reused only while they are unchanged."""

import ast
import hashlib
import importlib.util
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from solitaire_agents.loading.digests import digest_of
from solitaire_agents.loading.users_code import (
    import_target,
    is_own_path,
    is_users_own,
    module_name_of,
    own_modules,
    source_file,
)
from solitaire_core.errors import InputError


class Source(NamedTuple):
    path: Path
    text: bytes
    """As this process first saw it. A later edit does not reach the code that is loaded."""

    @property
    def is_edited(self) -> bool:
        return self.path.is_file() and self.path.read_bytes() != self.text


Sources: TypeAlias = dict[str, Source]
"""By their paths under the folder that they are imported from. The first holds the function itself."""


def check_sources(sources: Sources, stored: Mapping[str, str], work: Path, advice: str = "") -> None:
    """`stored` has the digests of the files that made some work. It may name more, which were imported on the way."""
    for name, digest in stored.items():
        paths = (Path(folder, name) for folder in sys.path)
        source = sources.get(name) or next((Source(each, each.read_bytes()) for each in paths if each.is_file()), None)
        if source is None or source.is_edited or digest_of_source(source.text) != digest:
            raise InputError(
                f"{name} has changed since {work} was made, so that work cannot be reused. "
                f"Restore the file to go on, or choose another folder to start again.{advice}"
            )


def digest_of_source(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()


def digests_of(sources: Sources) -> dict[str, str]:
    return {name: digest_of_source(source.text) for name, source in sources.items()}


def defining(value: Any) -> Any:
    """The function or class that holds a policy's or a learner's code."""
    while hasattr(value := inspect.unwrap(value), "func"):  # functools.partial
        value = value.func
    return value if hasattr(value, "__qualname__") else type(value)


def sources_of(value: Any, target: str | None = None) -> Sources:
    """Its file, and each of the user's files that this imports, at the top or in a function, and so on."""
    code = defining(value)
    modules = own_modules()
    if module := _module_of(target) if target else modules.get(code.__module__):
        return files_of([module])
    if code.__module__ != "__main__":
        return {}
    # A notebook has no file. The digest stands for what its other cells define.
    text = f"{source_text(code)}\n# digest: {digest_of(value)}\n".encode()
    return {"notebook_cell.py": Source(Path(), text)} | files_of(modules.values())


def source_text(code: Any) -> str:
    """The whole file or notebook cell."""
    try:
        return "".join(inspect.findsource(code)[0])
    except (OSError, TypeError):
        return "# The learner was not defined in a file, so its source is not known.\n"


def _module_of(target: str) -> ModuleType | None:
    source = target.rpartition(":")[0]
    modules = own_modules()
    if not source.endswith(".py"):
        return modules.get(source)
    return modules.get(module_name_of(source_file(source)))


def import_afresh(target: str) -> Any:
    """As `import_target`, but files that were edited since this process imported them are imported again."""
    loaded = sources_of(import_target(target), target).values()
    if any(each.is_edited for each in loaded):
        for name, module in own_modules().items():
            if Path(str(module.__file__)) in [each.path for each in loaded]:
                del sys.modules[name]
                Path(importlib.util.cache_from_source(str(module.__file__))).unlink(missing_ok=True)
    return import_target(target)


def files_of(modules: Iterable[ModuleType]) -> Sources:
    waiting = [(each.__name__, Path(str(each.__file__))) for each in modules]
    found: Sources = {}
    for module, path in waiting:
        parts = path.parts[-1 - module.count(".") - (path.stem == "__init__") :]
        if (name := "/".join(parts)) in found or path.suffix != ".py" or not path.is_file():
            continue
        spec = getattr(sys.modules.get(module), "__spec__", None)  # Reloading a module gives it a new one.
        found[name] = Source(path, (vars(spec) if spec else {}).setdefault("source_text", path.read_bytes()))
        for imported in _imports_in(found[name].text, ".".join(parts[:-1])):
            waiting += _own_files_named(imported)
    return found


def _imports_in(source: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{each.name}" for each in node.names)


def _own_files_named(name: str) -> Iterator[tuple[str, Path]]:
    """For `a.b.c`, the files of `a`, `a.b` and `a.b.c`. None is imported."""
    parts = name.split(".")
    folders = None
    for count in range(1, 1 + len(parts)):
        module = ".".join(parts[:count])
        spec = getattr(sys.modules.get(module), "__spec__", None) or PathFinder.find_spec(module, folders)
        if spec is None or not is_users_own(module) or (spec.has_location and not is_own_path(str(spec.origin))):
            return
        if spec.has_location:
            yield module, Path(str(spec.origin))
        folders = list(spec.submodule_search_locations or ())
