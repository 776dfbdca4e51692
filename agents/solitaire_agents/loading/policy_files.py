"""A learner's policy on disk: a line of JSON that says what it is, and then a pickle that holds its code."""

import io
import json
import platform
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from solitaire_agents.loading.migrations import load_first_pickle
from solitaire_agents.loading.users_code import describe_error, is_users_own
from solitaire_core import InputError, LoadedGame, load_game
from solitaire_core.registry import Variant, read_variant

FORMAT = "solitaire-gym-policy"
VERSION = 1


class _LastingPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        """A game is stored by its public name, which later releases keep."""
        if not isinstance(value, LoadedGame):
            return super().reducer_override(value)
        variant = value.variant
        return partial(load_game, observation=variant.observation, **variant.options), (variant.qualified_id,)


def pickle_by_value(value: Any, name: str, more_modules: Iterable[str] = (), lasts: bool = False) -> bytes:
    """With the code of the user's own modules as it is loaded here, which their files may no longer hold."""
    modules = [module for key, module in list(sys.modules.items()) if _is_file_of(module, key)]
    own = [module for module in modules if module.__name__ in more_modules or is_users_own(module.__name__)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        (_LastingPickler if lasts else cloudpickle.Pickler)(buffer := io.BytesIO()).dump(value)
        return buffer.getvalue()
    except Exception as error:
        raise InputError(f"{name} cannot be stored or sent to a worker, since it does not pickle: {error}") from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _is_file_of(module: Any, key: str) -> bool:
    names = vars(module) if isinstance(module, ModuleType) else {}
    return names.get("__name__") == key and Path(names.get("__file__") or "").is_absolute()


def pack_policy(policy: Any, variant: Variant, learners_module: str) -> bytes:
    about = {"format": FORMAT, "version": VERSION, **variant.stored(), "python": platform.python_version()}
    return json.dumps(about).encode() + b"\n" + pickle_by_value(policy, "The policy", [learners_module], lasts=True)


def load_policy(path: Path) -> tuple[Any, Variant]:
    """The policy, and what it was trained for. This runs its author's code."""
    line, _, pickled = path.read_bytes().partition(b"\n")
    try:
        about = json.loads(line)
        kind = about["format"]
        version = about["version"]
        python = str(about["python"])
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"Cannot read {path}: it is damaged, or not a policy from train.") from error
    if (kind, version) != (FORMAT, VERSION):
        raise InputError(f"{path} is {kind} version {version}, and this release reads {FORMAT} {VERSION}: upgrade.")
    if python.split(".")[:2] != list(platform.python_version_tuple()[:2]):
        raise InputError(f"{path} holds code for Python {python}, which this Python cannot run. Open it with that one.")
    try:
        return load_first_pickle(pickled), read_variant(about)
    except Exception as error:
        raise InputError(f"Cannot load the policy in {path}: {describe_error(error)}") from error
