"""Rule options that may differ from row to row of a batch."""

from typing import Any

import numpy as np

from solitaire_core.engine.arguments import plain_value
from solitaire_core.errors import InputError, check_choice
from solitaire_core.game import Game
from solitaire_core.types import Array, Options


class RowOptions:
    """Each option is one value for all the rows, or a list with one for each."""

    def __init__(self, game: Game, count: int, given: Options) -> None:
        self._count = count
        self._shared = dict(game.default_options)
        self._by_row = dict[str, list[Any]]()
        self._holds_lists = {name for name, usual in self._shared.items() if isinstance(usual, list | tuple)}
        for name, value in given.items():
            self.set(name, value)

    def set(self, name: str, value: Any) -> None:
        self._by_row = {other: values for other, values in self._by_row.items() if other != name}
        value = value.tolist() if isinstance(value, np.ndarray) else plain_value(value)
        if check_choice("rule option", name, self._shared) in self._holds_lists or not isinstance(
            value, list | tuple | range
        ):
            self._shared = {**self._shared, name: value}
        elif len(value) != self._count:
            raise InputError(f"{name} takes one value, or one for each of the {self._count} games, not {len(value)}.")
        else:
            self._by_row[name] = [plain_value(each) for each in value]

    def get(self, name: str) -> tuple[Any, ...]:
        return tuple(self._by_row.get(name) or [self._shared[name]] * self._count)

    def blank_states(self, game: Game) -> Array:
        if not self._by_row:
            return game.blank_states(self._shared, self._count)
        # By their spelling, so that True and 1.0 are checked apart from 1.
        spellings = [repr(values) for values in zip(*self._by_row.values(), strict=True)]
        _, firsts, kinds = np.unique(spellings, return_index=True, return_inverse=True)
        blanks = np.zeros(len(firsts), game.state)
        for kind, row in enumerate(firsts):
            try:
                blanks[kind] = game.blank_states(
                    self._shared | {name: each[row] for name, each in self._by_row.items()}
                )[0]
            except InputError as error:
                raise InputError(f"In row {row}: {error}") from None
        return blanks.take(kinds)
