"""sb3-contrib's MaskablePPO, on the default observation, with the SOAP optimizer.

One file to fork. The callback reports, logs, checkpoints and stops at the budget.

    solitaire-gym benchmark ./ppo.py:learn --track model-free-1M --out runs/my-entry
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pytorch_optimizer import SOAP
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer, MaskableRolloutBufferSamples

from solitaire_agents import Range, Task
from solitaire_agents.kit import Symmetry
from solitaire_core import InputError

DEFAULTS = {"Stormy": {"gae_lambda": 0.3, "n_epochs": 5, "learning_rate": 3e-3, "ent_coef": 0.005}}
MAX_ROLLOUT = 2**22
ACTIVATIONS = {"silu": torch.nn.SiLU, "relu": torch.nn.ReLU}
OPTIMIZERS: dict[str, dict[str, Any]] = {
    "soap": {"optimizer_class": SOAP, "optimizer_kwargs": {"betas": (0.9, 0.99), "precondition_frequency": 50}},
    "adam": {},  # the library's own
}


class AugmentingBuffer(MaskableRolloutBuffer):
    """Data augmentation: each time that a move is learned from, it is seen under a random rotation of the symmetry."""

    def __init__(self, model: MaskablePPO, symmetry: Symmetry) -> None:
        spaces = model.observation_space, model.action_space
        super().__init__(model.n_steps, *spaces, model.device, model.gae_lambda, model.gamma, model.n_envs)
        self._new_columns = self._rotations(symmetry.observation, symmetry.order)
        self._new_actions = self._rotations(symmetry.actions, symmetry.order)

    def _rotations(self, permutation: np.ndarray, order: int) -> torch.Tensor:
        """By rotation, each element's new index."""
        places = [np.arange(len(permutation))]
        for _ in range(order - 1):
            places.append(permutation[places[-1]])
        return self.to_torch(np.array(places, np.int64))

    def get(self, batch_size: int | None = None) -> Iterator[MaskableRolloutBufferSamples]:  # type: ignore[override]
        for batch in super().get(batch_size):
            rotations = torch.randint(len(self._new_actions), batch.returns.shape, device=self.device)
            new_actions = self._new_actions[rotations]
            yield batch._replace(
                observations=batch.observations.scatter(1, self._new_columns[rotations], batch.observations),
                action_masks=batch.action_masks.scatter(1, new_actions, batch.action_masks),
                actions=new_actions.gather(1, batch.actions.long()),
            )


def learn(
    task: Task,
    num_envs: Annotated[int, Range(1, 65_536)] = 512,
    n_steps: Annotated[int, Range(2, 65_536)] = 16,
    batch_size: Annotated[int, Range(2, 2**20)] = 1024,
    n_epochs: Annotated[int, Range(1, 100)] = 2,
    learning_rate: Annotated[float, Range(0, 1)] = 5e-3,
    gamma: Annotated[float, Range(0, 1)] = 1.0,
    gae_lambda: Annotated[float, Range(0, 1)] = 0.6,
    clip_range: Annotated[float, Range(0, 1)] = 0.2,
    ent_coef: Annotated[float, Range(0, 1)] = 0.01,
    vf_coef: Annotated[float, Range(0, 1000)] = 2.0,
    max_grad_norm: Annotated[float, Range(0, 1000)] = 10.0,
    net_arch: Annotated[tuple[int, ...], Range(1, 4096)] = (128, 64),
    activation: Literal["silu", "relu"] = "silu",
    optimizer: Literal["soap", "adam"] = "soap",
    augment: bool = True,
    reward: str = "shaped",
) -> MaskablePPO:
    """Masked PPO from Stable-Baselines3.

    Args:
        task: The run's task.
        num_envs: Games played at once.
        n_steps: The rollout length per env.
        batch_size: Moves in a minibatch, if a rollout has so many.
        n_epochs: Passes over each rollout.
        learning_rate: It falls linearly to zero.
        gamma: The discount.
        gae_lambda: GAE's lambda.
        clip_range: How far a probability ratio may move from 1.
        ent_coef: The weight of the entropy bonus.
        vf_coef: The weight of the value loss.
        max_grad_norm: A longer gradient is scaled down to this.
        net_arch: The widths of the hidden layers.
        activation: Their units.
        optimizer: SOAP (Vyas and others, arXiv 2409.11321), or Adam as the library sets it up.
        augment: Learn each move under the game's symmetry, if it has one.
        reward: The env's reward.
    """
    if num_envs * n_steps > MAX_ROLLOUT:
        raise InputError(f"num_envs times n_steps must be at most {MAX_ROLLOUT:,}.")
    torch.set_num_threads(1)  # With a network this small, a second thread costs more than it brings.
    model = MaskablePPO(
        "MlpPolicy",
        task.make_sb3_envs(num_envs, reward=reward),
        learning_rate=lambda progress_remaining: learning_rate * max(0, progress_remaining),
        n_steps=n_steps,
        batch_size=min(batch_size, num_envs * n_steps),
        n_epochs=n_epochs,
        gamma=gamma,
        gae_lambda=gae_lambda,
        clip_range=clip_range,
        ent_coef=ent_coef,
        vf_coef=vf_coef,
        max_grad_norm=max_grad_norm,
        policy_kwargs={"net_arch": list(net_arch), "activation_fn": ACTIVATIONS[activation], **OPTIMIZERS[optimizer]},
        seed=task.seed % 2**32,
        device=task.device,
    )
    if augment and task.symmetry:
        model.rollout_buffer = AugmentingBuffer(model, task.symmetry)
    return model.learn(task.budget, callback=task.sb3_callback())
