"""Games that can be copied and played on: what planners, the bench and the solver work with."""

import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np

from solitaire_core.arguments import (
    MAX_BATCH,
    check_actions,
    out_of_range,
)
from solitaire_core.deals import check_deal, derive
from solitaire_core.engine.rows import deal_games, kernels_of, observe_games
from solitaire_core.errors import InputError, check_whole, quote
from solitaire_core.game import View
from solitaire_core.jit import Array
from solitaire_core.registry import Variant, find_variant


class States:
    """A batch of games with no autoreset. Indexing it like an array gives an independent copy."""

    def __init__(self, variant: Variant, array: Array) -> None:
        self._variant = variant
        self._game = variant.game
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, rows: Any) -> "States":
        return States(self._variant, self._array.take(np.arange(len(self))[rows].reshape(-1)))

    def __reduce__(self) -> tuple[Any, ...]:
        return States, (self._variant, self._array)

    @property
    def over(self) -> Array:
        return self._array["over"].copy()

    @property
    def won(self) -> Array:
        return self._array["won"].copy()

    @property
    def scores(self) -> Array:
        return self._array["score"].astype(np.int64)

    def observe(self) -> tuple[Array, Array]:
        """The observations and the bool masks, as an agent takes them."""
        observations, masks = observe_games(self._game, self._array)
        return observations, masks.view(np.bool_)

    def view(self, row: int) -> View:
        return self._game.view(self._array[check_whole("row", row, 0, len(self) - 1)])

    def step(self, actions: Any) -> Array:
        """Play an action in each game that is not over. Returns which were illegal: those games are forfeit."""
        checked = check_actions(actions, len(self))
        outside = np.flatnonzero(checked.view(np.uint64) >= self._game.num_actions)
        if len(outside):
            raise out_of_range(self._game, np.asarray(actions)[outside[0]], int(outside[0]))
        illegal = np.empty(len(self), np.bool_)
        kernels = kernels_of(self._game)
        kernels.move_rows(self._array, checked, illegal)
        kernels.reveal_rows(self._array)
        return illegal


def state_array(states: States) -> Array:
    """The records behind `states`, for this project's own kernels. Their fields are not a public format."""
    return states._array


def deal_states(variant: Variant, deals: Any, deck: Any = None) -> States:
    """The opening positions of checked deal numbers, the first of which a deck may replace."""
    numbers = np.array(deals, np.uint64)
    array = variant.blank_states(len(numbers))
    deal_games(variant.game, array, numbers, {} if deck is None else {0: deck})
    return States(variant, array)


def sample_states(
    env_id: str, observations: Any, *, keys: Any = None, options: Mapping[str, Any] | None = None
) -> States:
    """Games that match the observations, one a row, with the unseen cards dealt afresh.

    `keys` fixes those deals: one seed for the whole call, or a uint64 for each row. `options` are the rule
    options in force.
    """
    variant = find_variant(env_id, options)
    rows = check_observations(variant, observations)
    if keys is None or np.ndim(keys) == 0:
        keys = derive(secrets.randbits(64) if keys is None else check_deal(keys, "keys"), np.arange(len(rows)))
    return States(variant, rebuild_states(variant, rows, check_keys(keys, len(rows)))[0])


def rebuild_states(variant: Variant, observations: Array, keys: Array, may_be_over: Any = False) -> tuple[Array, Array]:
    """State records from checked observations and keys, and which rows are in progress.

    Only the rows that `may_be_over` are allowed not to be.
    """
    game = variant.game
    array, fits = variant.blank_states(len(observations)), np.empty(len(observations), np.bool_)
    spare = np.empty((1, game.layout.size), np.float32), np.empty((1, game.num_actions), np.int8)
    # Scrambled, so that a key which happens to be the real deal's number does not deal the real cards.
    kernels_of(game).rebuild_rows(array, observations, derive(0x5EED, keys), *spare, fits)
    if not fits.all():
        ended = game.shows_ending(observations.view(game.layout.dtype)[:, 0]) if game.shows_ending else True
        for row in np.flatnonzero(~fits & ~np.logical_and(may_be_over, ended))[:1]:
            raise InputError(
                f"The observation in row {row} shows no game of {variant} in progress. "
                "It must be as the env gave it: not scaled or clipped, and not from a game that is over."
            )
    return array, fits


def check_observations(variant: Variant, observations: Any) -> Array:
    size = variant.game.layout.size
    try:
        untracked = observations.detach() if hasattr(observations, "detach") else observations  # a PyTorch tensor
        array = np.require(untracked, np.float32, ["C", "A", "W", "E"])
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Observations must be an array of numbers, not {quote(observations)}.") from error
    if array.ndim != 2 or array.shape[1] != size:
        raise InputError(f"Expected observations of shape (N, {size}) for {variant.env_id}, not {array.shape}.")
    if len(array) > MAX_BATCH:
        raise InputError(f"A batch holds at most {MAX_BATCH:,} games, not {len(array):,}.")
    return array


def check_keys(keys: Any, count: int) -> Array:
    if isinstance(keys, list | tuple):
        keys = np.array([check_deal(key, "A key") for key in keys], np.uint64)
    array = np.asarray(keys)
    if array.shape != (count,) or array.dtype.kind not in "iu":
        raise InputError(f"Expected {count} uint64 keys, one a row, not {array.dtype} of shape {array.shape}.")
    return array.astype(np.uint64)
