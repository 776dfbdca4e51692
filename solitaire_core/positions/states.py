"""Games that can be copied and played on: what planners, the evaluator and the solver work with."""

import itertools
import secrets
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from solitaire_core.deals import check_deal, derive, mix
from solitaire_core.engine.arguments import MAX_BATCH, check_actions, out_of_range
from solitaire_core.engine.restrictions import check_rules_are_given
from solitaire_core.engine.rows import Setup, deal_games, kernels_of, observe_games
from solitaire_core.engine.steps import REWARDS
from solitaire_core.errors import InputError, check_whole, first_row, quote
from solitaire_core.game import Chance, View
from solitaire_core.jit import kernel
from solitaire_core.registry import Variant, find_variant
from solitaire_core.types import Array, Options


class States:
    """A batch of games with no autoreset. Get one from `load_game` or `sample_states`.

    Indexing it like an array gives an independent copy, and assigning to an index replaces those games.
    It holds at most 4,194,304.
    """

    def __init__(self, variant: Variant, array: Array) -> None:
        check_rules_are_given()
        self._variant = variant
        self._game = variant.game
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, rows: Any) -> "States":
        return States(self._variant, self._array.take(self._places(rows)))

    def __setitem__(self, rows: Any, games: "States") -> None:
        places = self._places(rows)
        source = self._same_game(games)
        if len(source) not in (1, len(places)):
            raise InputError(f"Cannot put {len(source)} games in {len(places)} rows.")
        self._array.put(places, self[:]._array if games is self else source)

    def _places(self, rows: Any) -> Array:
        if isinstance(rows, range | np.ndarray):
            check_size(len(rows[: MAX_BATCH + 1]) if isinstance(rows, range) else rows.size)
        places: Array = np.arange(len(self))[rows].reshape(-1)
        check_size(len(places))
        return places

    def __reduce__(self) -> tuple[Any, ...]:
        return States, (self._variant, self._array.copy())

    @staticmethod
    def join(batches: Iterable["States"]) -> "States":
        """The games of several batches, one after another, as a copy. Each game keeps its rule options."""
        parts = at_most_a_batch(batches)
        if not parts or not isinstance(parts[0], States):
            raise InputError(f"join takes one or more States, not {quote(parts)}.")
        arrays = [parts[0]._same_game(part) for part in parts]
        check_size(sum(map(len, arrays)))
        joined = np.concatenate([array.view(np.uint8) for array in arrays])
        return States(parts[0]._variant, joined.view(parts[0]._array.dtype))

    def _same_game(self, other: "States") -> Array:
        if not isinstance(other, States) or not other._game.has_rules_of(self._game):
            raise InputError(f"Expected States of {self._game.name}, not {quote(other)}.")
        return other._array

    def __repr__(self) -> str:
        return f"<States: {len(self)} of {self._variant.env_id}>"

    @property
    def over(self) -> Array:
        """Which games have ended."""
        return self._array["over"].copy()

    @property
    def won(self) -> Array:
        """Which games have been won."""
        return self._array["won"].copy()

    @property
    def scores(self) -> Array:
        """Each game's score, which is 0 until its end."""
        return self._array["score"].astype(np.int64)

    def observe(self) -> tuple[Array, Array]:
        """The observations and the bool masks, as an agent takes them. Where a card is due, the mask is empty."""
        observations, masks = observe_games(self._game, self._array)
        return observations, masks.view(bool)

    def view(self, row: int) -> View:
        """The public state of one game, as plain JSON values."""
        return self._game.view(self._array[check_whole("row", row, 0, len(self) - 1)])

    def step(self, actions: Any) -> Array:
        """`move`, then `reveal`. Returns which actions were illegal: those games are forfeit."""
        return self._move(actions, True)

    def move(self, actions: Any) -> Array:
        """Play an action in each game that is not over, up to its afterstate: no card is turned.

        Returns which actions were illegal: those games are forfeit.
        """
        return self._move(actions, False)

    def _move(self, actions: Any, reveals: bool) -> Array:
        check_rules_are_given()
        checked = check_actions(actions, len(self))
        illegal = np.empty(len(self), bool)
        if (row := kernels_of(self._game).move_rows(self._array, checked, reveals, illegal)) < 0:
            return illegal
        if not 0 <= checked[row] < self._game.num_actions:
            raise out_of_range(self._game, np.asarray(actions)[row], row)
        raise InputError(f"A card is due in row {row}. Call turn() or reveal() before the next move.")

    def next_cards(self) -> Array:
        """Each card's probability of being turned next, as the player knows it. Shape: `(N, len(card_names))`.

        A row is all zero where no card is due.
        """
        chances = np.zeros((len(self), len(self._chance.card_names)))
        kernels_of(self._game).chance_rows(self._array, chances)
        return chances

    def turn(self, cards: Any) -> None:
        """Turn one card, given by its place in `card_names`, in each game where one is due. Other rows are ignored."""
        names = self._chance.card_names
        checked = check_actions(cards, len(self), "cards")
        if (row := kernels_of(self._game).turn_rows(self._array, checked, np.zeros(len(names)))) >= 0:
            card = names[checked[row]] if 0 <= checked[row] < len(names) else "no card"
            raise InputError(f"Card {checked[row]} ({card}) cannot come next in row {row}: its probability is zero.")

    def reveal(self) -> None:
        """Turn all the cards that are due, from each game's own shuffle."""
        kernels_of(self._game).reveal_rows(self._array)

    def reshuffle(self, keys: Any = None) -> None:
        """Deal each game's unseen cards afresh, in place, so that copies of a position meet different cards.

        `keys` is one seed for the whole call, or a uint64 for each row. The old order plays no part in the new.
        """
        game = self._variant.env_class.game
        fresh = self[:]._array
        spare = np.empty((1, game.layout.size), np.float32), np.empty((1, game.num_actions), np.int8)
        if (row := kernels_of(game).reshuffle_rows(fresh, deals_of_keys(row_keys(keys, len(self))), *spare)) >= 0:
            raise InputError(f"{game.name}'s observation does not hold the whole position in row {row}.")
        self._array.view(np.uint8)[:] = fresh.view(np.uint8)

    def position_keys(self) -> Array:
        """A uint64 for each game, equal where the player knows the same: for transposition tables."""
        game = self._variant.env_class.game
        plain = ["full", *sorted(game.other_observations.keys() - {"one_hot"})]
        fullest = max(map(game.observed_as, plain), key=lambda each: each.layout.size)
        keys = derive(0, self.over, self.won, self._array["score"].view(np.uint16))
        _add_hashes(observe_games(fullest, self._array)[0].view(np.uint32), keys)
        return keys

    @property
    def _chance(self) -> Chance:
        if self._game.chance is None:
            raise InputError(f"{self._game.name} does not describe its chance nodes, so only reveal() turns its cards.")
        return self._game.chance


@kernel
def _add_hashes(numbers: Array, keys: Array) -> None:
    for row in range(len(keys)):
        total = keys[row]
        for place in range(numbers.shape[1]):
            total += mix(np.uint64(numbers[row, place]) << np.uint64(32) | np.uint64(1 + place))
        keys[row] = total


def state_array(states: States) -> Array:
    """The records behind `states`, for this project's own kernels. Their fields are not a public format."""
    return states._array


def forfeit(states: States, rows: Array) -> None:
    """End these games as an illegal action would."""
    kernels_of(states._game).forfeit_rows(states._array, rows)


def potentials(states: States, reward: str) -> Array:
    """A step's reward is the change in these."""
    found = np.empty(len(states))
    kernels_of(states._game).potential_rows(states._array, REWARDS.index(reward), found)
    return found


def variant_of(states: States) -> Variant:
    return states._variant


def deal_states(variant: Variant, deals: Any, setups: Mapping[int, Setup] | None = None, reveal: bool = True) -> States:
    """The opening positions of checked deal numbers. In some rows a deck or a position may take their place."""
    check_rules_are_given()
    numbers = np.array(deals, np.uint64)
    array = variant.blank_states(len(numbers))
    deal_games(variant.game, array, numbers, setups or {}, reveal)
    return States(variant, array)


def sample_states(env_id: str, observations: Any, *, keys: Any = None, options: Options | None = None) -> States:
    """Games that match the observations, one a row, with the unseen cards dealt afresh.

    `keys` fixes those deals: one seed for the whole call, or a uint64 for each row. `options` are the rule
    options in force.
    """
    games = sample_variant(find_variant(env_id, options), observations, keys)
    if (row := first_row(games._array["legal"] == 0)) is not None:
        raise InputError(
            f"The observation in row {row} shows an afterstate. The sample_states of load_game takes those."
        )
    return games


def sample_variant(variant: Variant, observations: Any, keys: Any) -> States:
    rows = check_observations(variant, observations)
    return States(variant, rebuild_states(variant, rows, row_keys(keys, len(rows)))[0])


def row_keys(keys: Any, count: int) -> Array:
    """A key for each row, from one seed, from the system's entropy, or as given."""
    if keys is None or np.ndim(keys) == 0:
        return derive(secrets.randbits(64) if keys is None else check_deal(keys, "keys"), np.arange(count))
    return check_keys(keys, count)


def deals_of_keys(keys: Array) -> Array:
    """Scrambled, so that a key which happens to be the real deal's number does not deal the real cards."""
    return derive(0x5EED, keys)


def rebuild_states(variant: Variant, observations: Array, keys: Array, may_be_over: Any = False) -> tuple[Array, Array]:
    """State records from checked observations and keys, and which rows are in progress.

    Only the rows that `may_be_over` are allowed not to be.
    """
    check_rules_are_given()
    game = variant.game
    if not variant.shows_all:
        raise InputError(f"The observation {variant.observation!r} leaves out too much to rebuild a game from.")
    array = variant.blank_states(len(observations))
    fits = np.empty(len(observations), bool)
    spare = np.empty((1, game.layout.size), np.float32), np.empty((1, game.num_actions), np.int8)
    kernels_of(game).rebuild_rows(array, observations, deals_of_keys(keys), *spare, fits)
    if not fits.all():
        ended = game.shows_ending(observations.view(game.layout.dtype)[:, 0]) if game.shows_ending else True
        if (row := first_row(~fits & ~np.logical_and(may_be_over, ended))) is not None:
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
    check_size(len(array))
    return array


def check_size(count: int) -> None:
    if count > MAX_BATCH:
        raise InputError(f"A batch holds at most {MAX_BATCH:,} games. Work on them a part at a time.")


def at_most_a_batch(items: Iterable[Any]) -> Any:
    if isinstance(items, range | np.ndarray):
        taken: Any = items[: MAX_BATCH + 1]
    else:
        taken = list(itertools.islice(items, MAX_BATCH + 1))
    check_size(len(taken))
    return taken


def check_keys(keys: Any, count: int) -> Array:
    if isinstance(keys, list | tuple):
        keys = np.array([check_deal(key, "A key") for key in keys], np.uint64)
    array = np.asarray(keys)
    if array.shape != (count,) or array.dtype.kind not in "iu":
        raise InputError(f"Expected {count} uint64 keys, one a row, not {array.dtype} of shape {array.shape}.")
    return array.astype(np.uint64)
