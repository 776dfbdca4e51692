"""A kit is all that the agents know of one game. docs/guides/adding-a-game.md walks through it."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from solitaire_agents.planning.choices import ListChoices, single_moves
from solitaire_agents.planning.features import FeatureBank, Features, feature
from solitaire_agents.planning.symmetry import Symmetry
from solitaire_core.errors import InputError
from solitaire_core.game import Game
from solitaire_core.jit import rule
from solitaire_core.types import Array, Json, Options, Record

__all__ = ["FeatureBank", "Features", "Heuristic", "Kit", "Symmetry", "feature", "register_kit"]

Part = TypeVar("Part")


@dataclass(frozen=True)
class Solution:
    """What the solver, which sees every card, has found."""

    verdict: str
    """`winnable`, `unwinnable`, or `unknown` if the node budget ran out."""
    actions: list[int]
    """A line that wins from the position given; empty unless the verdict is `winnable`."""
    nodes: int
    """The positions that the search looked at."""


@dataclass(frozen=True)
class Heuristic:
    """Rules of thumb."""

    score: Callable[[Record, Record], float]
    """A rule: how good an afterstate is, given a record of the weights. It is not asked about finished games."""
    weights: Mapping[str, float]


@dataclass(frozen=True)
class Search:
    """A search on top of the value network."""

    choose: Callable[..., tuple[int, int]]
    """A rule of a state, a set of allowed actions, an `Effort`, two depths of `Choices`, an evaluator and a `Critic`.

    It returns the action, and how many choices it has listed and rated.
    """
    scratch: Callable[[], Any]
    """Makes the memory that it works in."""
    default_budget: int


@rule
def _as_rated(state: Record, choices: Any, count: int, best: int, evaluate: Any, critic: Any) -> int:
    return best


@rule
def _out_of_reach(state: Record, reach: int) -> bool:
    return False


@dataclass(frozen=True)
class LastRooms:
    """An exact expectimax over the last few unseen cards. Both are rules."""

    within_reach: Callable[[Record, int], bool] = _out_of_reach
    """Whether it applies to a state, if it may have that many cards unseen."""
    refine: Callable[..., int] = _as_rated
    """It may improve on the network's best choice, and gives the new best its true value."""


@dataclass(frozen=True)
class Solved:
    """For a game so small that `LastRooms` can search all of it."""

    reach: int
    """The most cards that are unseen at any move."""
    obstacle: Callable[[Options], str | None]
    """From rule options, why the search is not exact under them, if it is not."""


@dataclass(frozen=True)
class Endgame:
    """Exact play once the player knows every card left, which is fair. The first two are rules."""

    all_known: Callable[[Record], bool]
    winning_action: Callable[[Record, int, Any], int]
    """From a state, a set of allowed actions and the memory: one that wins for sure, or -1."""
    memory: Callable[[], Any]


@rule
def _never(state: Record) -> bool:
    return False


@rule
def _no_action(state: Record, allowed: int, memory: int) -> int:
    return -1


class PlayStatistics(Protocol):
    """Counts how an agent plays some games, which are numbered from 0."""

    def watch(self, games: Array, observations: Array, masks: Array, actions: Array) -> None:
        """Take note of one move in each of these games."""

    def totals(self) -> Counter[str]:
        """Sums over all the games, which are reported divided by their number."""


@dataclass(frozen=True, eq=False)
class Kit:
    """What the agents know of a game. Each part is optional, and opens up some agent or command."""

    game: Game
    features: Features | None = None
    """For `train --algo td`, and to play the models that it makes."""
    weights: Path | None = None
    """For `value`: a folder of such models, each named for the id that it was trained on."""
    training: Mapping[str, Options] = field(default_factory=dict)
    """For a game that our learners' own `DEFAULTS` do not know: by a learner's name, the settings that suit it."""
    heuristic: Heuristic | None = None
    """For `heuristic`."""
    symmetry: Symmetry | None = None
    """`td` shares weights across it, and other learners get it as `task.symmetry`."""
    choices: ListChoices | None = None
    """Plans of several actions, if single actions are too fine to choose between."""
    search: Search | None = None
    endgame: Endgame = field(default=Endgame(_never, _no_action, int))
    mistakes: Callable[[Json, Array, Array], Array] | None = None
    """For `review`. From rule options and positions' fields, the actions played and all values: each mistake's kind."""
    statistics: Callable[[int], PlayStatistics] | None = None
    solver: Callable[[Array, int], Solution] | None = None
    all_plans: ListChoices | None = field(default=None, kw_only=True)  # if `choices` leaves some out
    last_rooms: LastRooms = field(default=LastRooms(), kw_only=True)
    solved: Solved | None = field(default=None, kw_only=True)  # for `optimal`
    draw_rules: Callable[[np.random.Generator], Json] | None = field(default=None, kw_only=True)
    first_features: Features | None = field(default=None, kw_only=True)  # for models that zero-padding would weaken
    why_bare: str = field(default="", kw_only=True)

    @property
    def network_features(self) -> Features:
        return self.need(self.features, "features for a value network")

    @cached_property
    def without_last_rooms(self) -> "Kit":
        return self if self.last_rooms == LastRooms() else replace(self, last_rooms=LastRooms())

    @cached_property
    def with_first_features(self) -> "Kit":
        return replace(self, features=self.first_features)

    @property
    def list_choices(self) -> ListChoices:
        return self.choices or single_moves(self.game)

    @property
    def has_weights(self) -> bool:
        return self.weights is not None and any(self.weights.rglob("*.npz"))

    def need(self, part: Part | None, name: str) -> Part:
        if part is None:
            raise InputError(f"{self.game.name} has no {name}. {self.why_bare or 'No installed kit gives it one.'}")
        return part


_registered: list[Kit] = []


def register_kit(kit: Kit) -> None:
    """Serve the kit's game with it. This is for a game that is not installed, and so has no entry point."""
    _registered.insert(0, kit)
    kit_of.cache_clear()


def registered_kit(game: Game) -> Kit | None:
    return next((kit for kit in _registered if kit.game.has_rules_of(game)), None)


@cache
def kit_of(game: Game) -> Kit:
    """The kit for these very rules: a registered one, an entry point in `solitaire_gym.kits`, or a bare one."""
    if registered := registered_kit(game):
        return registered
    # A game's other forms have entry points such as `Scoundrel.small`.
    points = [each for each in entry_points(group="solitaire_gym.kits") if each.name.partition(".")[0] == game.name]
    for point in points:
        kit = point.load()
        if not isinstance(kit, Kit):
            raise InputError(f"The entry point {point.value} is not a Kit.")
        if kit.game.has_rules_of(game):
            return kit
    reason = f"Its rules are not those of the installed {game.name}, so it needs a kit of its own."
    return Kit(game, why_bare=reason if points else "")
