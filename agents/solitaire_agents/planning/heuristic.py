"""The agent that takes the choice whose afterstate scores best by a game's rules of thumb."""

from collections.abc import Callable
from functools import cache

import numpy as np

from solitaire_agents.description import Description
from solitaire_agents.kit import kit_of
from solitaire_agents.planning.choices import Choices, ListChoices, at_depth, first_action, new_choices
from solitaire_agents.planning.planner import Planner
from solitaire_core.errors import InputError, check_choice, quote
from solitaire_core.jit import kernel, record_dtype
from solitaire_core.registry import Variant
from solitaire_core.types import Array, Record

_CERTAIN = 1e6  # More than any score.


@cache
def _greedy_kernel(list_choices: ListChoices, score: Callable[[Record, Record], float]) -> Callable[..., None]:
    def greedy(states: Array, allowed: Array, by_depth: Choices, weights: Array, actions: Array) -> None:
        choices = at_depth(by_depth, 0)
        for row in range(len(states)):
            best = -np.inf
            for place in range(list_choices(states[row], allowed[row], choices)):
                after = choices.afterstates[place]
                if after.over:
                    rating = (_CERTAIN if after.won else -_CERTAIN) + after.score
                else:
                    rating = score(after, weights[0])
                if rating > best or place == 0:
                    best = rating
                    actions[row] = first_action(choices.plans[place])

    return kernel(greedy)


class HeuristicAgent(Planner):
    def __init__(self, variant: Variant, seed: int | None, description: Description) -> None:
        kit = kit_of(variant.game)
        changes = description.arguments.named if description.arguments else {}
        super().__init__(variant, seed, description, f"heuristic({description.arguments})" if changes else "heuristic")
        weights = dict(kit.need(kit.heuristic, "heuristic").weights)
        for name, value in changes.items():
            if type(value) not in (int, float) or not abs(value) < _CERTAIN:
                raise InputError(f"The heuristic's weight {name} must be a number under a million, not {quote(value)}.")
            weights[check_choice("weight", name, weights)] = value
        self._weights = np.array([tuple(weights.values())], record_dtype([(name, float) for name in weights]))

    def _plan(self, states: Array, allowed: Array) -> Array:
        kit = kit_of(self.variant.game)
        actions = np.zeros(len(states), np.int64)
        greedy = _greedy_kernel(kit.list_choices, kit.need(kit.heuristic, "heuristic").score)
        greedy(states, allowed, new_choices(kit.game), self._weights, actions)
        return actions
