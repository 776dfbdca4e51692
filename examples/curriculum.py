"""A curriculum on start_health. Rewarded for wins alone, PPO would see none at 20 health, so it begins with 100."""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO

from solitaire_core.sb3 import SolitaireVecEnv
from solitaire_experiments import evaluate

ENV_ID, GAMES, STAGES, STEPS_A_STAGE = "scoundrel_env:Scoundrel-v0", 512, 24, 49_152


def main() -> None:
    torch.set_num_threads(1)
    health, generator = 100, np.random.default_rng(0)
    envs = SolitaireVecEnv(ENV_ID, GAMES, start_health=health)
    settings: dict[str, Any] = {"n_steps": 32, "batch_size": 1024, "n_epochs": 2, "gamma": 1.0, "gae_lambda": 0.8}
    model = MaskablePPO("MlpPolicy", envs, 3e-3, stats_window_size=1000, seed=0, device="cpu", **settings)
    for _ in range(STAGES):
        model.learn(STEPS_A_STAGE, reset_num_timesteps=False)
        win_rate = np.mean(model.ep_success_buffer or [0])
        print(f"{model.num_timesteps:9,} steps: from about {health} health it wins {win_rate:.0%}")
        if win_rate > 0.3:
            health = max(20, round(0.85 * health))
        # Each game gets a value of its own, which holds from its next deal.
        envs.set_attr("start_health", generator.integers(max(20, health - 5), health + 1, GAMES))

    def policy(observations: Any, masks: Any) -> Any:
        return model.predict(observations, action_masks=masks, deterministic=True)[0]

    print(evaluate({"curriculum": policy, "random": "random"}, ENV_ID, deals="1000000:1002000"))


if __name__ == "__main__":
    main()
