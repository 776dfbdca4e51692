"""A game by its id: named actions, cards and fields, and `States` to plan on."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from solitaire_core.deals import check_deal
from solitaire_core.engine.restrictions import check_rules_are_given
from solitaire_core.engine.rows import Setup, is_close
from solitaire_core.errors import InputError, first_row, quote
from solitaire_core.game import View
from solitaire_core.positions.states import (
    States,
    at_most_a_batch,
    check_observations,
    deal_states,
    deals_of_keys,
    row_keys,
    sample_variant,
)
from solitaire_core.registry import Variant, find_variant
from solitaire_core.types import Array, Json


class LoadedGame:
    """One game under settled rule options. `load_game` makes it."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant

    def __repr__(self) -> str:
        return f"<LoadedGame: {self.variant}>"

    @property
    def env_id(self) -> str:
        """The id, without its package."""
        return self.variant.env_id

    @property
    def options(self) -> Json:
        """Every rule option in force."""
        return dict(self.variant.options)

    @property
    def observation_space(self) -> Box:
        """One game's observations."""
        return self.variant.game.layout.space()

    @property
    def action_space(self) -> "Discrete[Any]":
        """One game's actions."""
        return Discrete(self.variant.game.num_actions)

    @property
    def slices(self) -> dict[str, slice]:
        """Where each field lies in an observation."""
        return dict(self.variant.game.layout.slices)

    @property
    def action_names(self) -> tuple[str, ...]:
        """A name for each action, such as "skip"."""
        return self.variant.game.names_of_actions

    @property
    def card_names(self) -> tuple[str, ...]:
        """The outcomes of turning a card, as `view()` spells them."""
        chance = self.variant.game.chance
        return chance.card_names if chance else ()

    def fields(self, observations: Any) -> dict[str, Array]:
        """Observations as named arrays of whole numbers, one row a game. Each game's page lists the names."""
        rows = check_observations(self.variant, observations)
        game = self.variant.game
        units = game.layout.units
        space = game.layout.space()
        exact = np.rint(rows * units) / units
        is_sound = (is_close(rows, exact) & (exact >= space.low) & (exact <= space.high)).all(axis=1)
        fields = game.layout.named(np.where(is_sound[:, None], rows, 0))
        if game.is_coherent:
            is_sound &= game.is_coherent(fields)
        if (row := first_row(~is_sound)) is not None:
            raise InputError(f"The observation in row {row} is not as the env gave it: it has been scaled or altered.")
        return fields

    def views(self, observations: Any) -> list[View]:
        """A `view()` for each observation. An observation does not hold the result, so no game may be over."""
        games = self.sample_states(observations, keys=0)
        return [games.view(row) for row in range(len(games))]

    def states(self, views: Iterable[View], keys: Any = None) -> States:
        """The games that these views show, with the unseen cards dealt afresh. An impossible position is refused.

        `keys` fixes those deals: one seed for the whole call, or a uint64 for each row.
        """
        if isinstance(views, Mapping | str) or not isinstance(views, Iterable):
            raise InputError(f"Expected a list of views, not {quote(views)}.")
        setups = {row: Setup("position", view) for row, view in enumerate(at_most_a_batch(views))}
        return deal_states(self.variant, deals_of_keys(row_keys(keys, len(setups))), setups, reveal=False)

    def sample_states(self, observations: Any, keys: Any = None) -> States:
        """The same from observations, which is far quicker. They may show afterstates, but no finished game."""
        return sample_variant(self.variant, observations, keys)

    def deal(self, deals: Iterable[int], reveal: bool = True) -> States:
        """The openings of these deal numbers. Without `reveal`, their first cards are still to be turned."""
        if not isinstance(deals, Iterable):
            raise InputError(f"Expected a list of deal numbers, not {quote(deals)}.")
        if not (isinstance(deals, np.ndarray) and deals.ndim == 1 and deals.dtype == np.uint64):
            deals = [check_deal(deal) for deal in at_most_a_batch(deals)]
        return deal_states(self.variant, at_most_a_batch(deals), None, reveal)


def load_game(env_id: str, *, observation: str | None = None, **options: Any) -> LoadedGame:
    """The game of an id, under these rule options. `observation` is the env's argument of that name."""
    check_rules_are_given()
    return LoadedGame(find_variant(env_id, options, observation))
