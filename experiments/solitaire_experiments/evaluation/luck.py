"""The luck of the cards, as a control variate (MIVAT: White and Bowling, 2009).

Luck is the value of the position that came, less the mean value of those that could have come. Whatever the value
function, its expectation is zero, so taking it off a game's result leaves the win rate unbiased.
"""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from solitaire_agents.agent import Agent
from solitaire_agents.description import Description
from solitaire_agents.factory import make_judge
from solitaire_agents.users_code.digests import digest_of
from solitaire_core import InputError, States
from solitaire_core.deals import derive, next_deal
from solitaire_core.errors import quote
from solitaire_core.registry import Variant
from solitaire_core.types import Array

DRAWS = 32
_OUTCOMES_AT_ONCE = 2**14


class _OwnJudge(Agent):
    """Any object with `action_values`."""

    def __init__(self, variant: Variant, rater: Any) -> None:
        name = str(getattr(rater, "name", type(rater).__name__))
        super().__init__(rater.variant if isinstance(rater, Agent) else variant, 0, Description("policy", name), name)
        self._rater = rater

    def action_values(self, observations: Any, keys: Any = None) -> Array:
        return np.asarray(self._rater.action_values(observations))

    def step(self, observations: Array, masks: Array, keys: Array, memory: None) -> tuple[Array, None]:
        return np.where(masks, self.action_values(observations), -np.inf).argmax(axis=1), None

    def describe(self) -> Description:
        return replace(self.description, digest=digest_of(self._rater))


def find_judge(luck: Any, variant: Variant) -> Agent:
    """What `luck` stands for: True, a network's name or file, or an object."""
    if variant.game.chance is None:
        raise InputError(f"{variant.game.name} does not describe its chance nodes, so its luck cannot be measured.")
    if luck is True or isinstance(luck, str | os.PathLike):
        return make_judge(variant, None if luck is True else os.fspath(luck))
    if not hasattr(luck, "action_values"):
        raise InputError(
            f"luck takes True, a network's name or file, or an object with action_values, not {quote(luck)}."
        )
    return _OwnJudge(variant, luck)


def reveal_with_luck(games: States, judge: Agent, keys: Array) -> Array:
    """Turn the cards that are due, and return each game's luck. `keys` must owe nothing to the deals."""
    luck = np.zeros(len(games))
    due = np.flatnonzero(games.next_cards().any(axis=1))
    luck[due] = -expected_values(games[due], judge, keys[due])
    games.reveal()
    luck[due] += judge.position_values(games[due])
    return luck


def expected_values(afterstates: States, judge: Agent, keys: Array, draws: int = DRAWS) -> Array:
    means = np.zeros(len(afterstates))
    for rows in np.array_split(np.arange(len(means)), 1 + len(means) * draws // _OUTCOMES_AT_ONCE):
        outcomes, owners, weights = possible_outcomes(afterstates[rows], keys[rows], draws)
        means[rows] = np.bincount(owners, weights * judge.position_values(outcomes), len(rows))
    return means


def possible_outcomes(games: States, keys: Array, most_draws: int = DRAWS) -> tuple[States, Array, Array]:
    """Up to `most_draws` ways in which each game's cards could fall, with each one's game and weight.

    A card is enumerated while the draws suffice. Otherwise it is drawn by systematic sampling, which is unbiased too.
    """
    done: list[tuple[States, Array, Array]] = []
    owners = np.arange(len(games))
    weights = np.ones(len(games))
    draws = np.full(len(games), most_draws)
    while True:
        chances = games.next_cards()
        kinds = np.count_nonzero(chances, axis=1)
        done.append((games[kinds == 0], owners[kinds == 0], weights[kinds == 0]))
        if not kinds.any():
            outcomes, all_owners, all_weights = zip(*done, strict=True)
            return States.join(outcomes), np.concatenate(all_owners), np.concatenate(all_weights)
        sampled = np.flatnonzero(kinds > draws)
        offsets = (keys[sampled, None] >> np.uint64(32)) / 2**32
        marks = chances[sampled].cumsum(axis=1).round(12) * draws[sampled, None] + offsets
        chances[sampled] = np.diff(marks.astype(np.int64), prepend=0) / draws[sampled, None]
        rows, cards = np.nonzero(chances)
        games = games[rows]
        owners = owners[rows]
        weights = weights[rows] * chances[rows, cards]
        draws = np.maximum(1, draws[rows] // kinds[rows])
        keys = next_deal(keys[rows] + derive(0, cards))
        games.turn(cards)
