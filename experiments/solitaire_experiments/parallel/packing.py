"""Agents, packed so that a worker plays what the caller would, with no disk shared."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any

import cloudpickle

from solitaire_agents.agent import Agent
from solitaire_agents.description import Description
from solitaire_agents.factory import build_agent, policy_agent
from solitaire_agents.model_files.pickles import pickle_by_value
from solitaire_agents.planning.planner import Planner
from solitaire_agents.users_code.importing import import_target
from solitaire_core.errors import InputError
from solitaire_core.positions.states import deal_states
from solitaire_core.registry import Variant
from solitaire_experiments.provenance.code import Code, code_of


class Packed:
    """An agent that was built here. It arrives in a worker as one that was built there."""

    def __init__(self, agent: Agent, *recipes: Callable[[], Agent]) -> None:
        """The first of the `recipes` is tried with the user's modules by value, and any second as it pickles."""
        self.agent = _warmed(agent)
        self._recipes = recipes

    @cached_property
    def code(self) -> Code:
        """The user's own, if the agent has any."""
        policy = getattr(self.agent, "policy", None)
        if policy is None or self.agent.description.file:
            return Code()
        return code_of(policy, self.agent.description.target, is_learner=False)

    @cached_property
    def pickled(self) -> bytes:
        return _pickled(self.agent.name, *self._recipes or [self.agent])

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self.pickled,), {"code": self.code}


def _pickled(name: str, by_value: Any, *otherwise: Any) -> bytes:
    try:
        return pickle_by_value(by_value, name)
    except InputError:
        for each in otherwise:
            with suppress(Exception):
                return bytes(cloudpickle.dumps(each))
        raise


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
