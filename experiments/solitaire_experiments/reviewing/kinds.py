"""The kind of a mistake, in the words of the game's kit."""

import numpy as np

from solitaire_agents.kit import kit_of
from solitaire_core.registry import Variant
from solitaire_core.types import Array

ILLEGAL_MOVE = "made an illegal move"


def kinds_of_mistakes(variant: Variant, observations: Array, actions: Array, values: Array) -> Array:
    """For each row, how its legal action differs from the best. The observations are the full ones."""
    game = variant.game
    if name_mistakes := kit_of(game).mistakes:
        return name_mistakes(variant.options | game.layout.named(observations), actions, values)
    names = game.names_of_actions
    best = np.nanargmax(values, axis=1)
    return np.array([f'chose "{names[own]}" over "{names[better]}"' for own, better in zip(actions, best, strict=True)])
