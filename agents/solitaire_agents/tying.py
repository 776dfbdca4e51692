"""Shares the first layer's weights across a game's symmetry, so that each position teaches its turned twins too."""

import numpy as np

from solitaire_agents.network import FIRST_WIDTH
from solitaire_core.jit import Array


class Tying:
    """Each quarter of the layer sees what the one before sees, a quarter turn on. With no turn, nothing is tied."""

    def __init__(self, num_features: int, quarter_turn: Array | None) -> None:
        self._turns = [np.arange(num_features + 1)]
        if quarter_turn is not None:
            bias_stays = np.append(quarter_turn, num_features)
            for _ in range(3):
                self._turns.append(bias_stays[self._turns[-1]])
        self.width = FIRST_WIDTH // len(self._turns)

    def pool(self, gradient: Array) -> Array:
        """The gradient of the shared weights, from that of the whole layer."""
        parts = np.hsplit(gradient, len(self._turns))
        return np.asarray(sum(part[turn] for part, turn in zip(parts, self._turns, strict=True)))

    def spread(self, shared: Array) -> Array:
        """The whole layer, from the shared weights."""
        layer = np.empty((len(shared), FIRST_WIDTH), np.float32)
        for part, turn in zip(np.hsplit(layer, len(self._turns)), self._turns, strict=True):
            part[turn] = shared
        return layer
