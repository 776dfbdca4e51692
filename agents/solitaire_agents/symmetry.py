"""A game's symmetry, and weight sharing across it, by which each position also teaches a network its mirror images."""

from dataclasses import dataclass

import numpy as np

from solitaire_core.jit import Array


@dataclass(frozen=True)
class Symmetry:
    """A relabelling that leaves the game as it was, and comes full circle after `order` turns.

    Each array says where an element goes under one turn.
    """

    order: int
    observation: Array
    actions: Array
    features: Array


def orbits(order: int, rows: Array, columns: Array | None = None) -> Array:
    """Where each element of a vector, or of a flattened matrix, is after 0, 1, ... turns. Shape: (order, elements).

    A network is symmetric if its weights are equal along each orbit.
    """
    turn = rows if columns is None else (rows[:, None] * len(columns) + columns).ravel()
    places = [np.arange(len(turn))]
    for _ in range(order - 1):
        places.append(turn[places[-1]])
    return np.array(places)


def shared_units(symmetry: Symmetry, rows: int, width: int) -> Array:
    """Where the copies of each learned weight lie in a value network's first layer. Shape: (order, rows, share).

    Each share of the layer's units sees what the one before sees, a turn on. The last row is the bias.
    """
    order, turn = symmetry.order, np.append(symmetry.features[: rows - 1], rows - 1)
    everywhere = orbits(order, turn, np.roll(np.arange(width), -width // order))
    return everywhere.reshape(order, rows, width)[:, :, : width // order].copy()
