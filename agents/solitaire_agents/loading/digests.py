"""A digest of what a policy holds, which is the same in another process. A pickle's bytes are not.

It covers the user's own code and values, and the arrays inside libraries' objects. The rest of those, such as a
client's connections, and the state of any random generator, says nothing of how the policy plays.
"""

import hashlib
import random
import sys
from contextlib import suppress
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.loading.users_code import is_users_own
from solitaire_core import ActionSampler, InputError
from solitaire_core.compiler.cache import names_in

_PLAIN = type(None), int, float, complex, str, range, PurePath, np.generic
_GENERATORS = random.Random, np.random.Generator, np.random.RandomState, ActionSampler
_WRAPPED = "__wrapped__", "__func__", "fget", "func"


def digest_of(policy: Any) -> str:
    """A policy may state its own, as the text `policy.digest`."""
    if isinstance(stated := getattr(policy, "digest", None), str):
        return stated
    try:
        return _digest(policy, True, {}).hex()[:16]
    except RecursionError:
        raise InputError("The policy is too deeply nested to tell if it changes. Give it a text `digest`.") from None


def _digest(value: Any, is_own: bool, seen: dict[int, tuple[Any, bytes]]) -> bytes:
    if isinstance(value, _PLAIN):
        return repr(value).encode() if is_own else b""
    if id(value) not in seen:
        seen[id(value)] = value, b"itself"  # Holding the value keeps its id from being used again.
        if isinstance(value, bytes | bytearray):
            parts = [value]
        else:
            module = str(type(value).__module__)
            is_own = is_users_own(module) or (is_own and module.partition(".")[0] in sys.stdlib_module_names)
            is_own = is_own or isinstance(value, Agent | np.ndarray)
            if isinstance(value, FunctionType | type):
                is_own = is_users_own(str(value.__module__))
            parts = [_digest(part, is_own, seen) for part in _parts_of(value, is_own)]
        in_order = sorted(parts) if isinstance(value, set | frozenset | dict) else parts
        seen[id(value)] = value, hashlib.sha256(b"\0".join(filter(None, in_order))).digest() if any(parts) else b""
    return seen[id(value)][1]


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
    with suppress(Exception):  # A lock or a socket has no state to give.
        reduced = value.__reduce_ex__(4)
        return [type(value), inner, *([reduced] if isinstance(reduced, str) else reduced[1:3])]
    return [type(value), inner, getattr(value, "__dict__", None)]


def _parts_of_function(function: FunctionType, is_own: bool) -> list[Any]:
    """A library's function may wrap the user's, as a decorator does."""
    cells = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It is not yet set.
            cells.append(cell.cell_contents)
    if not is_own:
        return [function.__qualname__.encode(), cells]
    names = names_in(function.__code__)
    reached = [function.__globals__.get(name) for name in names]
    for each in reached:  # The list grows, to follow `package.module.NAME`.
        if isinstance(each, ModuleType) and is_users_own(each.__name__):
            found = [vars(each).get(name) for name in names]
            reached += [one for one in found if not any(one is other for other in reached)]
    return [function.__code__, function.__defaults__, function.__kwdefaults__, cells, reached]
