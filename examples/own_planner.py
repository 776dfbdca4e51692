"""A planner of your own: try each legal action on many fresh deals of the unseen cards, and play on by rote.

solitaire-gym bench --env Scoundrel-v0 --agent examples/own_planner.py:plan --deals 0:100
"""

from typing import Any

import numpy as np

from solitaire_agents import make_agent
from solitaire_core import sample_states

ENV_ID, SAMPLES = "scoundrel_env:Scoundrel-v0", 16
rote = make_agent("heuristic", ENV_ID)


def plan(observations: Any, masks: Any) -> Any:
    rows, actions = np.nonzero(masks)
    # The same key deals the same cards, so every action meets the same futures.
    keys = np.tile(np.arange(SAMPLES), len(rows))
    games = sample_states(ENV_ID, observations[rows].repeat(SAMPLES, axis=0), keys=keys)
    games.step(actions.repeat(SAMPLES))
    while not games.over.all():
        games.step(rote.act(*games.observe()))
    outlook = np.full(masks.shape, -np.inf)
    outlook[rows, actions] = games.scores.reshape(-1, SAMPLES).mean(axis=1)
    return outlook.argmax(axis=1)


if __name__ == "__main__":
    import gymnasium

    env = gymnasium.make(ENV_ID)
    observation, info = env.reset(seed=0)
    over = False
    while not over:
        observation, _, over, _, info = env.step(plan(observation[None], info["action_mask"][None])[0])
    print("Deal 0 ends with a score of", info["score"])
