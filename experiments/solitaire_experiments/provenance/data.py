"""A setting's value as plain data, which is equal wherever the values are."""

import dataclasses
from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from typing import Any

import numpy as np

from solitaire_agents.users_code.digests import digest_of_value
from solitaire_agents.users_code.ownership import is_users_own
from solitaire_agents.users_code.signatures import defining

_MOST_NUMBERS = 100


def as_data(value: Any) -> Any:
    """What JSON cannot hold becomes its name and a digest. A `repr` would hold an address, or leave something out."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.size <= _MOST_NUMBERS):
        return as_data(value.tolist()) if value.dtype.kind in "biufU" else _as_object(value)
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, list | tuple):
        return [as_data(each) for each in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: as_data(each) for key, each in value.items()}
    if is_dataclass_instance(value):
        return {"class": type(value).__name__} | as_data(fields_of(value))
    if isinstance(value, type) and not is_users_own(value.__module__):
        return value.__qualname__
    return _as_object(value)


def _as_object(value: Any) -> dict[str, str]:
    return {"object": defining(value).__qualname__, "digest": digest_of_value(value)}


def is_plain(value: Any) -> bool:
    """Whether JSON on a command line can give it."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, dict):
        return all(isinstance(key, str) and is_plain(each) for key, each in value.items())
    return value is None or type(value) in (bool, int, float, str) or isinstance(value, np.number)


def is_dataclass_instance(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def fields_of(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance) if field.init}


def setting_words(data: Any) -> str:
    """For a label or a message."""
    if isinstance(data, dict) and data.keys() == {"object", "digest"}:
        return f"{data['object'].replace('.<locals>', '')} #{data['digest'][:6]}"
    return str(data)[:80]
