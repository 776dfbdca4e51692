"""A policy written for one game's `view()`, and the line that makes it a policy for a batch.

solitaire-gym bench --env Stormy-v0 --agent examples/own_policy.py:policy --deals 0:200
"""

from typing import Any

import numpy as np

from solitaire_core import LoadedGame
from solitaire_experiments import evaluate

DISCARD = 4


def choose(view: dict[str, Any], legal: list[int]) -> int:
    """Give each card to whoever knows least, and always trade."""
    takers = [action for action in legal if action < DISCARD]
    if not takers:
        return legal[0]
    return min(takers, key=lambda who: view["characters"][who]["major"] + view["characters"][who]["minor"])


def policy(observations: Any, masks: Any, game: LoadedGame) -> list[int]:
    views = game.views(observations)
    return [choose(view, np.flatnonzero(mask).tolist()) for view, mask in zip(views, masks, strict=True)]


if __name__ == "__main__":
    print(evaluate(policy, "Stormy-v0", deals=range(200)))
