"""Random legal actions, about as fast as a batch can play them."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from solitaire_core.deals import GAMMA, below, check_seed, derive, mix, next_deal
from solitaire_core.engine.steps import mask_record
from solitaire_core.errors import InputError
from solitaire_core.game import MAX_ACTIONS
from solitaire_core.intrinsics import count_bits, lowest_bit, read_bits
from solitaire_core.jit import bind, kernel, rule
from solitaire_core.positions.states import check_keys
from solitaire_core.types import Array


@rule
def random_member(members: int, key: Any) -> Any:
    """A uniform choice from a set that is not empty."""
    for _ in range(below(mix(key), count_bits(members))):
        members &= members - 1
    return lowest_bit(members)


def _sample(masks: Array, keys: Array, stream: Array, actions: Array) -> int:
    """Row i uses `keys[i]`, or the stream if there are no keys. Returns the first empty row, or -1."""
    key = stream[0]
    for row in range(len(actions)):
        legal = read_bits(masks[row].legal)
        if not legal:
            return row
        key += GAMMA
        actions[row] = random_member(legal, next_deal(keys[row]) if len(keys) else key)
    stream[0] = key
    return -1


_sample_kernel = kernel(_sample)
_NO_KEYS = np.zeros(0, np.uint64)


@cache
def _sampler_for(width: int) -> tuple[np.dtype[Any], Callable[..., int]]:
    row = mask_record(width)
    return row, bind(_sample_kernel, np.zeros(1, row), _NO_KEYS, _NO_KEYS, np.zeros(1, np.int64))


class ActionSampler:
    """`ActionSampler(seed)(masks)` picks uniformly among the legal actions of one mask, or of each in a batch."""

    def __init__(self, seed: int | None = None) -> None:
        self._stream = derive(check_seed(seed))

    def __call__(self, masks: Any, keys: Any = None) -> Any:
        """With `keys`, one uint64 a row, each choice depends on its row's mask and key alone."""
        array = np.asarray(masks)
        if array.ndim not in (1, 2) or not 0 < array.shape[-1] <= MAX_ACTIONS or array.dtype.kind not in "biuf":
            raise InputError(
                f"Expected masks of shape (A,) or (N, A) with up to {MAX_ACTIONS} actions, "
                f"not {array.dtype} of shape {array.shape}."
            )
        row, sample = _sampler_for(array.shape[-1])
        rows = np.frombuffer(np.ascontiguousarray(array if array.itemsize == 1 else array != 0), row)
        actions = np.empty(len(rows), np.int64)
        empty = sample(rows, _NO_KEYS if keys is None else check_keys(keys, len(rows)), self._stream, actions)
        if empty >= 0:
            raise InputError(f"The mask in row {empty} allows no action.")
        return actions if array.ndim == 2 else actions.item()
