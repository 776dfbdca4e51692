"""What an agent is, read once from a name such as `value`, `model.npz` or `./mine.py:Greedy(depth=2)`."""

import ast
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from solitaire_core.errors import InputError, quote, unknown_name
from solitaire_core.types import Json

BUILT_IN = ("random", "heuristic", "value", "search", "optimal")
SUFFIXES = (".onnx", ".npz", ".zip", ".policy")
_CALL = re.compile(r"([\w-]+|.*?:[\w.]+)\s*(\(.*)", re.DOTALL)
_VERSIONED = re.compile(r"(value|search)-v([0-9]{1,4})")


class Arguments(NamedTuple):
    positional: list[Any]
    named: Json

    def __str__(self) -> str:
        return ", ".join([*map(repr, self.positional), *(f"{name}={value!r}" for name, value in self.named.items())])


@dataclass(frozen=True)
class Description:
    kind: str
    """One of `BUILT_IN`, or a user's `policy`, which becomes `text` if it turns out to take prompts."""
    given: str
    """Its name as the user wrote it, or for an object, that of its function or class."""
    file: str | None = None
    target: str | None = None
    """The `module:name` or `file.py:name` to import."""
    version: int | None = None
    """Of a shipped network. None means the newest, until the agent is built."""
    arguments: Arguments | None = None
    """What stood in brackets, if there were brackets."""
    budget: int | None = None
    """None for the version's own."""
    digest: str | None = None
    """Of its weights or its code. `Agent.describe` fills it in."""

    @property
    def takes_budget(self) -> bool:
        return self.kind == "search" or (self.kind == "value" and self.file is not None)

    @property
    def takes_arguments(self) -> bool:
        return self.kind == "heuristic" or self.target is not None

    def with_budget(self, budget: int | None) -> "Description":
        """A budget in the name holds against this one. It makes a network in a file search."""
        if budget is None or self.budget is not None:
            return self
        if not self.takes_budget:
            raise InputError(f"A budget is for search or an .npz model, not for {quote(self.given)}.")
        return replace(self, kind="search", budget=budget)

    def with_arguments(self, more: Json) -> "Description":
        positional, named = self.arguments or ([], {})
        arguments = Arguments(positional, named | more)
        return replace(self, given=f"{self.target or self.kind}({arguments})", arguments=arguments)


def describe(name: str) -> Description:
    if name.lower().endswith(SUFFIXES):
        return Description("value" if name.lower().endswith(".npz") else "policy", name, file=name)
    call = _CALL.fullmatch(name.strip())
    head, arguments = (call[1], _read_arguments(call[2], name)) if call else (name, None)
    if ":" in head:
        return Description("policy", name, target=head, arguments=arguments)
    versioned = _VERSIONED.fullmatch(head)
    kind, version = (versioned[1], int(versioned[2])) if versioned else (head, None)
    if kind not in BUILT_IN:
        error = unknown_name("agent", name, BUILT_IN)
        raise InputError(f"{error} Or give a model file ({', '.join(SUFFIXES)}), or module:callable.")
    positional, named = arguments or ([], {})
    budget = named.pop("budget", None) if kind == "search" else None
    if positional or (named and kind != "heuristic"):
        raise InputError(f"Only heuristic(WEIGHT=...) and search(budget=...) take arguments, not {head}.")
    return Description(kind, name, version=version, arguments=arguments if named else None, budget=budget)


def _read_arguments(brackets: str, name: str) -> Arguments:
    """Literals only: nothing in a name is run."""
    try:
        call = ast.parse(f"f{brackets}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and all(k.arg for k in call.keywords)):
            raise ValueError
        named = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
        return Arguments([ast.literal_eval(each) for each in call.args], named)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(
            f"The arguments of {quote(name)} must be literals in brackets, as in Greedy(depth=2, path='a.pt')."
        ) from error
