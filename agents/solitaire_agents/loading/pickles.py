"""Users' objects as pickles that hold their code: for workers, checkpoints and `.policy` files."""

import io
import json
import pickle
import platform
import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

import cloudpickle

from solitaire_agents.loading.networks import is_instance
from solitaire_agents.loading.users_code import describe_error, own_modules
from solitaire_core import InputError, LoadedGame, load_game
from solitaire_core.types import Json


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It stores a game by its public name, which later releases keep."""

    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, LoadedGame):
            return super().reducer_override(value)
        variant = value.variant
        return partial(load_game, observation=variant.observation, **variant.options), (variant.qualified_id,)


class PolicyPickler(Pickler):
    """PyTorch's modules come back in eval mode."""

    def reducer_override(self, value: Any) -> Any:
        if not is_instance(value, "torch.nn", "Module"):
            return super().reducer_override(value)
        make, arguments, state, *rest = value.__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return make, arguments, {**state, "training": False} if isinstance(state, dict) else state, *rest


class CpuPickler(PolicyPickler):
    """For a module whose inputs we make, and which can therefore change its device."""

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules["torch"]
        if isinstance(value, torch.device):
            return torch.device, ("cpu",)
        if type(value) is torch.Tensor and not value.is_cpu:  # A parameter pickles as the tensor that it holds.
            return value.detach().cpu().__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return super().reducer_override(value)


class Unpickler(pickle.Unpickler):
    """Each class comes back as a new one. cloudpickle would overwrite the methods of the one that is in use."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if name in ("_make_skeleton_class", "_make_skeleton_enum"):
            return lambda *arguments: found(*arguments[:-2], None, arguments[-1])
        return found


def pickle_by_value(value: Any, name: str, pickler: Any = cloudpickle.Pickler, modules: Iterable[str] = ()) -> bytes:
    """With the code of the user's own modules as it is loaded here, which their files may no longer hold."""
    by_value = own_modules() | {each: sys.modules[each] for each in modules}
    for module in by_value.values():
        cloudpickle.register_pickle_by_value(module)
    try:
        pickler(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()
    except Exception as error:
        raise InputError(f"{name} cannot be stored or sent to a worker, since it does not pickle: {error}") from error
    finally:
        for module in by_value.values():
            cloudpickle.unregister_pickle_by_value(module)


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


def unpickle(pickled: bytes, unpickler: type[Unpickler] = Unpickler) -> Any:
    try:
        return unpickler(io.BytesIO(pickled)).load()
    except Exception as error:
        raise InputError(f"it does not load: {describe_error(error)}") from error
