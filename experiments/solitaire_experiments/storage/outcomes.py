"""Results by deal, as evaluations, sweeps and entries store them: an `.npz` with an array for each column."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from solitaire_agents.model_files.archives import pack_archive
from solitaire_core.types import Array

OUTCOME = np.dtype(
    [
        *((name, bool) for name in ("won", "illegal", "truncated", "errors", "unreadable")),
        ("scores", np.int16),
        ("steps", np.int32),
        ("luck", np.float32),
        ("retries", np.int32),
    ]
)


def pack_outcomes(kind: str, version: int, about: Mapping[str, Any], outcomes: Array, columns: Iterable[str]) -> bytes:
    return pack_archive(kind, version, about, True, **{name: outcomes[name] for name in columns})


def unpack_outcomes(arrays: Mapping[str, Array]) -> Array:
    """A column that was not stored is zero."""
    outcomes = np.zeros(len(arrays["won"]), OUTCOME)
    for name in arrays.keys() - {"about"}:
        outcomes[name] = arrays[name]
    return outcomes
