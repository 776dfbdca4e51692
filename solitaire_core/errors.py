"""The error for a caller's mistake, and the checks that raise it."""

import difflib
import importlib.util
import operator
from collections.abc import Collection
from typing import Any

import numpy as np


class InputError(ValueError):
    """A mistake in what the caller gave. The message names the cause, and nothing was changed."""


def quote(value: object, limit: int = 60) -> str:
    """A short `repr`, safe to put in a message whatever the value holds."""
    if isinstance(value, int) and value.bit_length() > 4 * limit:
        return f"a number of {value.bit_length()} bits"
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def unknown_name(kind: str, name: object, known: Collection[str]) -> InputError:
    """An error for a name that is not in `known`, pointing to the nearest one that is."""
    by_lower_case = {choice.lower(): choice for choice in known}
    nearest = difflib.get_close_matches(str(name)[:200].lower(), by_lower_case, n=1, cutoff=0.5)
    hint = f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {quote(name)}.{hint} Choose from: {', '.join(known)}.")


def check_choice(kind: str, name: object, known: Collection[str]) -> str:
    """`name`, which must be one of those `known`. The error points to the nearest."""
    if not isinstance(name, str) or name not in known:
        raise unknown_name(kind, name, known)
    return name


BOOLEANS = bool, np.bool_  # NumPy 1 takes its own for an index.


def check_whole(name: str, value: Any, low: int, high: int) -> int:
    """`value` as an int from `low` to `high`. Booleans and floats are refused, even 3.0."""
    try:
        number = None if isinstance(value, BOOLEANS) else operator.index(value)
    except TypeError:
        number = None
    if number is None or not low <= number <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {quote(value)}.")
    return number


def check_flag(name: str, value: object) -> bool:
    """`value`, which must be a bool."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {quote(value)}.")
    return value


def first_row(flags: Any) -> int | None:
    """The first row of a batch whose flag is set, to name in a message."""
    return int(flags.argmax()) if flags.any() else None


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Refuse, saying what to install, if one of an extra's modules is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(_how_to_install(extra, purpose, module))


def import_extra(extra: str, module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(_how_to_install(extra, "This bridge", module)) from error


def _how_to_install(extra: str, purpose: str, module: str) -> str:
    return (
        f"{purpose} needs the {extra} extra ({module} is missing). Install solitaire-gym[{extra}]: "
        f"in the project's folder, run  pip install '.[{extra}]'"
    )
