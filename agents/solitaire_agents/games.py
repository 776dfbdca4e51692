"""Finds what the agents know of a game, loading only that game's modules."""

import importlib
from typing import Any

import scoundrel_env  # noqa: F401
import stormy_env  # noqa: F401
from solitaire_core.errors import InputError
from solitaire_core.registry import Rules

_PACKAGES = {"Scoundrel": "solitaire_agents.scoundrel", "Stormy": "solitaire_agents.stormy"}


def knows(rules: Rules) -> bool:
    return rules.game.name in _PACKAGES


def module_for(rules: Rules, name: str) -> Any:
    """The game's `features`, `heuristic` or `search` module."""
    if not knows(rules):
        raise InputError(f"Only the random agent, PPO and your own policies can play {rules.env_id}.")
    return importlib.import_module(f"{_PACKAGES[rules.game.name]}.{name}")
