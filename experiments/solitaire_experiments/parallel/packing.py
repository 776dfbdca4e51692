"""Agents and judges packed with all that a worker needs to build them, so that no disk has to be shared."""

import hashlib
import os
import pickle
import site
import sys
import sysconfig
import tempfile
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from solitaire_agents import Agent
from solitaire_agents.factory import build_agent, model_agent, policy_agent
from solitaire_agents.names import import_target, parse_name
from solitaire_agents.planning.planner import Planner
from solitaire_core.errors import InputError
from solitaire_core.game import Game
from solitaire_core.registry import Variant
from solitaire_core.states import deal_states

_KEPT = 8
_built_in_worker: dict[str, Any] = {}


@dataclass
class Packed:
    """Something built here, with the means to build it once more in each worker."""

    name: str
    identity: str
    """What a checkpoint compares, to tell whether this is the same."""
    budget: int | None
    built: Any = field(repr=False)
    recipe: bytes | None = field(repr=False)
    label: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "built": None}

    def open(self) -> Any:
        if self.built is None and self.label not in _built_in_worker:
            if len(_built_in_worker) >= _KEPT:
                del _built_in_worker[next(iter(_built_in_worker))]
            _built_in_worker[self.label] = _warmed(pickle.loads(self.recipe or b"")())
        return self.built or _built_in_worker[self.label]


def _warmed(built: Any) -> Any:
    """One move loads the kernels, which would otherwise count as time spent playing."""
    if isinstance(built, Agent):
        states = deal_states(built._variant, [0])
        observations, masks = states.observe()
        states.step(built.act(observations, masks, [0]) if isinstance(built, Planner) else masks.argmax(axis=1))
    return built


def _from_bytes(content: bytes, name: str, build: Callable[[Path], Any]) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model").with_suffix(Path(name).suffix)
        path.write_bytes(content)
        return build(path)


def pack_agent(
    name: str, agent: Any, variant: Variant, seed: int, budget: int | None, travels: bool, remote: bool
) -> Packed:
    """Build an agent here, which checks it. `travels` is for other processes, and `remote` if they lack this disk."""
    if not isinstance(agent, str | os.PathLike):
        recipe: Any = partial(policy_agent, agent, name, variant, seed)
        built, identity = recipe(), getattr(agent, "__qualname__", type(agent).__qualname__)
    else:
        identity, parsed = str(agent), parse_name(str(agent))
        built = build_agent(identity, variant, seed, budget)
        recipe = partial(build_agent, identity, variant, seed, budget)
        if parsed.is_model_file:
            content = Path(identity).read_bytes()
            build = partial(model_agent, name=identity, variant=variant, seed=seed, budget=budget)
            recipe, identity = partial(_from_bytes, content, identity, build), hashlib.sha256(content).hexdigest()[:16]
        elif parsed.is_policy and remote:
            recipe = partial(policy_agent, import_target(parsed.target), identity, variant, seed, parsed.call)
    return Packed(name, identity, budget, _warmed(built), _pickled(recipe, name) if travels else None)


def pack_agents(
    agents: list[tuple[str, Any]], variant: Variant, seed: int, budget: int | None, travels: bool, remote: bool
) -> dict[str, Packed]:
    """By name. A name that comes again gets a number."""
    takers = [isinstance(agent, str | os.PathLike) and parse_name(str(agent)).takes_budget for _, agent in agents]
    if budget is not None and not any(takers):
        raise InputError("--budget is for search or an .npz model, and neither is among the agents.")
    packed: dict[str, Packed] = {}
    for number, ((name, agent), takes_budget) in enumerate(zip(agents, takers, strict=True), 1):
        each = pack_agent(name, agent, variant, seed, budget if takes_budget else None, travels, remote)
        packed[f"{name} #{number}" if name in packed else name] = each
    return packed


def pack_judge(find: Callable[..., Any], luck: Any, variant: Variant, travels: bool) -> Packed:
    recipe: Any = partial(find, luck, variant=variant)
    built, identity = recipe(), ""
    if isinstance(luck, str | os.PathLike) and parse_name(str(luck)).is_model_file:
        content = Path(luck).read_bytes()
        recipe, identity = (
            partial(_from_bytes, content, str(luck), partial(find, variant=variant)),
            hashlib.sha256(content).hexdigest(),
        )
    return Packed("The judge", identity, None, built, _pickled(recipe, "The judge") if travels else None)


def _pickled(recipe: Any, name: str) -> bytes:
    """With the code of every module of the user's own that it refers to."""
    installed = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    own = [module for module in list(sys.modules.values()) if _is_users_own(module, installed)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(recipe))
    except Exception as error:
        raise InputError(f"{name} cannot be sent to other processes, since it does not pickle: {error}") from error
    finally:
        for module in own:
            with suppress(ValueError):  # It goes by two names, and is already out.
                cloudpickle.unregister_pickle_by_value(module)


def _is_users_own(module: ModuleType, installed: tuple[str, ...]) -> bool:
    file = getattr(module, "__dict__", {}).get("__file__")
    if (
        not isinstance(file, str)
        or file.startswith(installed)
        or module.__name__.partition(".")[0] in _importable_everywhere()
        or module.__name__ not in sys.modules
    ):
        return False
    if any(type(each) is Game for each in vars(module).values()):
        return False  # Compiled rules cannot travel by value, so a game must be installed where it is played.
    return Path(file).is_absolute()


@cache
def _importable_everywhere() -> set[str]:
    """Ours and the games', which every node has, even where they are installed as editable."""
    points = [point for kind in ("games", "kits") for point in entry_points(group=f"solitaire_gym.{kind}")]
    return {"__main__", "solitaire_core", "solitaire_experiments", *(each.module.partition(".")[0] for each in points)}
