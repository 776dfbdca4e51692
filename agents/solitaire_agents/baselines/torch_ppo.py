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
    Centre,
    EquivariantLinear,
    TensorEnvs,
    Trainer,
    hidden_rotations,
    rotations_of,
    sample,
)
from solitaire_agents.kit import Symmetry


class ActorCritic(nn.Module):
    def __init__(
        self, first_observations: Tensor, num_actions: int, widths: tuple[int, ...], symmetry: Symmetry | None
    ) -> None:
        super().__init__()
        rotations, actions = rotations_of(symmetry, first_observations.shape[1], num_actions)
        self.order = order = len(rotations)
        self.trunk = nn.Sequential(Centre(first_observations[:, rotations].flatten(0, 1)))
        for width in widths:
            self.trunk.extend([EquivariantLinear(rotations, width), nn.SiLU()])
            rotations = hidden_rotations(width, order)
        # Each rotation has a share of the head: a value, and then the logits under that rotation's names.
        self.head = EquivariantLinear(rotations, order * (1 + num_actions))
        shares = torch.arange(order * (1 + num_actions)).view(order, -1)
        self.unrotate = nn.Buffer(shares.gather(1, nn.functional.pad(1 + actions, (1, 0))).flatten())
        nn.init.normal_(self.head.share.weight, std=0.001)
        nn.init.zeros_(self.head.share.bias)

    def evaluate(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's log-probability, and the value."""
        outputs = self.head(self.trunk(observations))
        if self.order > 1:
            outputs = outputs.index_select(1, self.unrotate).unflatten(1, (self.order, -1)).mean(1)
        return (outputs[:, 1:] + ~masks * ILLEGAL).log_softmax(1), outputs[:, 0]

    def forward(self, observations: Tensor, masks: Tensor) -> Tensor:
        return self.evaluate(observations, masks)[0]


class Rollout(NamedTuple):
    """Each has a row for every move played."""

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


@torch.no_grad()
def collect(envs: TensorEnvs, network: ActorCritic, rollout_steps: int, gae_lambda: float) -> Rollout:
    steps = []
    for _ in range(rollout_steps):
        inputs = envs.observations, envs.masks
        log_probabilities, values = network.evaluate(*inputs)
        actions = sample(log_probabilities)
        steps.append(
            (*inputs, actions, log_probabilities.gather(1, actions[:, None])[:, 0], values, *envs.step(actions))
        )
    *played, values, rewards, not_done = map(torch.stack, zip(*steps, strict=True))
    next_value = network.evaluate(envs.observations, envs.masks)[1]
    advantages = generalized_advantages(rewards, not_done, torch.cat([values, next_value[None]]), gae_lambda)
    normalized = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return Rollout._make(each.flatten(0, 1) for each in (*played, normalized, values + advantages))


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
        gae_lambda: GAE's lambda. In Stormy it is 0.3.
        clip_range: How far a probability ratio may move from 1.
        value_weight: The weight of the value loss.
        entropy_weight: The weight of the entropy bonus at the start.
        shaping_half_life: In moves, of the shaped reward's share.
        final_shaping: The share that the shaped reward keeps. The rest is paid for a win. In Stormy it is 1.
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
            for rows in torch.split(torch.randperm(len(rollout.returns), device=task.device), batch_size):
                batch = Rollout(*(each.index_select(0, rows) for each in rollout))
                losses = ppo_losses(*network.evaluate(batch.observations, batch.masks), batch, clip_range)
                trainer.update(
                    losses["policy_loss"] + value_weight * losses["value_loss"] - entropy_now * losses["entropy"]
                )
        task.log(losses)
        task.report(network)
        task.checkpoint(trainer.state())
    return network
