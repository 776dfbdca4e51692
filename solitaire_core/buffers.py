"""The arrays that one step of a batch fills."""

import weakref
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.game import Game
from solitaire_core.jit import Array

_CACHE_LINE = 64
_WORTH_RECYCLING_BYTES = 2**16
_BLOCKS_KEPT = 3


def aligned_bytes(size: int) -> Array:
    """Uninitialised memory that starts on a cache line, so that no vector written to it straddles two."""
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return memory[-memory.ctypes.data % _CACHE_LINE :][:size]


class Recycler:
    """Makes new arrays of one shape, taking back the memory of those that nothing refers to any more.

    `malloc` would do the same, but it hands big blocks back to the system, which then has to clear them.
    """

    def __init__(self, shape: tuple[int, int], dtype: Any) -> None:
        self._shape, self._dtype = shape, np.dtype(dtype)
        self._size = shape[0] * shape[1] * self._dtype.itemsize
        self._blocks: list[tuple[memoryview, weakref.ref[Array]]] = []

    def __call__(self) -> Array:
        if self._size < _WORTH_RECYCLING_BYTES:
            return np.empty(self._shape, self._dtype)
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


class StepArrays(NamedTuple):
    observations: Array
    masks: Array
    rewards: Array
    scores: Array
    flags: Array  # terminated, truncated, won, illegal
    final_observations: Array
    final_masks: Array


def step_array_maker(game: Game, count: int, with_finals: bool, fresh: bool) -> Callable[[], StepArrays]:
    shapes = ((count, game.layout.size), np.float32), ((count, game.num_actions), np.int8)
    new_observations, new_masks, new_final_observations, new_final_masks = (Recycler(*each) for each in shapes * 2)

    def make() -> StepArrays:
        shown = new_observations(), new_masks()
        finals = (new_final_observations(), new_final_masks()) if with_finals else shown
        return StepArrays(*shown, np.empty(count), np.empty(count, np.int64), np.empty((4, count), np.bool_), *finals)

    return make if fresh else cache(make)


def batch_info(masks: Array, won: Array, scores: Array, illegal: Array, present: Array | bool) -> dict[str, Any]:
    """Infos in Gymnasium's vector form, where `_key` says which rows have `key`."""
    has = np.empty((4, len(masks)), np.bool_)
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
