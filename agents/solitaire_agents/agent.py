"""What every agent is: a checked, batched `act`."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from solitaire_core.deals import check_seed, derive
from solitaire_core.errors import InputError, quote
from solitaire_core.jit import Array
from solitaire_core.registry import Variant
from solitaire_core.sampling import ActionSampler
from solitaire_core.states import check_keys, check_observations


class UntrainedRulesWarning(UserWarning):
    """An agent is playing under other rule options than it was trained for."""


class Agent(ABC):
    """A player. It is given observations and masks, and nothing else about the game. `make_agent` makes one."""

    name = "agent"
    """Which agent it is, with its version if it has one, such as `value-v0`."""
    caveat: str | None = None
    """What a reader of this agent's results should know, such as rules that it was not trained for."""

    def __init__(self, variant: Variant, seed: int | None) -> None:
        self._variant = variant
        self._num_actions = variant.game.num_actions
        self._seed = check_seed(seed)
        self._calls = 0

    def act(self, observations: Any, masks: Any, keys: Any = None) -> Array:
        """One action a row. With `keys`, one uint64 a row, each action depends on its own row alone."""
        rows = check_observations(self._variant, observations)
        shape = (len(rows), self._num_actions)
        try:
            legal = np.asarray(masks.detach() if hasattr(masks, "detach") else masks, np.bool_)
        except (TypeError, ValueError) as error:
            raise InputError(f"Masks must be an array of shape {shape}, not {quote(masks)}.") from error
        if legal.shape != shape:
            raise InputError(f"Expected masks of shape {shape}, not {legal.shape}.")
        if keys is None:
            self._calls += 1
            keys = derive(self._seed, self._calls, np.arange(len(rows)))
        return self._choose(rows, legal, check_keys(keys, len(rows)))

    def action_values(self, observations: Any, keys: Any = None) -> Array:
        """The agent's own estimate of the chance to win after each action, as `(N, A)`. For `value` and `search`.

        It is NaN where the action is illegal or the game is over. No action is rated above the one that `act` takes.
        """
        raise InputError(f"{self.name} makes no estimate of the chance to win. value, search and .npz models do.")

    def chances(self, observation: Any) -> dict[int, float]:
        """`action_values` for one position, by legal action."""
        (values,) = self.action_values(observation[None] if hasattr(observation, "ndim") else [observation])
        return {action: value for action, value in enumerate(values.tolist()) if not np.isnan(value)}

    @abstractmethod
    def _choose(self, observations: Array, masks: Array, keys: Array) -> Array: ...

    def _first_memory(self, count: int) -> Any:
        return None

    def _play(self, observations: Array, masks: Array, keys: Array, memory: Any) -> tuple[Array, Any]:
        """How the evaluator asks for actions. It keeps each row of the memory with its game."""
        return self._choose(observations, masks, keys), memory

    def _note_training(self, trained_for: Variant) -> None:
        if trained_for.options != self._variant.options:
            self.caveat = f"{self.name} was trained for {trained_for}, and is playing {self._variant}."


class RandomAgent(Agent):
    name = "random"

    def _choose(self, observations: Array, masks: Array, keys: Array) -> Array:
        actions: Array = ActionSampler(0)(masks, keys)
        return actions
