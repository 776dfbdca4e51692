"""The leaderboard's weakest player. A learner that does no better has learned nothing."""

from typing import Any


def first_legal(observations: Any, masks: Any) -> Any:
    return masks.argmax(axis=1)
