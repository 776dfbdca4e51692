"""The arrays that one step of a batch fills."""

import math
import weakref
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.compiler.instructions import CACHE_LINE
from solitaire_core.game import Game
from solitaire_core.types import Array, Info

_WORTH_RECYCLING_BYTES = 2**19
_BLOCKS_KEPT = 3
_SCORE = np.dtype(np.int64)
_FLAG = np.dtype(bool)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, so that no vector written to them straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory: Array = np.zeros(size + CACHE_LINE, np.uint8)
    aligned: Array = memory[-memory.ctypes.data % CACHE_LINE :][:size].view(dtype).reshape(shape)
    return aligned


class Recycler:
    """Makes new arrays of one shape, taking back the memory of those that nothing refers to any more.

    `malloc` would do the same, but it hands big blocks back to the system, which then has to clear them.
    """

    def __init__(self, shape: tuple[int, int], dtype: Any) -> None:
        self._shape = shape
        self._dtype = np.dtype(dtype)
        self._size = shape[0] * shape[1] * self._dtype.itemsize
        self._blocks: list[tuple[memoryview, weakref.ref[Array]]] = []

    def take(self) -> Array:
        blocks = self._blocks
        for place in range(len(blocks) - 1, -1, -1):
            if blocks[place][1]() is None:
                memory = blocks.pop(place)[0]
                break
        else:
            memory = aligned_zeros((self._size,), np.uint8).data
            del blocks[: 1 - _BLOCKS_KEPT]
        # Every view, slice or tensor of the result keeps `owner` alive.
        owner = np.frombuffer(memory, self._dtype)
        blocks.append((memory, weakref.ref(owner)))
        return owner.reshape(self._shape)


class StepOutputs(NamedTuple):
    observations: Array
    masks: Array
    final_observations: Array
    final_masks: Array
    rewards: Array
    scores: Array
    terminated: Array
    truncated: Array
    won: Array
    illegal: Array


def outputs_maker(game: Game, count: int, with_finals: bool, fresh: bool) -> Callable[[], StepOutputs]:
    shapes = ((count, game.layout.size), np.float32), ((count, game.num_actions), np.int8)
    new_observations, new_masks, new_final_observations, new_final_masks = (_maker(*each) for each in shapes * 2)

    def make() -> StepOutputs:
        seen = new_observations(), new_masks()
        finals = (new_final_observations(), new_final_masks()) if with_finals else seen
        flags = np.empty((4, count), _FLAG)
        rewards = np.empty(count)
        scores = np.empty(count, _SCORE)
        return StepOutputs(*seen, *finals, rewards, scores, flags[0], flags[1], flags[2], flags[3])

    return make if fresh else cache(make)


def _maker(shape: tuple[int, int], scalar: Any) -> Callable[[], Array]:
    dtype = np.dtype(scalar)
    is_small = shape[0] * shape[1] * dtype.itemsize < _WORTH_RECYCLING_BYTES
    return partial(np.empty, shape, dtype) if is_small else Recycler(shape, dtype).take


def batch_info(masks: Array, won: Array, scores: Array, illegal: Array, present: Array | bool) -> Info:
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


def fresh_info(masks: Array, present: Array | bool) -> Info:
    """The infos of games that have just been dealt."""
    won, illegal = np.zeros((2, len(masks)), bool)
    return batch_info(masks, won, np.zeros(len(masks), np.int64), illegal, present)


def same_step_info(out: StepOutputs) -> Info:
    """The kernel reports on the move played. Where that ended a game, the report belongs in `final_info`."""
    ended = out.terminated | out.truncated
    info = fresh_info(out.masks, True)
    info["illegal_action"] = out.illegal & ~ended
    if ended.any():
        rows = np.flatnonzero(ended)
        final_observations = np.full(len(ended), None, object)
        final_observations[rows] = np.fromiter(out.final_observations[rows], object, len(rows))
        info["final_obs"] = final_observations
        info["_final_obs"] = ended
        info["final_info"] = batch_info(
            out.final_masks * ended[:, None], out.won, out.scores, out.illegal & ended, ended
        )
        info["_final_info"] = ended.copy()
    return info
