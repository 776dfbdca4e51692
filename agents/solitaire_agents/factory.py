"""From a name, or a user's policy, to an agent."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from solitaire_agents.agent import Agent, RandomAgent, UntrainedRulesWarning
from solitaire_agents.heuristic import HeuristicAgent
from solitaire_agents.names import AgentName, import_target, parse_name
from solitaire_agents.policies import PolicyAgent, make_policy, takes_text
from solitaire_agents.ppo.agent import load_ppo_agent
from solitaire_agents.text import TextAgent
from solitaire_agents.value.agent import SearchAgent, ValueAgent
from solitaire_agents.value.weights_file import find_model
from solitaire_core.errors import InputError, quote, unknown_name
from solitaire_core.registry import Variant, find_variant

BUILT_IN = ("random", "heuristic", "value", "search")


def make_agent(
    name: str | os.PathLike[str],
    env_id: str,
    seed: int | None = 0,
    options: Mapping[str, Any] | None = None,
    *,
    budget: int | None = None,
) -> Agent:
    """An agent for `env_id` under the rule `options`.

    `name` is `random`, `heuristic`, `value`, `search`, a version such as `value-v0`, a model file or
    `module:callable`. `budget` sets how far `search` looks; given with an `.npz` model, it searches on top of that
    model. A `.zip` model is a pickle: loading one runs its author's code.
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"An agent is given by its name or its file, not {quote(name)}.")
    agent = build_agent(os.fspath(name), find_variant(env_id, options), seed, budget)
    if agent.caveat:
        warnings.warn(agent.caveat, UntrainedRulesWarning, stacklevel=2)
    return agent


def build_agent(name: str, variant: Variant, seed: int | None, budget: int | None = None) -> Agent:
    parsed = parse_name(name)
    if budget is not None and not parsed.takes_budget:
        raise InputError(f"A budget is for search or an .npz model, not for {quote(name)}.")
    if parsed.is_policy:
        return policy_agent(import_target(parsed.target), name, variant, seed, parsed.call)
    if parsed.is_model_file:
        return model_agent(Path(name), name, variant, seed, budget)
    if parsed.family not in BUILT_IN:
        error = unknown_name("agent", name, BUILT_IN)
        raise InputError(f"{error} Or give a model file (.zip or .npz), or module:callable.")
    return _built_in(parsed, variant, seed, budget)


def _built_in(parsed: AgentName, variant: Variant, seed: int | None, budget: int | None) -> Agent:
    (positional, named), full = parsed.call or ([], {}), replace(variant, observation="full")
    if parsed.family == "heuristic" and not positional:
        return HeuristicAgent(full, seed, named)
    if positional or named.keys() - ({"budget"} if parsed.family == "search" else set()):
        raise InputError(f"Only heuristic(WEIGHT=...) and search(budget=...) take arguments, not {parsed.target}.")
    if parsed.family == "random":
        return RandomAgent(variant, seed)
    model = find_model(parsed.target.replace("search", "value"), full)
    name = f"{parsed.family}-v{model.version}"
    if parsed.family == "value":
        return ValueAgent(full, seed, model, name)
    return SearchAgent(full, seed, model, named.get("budget", budget), name)


def policy_agent(target: Any, name: str, variant: Variant, seed: int | None, call: Any = None) -> Agent:
    if isinstance(target, Agent):
        if (target._variant.game.name, target._variant.options) != (variant.game.name, variant.options):
            raise InputError(f"{name} was made for {target._variant}, not for {variant}.")
        return target
    policy = make_policy(target, name, variant, call)
    if isinstance(policy, Agent):
        return policy_agent(policy, name, variant, seed)
    if (
        callable(policy)
        and not hasattr(policy, "act")
        and not hasattr(policy, "act_with_memory")
        and takes_text(policy)
    ):
        return TextAgent(replace(variant, observation="full"), seed, policy, name)
    return PolicyAgent(variant, seed, policy, name)


def model_agent(path: Path, name: str, variant: Variant, seed: int | None, budget: int | None) -> Agent:
    if not path.is_file():
        raise InputError(f"There is no model file {name}.")
    if path.suffix.lower() == ".zip":
        return load_ppo_agent(path, name, variant, seed)
    model, full = find_model(str(path), variant), replace(variant, observation="full")
    return ValueAgent(full, seed, model, name) if budget is None else SearchAgent(full, seed, model, budget, name)
