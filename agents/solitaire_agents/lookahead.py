"""A position's choices, and what the network thinks of each: the part of planning that the games share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.network import chance_from_sums, sum_features
from solitaire_core.deals import next_deal
from solitaire_core.game import Game
from solitaire_core.intrinsics import lowest_bit
from solitaire_core.jit import Array, Record, routine, rule

MAX_CHOICES = 64
ACTION_BITS = 6

# Where a game is as good as decided, the network rates all moves alike. This much guidance keeps play sensible.
TIE_BREAK = 0.005


class Choices(NamedTuple):
    """Room to list a position's choices. The first `MAX_CHOICES` rows hold them; the rest is scratch."""

    afterstates: Array
    plans: Array  # the actions that lead to each, packed by `extend_plan`
    worths: Array
    marks: Array


def new_choices(game: Game, depth: int = 1) -> Choices:
    """A list of choices for each level of a search. Take one with `at_level`."""
    shape = (depth, 2 * MAX_CHOICES)
    return Choices(np.zeros(shape, game.state), np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape, np.int64))


@rule
def at_level(levels: Choices, level: int) -> Choices:
    return Choices(levels.afterstates[level], levels.plans[level], levels.worths[level], levels.marks[level])


@rule
def extend_plan(plan: int, length: int, action: int) -> int:
    """A plan holds 1 + each action, the first lowest."""
    return plan | (action + 1) << ACTION_BITS * length


@rule
def first_action(plan: int) -> int:
    return (plan & (1 << ACTION_BITS) - 1) - 1


def actions_of(plan: int) -> list[int]:
    return [first_action(plan), *actions_of(plan >> ACTION_BITS)] if plan else []


@rule
def final_worth(state: Record) -> Any:
    """1 for a win and 0 for a loss, with a trace of the score to break ties."""
    return state.won + 1e-12 * state.score


@rule
def contenders(choices: Choices, count: int, best: int, margin: float) -> int:
    """The set of choices worth within `margin` of the best."""
    close = 0
    for place in range(count):
        close |= (choices.worths[place] >= choices.worths[best] - margin) << place
    return close


@rule
def one_action_left(choices: Choices, running: int) -> bool:
    """Whether a set of choices all begin alike, so that there is nothing to decide yet."""
    actions = 0
    while running:
        actions |= 1 << first_action(choices.plans[lowest_bit(running)])
        running &= running - 1
    return actions & (actions - 1) == 0


@dataclass(frozen=True, eq=False)
class Lookahead:
    """How to plan in one game. All the functions are compiled."""

    game: Game
    list_choices: Callable[[Record, Choices], int]
    """Fill in the afterstates worth considering and their plans. Returns how many."""
    is_afterstate: Callable[[Record], bool]
    """Whether a plan ends with the move that led here."""
    num_features: int
    context_of: Callable[[Record], int]
    """Choices of one position with the same number here have the same context features."""
    context_features: Callable[[Record, Record], None]
    own_features: Callable[[Record, Record], None]
    quarter_turn: Array | None = None
    """If the game looks the same after a turn of which four make a full circle: what it makes of each feature."""

    @cached_property
    def weigh(self) -> Callable[[Choices, int, Record, Record], int]:
        """Compiled: fill in the worths of the listed choices, and return the place of the best."""
        context_of, context_features, own_features = self.context_of, self.context_features, self.own_features

        @routine
        def weigh(choices: Choices, count: int, weights: Record, work: Record) -> int:
            best, context = 0, -1
            for place in range(count):
                after = choices.afterstates[place]
                if after.over:
                    choices.worths[place] = final_worth(after)
                else:
                    if context != context_of(after):
                        context = context_of(after)
                        work.count = 0
                        context_features(after, work)
                        sum_features(weights, work, weights.first_bias, work.context)
                    work.count = 0
                    own_features(after, work)
                    sum_features(weights, work, work.context, work.first)
                    choices.worths[place] = chance_from_sums(weights, work)
                if choices.worths[place] > choices.worths[best]:
                    best = place
            return best

        return weigh

    @cached_property
    def guided_choice(self) -> Callable[..., int]:
        """Compiled: the place of the best weighed choice, with `guidance` times the game's progress added.

        To explore, each choice also gains up to `noise`, at random from `key`.
        """
        progress = self.game.progress

        @routine
        def guided_choice(choices: Choices, count: int, guidance: float, noise: float = 0.0, key: Any = 0) -> int:
            best, highest, bits = 0, -np.inf, np.uint64(key)
            for place in range(count):
                rating = choices.worths[place] + guidance * progress(choices.afterstates[place])
                if noise:
                    bits = next_deal(bits)
                    rating += noise * (bits / 2.0**64)
                if rating > highest:
                    best, highest = place, rating
            return best

        return guided_choice
