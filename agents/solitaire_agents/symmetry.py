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
