"""From a name, or a user's policy, to an agent."""

import os
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from solitaire_agents.agent import Agent, RandomAgent, UntrainedRulesWarning
from solitaire_agents.description import Description, describe
from solitaire_agents.kit import kit_of
from solitaire_agents.model_files.files import ModelFile, as_trained, naming, read_model_file, unpack_policy
from solitaire_agents.model_files.npz import load_model, shipped_model
from solitaire_agents.model_files.trust import trusting
from solitaire_agents.planning.heuristic import HeuristicAgent
from solitaire_agents.policies.agent import PolicyAgent, make_policy
from solitaire_agents.policies.preprocessing import Preprocessing
from solitaire_agents.policies.text import TextAgent
from solitaire_agents.users_code.importing import import_target
from solitaire_agents.users_code.signatures import Role, role_of
from solitaire_agents.value.agent import SearchAgent, ValueAgent
from solitaire_agents.value.optimal import OptimalAgent, is_solved, optimal_reach
from solitaire_core.errors import InputError, quote
from solitaire_core.registry import Variant, find_variant
from solitaire_core.types import Options, StrPath

REVIEW_REACH = 6
"""The most unseen cards at which a review's values are exact. `value` itself has time for five."""


def make_agent(
    name: StrPath,
    env_id: str,
    seed: int | None = 0,
    options: Options | None = None,
    *,
    budget: int | None = None,
    trust_code: bool = False,
) -> Agent:
    """An agent for `env_id` under the rule `options`.

    `name` is `random`, `heuristic`, `value`, `search`, `optimal`, a version such as `value-v2`, a model file or
    `module:callable`. `budget` sets how far `search` looks; given with an `.npz` model, it searches on top of that
    model. `trust_code` allows a `.zip` or `.policy` file that someone else made.
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"An agent is given by its name or its file, not {quote(name)}.")
    with trusting(trust_code):
        agent = build_agent(describe(os.fspath(name)).with_budget(budget), find_variant(env_id, options), seed)
    if agent.caveat:
        warnings.warn(agent.caveat, UntrainedRulesWarning, stacklevel=2)
    return agent


def baselines_of(variant: Variant) -> list[str]:
    """Our quick agents that can play it, the weakest first."""
    kit = kit_of(variant.game)
    names = ["random", "heuristic"] if kit.heuristic else ["random"]
    return [*names, usual_judge(variant)] if kit.has_weights else names


def usual_judge(variant: Variant) -> str:
    return "optimal" if is_solved(variant) else "value"


def make_judge(variant: Variant, name: str | None = None) -> ValueAgent:
    """The agent that measures luck. Where every card left is known, its values are exact."""
    description = describe(name or usual_judge(variant))
    judge = build_agent(description, variant, 0) if description.kind in ("value", "search", "optimal") else None
    if not isinstance(judge, ValueAgent):
        raise InputError(f"A judge is value, search, optimal or an .npz model, not {quote(name)}.")
    judge.model = judge.model._replace(exact_endgame=True)
    return judge


def make_review_judge(variant: Variant, name: str | None = None) -> ValueAgent:
    """The one that rates moves for a person: in reviews, probes and hints. It has time to search further."""
    judge = make_judge(variant, name)
    judge.reach = max(judge.reach, REVIEW_REACH)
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
        return stored_agent(description, read_model_file(Path(description.file)), variant, seed)
    if kind == "optimal":
        optimal_reach(full)  # A game that is not solved may have no network either.
        return OptimalAgent(full, seed, description, shipped_model(full))
    model = shipped_model(full, description.version)
    description = replace(description, version=model.version)
    return (ValueAgent if kind == "value" else SearchAgent)(full, seed, description, f"{kind}-v{model.version}", model)


def stored_agent(description: Description, file: ModelFile, variant: Variant, seed: int | None) -> Agent:
    description = replace(description, digest=file.digest[:16])
    name = description.file or description.given
    if file.suffix == ".npz":
        model = load_model(Path(name), file.content)
        with naming(name):
            full = replace(as_trained(variant, model.trained_for), observation="full")
        return (SearchAgent if description.kind == "search" else ValueAgent)(full, seed, description, name, model)
    with naming(name):
        policy, trained_for, preprocessing = unpack_policy(file, variant)
        observed = as_trained(variant, trained_for)
    if isinstance(policy, str):
        return build_agent(describe(policy), observed, seed)
    agent = policy_agent(policy, name, observed, seed, description, preprocessing)
    agent.note_training(trained_for or variant)
    if file.suffix == ".policy":
        agent.reload = partial(stored_agent, description, file, variant, seed)
    return agent


def policy_agent(
    target: Any,
    name: str,
    variant: Variant,
    seed: int | None,
    description: Description | None = None,
    preprocessing: Preprocessing = (),
) -> Agent:
    """`target` is a policy in any of its forms, or an agent."""
    description = description or Description("policy", getattr(target, "__qualname__", type(target).__qualname__))
    policy = target if isinstance(target, Agent) else make_policy(target, name, variant, description.arguments, seed)
    if isinstance(policy, Agent):
        if not policy.variant.game.has_rules_of(variant.game) or policy.variant.options != variant.options:
            raise InputError(f"{name} was made for {policy.variant}, not for {variant}.")
        return policy
    if role_of(policy) is Role.LANGUAGE_MODEL:
        return TextAgent(variant, seed, description, name, policy)
    return PolicyAgent(variant, seed, description, name, policy, preprocessing)
