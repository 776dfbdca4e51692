"""One setting's type and default, and the check of a value against them."""

import inspect
import math
import typing
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from solitaire_agents import Range
from solitaire_core.errors import InputError, check_choice, quote
from solitaire_experiments.provenance.data import as_data

REQUIRED: Any = inspect.Parameter.empty


class Setting(NamedTuple):
    default: Any = REQUIRED
    annotation: Any = Any

    @property
    def kind(self) -> Any:
        """Its type, without any `Annotated`, parameters or `| None` around it."""
        annotation = bare_type(self.annotation)
        return typing.get_origin(annotation) or annotation

    @property
    def is_sequence(self) -> bool:
        """Whether one value of it is itself a list."""
        return isinstance(self.default, list | tuple) or self.kind in (list, tuple, typing.get_origin(typing.Sequence))

    @property
    def depth(self) -> int:
        """How deeply lists are nested in one value of it."""
        depth = 0
        value = self.default
        while isinstance(value, list | tuple):
            depth += 1
            value = value[0] if value else None
        return max(depth, self.is_sequence)


def bare_type(annotation: Any) -> Any:
    origin = typing.get_origin(annotation)
    others = [each for each in typing.get_args(annotation) if each is not type(None)]
    if origin is Annotated or (origin in (typing.Union, UnionType) and len(others) == 1):
        return bare_type(others[0])
    return annotation


def checked_value(name: str, setting: Setting, value: Any) -> Any:
    """Only a `Range` or a `Literal` is enforced. Other annotations are seldom exact: a rate may be a schedule."""
    default = setting.default
    annotation = setting.annotation
    if limits := next((each for each in getattr(annotation, "__metadata__", ()) if isinstance(each, Range)), None):
        return _within(name, setting, limits, value)
    if typing.get_origin(annotation) is Literal:
        choices = typing.get_args(annotation)
        value = _as_choice(value, choices)
        if value not in choices:
            raise InputError(f"{name} is one of {', '.join(map(str, choices))}, not {quote(value)}.")
    if isinstance(default, Enum):
        value = _as_choice(value, tuple(type(default).__members__))
    if isinstance(value, str) and type(default) in (int, float, bool):
        kind = "true or false" if type(default) is bool else "a number"
        raise InputError(f"{name} must be {kind}, not {quote(value)}.")
    if isinstance(value, list) and (isinstance(default, tuple) or setting.kind is tuple):
        return tuple(value)
    if isinstance(value, str) and isinstance(default, Enum):
        return type(default)[check_choice(f"value of {name}", value, type(default).__members__)]
    return value


def _as_choice(value: Any, choices: tuple[Any, ...]) -> Any:
    """A command line reads `none`, `true` or `2` as a value, though it may be the name of a choice."""
    if not isinstance(value, bool | int | float | None) or value in choices:
        return value
    return next((each for each in choices if str(each).lower() == str(value).lower()), value)


def _within(name: str, setting: Setting, limits: Range, value: Any) -> Any:
    kind = setting.kind
    number = (typing.get_args(bare_type(setting.annotation)) or [float])[0] if setting.is_sequence else kind
    low, high = limits
    bounds = msgspec.Meta(ge=low if math.isfinite(low) else None, le=high if math.isfinite(high) else None)
    schema: Any = Annotated[int if number is int else float, bounds]
    wanted = f"{'a whole number' if number is int else 'a number'} from {low:,} to {high:,}"
    if setting.is_sequence:
        schema = Annotated[list[schema] if kind is list else tuple[schema, ...], msgspec.Meta(min_length=1)]
        wanted = f"a list such as [128, 64], in which each is {wanted}"
    if value is None and setting.default is None:
        return None
    try:
        return msgspec.convert(as_data(value), schema)
    except msgspec.ValidationError:
        raise InputError(f"{name} must be {wanted}, not {quote(value)}.") from None
