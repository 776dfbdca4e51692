"""Agents and users' code, packed so that a worker plays what the caller would, with no disk shared."""

import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from solitaire_agents.agent import Agent
from solitaire_agents.description import Description
from solitaire_agents.factory import build_agent, policy_agent
from solitaire_agents.planning.planner import Planner
from solitaire_agents.users_code import import_target, is_users_own
from solitaire_core.errors import InputError
from solitaire_core.positions.states import deal_states
from solitaire_core.registry import Variant


class Packed:
    """An agent that was built here. It arrives in a worker as one that was built there."""

    def __init__(self, agent: Agent, *recipes: Callable[[], Agent]) -> None:
        """The first of the `recipes` is tried with the user's modules by value, and any second as it pickles."""
        self.agent, self._recipes = _warmed(agent), recipes

    @cached_property
    def pickled(self) -> bytes:
        if not self._recipes:
            return pickle_by_value(self.agent, self.agent.name)
        try:
            return pickle_by_value(self._recipes[0], self.agent.name)
        except InputError:
            with suppress(Exception):
                return bytes(cloudpickle.dumps(self._recipes[1]))
            raise

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self.pickled,)


@lru_cache(8)
def _unpack(pickled: bytes) -> Packed:
    found = pickle.loads(pickled)
    return Packed(found if isinstance(found, Agent) else found())


def _warmed(agent: Agent) -> Agent:
    """One move loads the kernels, which would otherwise count as time spent playing."""
    states = deal_states(agent.variant, [0])
    observations, masks = states.observe()
    states.step(agent.act(observations, masks, [0]) if isinstance(agent, Planner) else masks.argmax(axis=1))
    return agent


def pack_agent(source: Any, name: str, variant: Variant, seed: int, remote: bool = False) -> Packed:
    """`source` is a `Description`, or a policy itself. A `remote` worker cannot import the user's modules."""
    if not isinstance(source, Description):
        recipe = imported = partial(policy_agent, source, name, variant, seed)
    elif source.target:
        recipe = partial(policy_agent, import_target(source.target), source.given, variant, seed, source)
        imported = partial(build_agent, source, variant, seed)
    else:
        return Packed(build_agent(source, variant, seed))
    return Packed(recipe(), recipe) if remote else Packed(recipe(), recipe, imported)


def pickle_by_value(value: Any, name: str) -> bytes:
    """With the code of the user's own modules as it is loaded here, which their files may no longer hold."""
    own = [module for key, module in list(sys.modules.items()) if _is_file_of(module, key) and is_users_own(key)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(f"{name} cannot be stored or sent to a worker, since it does not pickle: {error}") from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _is_file_of(module: Any, key: str) -> bool:
    names = vars(module) if isinstance(module, ModuleType) else {}
    return names.get("__name__") == key and Path(names.get("__file__") or "").is_absolute()
