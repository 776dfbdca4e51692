"""Which modules and files are the user's own, and not Python's, a library's or the suite's."""

import importlib.util
import sys
import sysconfig
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from solitaire_core.game import Game


def file_of(module: Any) -> Path | None:
    """It asks for no attribute, since some libraries import things when they are asked."""
    names = vars(module) if issubclass(type(module), ModuleType) else {}
    file = names.get("__file__")
    return Path(file) if isinstance(file, str) else None


def has_own_file(module: Any) -> bool:
    file = vars(module).get("__file__") if issubclass(type(module), ModuleType) else None
    return isinstance(file, str) and _is_own_source(file)


@cache
def _is_own_source(file: str) -> bool:
    return file.endswith(".py") and is_own_path(Path(file))


def own_modules() -> dict[str, ModuleType]:
    """The user's own modules that have been imported from files, and whose code can travel in a pickle."""
    loaded = list(sys.modules.items())
    return {
        name: module
        for name, module in loaded
        if has_own_file(module) and vars(module).get("__name__") == name and is_users_own(name)
    }


def is_own_path(file: Path) -> bool:
    """False for whatever lies in Python's own folders, in the suite's, or in one that pip has installed into."""
    return file.is_absolute() and not _is_installed(file.parent)


def is_users_own(module_name: str) -> bool:
    """Whether the module's code travels in a pickle, as a notebook's does. Installed code travels by its name."""
    package = module_name.partition(".")[0]
    if package in sys.stdlib_module_names or package in _suite_packages():
        return False
    module = sys.modules.get(module_name)
    if module is None:  # Its code came in a pickle.
        return True
    file = file_of(module)
    if file is None:
        return package == "__main__"
    return is_own_path(file.absolute()) and not _defines_game(module)


def _defines_game(module: ModuleType) -> bool:
    """Compiled rules travel by their names, so the module of a game or a kit must be there where it is played."""
    members = [each for each in vars(module).values() if issubclass(type(each), type | FunctionType)]
    return any(
        each.__module__ == module.__name__ and (type(vars(each).get("game")) is Game or "_numba_type_" in vars(each))
        for each in members
    )


@cache
def _is_installed(folder: Path) -> bool:
    if folder in _installed_folders() or any(folder.glob("*.dist-info")):
        return True
    return folder.parent != folder and _is_installed(folder.parent)


@cache
def _installed_folders() -> set[Path]:
    pythons = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")]
    specs = [importlib.util.find_spec(name) for name in _suite_packages()]
    packages = [folder for spec in specs if spec for folder in spec.submodule_search_locations or ()]
    return {Path(folder) for folder in [*pythons, *packages]}


@cache
def _suite_packages() -> set[str]:
    """Ours and the games', which count as installed even where they are editable."""
    points = [point for kind in ("games", "kits") for point in entry_points(group=f"solitaire_gym.{kind}")]
    ours = {"solitaire_core", "solitaire_agents", "solitaire_experiments", "solitaire_app"}
    return ours | {point.module.partition(".")[0] for point in points}
