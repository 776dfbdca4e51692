"""One game as a Gymnasium environment."""

import operator
from types import MappingProxyType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Discrete

from solitaire_core.base_env import BaseEnv
from solitaire_core.deals import check_deal, next_deal
from solitaire_core.engine.arguments import (
    RENDER_MODES,
    check_arguments,
    check_reset_options,
    illegal_action,
    make_settings,
    observed_game,
    plain_value,
)
from solitaire_core.engine.restrictions import InForce, rules_withheld
from solitaire_core.engine.rows import deal_games, kernels_of, observe_games
from solitaire_core.errors import BOOLEANS, InputError, quote
from solitaire_core.game import MAX_ACTIONS, View
from solitaire_core.jit import bind
from solitaire_core.types import Array, Info, Options


class _NoMove(int):
    """An action that is illegal in every position of every game."""


NO_MOVE = _NoMove(MAX_ACTIONS)


def _rule_option(name: str) -> property:
    def set_option(env: "SolitaireEnv", value: Any) -> None:
        options = {**env.game.default_options, **env.rule_options, name: plain_value(value)}
        env.game.observed_as(env.observation).blank_states(options)
        env.rule_options = options

    return property(
        lambda env: env.rule_options[name], set_option, doc="A rule option. A new value holds from the next game."
    )


class SolitaireEnv(BaseEnv, gymnasium.Env[Array, Any]):
    """A game's env is a subclass that sets `game`. docs/start/environments.md describes the arguments."""

    observation = "full"
    rule_options: Options = MappingProxyType({})  # for the next game
    metadata = {"render_modes": list(RENDER_MODES), "render_fps": 2}  # noqa: RUF012

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not hasattr(cls, "game"):
            return
        for name in cls.game.default_options:
            if not hasattr(cls, name):
                setattr(cls, name, _rule_option(name))

    def __init__(
        self,
        *,
        reward: str = "win",
        on_illegal: str = "forfeit",
        render_mode: str | None = None,
        show_hidden_order: bool = False,
        observation: str = "full",
        **options: Any,
    ) -> None:
        check_arguments(self.game, render_mode, options)
        game = observed_game(self.game, observation, show_hidden_order)
        self._settings = make_settings(reward, on_illegal)
        self.rule_options = {**game.default_options, **{name: plain_value(value) for name, value in options.items()}}
        self._states = game.blank_states(self.rule_options)
        self._observed_as = observation, show_hidden_order
        self.on_illegal = on_illegal
        self.observation = observation
        self._dealt_rules: Options = self.rule_options
        self._num_actions = game.num_actions
        self._playing = self._has_stream = self._is_set_up = False
        self.render_mode = render_mode
        self.observation_space = game.layout.space()
        self.action_space = Discrete(game.num_actions)
        self._observation = np.zeros(game.layout.size, np.float32)
        self._mask = np.ones(game.num_actions, np.int8)
        self._attach()

    def _attach(self) -> None:

        super()._attach()
        kernels = kernels_of(self._observed_game)
        self._observation = self._observation.copy()
        self._mask = self._mask.copy()
        out = self._observation, self._mask
        self._step = bind(kernels.step_one, self._states, 0, self._settings, *out)
        self._reset = bind(kernels.reset_one, self._states, True, *out)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        if seed is None and options is None and self._has_stream and self.rule_options is self._dealt_rules:
            self._reset(self._states, True, self._observation, self._mask)
            self._is_set_up = False
        else:
            self._reset_as_asked(seed, options)
        self._started = self._playing = True
        if self.render_mode == "human":
            self.render()
        info = {"action_mask": self._mask.copy(), "is_success": False, "score": 0, "illegal_action": False}
        return self._observation.copy(), info

    def _reset_as_asked(self, seed: int | None, options: Info | None) -> None:
        seed = None if seed is None else check_deal(seed, "seed")
        deal, setup = check_reset_options(options)
        # A deck has no number, so the stream of deals goes on from the last one that had.
        keeps_stream = seed is None and setup is not None and setup.kind == "deck"
        if (deal := seed if deal is None else deal) is not None:
            deals = np.array([deal], np.uint64)
        elif keeps_stream:
            deals = self._states["deal"].copy()
        else:
            deals = next_deal(self._states["deal"]) if self._has_stream else self._first_deals(1)
        if setup is None and self.rule_options is self._dealt_rules:
            self._states["deal"] = deals
            self._reset(self._states, False, self._observation, self._mask)
        else:
            states = self.game.blank_states(self.rule_options)
            deal_games(
                self.game, states, deals, {} if setup is None else {0: setup._replace(is_seeded=seed is not None)}
            )
            self._states[:] = states
            self._observation[:], self._mask[:] = observe_games(self._observed_game, states)
        self._has_stream |= not keeps_stream
        self._is_set_up = setup is not None
        self._dealt_rules = self.rule_options
        if seed is not None:
            self._seed_generator(seed)

    def _restart_streams(self) -> None:
        self._has_stream = False

    def step(self, action: int) -> tuple[Array, float, bool, bool, Info]:
        try:
            number = operator.index(action)
        except TypeError:
            number = -1
        if (not 0 <= number < self._num_actions and action is not NO_MOVE) or type(action) in BOOLEANS:
            raise InputError(f"An action is an integer from 0 to {self._num_actions - 1}, not {quote(action)}.")
        if InForce.is_model_free:
            raise rules_withheld()
        if not self._playing:
            self._check_started("step")
            raise ResetNeeded("The game is over. Call reset() before the next step().")
        reward, over, won, score, illegal = self._step(
            self._states, number, self._settings, self._observation, self._mask
        )
        if over:
            self._playing = False
        elif illegal and self.on_illegal == "raise":
            raise illegal_action(number, self._mask)
        if self.render_mode == "human":
            self.render()
        info = {
            "action_mask": self._mask.copy(),
            "is_success": won,
            "score": score,
            "illegal_action": illegal,
        }
        return self._observation.copy(), reward, over, False, info

    def action_masks(self) -> Array:
        """The legal actions as bools. All true once the game is over."""
        self._check_started("action_masks")
        return self._mask.astype(bool)

    def view(self) -> View:
        """The whole public state, as plain JSON values."""
        self._check_started("view")
        return self.game.view(self._states[0])

    @property
    def deal(self) -> int | None:
        """The deal being played: None before the first reset, and for a given deck or position."""
        return int(self._states["deal"][0]) if self._started and not self._is_set_up else None

    def copy_of_state(self) -> Array:
        # For the solver and the narration. It holds the unseen cards, in no public format.
        self._check_started("asking for the game")
        return self._states.copy()

    def render(self) -> Any:
        self._check_started("render")
        return self._display.render(self.view())

    def close(self) -> None:
        self._display.close()
