"""Registers a game's ids with Gymnasium, and finds the game and the rule options behind an id."""

import importlib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from solitaire_core.drawing.markup import Markup, markup_of
from solitaire_core.drawing.renderer import Renderer, renderer_of
from solitaire_core.engine.arguments import ENV_ARGUMENTS, plain_value
from solitaire_core.errors import InputError, quote, unknown_name
from solitaire_core.game import Game
from solitaire_core.text.narrator import Narrator, narrator_of
from solitaire_core.types import Array, Json, Options

_USUAL_STEP_LIMIT = 10_000  # For an id that is registered with none.


def register_game(env_id: str, env: str, vector_env: str, *, max_episode_steps: int, **options: Any) -> None:
    """Register an id with Gymnasium. `env` and `vector_env` are entry points, `module:Class`."""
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
class Variant:
    """An id with every rule option settled. It pickles, and needs no registry where it arrives."""

    env_id: str
    package: str
    """What to import so that the id is registered."""
    env_class: Any
    options: Json
    own_options: Json
    max_steps: int
    observation: str

    @property
    def qualified_id(self) -> str:
        return f"{self.package}:{self.env_id}"

    @property
    def game(self) -> Game:
        game: Game = self.env_class.game.observed_as(self.observation)
        return game

    @property
    def markup(self) -> Markup:
        return markup_of(self.game)

    @property
    def narrator(self) -> Narrator:
        return narrator_of(self.game)

    @property
    def renderer(self) -> Renderer:
        return renderer_of(self.game)

    @property
    def shows_all(self) -> bool:
        """Whether the observation holds all that a player with perfect memory knows."""
        return set(self.env_class.game.layout.starts) <= set(self.game.layout.starts)

    @property
    def changes(self) -> Json:
        """The options that differ from the id's own."""
        return {name: value for name, value in self.options.items() if value != self.own_options[name]}

    @property
    def stated_options(self) -> Json:
        """The options as files give them, which for a released game is as they always did."""
        unsaid = set(self.game.later_options) - {*self.game.later_changes(self.options), *self.changes}
        return {name: value for name, value in self.options.items() if name not in unsaid}

    @property
    def deck_needs_seed(self) -> bool:
        return self.game.deck_shuffled_by(self.blank_states()[0]) is not None

    @property
    def installed_id(self) -> str:
        """This id, or if a user registered it, an installed id of the same game."""
        same = (each for each in installed_ids() if find_variant(each).game.has_rules_of(self.game))
        return self.env_id if self.env_id in installed_ids() else next(same, self.env_id)

    def blank_states(self, count: int = 1) -> Array:
        return self.game.blank_states(self.options, count)

    def stored(self) -> Json:
        """The keys by which a file names this variant. With `based_on`, it opens where a user's id is unknown."""
        base = {} if self.installed_id == self.env_id else {"based_on": self.installed_id}
        observation = {} if self.observation == "full" else {"observation": self.observation}
        return {"env": self.env_id, **base, "options": self.stated_options, **observation}

    def __hash__(self) -> int:
        return hash(self.env_id)

    def __str__(self) -> str:
        changes = ", ".join(f"{name}={value}" for name, value in self.changes.items())
        return f"{self.env_id} with {changes}" if changes else self.env_id


@cache
def installed_ids() -> tuple[str, ...]:
    """Register the ids of every distribution that has entry points in the group `solitaire_gym.games`."""
    points = entry_points(group="solitaire_gym.games")
    for point in points:
        try:
            point.load()
        except Exception as error:
            warnings.warn(f"The installed game {point.name} does not load: {error!r}", stacklevel=2)
    return tuple(sorted({point.name for point in points} & set(gymnasium.registry)))


def find_variant(env_id: str, options: Options | None = None, observation: str | None = None) -> Variant:
    """The checked variant of an id, which is written with or without its package."""
    if not isinstance(env_id, str):
        raise InputError(f"An env id is text such as 'Scoundrel-v0', not {quote(env_id)}.")
    if not isinstance(options, Mapping | None):
        raise InputError(f"Rule options must be a dict, not {quote(options)}.")
    package, _, name = env_id.rpartition(":")
    if package:
        try:
            importlib.import_module(package)
        except (ImportError, TypeError) as error:
            raise InputError(f"Cannot import the package of {quote(env_id)}: {error}.") from error
    if not _is_registered(name):
        raise unknown_name("env id", name, installed_ids())
    spec = gymnasium.registry[name]
    env_class = _env_class(spec)
    own = dict(env_class.game.default_options) | {
        key: spec.kwargs[key] for key in spec.kwargs if key not in ENV_ARGUMENTS
    }
    plain = {key: plain_value(value) for key, value in {**own, **(options or {})}.items()}
    observation = observation or spec.kwargs.get("observation", "full")
    env_class.game.observed_as(observation).blank_states(plain)
    package = package or _package_of(env_class)
    return Variant(name, package, env_class, plain, own, spec.max_episode_steps or _USUAL_STEP_LIMIT, observation)


def _package_of(env_class: Any) -> str:
    """An installed game registers its ids as its package is imported. Any other does so in its own module."""
    module = str(env_class.__module__)
    package = module.partition(".")[0]
    return package if package in _installed_packages() else module.removesuffix(".env")


@cache
def _installed_packages() -> set[str]:
    return {point.module for point in entry_points(group="solitaire_gym.games")}


def read_variant(stored: Mapping[str, Any]) -> Variant:
    """The inverse of `Variant.stored`. A file may come from anyone, so it does not get to name a package to import."""
    env_id, base = (str(stored.get(key)).rpartition(":")[2] for key in ("env", "based_on"))
    if "based_on" in stored and not _is_registered(env_id):
        return replace(find_variant(base, stored.get("options"), stored.get("observation", "full")), env_id=env_id)
    return find_variant(env_id, stored.get("options"), stored.get("observation", "full"))


def _is_registered(name: str) -> bool:
    if name not in gymnasium.registry:
        installed_ids()
    return name in gymnasium.registry


def _env_class(spec: EnvSpec) -> Any:
    creator: Any = spec.entry_point
    if isinstance(creator, str) and not creator.startswith("gymnasium."):
        creator = load_env_creator(creator)
    if not isinstance(getattr(creator, "game", None), Game):
        raise InputError(f"{spec.id} is not registered on a solitaire env class. Try {', '.join(installed_ids())}.")
    return creator
