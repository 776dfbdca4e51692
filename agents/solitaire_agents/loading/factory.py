"""From a name, or a user's policy, to an agent."""

import hashlib
import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from solitaire_agents.agent import Agent, RandomAgent, UntrainedRulesWarning
from solitaire_agents.loading.description import Description, describe
from solitaire_agents.loading.policies import PolicyAgent, make_policy, takes_text
from solitaire_agents.loading.policy_files import load_policy
from solitaire_agents.loading.text import TextAgent
from solitaire_agents.loading.users_code import import_target
from solitaire_agents.planning.heuristic import HeuristicAgent
from solitaire_agents.ppo.agent import load_ppo_agent
from solitaire_agents.value.agent import SearchAgent, ValueAgent
from solitaire_agents.value.weights_file import find_model
from solitaire_core.errors import InputError, quote
from solitaire_core.registry import Variant, find_variant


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
    model. A `.zip` or `.policy` file is a pickle: loading one runs its author's code.
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"An agent is given by its name or its file, not {quote(name)}.")
    agent = build_agent(describe(os.fspath(name)).with_budget(budget), find_variant(env_id, options), seed)
    if agent.caveat:
        warnings.warn(agent.caveat, UntrainedRulesWarning, stacklevel=2)
    return agent


def make_judge(variant: Variant, name: str = "value") -> ValueAgent:
    """The network that gives hints and reviews games. Where every card left is known, its values are exact."""
    description = describe(name) if not os.path.isfile(name) else Description("value", name, file=name)  # noqa: PTH113
    judge = build_agent(description, variant, 0) if description.kind in ("value", "search") else None
    if not isinstance(judge, ValueAgent):
        raise InputError(f"A judge is value, search or an .npz model, not {quote(name)}.")
    judge.model = judge.model._replace(exact_endgame=True)
    return judge


def build_agent(description: Description, variant: Variant, seed: int | None) -> Agent:
    kind = description.kind
    full = replace(variant, observation="full")
    if description.target:
        return policy_agent(import_target(description.target), description.given, variant, seed, description)
    if kind == "random":
        return RandomAgent(variant, seed, description, kind)
    if kind == "heuristic":
        return HeuristicAgent(full, seed, description)
    if description.file:
        if not os.path.isfile(description.file):  # noqa: PTH113 (Path.is_file raises for a long text)
            raise InputError(f"There is no model file {description.file}.")
        with Path(description.file).open("rb") as file:
            description = replace(description, digest=hashlib.file_digest(file, "sha256").hexdigest()[:16])
    if kind == "policy":
        return _stored_agent(description, variant, seed)
    if kind == "ppo":
        return load_ppo_agent(description, variant, seed)
    model = find_model(description, full)
    description, name = replace(description, version=model.version), description.file or f"{kind}-v{model.version}"
    return (ValueAgent if kind == "value" else SearchAgent)(full, seed, description, name, model)


def _stored_agent(description: Description, variant: Variant, seed: int | None) -> Agent:
    """It takes the observation that it was trained on."""
    policy, trained_for = load_policy(Path(description.given))
    if not trained_for.game.has_rules_of(variant.game):
        raise InputError(
            f"{description.given} is a policy for {trained_for.env_id}, another game than {variant.env_id}."
        )
    variant = replace(variant, observation=trained_for.observation)
    if isinstance(policy, str):
        return build_agent(describe(policy), variant, seed)
    agent = policy_agent(policy, description.given, variant, seed, description)
    agent.note_training(trained_for)
    return agent


def policy_agent(
    target: Any, name: str, variant: Variant, seed: int | None, description: Description | None = None
) -> Agent:
    """`target` is a policy in any of its forms, or an agent."""
    description = description or Description("policy", getattr(target, "__qualname__", type(target).__qualname__))
    policy = target if isinstance(target, Agent) else make_policy(target, name, variant, description.arguments, seed)
    if isinstance(policy, Agent):
        if not policy.variant.game.has_rules_of(variant.game) or policy.variant.options != variant.options:
            raise InputError(f"{name} was made for {policy.variant}, not for {variant}.")
        return policy
    if takes_text(policy):
        return TextAgent(variant, seed, description, name, policy)
    return PolicyAgent(variant, seed, description, name, policy)
