"""Users' own code: importing it by name, telling it from a library's, and naming its errors."""

import hashlib
import importlib.util
import os
import sys
from functools import cache, reduce
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from solitaire_core.errors import InputError, quote
from solitaire_core.game import Game


def import_target(target: str) -> Any:
    """What `module:name` or `file.py:name` stands for. The module may be in the current folder."""
    source, _, path = target.rpartition(":")
    file = source_file(source) if source.endswith(".py") else None
    folder = str(file.parent if file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        module = _import_file(file) if file and file.is_file() else importlib.import_module(source.removesuffix(".py"))
    except (Exception, SystemExit) as error:
        cause = "there is no such file." if file and not file.is_file() else describe_error(error)
        raise InputError(f"Cannot import {quote(source)} for {target}: {cause}") from error
    try:
        return reduce(getattr, path.split("."), module)
    except AttributeError as error:
        raise InputError(f"The module {quote(source)} has no {quote(path)}.") from error


def source_file(source: str) -> Path:
    return Path(os.path.expanduser(source)).absolute()  # noqa: PTH111 (Path's own raises for ~old.py)


def module_name_of(file: Path) -> str:
    """Two folders may each have a policy.py."""
    return f"policy_{hashlib.sha256(bytes(file.resolve())).hexdigest()[:12]}"


def _import_file(file: Path) -> Any:
    name = module_name_of(file)
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, file)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def describe_error(error: BaseException) -> str:
    """The error, and the line that raised it."""
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    where = "" if trace is None else f" ({Path(trace.tb_frame.f_code.co_filename).name}, line {trace.tb_lineno})"
    return f"{type(error).__name__}: {error}{'' if '<frozen' in where else where}"


def describe_failure(error: BaseException) -> str:
    cause = str(error) if isinstance(error, InputError) else describe_error(error)
    return " ".join([cause if cause.endswith(".") else f"{cause}.", *getattr(error, "__notes__", ())])


def own_modules() -> dict[str, ModuleType]:
    """The user's own modules that have been imported from files."""
    return {name: module for name, module in list(sys.modules.items()) if _is_own_file(name, module)}


def _is_own_file(name: str, module: Any) -> bool:
    names = vars(module) if issubclass(type(module), ModuleType) else {}
    file = names.get("__file__")
    return names.get("__name__") == name and isinstance(file, str) and is_own_path(file) and is_users_own(name)


@cache
def is_own_path(file: str) -> bool:
    return Path(file).is_absolute() and not any(map(_holds_distributions, Path(file).parents))


def is_users_own(module_name: str) -> bool:
    """False for the standard library, for whatever lies in a folder that pip has installed into, and for games."""
    package = module_name.partition(".")[0]
    module = sys.modules.get(module_name)
    if package in sys.stdlib_module_names or package in _suite_packages():
        return False
    names = getattr(module, "__dict__", {})
    if not isinstance(names.get("__file__"), str):
        return package == "__main__" or module is None  # a notebook, or code that came by value
    if any(type(each) is Game for each in names.values()):
        return False  # Compiled rules cannot travel by value, so a game must be installed where it is played.
    return is_own_path(str(Path(names["__file__"]).absolute()))


@cache
def _holds_distributions(folder: Path) -> bool:
    return any(folder.glob("*.dist-info"))


@cache
def _suite_packages() -> set[str]:
    """Ours and the games', which count as installed even where they are editable."""
    points = [point for kind in ("games", "kits") for point in entry_points(group=f"solitaire_gym.{kind}")]
    return {
        "solitaire_core",
        "solitaire_experiments",
        "solitaire_app",
        *(each.module.partition(".")[0] for each in points),
    }
