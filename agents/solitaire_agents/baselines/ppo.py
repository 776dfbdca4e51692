"""sb3-contrib's MaskablePPO, with settings that suit a CPU.

One file to fork. The callback reports, logs, checkpoints and stops at the budget.

    solitaire-gym benchmark ./ppo.py:learn --track model-free-1M --out runs/my-entry
"""

from typing import Annotated, Any, Literal

import torch
from pytorch_optimizer import SOAP
from sb3_contrib import MaskablePPO

from solitaire_agents import Range, Task
from solitaire_core import InputError

DEFAULTS = {"Stormy": {"gae_lambda": 0.8, "net_arch": (192, 96)}}
MAX_ROLLOUT = 2**22
ACTIVATIONS = {"silu": torch.nn.SiLU, "relu": torch.nn.ReLU}
OPTIMIZERS: dict[str, dict[str, Any]] = {
    "soap": {"optimizer_class": SOAP, "optimizer_kwargs": {"betas": (0.9, 0.99), "precondition_frequency": 50}},
    "adam": {},  # the library's own
}


def learn(
    task: Task,
    num_envs: Annotated[int, Range(1, 65_536)] = 512,
    n_steps: Annotated[int, Range(2, 65_536)] = 32,
    batch_size: Annotated[int, Range(2, 2**20)] = 1024,
    n_epochs: Annotated[int, Range(1, 100)] = 2,
    learning_rate: Annotated[float, Range(0, 1)] = 3e-3,
    gamma: Annotated[float, Range(0, 1)] = 1.0,
    gae_lambda: Annotated[float, Range(0, 1)] = 0.7,
    clip_range: Annotated[float, Range(0, 1)] = 0.2,
    ent_coef: Annotated[float, Range(0, 1)] = 0.01,
    vf_coef: Annotated[float, Range(0, 1000)] = 2.0,
    max_grad_norm: Annotated[float, Range(0, 1000)] = 10.0,
    net_arch: Annotated[tuple[int, ...], Range(1, 4096)] = (128, 64),
    activation: Literal["silu", "relu"] = "silu",
    optimizer: Literal["soap", "adam"] = "soap",
    reward: str = "shaped",
) -> MaskablePPO:
    """Masked PPO from Stable-Baselines3.

    Args:
        task: The run's task.
        num_envs: Games played at once.
        n_steps: The rollout length per env.
        batch_size: Moves in a minibatch.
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
        reward: The env's reward.
    """
    if not batch_size <= num_envs * n_steps <= MAX_ROLLOUT:
        raise InputError(f"num_envs times n_steps must be from batch_size ({batch_size:,}) to {MAX_ROLLOUT:,}.")
    torch.set_num_threads(1)  # With a network this small, a second thread costs more than it brings.
    model = MaskablePPO(
        "MlpPolicy",
        task.make_sb3_envs(num_envs, reward=reward),
        learning_rate=lambda progress_remaining: learning_rate * max(0, progress_remaining),
        n_steps=n_steps,
        batch_size=batch_size,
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
    return model.learn(task.budget, callback=task.sb3_callback())
