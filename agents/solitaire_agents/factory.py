"""From a name to an agent."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from solitaire_agents.agent import Agent, RandomAgent, UntrainedRulesWarning
from solitaire_agents.kit import kit_of
from solitaire_agents.planning.heuristic import HeuristicAgent
from solitaire_agents.policies import PolicyAgent, import_policy
from solitaire_agents.ppo.agent import PPOAgent, load_ppo, read_trained_variant
from solitaire_agents.value.agent import SearchAgent, ValueAgent
from solitaire_agents.value.weights_file import load_model, shipped_model
from solitaire_core.errors import InputError, quote, unknown_name
from solitaire_core.registry import Variant, find_variant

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
    agent = build_agent(os.fspath(name), find_variant(env_id, options), seed, budget)
    if agent.caveat:
        warnings.warn(agent.caveat, UntrainedRulesWarning, stacklevel=2)
    return agent


def is_model_file(name: str) -> bool:
    return name.lower().endswith(MODEL_SUFFIXES)


def takes_budget(name: str) -> bool:
    return name == "search" or name.lower().endswith(".npz")


def build_agent(name: str, variant: Variant, seed: int | None, budget: int | None = None) -> Agent:
    if budget is not None and not takes_budget(name):
        raise InputError(f"A budget is for search or an .npz model, not for {quote(name)}.")
    if name == "random":
        return RandomAgent(variant, seed)
    if name == "heuristic":
        kit = kit_of(variant.game)
        return HeuristicAgent(variant, seed, kit.list_choices, kit.need(kit.heuristic, "heuristic"))
    if name == "value":
        return ValueAgent(variant, seed, shipped_model(variant))
    if name == "search":
        return SearchAgent(variant, seed, shipped_model(variant), budget)
    if is_model_file(name):
        return model_agent(Path(name), name, variant, seed, budget)
    if ":" in name:
        return PolicyAgent(variant, seed, import_policy(name), name)
    error = unknown_name("agent", name, BUILT_IN)
    raise InputError(f"{error} Or give a model file (.zip or .npz), or module:callable.")


def model_agent(path: Path, name: str, variant: Variant, seed: int | None, budget: int | None) -> Agent:
    if not path.is_file():
        raise InputError(f"There is no model file {name}.")
    if path.suffix.lower() == ".zip":
        trained_for = read_trained_variant(path)
        _check_same_game(name, trained_for, variant)
        return PPOAgent(variant, seed, load_ppo(path).policy, name, trained_for)
    model = load_model(path)
    _check_same_game(name, model.trained_for, variant)
    return ValueAgent(variant, seed, model, name) if budget is None else SearchAgent(variant, seed, model, budget, name)


def _check_same_game(name: str, trained_for: Variant | None, variant: Variant) -> None:
    if trained_for is not None and trained_for.game is not variant.game:
        raise InputError(f"{name} is a model for {trained_for.env_id}, another game than {variant.env_id}.")
