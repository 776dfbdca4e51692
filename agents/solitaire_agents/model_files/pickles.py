"""Users' objects as pickles that hold their code: for workers, checkpoints and `.policy` files."""

import functools
import io
import json
import marshal
import pickle
import platform
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType
from typing import Any

import cloudpickle

from solitaire_agents.users_code.errors import describe_error
from solitaire_agents.users_code.ownership import is_users_own, own_modules
from solitaire_agents.users_code.signatures import is_module
from solitaire_core import InputError, LoadedGame, load_game
from solitaire_core.types import Json

_CACHED_FUNCTION = type(functools.cache(len))

copied_classes = weakref.WeakSet[type]()
"""Those that an `Unpickler` has made."""


class WorkPickler(cloudpickle.Pickler):  # type: ignore[misc]
    """For a worker. Code keeps its file's name, for tracebacks, and a cached function starts with an empty cache."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, _CACHED_FUNCTION) and is_users_own(value.__module__):
            return cached, (value.__wrapped__, dict(value.cache_parameters()))
        return super().reducer_override(value)


def cached(function: Callable[..., Any], parameters: Json) -> Any:
    return functools.lru_cache(**parameters)(function)


class Pickler(WorkPickler):
    """For a file. It stores a game by its public name, which later releases keep, and code without its folder."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return super().reducer_override(_without_folder(value))
        if not isinstance(value, LoadedGame):
            return super().reducer_override(value)
        variant = value.variant
        load = functools.partial(load_game, observation=variant.observation, **variant.options)
        return load, (variant.qualified_id,)


def _without_folder(code: CodeType) -> CodeType:
    constants = tuple(_without_folder(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename=Path(code.co_filename).name, co_consts=constants)


class PolicyPickler(Pickler):
    """PyTorch's modules come back in eval mode, and without the wrappers that only speed them up."""

    def reducer_override(self, value: Any) -> Any:
        if not is_module(value):
            return super().reducer_override(value)
        if (inner := vars(value).get("_modules", {}).get("_orig_mod")) is not None:  # torch.compile
            return next, (iter([inner]),)
        make, arguments, state, *rest = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        if isinstance(state, dict):
            state = {**state, "training": False}
        return make, arguments, state, *rest


class Unpickler(pickle.Unpickler):
    """Each class comes back as a new one, since cloudpickle would overwrite the methods of the one that is in use.

    With `find_live`, a class that it finds by its module and name stands for the stored one instead. A tensor whose
    device is missing here comes back on the CPU, as all do with `to_cpu`.
    """

    def __init__(
        self, file: Any, find_live: Callable[[str, str], type | None] | None = None, to_cpu: bool = False
    ) -> None:
        super().__init__(file)
        self._find_live = find_live or (lambda module, name: None)
        self._to_cpu = to_cpu
        self._live: list[type] = []
        self.has_copied_classes = False

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name in ("_make_skeleton_class", "_make_skeleton_enum"):
            return functools.partial(self._make_class, found)
        if name == "_class_setstate":
            return lambda made, state: made if made in self._live else found(made, state)
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return self._load_storage
        if (module, name) == ("torch", "device"):
            return lambda *given: found(*given) if self._keeps(str(found(*given))) else found("cpu")
        return found

    def _make_class(self, make: Callable[..., type], *arguments: Any) -> type:
        *description, _tracker_id, extra = arguments
        made = make(*description, None, extra)
        copied_classes.add(made)
        if live := self._find_live(made.__module__, made.__name__):
            self._live.append(live)
            return live
        self.has_copied_classes = True
        return made

    def _keeps(self, device: str) -> bool:
        return not self._to_cpu and has_device(device)

    def _load_storage(self, content: bytes) -> Any:
        def place(storage: Any, device: str) -> Any:
            return None if self._keeps(device) else storage  # None leaves it to PyTorch.

        return sys.modules["torch"].load(io.BytesIO(content), place, weights_only=False)


@functools.cache
def has_device(name: str) -> bool:
    import torch

    try:
        torch.empty(1, device=name)
    except Exception:  # Each kind of device fails in its own way.
        return False
    return True


@contextmanager
def by_value(name: str, modules: Iterable[str] = ()) -> Iterator[None]:
    """Pickles then hold the code of these modules and of the user's own, as it is loaded here."""
    held = own_modules() | {each: sys.modules[each] for each in modules}
    for module in held.values():
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    except Exception as error:
        raise InputError(f"{name} cannot be stored or sent to a worker, since it does not pickle: {error}") from error
    finally:
        for module in held.values():
            cloudpickle.unregister_pickle_by_value(module)


def pickle_by_value(value: Any, name: str, pickler: Any = WorkPickler, modules: Iterable[str] = ()) -> bytes:
    buffer = io.BytesIO()
    with by_value(name, modules):
        pickler(buffer).dump(value)
    return buffer.getvalue()


def with_header(kind: str, version: int, about: Json, pickled: bytes) -> bytes:
    """A line of JSON that says what the pickle is, and then the pickle."""
    header = {"format": f"solitaire-gym-{kind}", "version": version, **about, "python": platform.python_version()}
    return json.dumps(header).encode() + b"\n" + pickled


def read_header(content: bytes, kind: str, newest: int) -> tuple[Json, bytes]:
    line, _, pickled = content.partition(b"\n")
    try:
        about = json.loads(line)
        is_known = about["format"] == f"solitaire-gym-{kind}" and about["version"] in range(1, newest + 1)
        python = str(about["python"])
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"it is damaged, or no {kind} from a run") from error
    if not is_known:
        raise InputError(
            f"it is {about['format']} version {about.get('version')}, which this release cannot read: upgrade"
        )
    if b"_make_function" in pickled and python.split(".")[:2] != list(platform.python_version_tuple()[:2]):
        raise InputError(f"it holds code for Python {python}, which this Python cannot run. Open it with that one")
    return about, pickled


def unpickle(unpickler: Unpickler) -> Any:
    try:
        return unpickler.load()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"it does not load: {describe_error(error)}") from error
