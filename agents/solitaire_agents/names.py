"""An agent's name as people write it: `value`, `model.npz`, `mine:policy` or `./mine.py:Greedy(depth=2)`."""

import ast
import hashlib
import importlib
import importlib.util
import re
import sys
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_core.errors import InputError, quote

_CALL = re.compile(r"([\w-]+|.*?:[\w.]+)\s*(\(.*)", re.DOTALL)


class AgentName(NamedTuple):
    target: str
    call: tuple[list[Any], dict[str, Any]] | None
    """The arguments in brackets, by place and by name, if there are brackets."""

    @property
    def is_model_file(self) -> bool:
        return self.target.lower().endswith((".zip", ".npz"))

    @property
    def is_policy(self) -> bool:
        return ":" in self.target and not self.is_model_file

    @property
    def family(self) -> str:
        """`value` for `value-v0`."""
        return re.sub(r"^(value|search)-v[0-9]{1,4}$", r"\1", self.target)

    @property
    def takes_budget(self) -> bool:
        return self.family == "search" or self.target.lower().endswith(".npz")

    def with_arguments(self, more: dict[str, Any]) -> str:
        positional, named = self.call or ([], {})
        words = [*map(repr, positional), *(f"{name}={value!r}" for name, value in {**named, **more}.items())]
        return f"{self.target}({', '.join(words)})"


def parse_name(name: str) -> AgentName:
    """Arguments are literals only: nothing in a name is run."""
    match = _CALL.fullmatch(name.strip())
    if match is None or AgentName(name, None).is_model_file:
        return AgentName(name, None)
    try:
        call = ast.parse(f"f{match[2]}", mode="eval").body
        if not (
            isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and all(each.arg for each in call.keywords)
        ):
            raise ValueError
        named = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
        return AgentName(match[1], ([ast.literal_eval(each) for each in call.args], named))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(
            f"The arguments of {quote(name)} must be literals in brackets, as in Greedy(depth=2, path='a.pt')."
        ) from error


def import_target(target: str) -> Any:
    """What `module:name` or `file.py:name` stands for. The module may be in the current folder."""
    source, _, path = target.rpartition(":")
    file = Path(source).expanduser().absolute() if source.endswith(".py") else None
    folder = str(file.parent if file else Path.cwd())
    if folder not in sys.path:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        module = _import_file(file) if file and file.is_file() else importlib.import_module(source.removesuffix(".py"))
    except (Exception, SystemExit) as error:
        cause = "there is no such file." if file and not file.is_file() else describe_error(error)
        raise InputError(f"Cannot import {quote(source)} for the policy {target}: {cause}") from error
    try:
        return reduce(getattr, path.split("."), module)
    except AttributeError as error:
        raise InputError(f"The module {quote(source)} has no {quote(path)}.") from error


def _import_file(file: Path) -> Any:
    # Two folders may each have a policy.py.
    name = f"policy_{hashlib.sha256(bytes(file.resolve())).hexdigest()[:12]}"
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
