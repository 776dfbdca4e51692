"""The live code of a learner or a policy: the files behind it, and the values that it has captured."""

import importlib.util
import inspect
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path
from types import FunctionType, MethodType, ModuleType
from typing import Any

import msgspec

from solitaire_agents.users_code.digests import closure_of, digest_of, digest_of_value, objects_in
from solitaire_agents.users_code.importing import import_target, module_of
from solitaire_agents.users_code.ownership import has_own_file, is_users_own, own_modules
from solitaire_agents.users_code.signatures import defining
from solitaire_agents.users_code.watching import LOST_TEXT, Watch, loaded_text, read_on_import, stamp_of
from solitaire_core.compiler.cache import names_in
from solitaire_core.errors import InputError
from solitaire_experiments.provenance.files import (
    File,
    Files,
    data_files,
    digest_of_text,
    digest_on_disk,
    digests_of,
    import_root,
    module_files,
    modules_behind,
)

NOTEBOOK_CELL = "notebook_cell.py"
_LEARNING_PACKAGES = ("solitaire_agents.baselines.", "solitaire_agents.value.")

_left_by_runs: set[tuple[str, str]] = set()
"""The captured values, by name and digest, that a run in this process has changed."""


class SuiteCode(msgspec.Struct, frozen=True):
    """The suite's own share of a learner."""

    release: str
    files: dict[str, str]

    def __str__(self) -> str:
        if not self.files:
            return self.release
        return f"{self.release} #{digest_of_text(msgspec.json.encode(self.files, order='sorted'))[:6]}"


@dataclass
class Code:
    is_ours: bool = False
    root: Path = field(default_factory=Path.cwd)
    """The folder that it is imported from."""
    files: Files = field(default_factory=dict)
    """The user's, as far as they are known before the work starts."""
    suite_files: Files = field(default_factory=dict)
    source: bytes = b""
    """The file or the notebook cell that defines it."""
    source_name: str = ""
    captured: dict[str, str] = field(default_factory=dict)
    target: str | None = None
    """Its name, if it was imported by one."""
    _never_repeat: set[str] | None = None
    _on_disk: dict[Path, str | None] = field(default_factory=dict)

    @property
    def suite_code(self) -> SuiteCode:
        return SuiteCode(metadata.version("solitaire-gym"), digests_of(self.suite_files))

    @property
    def copies(self) -> Files:
        """What is stored with the work."""
        cell = {NOTEBOOK_CELL: File(Path(), "", self.source)} if self.source_name == NOTEBOOK_CELL else {}
        return self.files | self.suite_files | cell

    def has_file(self, name: str, digest: str) -> bool:
        """Whether the work would meet this very file now."""
        if name == NOTEBOOK_CELL:
            return digest_of_text(self.source) == digest
        if loaded := self.files.get(name):
            return loaded.digest == digest and self._digest_on_disk(loaded.path) in (digest, None)
        folders = [self.root, Path.cwd(), *(map(Path, sys.path) if name.endswith(".py") else ())]
        found = [self._digest_on_disk(folder / name) for folder in folders]
        is_temporary = Path(name).is_relative_to(tempfile.gettempdir())
        return digest in found or (is_temporary and not any(found))

    def _digest_on_disk(self, path: Path) -> str | None:
        if path not in self._on_disk:
            self._on_disk[path] = digest_on_disk(path)
        return self._on_disk[path]

    def values_that_never_repeat(self) -> set[str]:
        """Such as a clock's or a new network's. Only two imports can show that, so it is asked as a last resort."""
        if self._never_repeat is None:
            self._never_repeat = set()
            if self.target:
                first, second = (_captured_afresh(self.target) for _ in range(2))
                self._never_repeat = {name for name in first if first[name] != second.get(name)}
        return self._never_repeat

    def note_run(self, function: Any) -> dict[str, str]:
        """After a run in this process. Returns the captured values as they have become."""
        now = {} if self.is_ours else captured_values(function)
        _left_by_runs.update(now.items() - self.captured.items())
        return now

    def check_is_fresh(self) -> None:
        """Each run of a plan starts from the captured values as they are here."""
        if names := [name for name, digest in self.captured.items() if (name, digest) in _left_by_runs]:
            raise InputError(
                f"The learner's {names[0]} holds what an earlier run in this process left there, which every run of "
                "the plan would start from. Define it afresh, or give the learner by its name, as module:function."
            )


def code_of(value: Any, target: str | None = None, is_ours: bool = False, is_learner: bool = True) -> Code:
    home = sys.modules.get(defining(value).__module__)
    named = [module_of(target)] if target else []
    reached = [] if is_ours else _modules_of(objects_in(value))
    modules = modules_behind([*named, home, *reached], has_own_file)
    if not is_learner:  # A script may change around its policy, whose own code there is covered by its digest.
        modules = [each for each in modules if each.__name__ != "__main__"]
    code = Code(is_ours, import_root(modules[0]) if modules else Path.cwd(), module_files(modules), target=target)
    for name, file in code.files.items():
        if file.content == LOST_TEXT:
            raise InputError(f"{name} has been edited since it was imported. Import it again, or restart Python.")
    watch = Watch([code.root])
    for module in modules:
        read = {path: stamp for path, stamp in read_on_import(module).items() if stamp == stamp_of(path)}
        code.files |= data_files({path: read[path] for path in read if watch.is_users_data(path)}, watch.roots, {})
    if is_learner:
        code.suite_files = module_files(modules_behind([home, *reached], _is_learning_code))
        code.source_name, code.source = _source_of(value, [*named, home])
        code.captured = {} if is_ours else captured_values(value)
    return code


def _is_learning_code(module: Any) -> bool:
    return str(getattr(module, "__name__", "")).startswith(_LEARNING_PACKAGES)


def _modules_of(objects: list[Any]) -> list[ModuleType]:
    names = [each.__module__ for each in objects if issubclass(type(each), FunctionType | type)]
    modules = [each for each in objects if issubclass(type(each), ModuleType)]
    return modules + [sys.modules[name] for name in names if name in sys.modules]


def _source_of(value: Any, modules: list[Any]) -> tuple[str, bytes]:
    for module in modules:
        if str(getattr(module, "__file__", "")).endswith(".py") and Path(module.__file__).is_file():
            ((name, file),) = module_files([module]).items()
            return name, file.content or b""
    text = "# The learner was not defined in a file, so its source is not known.\n"
    with suppress(OSError, TypeError):
        text = "".join(inspect.findsource(defining(value))[0])
    return NOTEBOOK_CELL, f"{text}\n# digest: {digest_of(value)}\n".encode()  # It stands for the other cells.


def captured_values(function: Any) -> dict[str, str]:
    """A learner may state its own digest instead, as the text `learn.digest`."""
    if isinstance(stated := getattr(function, "digest", None), str):
        return {"digest": stated}
    return {name: digest_of_value(value) for name, value in _captured(function).items()}


def _captured(function: Any) -> dict[str, Any]:
    """Its defaults and a partial's keywords are not among these, since they are its settings."""
    if isinstance(function, partial):
        return {"arguments": function.args} | _captured(function.func)
    if isinstance(function, MethodType):
        return {"self": function.__self__} | _captured(function.__func__)
    if not isinstance(function, FunctionType):
        return {"self": function}
    values = {"code": function.__code__} | closure_of(function)
    if not is_users_own(str(function.__module__)):
        return values
    names = names_in(function.__code__)
    values = {name: function.__globals__[name] for name in names if name in function.__globals__} | values
    modules = [(name, each) for name, each in values.items() if isinstance(each, ModuleType)]
    for path, module in modules:  # The list grows, to follow `package.module.NAME`.
        members = {name: vars(module)[name] for name in names if has_own_file(module) and name in vars(module)}
        for name, member in members.items():
            values[f"{path}.{name}"] = member
            if isinstance(member, ModuleType) and all(member is not seen for _, seen in modules):
                modules.append((f"{path}.{name}", member))
    return {name: value for name, value in values.items() if not isinstance(value, ModuleType) and name[:2] != "__"}


def import_afresh(target: str) -> Any:
    """As `import_target`, but what has been edited since it was imported, or changed by a run, is loaded again."""
    value = import_target(target)
    edited = [each for each in own_modules().values() if _is_edited(each)]
    if not edited and not (_left_by_runs and _left_by_runs & captured_values(value).items()):
        return value
    for module in edited:  # Python's cache would miss an edit within the same second.
        Path(importlib.util.cache_from_source(str(module.__file__))).unlink(missing_ok=True)
    for module in [*edited, *_reloadable(target)]:
        if module.__name__ != "__main__":
            sys.modules.pop(module.__name__, None)
    return import_target(target)


def _is_edited(module: ModuleType) -> bool:
    on_disk = digest_on_disk(Path(str(module.__file__)))
    if on_disk is None:
        return False
    has_new_data = any(stamp_of(path) != stamp for path, stamp in read_on_import(module).items())
    return has_new_data or on_disk != digest_of_text(loaded_text(module))


def _reloadable(target: str) -> list[ModuleType]:
    modules = modules_behind([module_of(target)], has_own_file)
    return [each for each in modules if is_users_own(each.__name__) and each.__name__ != "__main__"]


def _captured_afresh(target: str) -> dict[str, str]:
    import_target(target)
    with _unloaded(_reloadable(target)):
        return captured_values(import_target(target))


@contextmanager
def _unloaded(modules: list[ModuleType]) -> Iterator[None]:
    for module in modules:
        del sys.modules[module.__name__]
    try:
        yield
    finally:
        sys.modules.update({module.__name__: module for module in modules})
