"""RLlib's PPO with action masking, on a private Ray that stays on loopback and reports no usage."""

import os

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Despite its name, this keeps any node on loopback.

from typing import Any
from unittest import mock

import gymnasium
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from ray.tune import register_env

from solitaire_core.wrappers import mask_in_observation


def make_env(_config: Any) -> Any:
    return mask_in_observation(gymnasium.make("stormy_env:Stormy-v0", reward="shaped", on_illegal="raise"), "rllib")


def main() -> None:
    # Even with the dashboard and usage reports off, this server asks cloud metadata addresses where it is.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init("local", num_cpus=2, include_dashboard=False)
    register_env("stormy", make_env)
    algorithm = (
        PPOConfig()
        .environment("stormy", disable_env_checking=True)  # RLlib's check plays an action without the mask.
        .env_runners(num_env_runners=1, sample_timeout_s=None)  # On a busy machine, the default gives up too soon.
        .training(train_batch_size_per_learner=1024, num_epochs=2, gamma=1.0)
        .rl_module(rl_module_spec=RLModuleSpec(module_class=ActionMaskingTorchRLModule))
        .build_algo()
    )
    for iteration in range(2):
        returns = algorithm.train()["env_runners"]["episode_return_mean"]
        print(f"Iteration {iteration}: mean shaped return {returns:.2f}")
    algorithm.stop()
    ray.shutdown()


if __name__ == "__main__":
    main()
