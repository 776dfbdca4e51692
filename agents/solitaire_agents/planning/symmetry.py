"""A game's symmetry, and weight sharing across it, which makes a network equivariant."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from solitaire_core.types import Array


@dataclass(frozen=True)
class Symmetry:
    """A cyclic symmetry of the game: relabelling observations and actions by it changes nothing.

    Each array is a permutation that gives every element's new index under one rotation. After `order` rotations all
    are back in place.
    """

    order: int
    observation: Array
    actions: Array
    features: Array
    other_observations: Mapping[str, Array] = field(default_factory=dict)

    def for_observation(self, name: str) -> "Symmetry | None":
        permutations = {"full": self.observation, **self.other_observations}
        return replace(self, observation=permutations[name]) if name in permutations else None


def orbits(order: int, rows: Array, columns: Array | None = None) -> Array:
    """Where each element of a vector, or of a flattened matrix, is after 0, 1, ... rotations.

    The shape is (order, elements). A network is symmetric if its weights are equal along each orbit.
    """
    rotation = rows if columns is None else (rows[:, None] * len(columns) + columns).ravel()
    places = [np.arange(len(rotation))]
    for _ in range(order - 1):
        places.append(rotation[places[-1]])
    return np.array(places)


def shared_units(symmetry: Symmetry, rows: int, width: int) -> Array:
    """Where the copies of each learned weight lie in a value network's first layer. Shape: (order, rows, share).

    Each share of the layer's units sees what the one before sees, one rotation on. The last row is the bias.
    """
    order = symmetry.order
    rotation = np.append(symmetry.features[: rows - 1], rows - 1)
    everywhere = orbits(order, rotation, np.roll(np.arange(width), -width // order))
    return everywhere.reshape(order, rows, width)[:, :, : width // order].copy()
