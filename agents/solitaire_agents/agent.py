"""What every agent is: a checked, batched `act`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from solitaire_agents.description import Description
from solitaire_core.deals import check_seed, derive
from solitaire_core.engine.rows import observe_games
from solitaire_core.errors import InputError, quote
from solitaire_core.positions.sampling import ActionSampler
from solitaire_core.positions.states import States, check_keys, check_observations, state_array
from solitaire_core.registry import Variant
from solitaire_core.types import Array


class UntrainedRulesWarning(UserWarning):
    """An agent is playing under other rule options than it was trained for."""


class Agent(ABC):
    """A player. It is given observations and masks, and nothing else about the game. `make_agent` makes one."""

    name: str
    """Which agent it is, with its version if it has one, such as `value-v2`."""
    caveat: str | None = None
    """What a reader of this agent's results should know, such as rules that it was not trained for."""
    reload: "Callable[[], Agent] | None" = None  # It gives a stored policy as it was before it played.

    def __init__(self, variant: Variant, seed: int | None, description: Description, name: str) -> None:
        self.variant = variant
        self.description = description
        self.name = name
        self.observation = variant.observation  # what it is shown
        self._num_actions = variant.game.num_actions
        self._seed = check_seed(seed)
        self._calls = 0

    def act(self, observations: Any, masks: Any, keys: Any = None) -> Array:
        """One action a row. With `keys`, one uint64 a row, each action depends on its own row alone."""
        rows = self._checked_observations(observations)
        shape = (len(rows), self._num_actions)
        try:
            legal = np.asarray(masks.detach() if hasattr(masks, "detach") else masks, bool)
        except (TypeError, ValueError) as error:
            raise InputError(f"Masks must be an array of shape {shape}, not {quote(masks)}.") from error
        if legal.shape != shape:
            raise InputError(f"Expected masks of shape {shape}, not {legal.shape}.")
        if keys is None:
            self._calls += 1
            keys = derive(self._seed, self._calls, np.arange(len(rows)))
        return self._act(rows, legal, check_keys(keys, len(rows)))

    def _checked_observations(self, observations: Any) -> Array:
        try:
            return check_observations(self.variant, observations)
        except InputError as error:
            if self.variant.observation == "full":
                raise
            wanted = f"observation={self.variant.observation!r}"
            raise InputError(f"{error} {self.name} was trained with {wanted}, so make the env with that.") from error

    def action_values(self, observations: Any, keys: Any = None) -> Array:
        """The chance to win after each action, as `(N, A)`: true for `optimal`, estimated by `value` and `search`.

        It is NaN where the action is illegal or the game is over.
        """
        raise InputError(
            f"{self.name} makes no estimate of the chance to win. value, search, optimal and .npz models do."
        )

    def chances(self, observation: Any) -> dict[int, float]:
        """`action_values` for one position, by legal action."""
        (values,) = self.action_values(observation[None] if hasattr(observation, "ndim") else [observation])
        return {action: value for action, value in enumerate(values.tolist()) if not np.isnan(value)}

    def new_memory(self, count: int) -> Any:
        """What the agent remembers of `count` games at their start, with a row for each. None if it needs no memory."""
        return None

    @abstractmethod
    def step(self, observations: Array, masks: Array, keys: Array, memory: Any) -> tuple[Array, Any]:
        """The actions and the new memory. Unlike `act`, it takes arrays just as `States.observe` gives them."""

    def _act(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self.step(observations, masks, keys, None)[0]

    def describe(self) -> Description:
        return self.description

    def observe(self, games: States) -> tuple[Array, Array]:
        observations, masks = observe_games(self.variant.game, state_array(games))
        return observations, masks.view(bool)

    def position_values(self, games: States) -> Array:
        # The best action's value, in games where no card is due.
        values = games.won.astype(float)
        live = ~games.over
        if live.any():
            observations, masks = self.observe(games[live])
            values[live] = np.where(masks, self.action_values(observations), -np.inf).max(axis=1)
        if not np.isfinite(values).all():
            raise InputError("The judge's action_values must be finite for every legal action.")
        return values

    def note_training(self, trained_for: Variant) -> None:
        if trained_for.options != self.variant.options:
            self.caveat = f"{self.name} was trained for {trained_for}, and is playing {self.variant}."


class RandomAgent(Agent):
    def step(self, observations: Array, masks: Array, keys: Array, memory: None) -> tuple[Array, None]:
        return ActionSampler(0)(masks, keys), None
