"""A policy with a memory, on the observation that shows only the table. `evaluate` gives what its own loop gives."""

from typing import Any

import gymnasium
import numpy as np

from solitaire_core import LoadedGame, load_game
from solitaire_experiments import evaluate

ENV_ID, DEALS, UNITS = "stormy_env:Stormy-v0", range(200), 16


class Recurrent:
    """An untrained Elman network. It sums row by row, since a matrix product's rounding varies with the batch."""

    def __init__(self, game: LoadedGame) -> None:
        generator = np.random.default_rng(0)
        self.inner = generator.normal(0, 0.3, (UNITS, game.observation_space.shape[0] + UNITS))
        self.outer = generator.normal(0, 1, (len(game.action_names), UNITS))

    def initial_memory(self, count: int) -> Any:
        return np.zeros((count, UNITS))

    def act_with_memory(self, observations: Any, masks: Any, memory: Any) -> tuple[Any, Any]:
        memory = np.tanh((np.hstack([observations, memory])[:, None] * self.inner).sum(axis=2))
        return np.where(masks, (memory[:, None] * self.outer).sum(axis=2), -np.inf).argmax(axis=1), memory


def own_loop(policy: Recurrent, env: gymnasium.Env[Any, Any], deal: int) -> int:
    (observation, info), memory, over = env.reset(seed=deal), policy.initial_memory(1), False
    while not over:
        actions, memory = policy.act_with_memory(observation[None], info["action_mask"][None], memory)
        observation, _, over, _, info = env.step(actions[0])
    return int(info["score"])


if __name__ == "__main__":
    policy, env = Recurrent(load_game(ENV_ID, observation="table")), gymnasium.make(ENV_ID, observation="table")
    results = evaluate({"recurrent": policy}, ENV_ID, DEALS, observation="table")
    assert results["recurrent"].scores.tolist() == [own_loop(policy, env, deal) for deal in DEALS]
    print(results, "Its own loop gives the same score on every deal.", sep="\n")
