"""How rules are compiled, and cached on disk without going stale."""

import hashlib
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

Record: TypeAlias = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""

Array: TypeAlias = np.ndarray[Any, Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they go without reference counts, which cost more than the rules do.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def rule(function: Function) -> Function:
    """Let compiled code call `function`, inlined. It may not allocate arrays."""
    return cast(Function, register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def routine(function: Function) -> Function:
    """Like `rule`, but compiled once and called: for long functions with several callers."""
    return cast(Function, register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function))


def kernel(function: Function, *, release_gil: bool = True) -> Function:
    """Compile `function` on its first call from Python, through the disk cache.

    Numba's cache watches only the file that defines the kernel. Naming the kernel after all the code and
    constants that it reaches makes an edit to a rule in any other file a cache miss too.
    """
    digest = hashlib.sha256()
    _fingerprint(function, digest.update, set())
    function.__qualname__ = f"{function.__name__}_{digest.hexdigest()[:16]}"
    options = {"nogil": release_gil, "no_cfunc_wrapper": True, **_OPTIONS}
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # There is no writable folder for the cache.
        return cast(Function, numba.njit(**options)(function))
    # Numba would add a pickle of the closure to the key, and that differs from one process to the next.
    compiled._cache._index_key = lambda signature, codegen: (signature, codegen.magic_tuple())
    return cast(Function, compiled)


def bind(compiled: Any, *examples: Any) -> Callable[..., Any]:
    """The machine code of a kernel for arguments typed like `examples`.

    Calling it skips Numba's dispatch, which takes longer than a step, and with it every type check.
    """
    return cast(Callable[..., Any], compiled.compile(tuple(numba.typeof(each) for each in examples)))


def _fingerprint(value: Any, feed: Callable[[bytes], None], seen: set[int]) -> None:
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, FunctionType):
        feed(f"{value.__module__}.{value.__name__}".encode())
        if id(value) not in seen and not value.__module__.startswith(("numba.", "numpy.")):
            seen.add(id(value))
            _fingerprint(_reached_from(value), feed, seen)
    elif isinstance(value, CodeType):
        feed(value.co_code)
        _fingerprint((value.co_names, value.co_consts), feed, seen)
    elif isinstance(value, tuple | list):
        for item in value:
            _fingerprint(item, feed, seen)
    elif isinstance(value, np.ndarray):
        feed(f"{value.dtype.str}{value.shape}".encode() + value.tobytes())
    elif isinstance(value, int | float | str | np.generic | np.dtype | None):
        feed(f"{value!r},".encode())


def _reached_from(function: FunctionType) -> list[Any]:
    names = _names_in(function.__code__)
    reached = [function.__globals__[name] for name in names if name in function.__globals__]
    reached += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = [vars(each) for each in reached if isinstance(each, ModuleType) and each is not np]
    reached += [module[name] for module in modules for name in names if name in module]
    return [function.__code__, function.__defaults__, *reached]


def _names_in(code: CodeType) -> list[str]:
    nested = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in nested for name in _names_in(each))]
