"""The base of the agents that plan on states rebuilt from their observations."""

from abc import abstractmethod

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_core.errors import InputError, first_row
from solitaire_core.positions.states import rebuild_states
from solitaire_core.types import Array


def action_sets(masks: Array) -> Array:
    """Each row of bool masks as the bits of an int64."""
    bits = np.zeros((len(masks), 8), np.uint8)
    bits[:, : -(-masks.shape[1] // 8)] = np.packbits(masks, axis=1, bitorder="little")
    return bits.view("<i8")[:, 0].astype(np.int64)


class Planner(Agent):
    def step(self, observations: Array, masks: Array, keys: Array, memory: None) -> tuple[Array, None]:
        given = action_sets(masks)
        # A finished game's mask is all ones, and a batch that resets on the next step ignores its action.
        states, live = rebuild_states(self.variant, observations, keys, given == (1 << self._num_actions) - 1)
        allowed = given & states["legal"]
        if (row := first_row(live & (allowed == 0))) is not None:
            raise InputError(f"The mask in row {row} allows no legal action.")
        if live.all():
            return self._plan(states, allowed), None
        actions = np.zeros(len(masks), np.int64)
        actions[live] = self._plan(states.compress(live), allowed[live])
        return actions, None

    @abstractmethod
    def _plan(self, states: Array, allowed: Array) -> Array:
        """An action for each state, out of its set. A state's `deal` is made from its key, and seeds any sampling."""
