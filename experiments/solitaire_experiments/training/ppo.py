"""MaskablePPO on the native VecEnv, as a learner for `train`."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.utils import FloatSchedule, set_random_seed

from solitaire_agents import Agent
from solitaire_agents.ppo_model import ABOUT_ENTRY, FORMAT, VERSION, PPOAgent, load_ppo, read_trained_rules
from solitaire_core.deals import derive
from solitaire_core.sb3 import SolitaireVecEnv
from solitaire_experiments.training.quick_policy import QuickPolicy
from solitaire_experiments.training.settings import Recipe
from solitaire_experiments.training.symmetry import TURNS, symmetric_mean, tie_to_symmetry
from stormy_env.env import STORMY

_DEAL_STREAM, _NETWORK_STREAM = 0xDEA1, 0x4E7
_PASSED_ON = (
    "n_steps",
    "batch_size",
    "n_epochs",
    "learning_rate",
    "gamma",
    "gae_lambda",
    "clip_range",
    "ent_coef",
)


def first_training_deal(seed: int, steps: int = 0) -> int:
    """Stable-Baselines3 would play deals `seed + i`, which other seeds and `dev` share. These lie far from both."""
    return int(derive(seed, _DEAL_STREAM, steps)[0]) | 1 << 62


class PPOTraining:
    suffix = ".zip"

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        torch.set_num_threads(1)  # With networks this small, a second thread costs more than it brings.
        torch.set_flush_denormal(True)
        self._recipe, settings = recipe, recipe.settings
        rules = recipe.rules
        self._symmetric = rules.game is STORMY and not any(width % TURNS for width in settings["net_arch"])
        self._env = SolitaireVecEnv(
            rules.qualified_id, settings["num_envs"], reward=settings["reward"], **rules.options
        )
        self._logger = Logger(str(folder), [TensorBoardOutputFormat(str(folder / "tensorboard"))])
        self._seed_networks(0)
        network = {"net_arch": settings["net_arch"], "activation_fn": torch.nn.ReLU}
        network["optimizer_kwargs"] = {"eps": 1e-5, "fused": True}
        passed_on = {name: settings[name] for name in _PASSED_ON}
        self._adopt(
            MaskablePPO(
                "MlpPolicy",
                self._env,
                policy_kwargs=network,
                stats_window_size=500,
                device="cpu",
                **passed_on,
            )
        )
        self._model.policy.value_net.weight.data *= 0.01  # Or its noise would drown the first rewards.

    def _seed_networks(self, steps: int) -> None:
        set_random_seed(int(derive(self._recipe.seed, _NETWORK_STREAM, steps)[0]) >> 32)

    def _adopt(self, model: MaskablePPO) -> None:
        self._model = model
        model.policy.__class__ = QuickPolicy  # Only the weights are saved, under the stock class's name.
        if self._symmetric:
            tie_to_symmetry(model.policy, untrained=not model.num_timesteps)
        model.set_logger(self._logger)
        self._env.seed(first_training_deal(self._recipe.seed, model.num_timesteps))

    @property
    def steps(self) -> int:
        return self._model.num_timesteps

    def restore(self, checkpoint: Path) -> dict[str, Any]:
        read_trained_rules(checkpoint)
        self._adopt(load_ppo(checkpoint, env=self._env))
        self._seed_networks(self.steps)
        with zipfile.ZipFile(checkpoint) as archive:
            notes: dict[str, Any] = json.loads(archive.read(ABOUT_ENTRY))
        return notes

    def learn_a_little(self) -> float:
        model, settings = self._model, self._recipe.settings
        model.lr_schedule = FloatSchedule(settings["learning_rate"] * (1 - self.steps / self._recipe.steps))
        assert isinstance(model.policy, QuickPolicy)
        last_round = model.rollout_buffer.observations
        centre = torch.from_numpy(last_round.reshape(-1, last_round.shape[-1])[::7].mean(axis=0))
        with model.policy.centred_on(symmetric_mean(centre) if self._symmetric else centre):
            model.learn(settings["num_envs"] * settings["n_steps"], reset_num_timesteps=False)
        return float(np.mean(model.ep_success_buffer or [0]))

    def agent(self) -> Agent:
        return PPOAgent(self._recipe.rules, 0, self._model.policy, "The model", None)

    def pack(self, notes: dict[str, Any], for_resuming: bool) -> bytes:
        rules, buffer = self._recipe.rules, io.BytesIO()
        self._model.save(buffer, exclude=["_last_obs", "_last_episode_starts"])
        about = {
            "format": FORMAT,
            "version": VERSION,
            "env": rules.qualified_id,
            "options": rules.options,
            **notes,
        }
        with zipfile.ZipFile(buffer, "a") as archive:
            archive.writestr(ABOUT_ENTRY, json.dumps(about, indent=2))
        return buffer.getvalue()

    def close(self) -> None:
        self._logger.close()
        self._env.close()
