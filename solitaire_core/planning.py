"""Games that can be copied and played on: what planners, the bench and the solver work with."""

import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np

from solitaire_core.deals import check_deal, derive
from solitaire_core.errors import InputError, check_whole, quote
from solitaire_core.game import View
from solitaire_core.jit import Array
from solitaire_core.kernels import kernels_of
from solitaire_core.registry import Rules, find_rules
from solitaire_core.table import (
    MAX_BATCH,
    check_actions,
    deal_games,
    observe_games,
    out_of_range,
)


class States:
    """A batch of games with no autoreset. Indexing it like an array gives an independent copy."""

    def __init__(self, rules: Rules, array: Array) -> None:
        self._rules = rules
        self._game = rules.game
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, rows: Any) -> "States":
        return States(self._rules, self._array.take(np.arange(len(self))[rows].reshape(-1)))

    def __reduce__(self) -> tuple[Any, ...]:
        return States, (self._rules, self._array)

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


def deal_states(rules: Rules, deals: Any, deck: Any = None) -> States:
    """The opening positions of checked deal numbers, the first of which a deck may replace."""
    numbers = np.array(deals, np.uint64)
    array = rules.blank_states(len(numbers))
    deal_games(rules.game, array, numbers, {} if deck is None else {0: deck})
    return States(rules, array)


def sample_states(
    env_id: str, observations: Any, *, keys: Any = None, options: Mapping[str, Any] | None = None
) -> States:
    """Games that match the observations, one a row, with the unseen cards dealt afresh.

    `keys` fixes those deals: one seed for the whole call, or a uint64 for each row. `options` are the rule
    options in force.
    """
    rules = find_rules(env_id, options)
    rows = check_observations(rules, observations)
    if keys is None or np.ndim(keys) == 0:
        keys = derive(secrets.randbits(64) if keys is None else check_deal(keys, "keys"), np.arange(len(rows)))
    return States(rules, rebuild_states(rules, rows, check_keys(keys, len(rows))))


def rebuild_states(rules: Rules, observations: Array, keys: Array) -> Array:
    """State records from observations and keys whose shapes and types have been checked."""
    game = rules.game
    array = rules.blank_states(len(observations))
    # Scrambled, so that a key which happens to be the real deal's number does not deal the real cards.
    deals = derive(0x5EED, keys)
    misfit = kernels_of(game).rebuild_rows(array, observations, deals)
    if misfit >= 0:
        raise InputError(
            f"The observation in row {misfit} shows no game of {rules} in progress. "
            "It must be as the env gave it: not scaled, and not from a game that is over."
        )
    return array


def check_observations(rules: Rules, observations: Any) -> Array:
    size = rules.game.layout.size
    try:
        array = np.require(observations, np.float32, ["C", "A", "W", "E"])
    except (TypeError, ValueError) as error:
        raise InputError(f"Observations must be an array of numbers, not {quote(observations)}.") from error
    if array.ndim != 2 or array.shape[1] != size:
        raise InputError(f"Expected observations of shape (N, {size}) for {rules.env_id}, not {array.shape}.")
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
