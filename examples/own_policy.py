"""A policy written for one game's `view()`, and the few lines that make it a policy for `bench`.

From this folder: solitaire-gym bench --env Stormy-v0 --agent own_policy:policy --deals 0:200
"""

from typing import Any

import numpy as np

from solitaire_core import sample_states

ENV_ID, DISCARD = "stormy_env:Stormy-v0", 4


def choose(view: dict[str, Any], legal: list[int]) -> int:
    """Give each card to whoever knows least, and always trade."""
    takers = [action for action in legal if action < DISCARD]
    if not takers:
        return legal[0]
    return min(takers, key=lambda who: view["characters"][who]["major"] + view["characters"][who]["minor"])


def policy(observations: Any, masks: Any) -> list[int]:
    games = sample_states(ENV_ID, observations)
    return [choose(games.view(row), np.flatnonzero(mask).tolist()) for row, mask in enumerate(masks)]


if __name__ == "__main__":
    import gymnasium

    env = gymnasium.make(ENV_ID)
    observation, info = env.reset(seed=0)
    over = False
    while not over:
        observation, _, over, _, info = env.step(policy(observation[None], info["action_mask"][None])[0])
    print("Deal 0 ends with a score of", info["score"])
