"""PPO (Schulman and others, arXiv 1707.06347) with invalid-action masking.

One file to fork. It learns from observations, masks and rewards, and from the task's symmetry.

    solitaire-gym benchmark ./torch_ppo.py:learn --track model-free-1M --out runs/my-entry

It departs from the paper in these ways:

- The actor and the critic share a trunk of SiLU units, which won a point or two more than ReLUs.
- The network shares its weights across the game's symmetry, if it has one.
- The entropy bonus falls linearly to zero, as the learning rate does.
- The optimizer is SOAP by default, there is no discount, the observations are centred, and the reward moves from the
  shaped one towards the win.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from solitaire_agents import Task
from solitaire_agents.baselines.common import (
    ILLEGAL,
    EquivariantMlp,
    TensorEnvs,
    Trainer,
    flatten_steps,
    minibatches,
    sample,
    stack,
)
from solitaire_agents.kit import Symmetry

DEFAULTS = {"Stormy": {"gae_lambda": 0.3, "final_shaping": 1.0}}


class ActorCritic(EquivariantMlp):
    def __init__(
        self, first_observations: Tensor, num_actions: int, widths: tuple[int, ...], symmetry: Symmetry | None
    ) -> None:
        super().__init__(first_observations, num_actions, widths, symmetry)
        nn.init.normal_(self.head.share.weight, std=0.001)
        nn.init.zeros_(self.head.share.bias)

    def evaluate(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's log-probability, and the value."""
        outputs = self.outputs(observations)
        return (outputs[:, 1:] + ~masks * ILLEGAL).log_softmax(1), outputs[:, 0]

    def forward(self, observations: Tensor, masks: Tensor) -> Tensor:
        return self.evaluate(observations, masks)[0]


class Transition(NamedTuple):
    """One step of every env."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probabilities: Tensor
    values: Tensor
    rewards: Tensor
    not_done: Tensor


class Rollout(NamedTuple):
    """What the losses need to know of each move."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probabilities: Tensor
    advantages: Tensor
    returns: Tensor


def generalized_advantages(rewards: Tensor, not_done: Tensor, values: Tensor, gae_lambda: float) -> Tensor:
    """By step and then by env. `values` has one step more than the others."""
    advantages = rewards + not_done * values[1:] - values[:-1]
    for step in reversed(range(len(advantages) - 1)):
        advantages[step] += gae_lambda * not_done[step] * advantages[step + 1]
    return advantages


def with_advantages(played: Transition, next_values: Tensor, gae_lambda: float) -> Rollout:
    """By step and then by env. `next_values` are those of the positions after the last step."""
    values = torch.cat([played.values, next_values[None]])
    advantages = generalized_advantages(played.rewards, played.not_done, values, gae_lambda)
    return Rollout(
        observations=played.observations,
        masks=played.masks,
        actions=played.actions,
        log_probabilities=played.log_probabilities,
        advantages=(advantages - advantages.mean()) / (advantages.std() + 1e-8),
        returns=played.values + advantages,
    )


def play_step(envs: TensorEnvs, log_probabilities: Tensor, values: Tensor) -> Transition:
    """Sample a move in each env from the policy, and play it."""
    observations = envs.observations
    masks = envs.masks
    actions = sample(log_probabilities)
    rewards, not_done = envs.step(actions)
    return Transition(
        observations=observations,
        masks=masks,
        actions=actions,
        log_probabilities=log_probabilities.gather(1, actions[:, None])[:, 0],
        values=values,
        rewards=rewards,
        not_done=not_done,
    )


@torch.no_grad()
def collect(envs: TensorEnvs, network: ActorCritic, rollout_steps: int, gae_lambda: float) -> Rollout:
    steps = []
    for _ in range(rollout_steps):
        log_probabilities, values = network.evaluate(envs.observations, envs.masks)
        steps.append(play_step(envs, log_probabilities, values))
    _, next_values = network.evaluate(envs.observations, envs.masks)
    return flatten_steps(with_advantages(stack(steps), next_values, gae_lambda))


def ppo_losses(log_probabilities: Tensor, values: Tensor, batch: Rollout, clip_range: float) -> dict[str, Tensor]:
    log_ratios = log_probabilities.gather(-1, batch.actions[..., None])[..., 0] - batch.log_probabilities
    ratios = log_ratios.exp()
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    return {
        "policy_loss": -torch.minimum(ratios * batch.advantages, clipped * batch.advantages).mean(),
        "value_loss": nn.functional.mse_loss(values, batch.returns),
        "entropy": -(log_probabilities.softmax(-1) * log_probabilities).sum(-1).mean(),
        "approx_kl": (ratios - 1 - log_ratios).mean(),
    }


def learn(
    task: Task,
    num_envs: int = 256,
    rollout_steps: int = 18,
    batch_size: int = 768,
    epochs: int = 2,
    widths: tuple[int, ...] = (192, 128, 64),
    optimizer: str = "soap",
    learning_rate: float = 6e-3,
    weight_decay: float = 0.1,
    gae_lambda: float = 0.6,
    clip_range: float = 0.2,
    value_weight: float = 10.0,
    entropy_weight: float = 0.03,
    shaping_half_life: int = 400_000,
    final_shaping: float = 0.1,
) -> ActorCritic:
    """Masked PPO.

    Args:
        task: The run's task.
        num_envs: Games played at once.
        rollout_steps: The rollout length per env.
        batch_size: Moves in a minibatch.
        epochs: Passes over each rollout.
        widths: Of the hidden layers.
        optimizer: `soap` or `adam`.
        learning_rate: It warms up, and then falls linearly to zero.
        weight_decay: Decoupled, as in AdamW.
        gae_lambda: GAE's lambda.
        clip_range: How far a probability ratio may move from 1.
        value_weight: The weight of the value loss.
        entropy_weight: The weight of the entropy bonus at the start.
        shaping_half_life: In moves, of the shaped reward's share.
        final_shaping: The share that the shaped reward keeps. The rest is paid for a win.
    """
    torch.manual_seed(task.seed)
    torch.set_num_threads(1)
    envs = TensorEnvs(task, num_envs, shaping_half_life, final_shaping)
    network = ActorCritic(envs.observations, envs.masks.shape[1], widths, task.symmetry)
    trainer = Trainer(task, network, optimizer, learning_rate, weight_decay)

    while task.steps + num_envs * rollout_steps <= task.budget:
        rollout = collect(envs, network, rollout_steps, gae_lambda)
        entropy_now = entropy_weight * (1 - task.steps / task.budget)
        for _ in range(epochs):
            for batch in minibatches(rollout, batch_size):
                losses = ppo_losses(*network.evaluate(batch.observations, batch.masks), batch, clip_range)
                trainer.update(
                    losses["policy_loss"] + value_weight * losses["value_loss"] - entropy_now * losses["entropy"]
                )
        task.log(losses)
        task.report(network)
        task.checkpoint(trainer.state())
    return network
