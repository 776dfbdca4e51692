"""The disk cache of compiled kernels. An entry is never stale, and a damaged one is only a miss."""

import hashlib
import logging
import pickle
import secrets
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumMeta
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache

from solitaire_core.types import Function

_LIBRARIES = ("numba", "numpy", "llvmlite", *sys.stdlib_module_names)


class KernelCache(FunctionCache):  # type: ignore[misc]
    """One checksummed file for each kernel and signature.

    Numba's own cache numbers its files through a shared index, and two processes can give one number to two signatures.
    """

    def _file(self, signature: Any, codegen: Any) -> Path:
        key = signature, codegen.magic_tuple(), numba.__version__, np.__version__, numba.config.BOUNDSCHECK
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{digest}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(Exception):  # Damage shows as almost any error.
            payload = zlib.decompress(self._file(signature, context.codegen()).read_bytes())
            return self._impl.rebuild(context, pickle.loads(payload))
        _announce_compiling()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if self._impl.check_cachable(result):
            file = self._file(signature, result.codegen)
            draft = file.with_suffix(f".{secrets.token_hex(4)}")
            with suppress(OSError):
                draft.write_bytes(zlib.compress(numba.core.serialize.dumps(self._impl.reduce(result)), 1))
                draft.replace(file)


@cache
def _announce_compiling() -> None:
    logging.getLogger("solitaire_gym").warning("Compiling for this machine. It takes a moment, the first time only.")


def fingerprint(function: Function) -> str:
    """A digest of the source of every module that `function` reaches, and of the code and constants on the way.

    Numba's own key watches only the file that defines the kernel.
    """
    return hashlib.sha256(b"\0".join(_parts(function, set()))).hexdigest()[:16]


def _parts(value: Any, seen: set[int]) -> Iterator[bytes]:
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, tuple | list):
        for item in value:
            yield from _parts(item, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype}{value.shape}".encode() + value.tobytes()
    elif isinstance(value, CodeType):  # As loaded: the file may have been edited since.
        yield value.co_code
        yield from _parts((value.co_names, value.co_consts), seen)
    elif isinstance(value, FunctionType | ModuleType | type):
        module = value.__name__ if isinstance(value, ModuleType) else str(value.__module__)
        yield f"{module}.{value.__name__}".encode()
        if id(value) not in seen and module.partition(".")[0] not in _LIBRARIES:
            seen.add(id(value))
            yield _source_digest(module)
            yield from _parts(_reached_from(value), seen)
    elif " at 0x" not in (text := repr(value)):  # An address differs from one process to the next.
        yield text.encode()


@cache
def _source_digest(module: str) -> bytes:
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return hashlib.sha256(file.read_bytes()).digest() if file.is_file() else b""


def _reached_from(value: Any) -> list[Any]:
    if not isinstance(value, FunctionType):
        return list(value) if isinstance(value, EnumMeta) else []
    names = names_in(value.__code__)
    reached = [value.__globals__[name] for name in names if name in value.__globals__]
    reached += [cell.cell_contents for cell in value.__closure__ or ()]
    modules = [each for each in reached if isinstance(each, ModuleType) and each.__name__ not in _LIBRARIES]
    for module in modules:  # The list grows, to follow `package.module.NAME`.
        found = [vars(module)[name] for name in names if name in vars(module)]
        modules += [each for each in found if isinstance(each, ModuleType) and each not in modules]
        reached += found
    return [value.__code__, value.__defaults__, *reached]


def names_in(code: CodeType) -> list[str]:
    nested = (each for each in code.co_consts if isinstance(each, CodeType))
    return [*code.co_names, *(name for each in nested for name in names_in(each))]
