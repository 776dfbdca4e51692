"""How rules are compiled. With NUMBA_DISABLE_JIT=1 they run as plain Python, where a debugger can step them."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np

from solitaire_core.compiler.cache import KernelCache, fingerprint
from solitaire_core.compiler.pipeline import KernelCompiler, link_into_callers
from solitaire_core.types import Function

Decorated = TypeVar("Decorated", bound=Function)

PLAIN_PYTHON = bool(numba.config.DISABLE_JIT)

# Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def rule(function: Decorated) -> Decorated:
    """Let compiled code call `function`, inlined. It may not allocate arrays."""
    link_into_callers(function, forceinline=True, **_OPTIONS)
    return function


def routine(function: Decorated) -> Decorated:
    """Like `rule`, but compiled once and called: for long functions with several callers."""
    if function.__closure__:  # Cached kernels find it by name, which its twins for other games must not share.
        function.__qualname__ += fingerprint(function)
    link_into_callers(function, forceinline=False, **_OPTIONS)  # Left unsaid, it is inherited from the first caller.
    return function


def kernel(function: Decorated, *, release_gil: bool = True) -> Decorated:
    """Compile `function` on its first call from Python, through the disk cache."""
    if PLAIN_PYTHON:
        return np.errstate(over="ignore")(function)  # The shuffle's arithmetic wraps on purpose.
    function.__qualname__ = f"{function.__name__}_{fingerprint(function)}"
    compiled = numba.njit(nogil=release_gil, pipeline_class=KernelCompiler, **_OPTIONS)(function)
    with suppress(RuntimeError):  # There is no writable folder for the cache.
        compiled._cache = KernelCache(function)  # noqa: SLF001
    return cast(Decorated, compiled)


def bind(compiled: Any, *examples: Any) -> Function:
    """The machine code of a kernel for arguments typed like `examples`.

    Calling it skips Numba's dispatch, which takes longer than a step, and with it every type check.
    """
    return cast(Function, compiled if PLAIN_PYTHON else compiled.compile(tuple(map(numba.typeof, examples))))


class _PlainRecord(np.void):  # type: ignore[misc]
    """A record whose fields are attributes, as they are in compiled code."""

    def __getattribute__(self, name: str) -> Any:
        return self[name] if name in super().__getattribute__("dtype").names else super().__getattribute__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def record_dtype(fields: Sequence[tuple[Any, ...]]) -> np.dtype[Any]:
    """The type of a record that rules can read, compiled or not."""
    dtype = np.dtype(list(fields), align=True)
    return np.dtype((_PlainRecord, dtype)) if PLAIN_PYTHON else dtype
