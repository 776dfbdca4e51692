"""The agent that takes the choice whose afterstate scores best by a game's rules of thumb."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from solitaire_agents.planning.choices import Choices, ListChoices, at_level, first_action, new_choices
from solitaire_agents.planning.planner import Planner
from solitaire_core.jit import Array, Record, kernel, record_dtype
from solitaire_core.registry import Variant

_CERTAIN = 1e6  # More than any score.


@dataclass(frozen=True)
class Heuristic:
    """Rules of thumb."""

    score: Callable[[Record, Record], float]
    """A rule: how good an afterstate is, given a record of the weights. It is not asked about finished games."""
    weights: Mapping[str, float]


@cache
def _greedy_kernel(list_choices: ListChoices, score: Callable[[Record, Record], float]) -> Callable[..., None]:
    def greedy(states: Array, allowed: Array, levels: Choices, weights: Array, actions: Array) -> None:
        choices = at_level(levels, 0)
        for row in range(len(states)):
            best = -np.inf
            for place in range(list_choices(states[row], allowed[row], choices)):
                after = choices.afterstates[place]
                rating = (
                    (_CERTAIN if after.won else -_CERTAIN) + after.score if after.over else score(after, weights[0])
                )
                if rating > best or place == 0:
                    best, actions[row] = rating, first_action(choices.plans[place])

    return kernel(greedy)


class HeuristicAgent(Planner):
    def __init__(self, variant: Variant, seed: int | None, list_choices: ListChoices, heuristic: Heuristic) -> None:
        super().__init__(variant, seed)
        self._greedy, weights = _greedy_kernel(list_choices, heuristic.score), heuristic.weights
        self.weights = np.array([tuple(weights.values())], record_dtype([(name, float) for name in weights]))

    def _plan(self, states: Array, allowed: Array) -> Array:
        actions = np.zeros(len(states), np.int64)
        self._greedy(states, allowed, new_choices(self._variant.game), self.weights, actions)
        return actions
