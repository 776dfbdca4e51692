"""Any id as an OpenSpiel game with explicit chance nodes. Needs the `openspiel` extra."""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from solitaire_core import InputError, LoadedGame
from solitaire_core.errors import import_extra
from solitaire_core.registry import Variant, find_variant
from solitaire_core.types import Json

pyspiel = import_extra("openspiel", "pyspiel")

__all__ = ["register"]


def register(env_id: str, **options: Any) -> str:
    """Register an id, under these rule options, and return its name for `pyspiel.load_game`.

    Actions are the env's, a chance outcome is a place in `card_names`, and the return is 1 for a win.
    """
    return str(_registered(find_variant(env_id, options)).__name__)


@cache
def _registered(variant: Variant) -> Any:
    loaded = LoadedGame(variant)
    if not loaded.card_names:
        raise InputError(f"{variant.game.name} does not describe its chance nodes, which OpenSpiel needs.")
    name = re.sub(r"\W+", "_", f"solitaire {variant}".lower())
    kinds = pyspiel.GameType
    kind = pyspiel.GameType(
        short_name=name,
        long_name=str(variant),
        dynamics=kinds.Dynamics.SEQUENTIAL,
        chance_mode=kinds.ChanceMode.EXPLICIT_STOCHASTIC,
        information=kinds.Information.PERFECT_INFORMATION,  # Nothing is hidden: a card is decided as it is turned.
        utility=kinds.Utility.GENERAL_SUM,
        reward_model=kinds.RewardModel.TERMINAL,
        max_num_players=1,
        min_num_players=1,
        provides_information_state_string=True,
        provides_information_state_tensor=False,
        provides_observation_string=True,
        provides_observation_tensor=True,
    )
    sizes = {"num_distinct_actions": len(loaded.action_names), "max_chance_outcomes": len(loaded.card_names)}
    info = pyspiel.GameInfo(**sizes, num_players=1, min_utility=0.0, max_utility=1.0, max_game_length=variant.max_steps)
    game_class = type(name, (_Game,), {"loaded": loaded, "kind": kind, "info": info})
    pyspiel.register_game(kind, game_class)
    return game_class


def _loaded(variant: Variant) -> Any:
    return pyspiel.load_game(_registered(variant).__name__)


def _replayed(game: "_Game", history: list[int]) -> "_State":
    state = game.new_initial_state()
    for action in history:
        state.apply_action(action)
    return state


class _Game(pyspiel.Game):  # type: ignore[misc, name-defined]
    loaded: LoadedGame

    def __init__(self, parameters: Json | None = None) -> None:
        super().__init__(self.kind, self.info, parameters or {})

    def __reduce__(self) -> tuple[Any, ...]:
        """It registers itself where it arrives."""
        return _loaded, (self.loaded.variant,)

    def new_initial_state(self) -> "_State":
        return _State(self, self.loaded)

    def make_py_observer(self, wanted: Any = None, parameters: Any = None) -> "_Observer":
        return _Observer(self.loaded, recalls_all=getattr(wanted, "perfect_recall", False))


@dataclass
class _Node:
    """A position, which never changes. So OpenSpiel's many clones can share it."""

    loaded: LoadedGame
    games: Any
    moves_left: int

    def __post_init__(self) -> None:
        (self.chances,) = self.games.next_cards()
        self.is_chance = bool(self.chances.any())
        self.is_over = bool(self.games.over[0]) or (not self.moves_left and not self.is_chance)

    def after(self, action: int) -> "_Node":
        games = self.games[:]
        if self.is_chance:
            games.turn([action])
        elif self.is_over or games.move([action])[0]:
            raise InputError(f"Action {action} is illegal now.")
        return _Node(self.loaded, games, self.moves_left - (not self.is_chance))

    def __deepcopy__(self, memo: Any) -> "_Node":
        return self


class _State(pyspiel.State):  # type: ignore[misc, name-defined]
    def __init__(self, game: _Game, loaded: LoadedGame) -> None:
        super().__init__(game)
        self.node = _Node(loaded, loaded.deal([0], reveal=False), game.max_game_length())

    def __reduce__(self) -> tuple[Any, ...]:
        return _replayed, (_loaded(self.node.loaded.variant), self.history())

    def current_player(self) -> Any:
        return pyspiel.PlayerId.TERMINAL if self.node.is_over else pyspiel.PlayerId.CHANCE if self.node.is_chance else 0

    def is_terminal(self) -> bool:
        return self.node.is_over

    def returns(self) -> list[float]:
        return [float(self.node.games.won[0])]

    def _legal_actions(self, player: int) -> Any:
        return np.flatnonzero(self.node.games.observe()[1]).tolist()

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return [(card, chance) for card, chance in enumerate(self.node.chances.tolist()) if chance]

    def _apply_action(self, action: int) -> None:
        self.node = self.node.after(action)

    def _action_to_string(self, player: int, action: int) -> str:
        return (self.node.loaded.card_names if player == pyspiel.PlayerId.CHANCE else self.node.loaded.action_names)[
            action
        ]

    def __str__(self) -> str:
        return json.dumps(self.node.games.view(0))


class _Observer:
    def __init__(self, loaded: LoadedGame, recalls_all: bool) -> None:
        self._recalls_all = recalls_all
        self.tensor = None if recalls_all else np.zeros(loaded.observation_space.shape, np.float32)
        self.dict = {} if self.tensor is None else {"observation": self.tensor}

    def set_from(self, state: _State, player: int) -> None:
        if self.tensor is not None:
            self.tensor[:] = state.node.games.observe()[0][0]

    def string_from(self, state: _State, player: int) -> str:
        return str(state.history_str() if self._recalls_all else state)
