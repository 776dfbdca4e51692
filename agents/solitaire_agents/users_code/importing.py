"""Importing a user's code by its name."""

import hashlib
import importlib.util
import os
import sys
from functools import reduce
from pathlib import Path
from typing import Any

from solitaire_agents.users_code.errors import CodeError, describe_error, users_traceback
from solitaire_core.errors import InputError, quote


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
        if file and not file.is_file():
            raise InputError(f"Cannot import {quote(source)} for {target}: there is no such file.") from error
        is_missing = isinstance(error, ModuleNotFoundError) and source.startswith(str(error.name))
        trace = "" if is_missing else users_traceback(error)
        raise CodeError(f"Cannot import {quote(source)} for {target}: {describe_error(error)}", trace) from error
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


def module_of(target: str) -> Any:
    """The module of a target that has been imported."""
    source = target.rpartition(":")[0]
    if source.endswith(".py") and source_file(source).is_file():
        return sys.modules[module_name_of(source_file(source))]
    return sys.modules[source.removesuffix(".py")]
