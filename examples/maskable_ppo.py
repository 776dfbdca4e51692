"""MaskablePPO on a plain env, in worker processes, and on the native batch, which is by far the fastest."""

from functools import partial

import gymnasium
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from solitaire_core.sb3 import SolitaireVecEnv

ENV_ID = "scoundrel_env:Scoundrel-v0"


def main() -> None:
    # With on_illegal="raise", a mask that failed to reach the learner would stop this script.
    make_env = partial(gymnasium.make, ENV_ID, reward="shaped", on_illegal="raise")
    for env in (
        make_env(),
        make_vec_env(make_env, n_envs=2, vec_env_cls=SubprocVecEnv),
        SolitaireVecEnv(ENV_ID, 16, reward="shaped", on_illegal="raise"),
    ):
        model = MaskablePPO("MlpPolicy", env, n_steps=128, batch_size=128, n_epochs=2, device="cpu").learn(2048)
        mean_score, _ = evaluate_policy(model, SolitaireVecEnv(ENV_ID, 50, reward="score"), n_eval_episodes=200)
        print(f"{type(env).__name__}: mean score {mean_score:.0f} after {model.num_timesteps} steps")
        env.close()


if __name__ == "__main__":
    main()
