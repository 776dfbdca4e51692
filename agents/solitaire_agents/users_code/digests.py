"""A digest of what a policy or a learner holds, which is the same in another process. A pickle's bytes are not.

It covers the user's own code and values, and the arrays inside libraries' objects. The state of a random generator is
left out.
"""

import hashlib
import random
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.users_code.ownership import is_users_own
from solitaire_core import ActionSampler, InputError
from solitaire_core.compiler.cache import names_in

_PLAIN = type(None), int, float, complex, str, range, PurePath, np.generic
_GENERATORS = random.Random, np.random.Generator, np.random.RandomState, ActionSampler
_WRAPPED = "__wrapped__", "__func__", "fget", "func"


def digest_of(policy: Any) -> str:
    """A policy may state its own, as the text `policy.digest`.

    The plain values inside libraries' objects are left out: a client's connections say nothing of how a policy plays.
    """
    if isinstance(stated := getattr(policy, "digest", None), str):
        return stated
    return _Walk(is_strict=False).hex_digest(policy)


def digest_of_value(value: Any, leaving_out: Iterable[Any] = ()) -> str:
    """With the plain values inside libraries' objects too, such as the rate that a schedule starts from."""
    walk = _Walk(is_strict=True)
    walk.seen |= {id(each): (each, b"left out") for each in leaving_out}
    return walk.hex_digest(value)


def objects_in(value: Any) -> list[Any]:
    """The functions, classes, modules and other objects that can be reached from it."""
    walk = _Walk(is_strict=True)
    walk.hex_digest(value)
    return [each for each, _ in walk.seen.values()]


class _Walk:
    def __init__(self, is_strict: bool) -> None:
        self._is_strict = is_strict
        self.seen: dict[int, tuple[Any, bytes]] = {}  # Holding a value keeps its id from being used again.

    def hex_digest(self, value: Any) -> str:
        try:
            return self._digest([value] if self._is_strict else value, True).hex()[:16]  # A list is always hashed.
        except RecursionError:
            raise InputError(
                "Your object is too deeply nested to tell if it changes. Give it a text `digest`."
            ) from None

    def _digest(self, value: Any, is_own: bool) -> bytes:
        if isinstance(value, _PLAIN) and not (self._is_strict and is_users_own(str(type(value).__module__))):
            return repr(value).encode() if is_own or self._is_strict else b""
        if id(value) not in self.seen:
            self.seen[id(value)] = value, b"itself"
            parts = self._digests_of_parts(value, is_own)
            if isinstance(value, set | frozenset | dict):
                parts.sort()
            digest = hashlib.sha256(b"\0".join(filter(None, parts))).digest() if any(parts) else b""
            self.seen[id(value)] = value, digest
        return self.seen[id(value)][1]

    def _digests_of_parts(self, value: Any, is_own: bool) -> list[Any]:
        if isinstance(value, bytes | bytearray):
            return [value]
        is_own = _is_own(value, is_own)
        # A compiler's wrapper, such as Numba's or JAX's, holds ids and caches of its own.
        if self._is_strict and not is_own and "__wrapped__" in dir(value) and not isinstance(value, type):
            return [self._digest(value.__wrapped__, is_own)]
        return [self._digest(part, is_own) for part in _parts_of(value, is_own)]


def _is_own(value: Any, is_in_own: bool) -> bool:
    """Python's own containers belong to whoever holds them."""
    if isinstance(value, FunctionType | type):
        return is_users_own(str(value.__module__))
    module = str(type(value).__module__)
    is_container = module.partition(".")[0] in sys.stdlib_module_names
    return is_users_own(module) or (is_in_own and is_container) or isinstance(value, Agent | np.ndarray)


def _parts_of(value: Any, is_own: bool) -> list[Any]:
    if isinstance(value, list | tuple | set | frozenset | dict):
        return list(value.items() if isinstance(value, dict) else value)
    if isinstance(value, np.ndarray):
        return [value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
    if hasattr(type(value), "detach") and hasattr(type(value), "numpy"):  # A tensor's pickle holds its address.
        return [value.detach().cpu().double().numpy()]
    if isinstance(value, Agent):
        return [repr(value.describe())]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, FunctionType):
        return _parts_of_function(value, is_own)
    if isinstance(value, type):
        members = {name: each for name, each in vars(value).items() if not name.startswith("__") or callable(each)}
        return [value.__bases__, members] if is_own else [value.__qualname__.encode()]
    if isinstance(value, (ModuleType, *_GENERATORS)):
        return []
    inner = [getattr(value, name) for name in _WRAPPED if name in dir(value)]
    try:
        reduced = value.__reduce_ex__(4)
    except InputError:  # A task or its envs, which lead to all of a run.
        return []
    except Exception:  # A lock or a socket has no state to give.
        return [type(value), inner, getattr(value, "__dict__", None)]
    state = [reduced] if isinstance(reduced, str) else reduced[1:3]
    return [type(value), inner, *state]


def _parts_of_function(function: FunctionType, is_own: bool) -> list[Any]:
    """A library's function may wrap the user's, as a decorator does."""
    cells = list(closure_of(function).values())
    if not is_own:
        return [function.__qualname__.encode(), cells]
    names = names_in(function.__code__)
    reached = [function.__globals__.get(name) for name in names]
    for each in reached:  # The list grows, to follow `package.module.NAME`.
        if isinstance(each, ModuleType) and is_users_own(each.__name__):
            found = [vars(each).get(name) for name in names]
            reached += [one for one in found if not any(one is other for other in reached)]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, cells, reached]


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is not yet set.
            values[name] = cell.cell_contents
    return values
