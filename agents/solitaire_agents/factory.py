"""From a name to an agent."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from solitaire_agents.base import Agent, UntrainedRulesWarning
from solitaire_agents.ppo_model import PPOAgent, load_ppo, read_trained_rules
from solitaire_agents.simple import HeuristicAgent, PolicyAgent, RandomAgent, import_policy
from solitaire_agents.value import SearchAgent, ValueAgent
from solitaire_agents.weights_file import load_model, shipped_model
from solitaire_core.errors import InputError, quote, unknown_name
from solitaire_core.registry import Rules, find_rules

BUILT_IN = ("random", "heuristic", "value", "search")
MODEL_SUFFIXES = (".zip", ".npz")


def make_agent(
    name: str | os.PathLike[str],
    env_id: str,
    seed: int | None = 0,
    options: Mapping[str, Any] | None = None,
    *,
    budget: int | None = None,
) -> Agent:
    """An agent for `env_id` under the rule `options`.

    `name` is `random`, `heuristic`, `value`, `search`, a model file or `module:callable`. `budget` sets how far
    `search` looks; given with an `.npz` model, it searches on top of that model. A `.zip` model is a pickle:
    loading one runs its author's code.
    """
    if not isinstance(name, str | os.PathLike):
        raise InputError(f"An agent is given by its name or its file, not {quote(name)}.")
    agent = build_agent(os.fspath(name), find_rules(env_id, options), seed, budget)
    if agent.caveat:
        warnings.warn(agent.caveat, UntrainedRulesWarning, stacklevel=2)
    return agent


def is_model_file(name: str) -> bool:
    return name.lower().endswith(MODEL_SUFFIXES)


def takes_budget(name: str) -> bool:
    return name == "search" or name.lower().endswith(".npz")


def build_agent(name: str, rules: Rules, seed: int | None, budget: int | None = None) -> Agent:
    if budget is not None and not takes_budget(name):
        raise InputError(f"A budget is for search or an .npz model, not for {quote(name)}.")
    if name == "random":
        return RandomAgent(rules, seed)
    if name == "heuristic":
        return HeuristicAgent(rules, seed)
    if name == "value":
        return ValueAgent(rules, seed, shipped_model(rules))
    if name == "search":
        return SearchAgent(rules, seed, shipped_model(rules), budget)
    if is_model_file(name):
        return model_agent(Path(name), name, rules, seed, budget)
    if ":" in name:
        return PolicyAgent(rules, seed, import_policy(name), name)
    error = unknown_name("agent", name, BUILT_IN)
    raise InputError(f"{error} Or give a model file (.zip or .npz), or module:callable.")


def model_agent(path: Path, name: str, rules: Rules, seed: int | None, budget: int | None) -> Agent:
    if not path.is_file():
        raise InputError(f"There is no model file {name}.")
    if path.suffix.lower() == ".zip":
        trained_for = read_trained_rules(path)
        _check_same_game(name, trained_for, rules)
        return PPOAgent(rules, seed, load_ppo(path).policy, name, trained_for)
    model = load_model(path)
    _check_same_game(name, model.trained_for, rules)
    return ValueAgent(rules, seed, model, name) if budget is None else SearchAgent(rules, seed, model, budget, name)


def _check_same_game(name: str, trained_for: Rules | None, rules: Rules) -> None:
    if trained_for is not None and trained_for.game is not rules.game:
        raise InputError(f"{name} is a model for {trained_for.env_id}, another game than {rules.env_id}.")
