"""MaskablePPO on the native VecEnv, as a learner for `train`."""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.utils import FloatSchedule, set_random_seed

from solitaire_agents.agent import Agent
from solitaire_agents.learner import Recipe
from solitaire_agents.loading.description import Description
from solitaire_agents.planning.symmetry import Symmetry, orbits
from solitaire_agents.ppo.agent import ABOUT_ENTRY, FORMAT, VERSION, PPOAgent, load_ppo, read_trained_variant
from solitaire_agents.ppo.quick_policy import QuickPolicy
from solitaire_agents.ppo.settings import PPOSettings
from solitaire_agents.task import Task
from solitaire_core.deals import derive
from solitaire_core.jit import Array

_NETWORK_STREAM = 0x4E7
_PASSED_ON = ("n_steps", "batch_size", "n_epochs", "learning_rate", "gamma", "gae_lambda", "clip_range", "ent_coef")


@contextmanager
def _quick_arithmetic() -> Iterator[None]:
    """Both settings belong to the whole process, so they are put back."""
    threads = torch.get_num_threads()
    was_flushing = torch.tensor(1e-39).mul(1.5).item() == 0
    torch.set_num_threads(1)  # With networks this small, a second thread costs more than it brings.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(was_flushing)


def _orbit_mean(places: Array, values: torch.Tensor) -> torch.Tensor:
    return values.take(torch.from_numpy(places).long()).mean(0).view_as(values)


def _share_weights(policy: Any, symmetry: Symmetry, untrained: bool) -> None:
    """Each share of a hidden layer sees what the one before sees, a turn on.

    The network stays a plain MLP: only its first weights and its gradients are made symmetric.
    """
    actor = policy.mlp_extractor.policy_net, policy.action_net, symmetry.actions
    critic = policy.mlp_extractor.value_net, policy.value_net, np.zeros(1, np.int64)
    for hidden, head, head_turn in (actor, critic):
        inputs = symmetry.observation
        for layer in (*hidden[::2], head):
            width = layer.out_features
            outputs = head_turn if layer is head else np.roll(np.arange(width), width // symmetry.order)
            for parameter, columns in ((layer.weight, inputs), (layer.bias, None)):
                mean = partial(_orbit_mean, orbits(symmetry.order, outputs, columns))
                if untrained:  # A mean has less spread than its parts.
                    parameter.data.copy_(symmetry.order**0.5 * mean(parameter.data))
                parameter.register_hook(mean)
            inputs = outputs


class PPOLearner:
    def __init__(self, recipe: Recipe, task: Task, folder: Path, threads: int) -> None:
        assert isinstance(recipe.settings, PPOSettings)
        self._recipe = recipe
        settings = recipe.settings
        self._settings = settings
        self._task = task
        symmetry = task.symmetry
        fits = symmetry and not any(width % symmetry.order for width in settings.net_arch)
        self._symmetry = symmetry if fits else None
        self._env = task.make_sb3_envs(settings.num_envs, reward=settings.reward)
        self._logger = Logger(None, [])
        self._logs = folder / "tensorboard"
        self._seed_networks(0)
        network = {"net_arch": settings.net_arch, "activation_fn": torch.nn.ReLU}
        network["optimizer_kwargs"] = {"eps": 1e-5, "fused": True}
        passed_on = {name: getattr(settings, name) for name in _PASSED_ON}
        model = MaskablePPO(
            "MlpPolicy", self._env, policy_kwargs=network, stats_window_size=500, device="cpu", **passed_on
        )
        self._adopt(model)
        self._model.policy.value_net.weight.data *= 0.01  # Or its noise would drown the first rewards.

    def _seed_networks(self, steps: int) -> None:
        set_random_seed(int(derive(self._recipe.seed, _NETWORK_STREAM, steps)[0]) >> 32)

    def _adopt(self, model: MaskablePPO) -> None:
        self._model = model
        model.policy.__class__ = QuickPolicy  # Only the weights are saved, under the stock class's name.
        if self._symmetry:
            _share_weights(model.policy, self._symmetry, untrained=not model.num_timesteps)
        model.set_logger(self._logger)
        self._env.seed(model.num_timesteps)

    def restore(self, checkpoint: Path) -> dict[str, Any]:
        read_trained_variant(checkpoint)
        self._adopt(load_ppo(checkpoint, env=self._env))
        self._task.count_moves(min(self._model.num_timesteps, self._task.budget))
        self._seed_networks(self._task.steps)
        with zipfile.ZipFile(checkpoint) as archive:
            notes: dict[str, Any] = json.loads(archive.read(ABOUT_ENTRY))
        return notes

    def learn_a_little(self) -> float:
        model = self._model
        settings = self._settings
        if not self._logger.output_formats:  # Only now, so that a run which is refused leaves no folder.
            self._logger.output_formats.append(TensorBoardOutputFormat(str(self._logs)))
        model.lr_schedule = FloatSchedule(settings.learning_rate * (1 - self._task.steps / self._recipe.steps))
        assert isinstance(model.policy, QuickPolicy)
        last_round = model.rollout_buffer.observations
        centre = torch.from_numpy(last_round.reshape(-1, last_round.shape[-1])[::7].mean(axis=0))
        if self._symmetry:
            centre = _orbit_mean(orbits(self._symmetry.order, self._symmetry.observation), centre)
        with _quick_arithmetic(), model.policy.centred_on(centre):
            model.learn(settings.num_envs * settings.n_steps, reset_num_timesteps=False)
        return float(np.mean(model.ep_success_buffer or [0]))

    def agent(self) -> Agent:
        return PPOAgent(self._recipe.variant, 0, Description("ppo", "The model"), self._model.policy)

    def pack(self, notes: dict[str, Any], for_resuming: bool) -> bytes:
        variant = self._recipe.variant
        buffer = io.BytesIO()
        self._model.save(buffer, exclude=["_last_obs", "_last_episode_starts"])
        about = {"format": FORMAT, "version": VERSION, **variant.stored(), "env": variant.qualified_id, **notes}
        with zipfile.ZipFile(buffer, "a") as archive:
            archive.writestr(ABOUT_ENTRY, json.dumps(about, indent=2))
        return buffer.getvalue()

    def close(self) -> None:
        self._logger.close()
        self._env.close()
