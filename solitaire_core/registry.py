"""Registers a game's ids with Gymnasium, and finds the rules behind an id."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from solitaire_core.errors import InputError, check_choice, quote
from solitaire_core.game import Game
from solitaire_core.jit import Array

_packages: dict[str, str] = {}


def register_game(env_id: str, env: str, vector_env: str, *, max_episode_steps: int, **options: Any) -> None:
    """Register an id. `env` and `vector_env` are entry points, `module:Class`."""
    _packages[env_id] = env.partition(":")[0].removesuffix(".env")
    # The env checks the order of calls itself, and each wrapper would add a fifth to the cost of a step.
    gymnasium.register(
        env_id,
        entry_point=env,
        vector_entry_point=vector_env,
        max_episode_steps=max_episode_steps,
        order_enforce=False,
        disable_env_checker=True,
        kwargs=options,
    )


@dataclass(frozen=True)
class Rules:
    """An id with every rule option settled. It holds plain values only, so it can travel to a worker."""

    env_id: str
    package: str
    options: dict[str, Any]

    @property
    def qualified_id(self) -> str:
        return f"{self.package}:{self.env_id}"

    @property
    def game(self) -> Game:
        game: Game = load_env_creator(self._spec.entry_point).game  # type: ignore[union-attr]
        return game

    @property
    def max_steps(self) -> int:
        return int(self._spec.max_episode_steps)

    @property
    def changes(self) -> dict[str, Any]:
        """The options that differ from the id's own."""
        own = {**self.game.default_options, **self._spec.kwargs}
        return {name: value for name, value in self.options.items() if value != own[name]}

    @property
    def _spec(self) -> Any:
        importlib.import_module(self.package)
        return gymnasium.spec(self.env_id)

    def blank_states(self, count: int = 1) -> Array:
        return self.game.blank_states(self.options, count)

    def __str__(self) -> str:
        changes = ", ".join(f"{name}={value}" for name, value in self.changes.items())
        return f"{self.env_id} with {changes}" if changes else self.env_id


def find_rules(env_id: str, options: Mapping[str, Any] | None = None) -> Rules:
    """The checked rules of an id, which is written with or without its package."""
    if not isinstance(env_id, str):
        raise InputError(f"An env id is text such as 'Scoundrel-v0', not {quote(env_id)}.")
    package, _, name = env_id.rpartition(":")
    if package:
        try:
            importlib.import_module(package)
        except (ImportError, TypeError) as error:
            raise InputError(f"Cannot import the package of {quote(env_id)}: {error}.") from error
    check_choice("env id", name, _packages)
    if not isinstance(options, Mapping | None):
        raise InputError(f"Rule options must be a dict, not {quote(options)}.")
    given = {**gymnasium.spec(name).kwargs, **(options or {})}
    plain = {key: value.item() if hasattr(value, "item") else value for key, value in given.items()}
    rules = Rules(name, _packages[name], plain)
    rules.blank_states()
    return Rules(name, _packages[name], {**rules.game.default_options, **plain})
