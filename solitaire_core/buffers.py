"""The arrays that one step of a batch fills."""

import weakref
from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from solitaire_core.game import Game
from solitaire_core.intrinsics import CACHE_LINE
from solitaire_core.jit import Array

_WORTH_RECYCLING_BYTES = 2**19
_WORTH_STREAMING_BYTES = 2**24  # Less can stay in the caches. Streaming needs a recycler's aligned memory.
_BLOCKS_KEPT = 3
_SCORE, _FLAG = np.dtype(np.int64), np.dtype(np.bool_)


def aligned_bytes(size: int) -> Array:
    """Uninitialised memory that starts on a cache line, so that no vector written to it straddles two."""
    memory = np.empty(size + CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % CACHE_LINE :][:size]


class Recycler:
    """Makes new arrays of one shape, taking back the memory of those that nothing refers to any more.

    `malloc` would do the same, but it hands big blocks back to the system, which then has to clear them.
    """

    def __init__(self, shape: tuple[int, int], dtype: Any) -> None:
        self._shape, self._dtype = shape, np.dtype(dtype)
        self._size = shape[0] * shape[1] * self._dtype.itemsize
        self._blocks: list[tuple[memoryview, weakref.ref[Array]]] = []

    def take(self) -> Array:
        blocks = self._blocks
        for place in range(len(blocks) - 1, -1, -1):
            if blocks[place][1]() is None:
                memory = blocks.pop(place)[0]
                break
        else:
            memory = aligned_bytes(self._size).data
            del blocks[: 1 - _BLOCKS_KEPT]
        # Every view, slice or tensor of the result keeps `owner` alive.
        owner = np.frombuffer(memory, self._dtype)
        blocks.append((memory, weakref.ref(owner)))
        return owner.reshape(self._shape)


StepArrays: TypeAlias = tuple[Array, ...]
"""Observations, masks, rewards, scores, flags, final observations and final masks. It is plain, for speed.

The flags' rows are terminated, truncated, won and illegal.
"""


def step_array_maker(game: Game, count: int, with_finals: bool, fresh: bool) -> Callable[[], StepArrays]:
    shapes = ((count, game.layout.size), np.float32), ((count, game.num_actions), np.int8)
    new_observations, new_masks, new_final_observations, new_final_masks = (_maker(*each) for each in shapes * 2)
    empty = np.empty

    def make() -> StepArrays:
        shown = new_observations(), new_masks()
        finals = (new_final_observations(), new_final_masks()) if with_finals else shown
        return *shown, empty(count), empty(count, _SCORE), empty((4, count), _FLAG), *finals

    return make if fresh else cache(make)


def _maker(shape: tuple[int, int], scalar: Any) -> Callable[[], Array]:
    dtype = np.dtype(scalar)
    is_small = shape[0] * shape[1] * dtype.itemsize < _WORTH_RECYCLING_BYTES
    return partial(np.empty, shape, dtype) if is_small else Recycler(shape, dtype).take


def can_stream(game: Game) -> bool:
    """Whether each observation is whole cache lines. Streaming ragged ones costs more than it saves."""
    return game.layout.dtype.itemsize % CACHE_LINE == 0


def stagings_for(game: Game, count: int, threads: int, rows: int) -> Array:
    """Room for each thread to put `rows` observations together, if the batch is to stream them."""
    row_bytes = game.layout.dtype.itemsize
    needed = threads if can_stream(game) and count * row_bytes >= _WORTH_STREAMING_BYTES else 0
    return aligned_bytes(needed * rows * row_bytes).view(np.float32).reshape(needed, rows, game.layout.size)


def batch_info(masks: Array, won: Array, scores: Array, illegal: Array, present: Array | bool) -> dict[str, Any]:
    """Infos in Gymnasium's vector form, where `_key` says which rows have `key`."""
    has = np.empty((4, len(masks)), _FLAG)
    if present is True:
        has.fill(True)
    else:
        has[...] = present
    return {
        "action_mask": masks,
        "_action_mask": has[0],
        "is_success": won,
        "_is_success": has[1],
        "score": scores,
        "_score": has[2],
        "illegal_action": illegal,
        "_illegal_action": has[3],
    }


def fresh_info(masks: Array, present: Array | bool) -> dict[str, Any]:
    """The infos of games that have just been dealt."""
    won, illegal = np.zeros((2, len(masks)), np.bool_)
    return batch_info(masks, won, np.zeros(len(masks), np.int64), illegal, present)
