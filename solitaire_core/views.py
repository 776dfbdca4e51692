"""Reads a user's view of a position, for the games that turn one into a state."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from solitaire_core.cards import read_cards
from solitaire_core.errors import InputError, check_choice, check_flag, check_whole, quote
from solitaire_core.game import View
from solitaire_core.types import Record


class ViewReader:
    """Each method returns one checked fact."""

    def __init__(self, view: object, name: str = "") -> None:
        if not isinstance(view, Mapping):
            raise InputError(f"{name or 'It'} must be a dict, as view() gives, not {quote(view)}.")
        self._view = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in view.items()}
        self._prefix = f"{name}'s " if name else ""

    def __getitem__(self, key: str) -> Any:
        if key not in self._view:
            raise InputError(f"{self._prefix}{key} is missing.")
        return self._view[key]

    def whole(self, key: str, low: int, high: int, if_none: int | None = None) -> int:
        """A whole number from `low` to `high`."""
        if self[key] is None and if_none is not None:
            return if_none
        return check_whole(self._prefix + key, self[key], low, high)

    def flag(self, key: str) -> bool:
        """True or false."""
        return check_flag(self._prefix + key, self[key])

    def row(self, key: str, length: int) -> list[Any]:
        """A list of this length."""
        if not isinstance(self[key], list | tuple) or len(self[key]) != length:
            raise InputError(f"{key} must be a list of {length}, not {quote(self[key])}.")
        return list(self[key])

    def cards(self, key: str, known: Collection[str], cards: Any = None) -> list[str]:
        """The cards under `key`, or the given ones, which stand there."""
        given = self[key] if cards is None else cards
        try:
            names = read_cards(given)
        except InputError as error:
            raise InputError(f"In {key}: {error}") from None
        for name in names:
            require(name in known, f"{key} has {name}, which is not in this game.")
        return names

    def ending(self, state: Record) -> bool:
        """Copy the result, if there is one, and return whether the game is over."""
        ended = ViewReader({"over": False, "won": False, "score": 0, **self._view})
        if ended.flag("over"):
            state["over"] = True
            state["won"] = ended.flag("won")
            state["score"] = ended.whole("score", -32_000, 32_000)
        return bool(state["over"])


def require(holds: object, fault: str) -> None:
    """Refuse a position, naming its `fault`, unless the condition holds."""
    if not holds:
        raise InputError(fault)


def check_agreement(given: View, found: View) -> None:
    """Whatever else a view says, such as a count or a rule option, must follow from the state that was read from it."""
    for key in given:
        value = ViewReader(given)[key]
        actual = found[check_choice("key", key, found)]
        if isinstance(actual, list) and actual and all(isinstance(each, str) for each in actual):
            value, actual = (Counter(read_cards([each for each in cards if each])) for cards in (value, actual))
        elif isinstance(actual, list):
            continue  # The game has read it, and may spell it in its own way.
        require(
            value == actual, f"{key} is {quote(given[key])}, but by the rest and the rules it is {quote(found[key])}."
        )
