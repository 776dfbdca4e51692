"""The arrays that one step of a batch fills."""

from typing import Any

import numpy as np

from solitaire_core.game import Game
from solitaire_core.jit import Array
from solitaire_core.table import records

INFO_KEYS = ("action_mask", "is_success", "score", "illegal_action")
_CACHE_LINE = 64


def aligned_empty(rows: int, width: int, dtype: Any) -> Array:
    """Like `np.empty`, starting on a cache line, so that no vector written to it straddles two."""
    size = rows * width * np.dtype(dtype).itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return np.ndarray((rows, width), dtype, memory, -memory.ctypes.data % _CACHE_LINE)


class StepBuffers:
    __slots__ = (
        "arguments",
        "final_masks",
        "final_observations",
        "flags",
        "masks",
        "observations",
        "rewards",
        "scores",
    )

    def __init__(self, game: Game, count: int, with_finals: bool) -> None:
        size, actions = game.layout.size, game.num_actions
        self.observations = (
            aligned_empty(count, size, np.float32) if count >= 1024 else np.empty((count, size), np.float32)
        )
        self.masks = np.empty((count, actions), np.int8)
        self.rewards = np.empty(count)
        self.scores = np.empty(count, np.int64)
        self.flags = np.empty((4, count), np.bool_)  # terminated, truncated, won, illegal
        shown = finals = records(self.observations, game.layout.dtype), records(self.masks, game.mask_dtype)
        if with_finals:
            self.final_observations = np.empty((count, size), np.float32)
            self.final_masks = np.zeros((count, actions), np.int8)
            finals = (
                records(self.final_observations, game.layout.dtype),
                records(self.final_masks, game.mask_dtype),
            )
        self.arguments = (*shown, self.rewards, self.scores, self.flags, *finals)


def batch_info(
    masks: Array, won: Array, scores: Array, illegal: Array, present: Array | bool
) -> dict[str, Any]:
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
