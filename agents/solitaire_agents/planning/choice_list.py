"""The choices that our own planners weigh, for anyone's planner."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from solitaire_agents.kit import kit_of
from solitaire_agents.planning.choices import (
    MAX_CHOICES,
    Choices,
    ListChoices,
    actions_of,
    at_depth,
    first_action,
    new_choices,
)
from solitaire_agents.planning.planner import action_sets
from solitaire_core.errors import InputError, quote
from solitaire_core.intrinsics import copy_record
from solitaire_core.jit import kernel
from solitaire_core.positions.states import States, check_size, state_array, variant_of
from solitaire_core.types import Array


@dataclass(eq=False, repr=False)
class ChoiceList:
    """The choices in a batch of games, game by game. `list_choices` makes it."""

    rows: Array
    """The game that each choice belongs to."""
    actions: Array
    """The action to take now, for each choice."""
    afterstates: States
    """Where each choice leads, before any card is turned."""

    _plans: Array
    _games: int

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def fields(self) -> dict[str, Array]:
        """The afterstates' observations as named arrays, as `LoadedGame.fields` gives them."""
        return variant_of(self.afterstates).game.layout.named(self.afterstates.observe()[0])

    def plan(self, choice: int) -> list[int]:
        """All the actions of one choice."""
        return actions_of(int(self._plans[choice]))

    def best(self, scores: Any) -> Array:
        """For each game, the action of its choice with the highest score: of equals, the first. It is 0 without any."""
        scores = np.asarray(scores, np.float64)
        if scores.shape != self.rows.shape or np.isnan(scores).any():
            raise InputError(
                f"Expected {len(self)} scores, one a choice and none of them NaN, not shape {scores.shape}."
            )
        highest = np.full(self._games, -np.inf)
        actions = np.zeros(self._games, np.int64)
        np.maximum.at(highest, self.rows, scores)
        top = np.flatnonzero(scores == highest[self.rows])
        first = top[np.diff(self.rows[top], prepend=-1) > 0]
        actions[self.rows[first]] = self.actions[first]
        return actions


@cache
def _listing_kernel(lister: ListChoices) -> Callable[..., tuple[int, int]]:
    def list_rows(
        states: Array, allowed: Array, first: int, by_depth: Choices, rows: Array, plans: Array, afterstates: Array
    ) -> tuple[int, int]:
        """List from row `first` until the arrays may overflow. Returns the next row, and the number of choices."""
        choices = at_depth(by_depth, 0)
        count = 0
        for row in range(first, len(states)):
            if count + MAX_CHOICES > len(rows):
                return row, count
            for place in range(lister(states[row], allowed[row], choices) if allowed[row] else 0):
                copy_record(afterstates[count], choices.afterstates[place])
                rows[count] = row
                plans[count] = choices.plans[place]
                count += 1
        return len(states), count

    return kernel(list_rows)


def list_choices(games: States, masks: Any = None) -> ChoiceList:
    """The choices in each game where the player is to move. With `masks`, only those that begin with an allowed action.

    In Scoundrel a choice is the skip, or a way to play the rest of the room that no other way dominates.
    Elsewhere it is one legal action.
    """
    if not isinstance(games, States):
        raise InputError(f"Expected States, such as game.sample_states(observations) gives, not {quote(games)}.")
    variant = variant_of(games)
    states = state_array(games)
    legal = games.observe()[1]
    if masks is not None and np.shape(masks) != legal.shape:
        raise InputError(f"Expected masks of shape {legal.shape}, not {np.shape(masks)}.")
    allowed = action_sets(legal if masks is None else legal & np.asarray(masks, bool)) * ~games.over
    list_rows = _listing_kernel(kit_of(variant.game).list_choices)
    by_depth = new_choices(variant.game)
    parts: list[tuple[Array, ...]] = []
    row = 0
    size = 4 * min(len(games), 2**18) + MAX_CHOICES
    while row < len(games) or not parts:
        rows = np.empty(size, np.int64)
        plans = np.empty(size, np.int64)
        afterstates = np.empty(size, states.dtype)
        row, count = list_rows(states, allowed, row, by_depth, rows, plans, afterstates)
        check_size(count + sum(len(part[0]) for part in parts))
        parts.append((rows[:count], plans[:count], afterstates[:count].view(np.uint8)))
    rows, plans, afterstates = map(np.concatenate, zip(*parts, strict=True))
    return ChoiceList(rows, first_action(plans), States(variant, afterstates.view(states.dtype)), plans, len(games))
