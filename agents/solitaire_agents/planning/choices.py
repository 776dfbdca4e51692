"""A position's choices: each is a plan of one or more actions, and the afterstate that it leads to."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from solitaire_core.game import Game, GameState
from solitaire_core.intrinsics import copy_record, lowest_bit
from solitaire_core.jit import routine, rule
from solitaire_core.types import Array, Record

MAX_CHOICES = 64
ACTION_BITS = 6
ANY_ACTION = -1


class Choices(NamedTuple):
    """Room to list a position's choices. The first `MAX_CHOICES` rows hold them; the rest is the lister's to use."""

    afterstates: Array
    plans: Array  # the actions that lead to each, packed by `extend_plan`
    values: Array
    summaries: Array  # a number that is equal for a position's choices that lead to the same


ListChoices: TypeAlias = Callable[[Record, int, Choices], int]
"""Compiled: fill in the choices whose first action is in a set, and return how many. The set holds a legal action."""


def new_choices(game: Game, depth: int = 1) -> Choices:
    """A list of choices for each depth of a search. Take one with `at_depth`."""
    shape = (depth, 2 * MAX_CHOICES)
    return Choices(np.zeros(shape, game.state), np.zeros(shape, np.int64), np.zeros(shape), np.zeros(shape, np.int64))


@rule
def at_depth(by_depth: Choices, depth: int) -> Choices:
    return Choices(
        by_depth.afterstates[depth], by_depth.plans[depth], by_depth.values[depth], by_depth.summaries[depth]
    )


@cache
def single_moves(game: Game) -> ListChoices:
    """The plainest list of choices: one for each legal action."""
    legal_actions = game.legal_actions
    move = game.move

    @routine
    def list_moves(state: Record, allowed: int, choices: Choices) -> int:
        actions = legal_actions(state) & allowed
        count = 0
        while actions:
            action = lowest_bit(actions)
            actions &= actions - 1
            copy_record(choices.afterstates[count], state)
            move(choices.afterstates[count], action)
            choices.plans[count] = extend_plan(0, 0, action)
            choices.summaries[count] = action
            count += 1
        return count

    return list_moves


@rule
def extend_plan(plan: int, length: int, action: int) -> int:
    """A plan holds 1 + each action, the first lowest."""
    return plan | (action + 1) << ACTION_BITS * length


@rule
def first_action(plan: Any) -> Any:
    return (plan & (1 << ACTION_BITS) - 1) - 1


def actions_of(plan: int) -> list[int]:
    return [first_action(plan), *actions_of(plan >> ACTION_BITS)] if plan else []


@rule
def final_value(state: GameState) -> float:
    """1 for a win and 0 for a loss, with a trace of the score to break ties."""
    return state.won + 1e-12 * state.score


@rule
def best_of(choices: Choices, places: int) -> int:
    """The place with the highest value in a set, or the first of several."""
    best = lowest_bit(places)
    while places:
        if choices.values[lowest_bit(places)] > choices.values[best]:
            best = lowest_bit(places)
        places &= places - 1
    return int(best)


@rule
def contenders(choices: Choices, count: int, best: int, margin: float) -> int:
    """The set of choices whose value is within `margin` of the best."""
    close = 0
    for place in range(count):
        close |= (choices.values[place] >= choices.values[best] - margin) << place
    return close


@rule
def one_action_left(choices: Choices, running: int) -> bool:
    """Whether a set of choices all begin alike, so that there is nothing to decide yet."""
    actions = 0
    while running:
        actions |= 1 << first_action(choices.plans[lowest_bit(running)])
        running &= running - 1
    return actions & (actions - 1) == 0
