"""How a kit describes an afterstate to the value network: as a short list of the inputs that are not zero."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from solitaire_core.jit import rule
from solitaire_core.types import Record

MAX_ACTIVE = 384
INPUT_FIELDS = [
    ("value", np.float32, (MAX_ACTIVE,)),
    ("index", np.uint16, (MAX_ACTIVE,)),
    ("count", np.int64),
]


class FeatureBank:
    """Hands out runs of input numbers."""

    def __init__(self) -> None:
        self.size = 0

    def reserve(self, count: int = 1) -> int:
        """The first of `count` new inputs."""
        self.size += count
        return self.size - count


@rule
def feature(inputs: Record, index: int, value: float) -> None:
    """Add an input to the list, unless it is zero. The list holds up to 383."""
    inputs.index[np.uint64(inputs.count)] = index
    inputs.value[np.uint64(inputs.count)] = value
    inputs.count += value != 0


@rule
def _no_context(after: Record) -> int:
    return 0


@rule
def _no_features(after: Record, inputs: Record) -> None:
    pass


@dataclass(frozen=True)
class Features:
    """The inputs of the value network. They may show only what a player knows. All the functions are rules.

    Add new inputs at the end: a stored model with fewer then still plays.
    """

    size: int
    write: Callable[[Record, Record], None]
    """Call `feature` for each input of an afterstate."""
    write_context: Callable[[Record, Record], None] = _no_features
    """The same, for inputs that many of a position's choices share. Their part of the first layer is summed once."""
    context_of: Callable[[Record], int] = _no_context
    """Choices of one position with the same number here have the same context."""
