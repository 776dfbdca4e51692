"""Names for the types that every layer uses."""

import os
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
"""Any NumPy array."""
Record: TypeAlias = Any
"""One element of a structured array. Rules read its fields as attributes."""
Json: TypeAlias = dict[str, Any]
"""Plain values by name, as in a file, a request or a row of results."""
Info: TypeAlias = dict[str, Any]
"""Gymnasium's dicts: a step's info, or the options of a reset."""
Options: TypeAlias = Mapping[str, Any]
"""Rule options or settings, by name."""
StrPath: TypeAlias = str | os.PathLike[str]
Interval: TypeAlias = tuple[float, float]
Function: TypeAlias = Callable[..., Any]
