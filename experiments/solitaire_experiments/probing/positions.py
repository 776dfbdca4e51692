"""The probe positions, as a player would be shown them."""

from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from solitaire_core import States
from solitaire_core.errors import InputError
from solitaire_core.positions.states import deal_states, state_array
from solitaire_core.registry import Variant, find_variant
from solitaire_core.types import Array, Options, StrPath
from solitaire_experiments.probing.sets import StoredSet, find_set
from solitaire_experiments.reviewing.kinds import ILLEGAL_MOVE, kinds_of_mistakes

STAGES = ("early", "middle", "late")


class Turn(NamedTuple):
    """One move of each game that is still going."""

    games: Array
    states: States
    actions: Array
    places: Array
    """Each position's place in the set, or -1."""


class Probes:
    """Positions with a real choice and some chance left. The arrays have a row for each, game by game."""

    action_values: Array
    """The judge's chance to win after each action, and NaN where that is illegal."""
    games: Array
    """The game that each comes from, counted from 0."""
    moves: Array
    """Its move in that game, counted from 1."""
    deals: Array
    """The deal of each game."""
    judge: str
    """The agent that gave the values."""
    version: int
    """Of the set. Regrets compare only within one version."""

    def __init__(self, variant: Variant, stored: StoredSet) -> None:
        self.variant = variant
        self.judge = stored.about["judge"]
        self.caveat = stored.about["caveat"]
        self.version = stored.about.get("version", 1)
        self.deals = stored.deals
        self.games, steps = np.nonzero(stored.is_probe)
        self.moves = steps + 1
        self.turns = _replayed(variant, stored)
        places = np.concatenate([turn.places for turn in self.turns])
        self.states = States.join(turn.states for turn in self.turns)[np.argsort(places)[-len(self.games) :]]
        self._observations, self._masks = self.states.observe()
        self.action_values = np.full(self._masks.shape, np.nan, np.float32)
        self.action_values[self._masks] = stored.legal_values
        # A stage is a third of a long game, so that it does not depend on how soon its own game ended.
        long_game = np.quantile((stored.actions >= 0).sum(axis=1), 0.75)
        self.stages = np.minimum(len(STAGES) * steps // long_game, len(STAGES) - 1).astype(int)

    def __len__(self) -> int:
        return len(self.games)

    def __repr__(self) -> str:
        return f"<Probes: {len(self):,} positions of {len(self.deals):,} games of {self.variant}>"

    @property
    def observations(self) -> Array:
        """What a player is shown."""
        return self._observations

    @property
    def masks(self) -> Array:
        """The legal actions, as bools."""
        return self._masks

    @cached_property
    def regrets(self) -> Array:
        """What each action gives up. An illegal one gives up the game."""
        best = np.nanmax(self.action_values, axis=1, keepdims=True)
        regrets: Array = best - np.nan_to_num(self.action_values).astype(float)
        return regrets

    @cached_property
    def kinds(self) -> tuple[list[str], Array]:
        """The kinds of mistake that can be made here, and each action's place in that list."""
        rows, actions = np.nonzero(self.masks & (self.regrets > 0))
        variant = replace(self.variant, observation="full")
        observations = States(variant, state_array(self.states)).observe()[0]
        names = kinds_of_mistakes(variant, observations[rows], actions, self.action_values[rows])
        kinds, codes = np.unique(names.astype(str), return_inverse=True)
        table = np.full(self.masks.shape, len(kinds), np.int16)
        table[rows, actions] = codes
        return [*kinds.tolist(), ILLEGAL_MOVE], table


def _replayed(variant: Variant, stored: StoredSet) -> list[Turn]:
    places = np.where(stored.is_probe, stored.is_probe.cumsum().reshape(stored.is_probe.shape) - 1, -1)
    games = np.arange(len(stored.deals))
    states = deal_states(variant, stored.deals)
    turns = []
    for step in range(stored.actions.shape[1]):
        goes_on = stored.actions[games, step] >= 0
        games = games[goes_on]
        states = states[goes_on]
        actions = stored.actions[games, step].astype(np.int64)
        turns.append(Turn(games, states[:], actions, places[games, step]))
        if states.step(actions).any():
            raise InputError(f"The probe positions are not of the rules of {variant}.")
    return turns


@lru_cache(4)
def probes_of(variant: Variant, judge: str | None = None) -> Probes:
    """It is shared, so nothing may change it."""
    return Probes(variant, find_set(replace(variant, observation="full"), judge))


def load_probes(
    env_id: str, options: Options | None = None, *, observation: str | None = None, judge: StrPath | None = None
) -> Probes:
    """The positions on which `probe` scores agents, with their action values. `judge` is as for `review`."""
    variant = find_variant(env_id, options, observation)
    return Probes(variant, find_set(replace(variant, observation="full"), None if judge is None else str(judge)))
