"""N-step Q-learning with no replay buffer, and with its settings in a dataclass. It needs the `train` extra.

solitaire-gym train --algo ./examples/q_learning.py:learn --env ScoundrelSmall-v0 --steps 1000000 --out runs/check
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from solitaire_agents import Task

# In the full games a beginner never wins, and needs a slope to climb.
DEFAULTS = {"Scoundrel-v0": {"config.reward": "shaped"}, "Stormy": {"config.reward": "shaped"}}


@dataclass(frozen=True)
class Config:
    n_step: int = 1
    reward: str = "win"
    learning_rate: float = 3e-3
    epsilon: float = 0.4
    width: int = 128
    num_envs: int = 256
    rollout_steps: int = 8
    batch_size: int = 256


class QNetwork(nn.Module):
    def __init__(self, inputs: int, width: int, actions: int) -> None:
        super().__init__()
        head = nn.Linear(width, actions)
        nn.init.zeros_(head.weight)
        nn.init.constant_(head.bias, 0.5)  # An action that is still untried looks worth a try.
        self.layers = nn.Sequential(
            nn.Linear(inputs, width),
            nn.LayerNorm(width),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.LayerNorm(width),
            nn.ReLU(),
            head,
        )

    def forward(self, observations: Tensor, masks: Tensor) -> Tensor:
        values: Tensor = self.layers(observations)
        return values


def n_step_targets(rewards: Tensor, not_done: Tensor, next_values: Tensor, n_step: int) -> Tensor:
    """By step and then by env. Near the rollout's end they look fewer steps ahead."""
    targets = rewards + not_done * next_values
    for _ in range(n_step - 1):
        targets = rewards + not_done * torch.cat([targets[1:], next_values[-1:]])
    return targets


def learn(task: Task, config: Config = Config()) -> QNetwork:
    torch.set_num_threads(1)
    envs = task.make_envs(config.num_envs, reward=config.reward, autoreset_mode="SameStep")
    first, infos = envs.reset(seed=task.seed)
    observations = torch.tensor(first)
    masks = torch.tensor(infos["action_mask"]).bool()
    network = QNetwork(observations.shape[1], config.width, masks.shape[1])
    optimizer = torch.optim.Adam(network.parameters())

    while task.steps + config.num_envs * config.rollout_steps <= task.budget:
        left = 1 - task.steps / task.budget
        optimizer.param_groups[0]["lr"] = config.learning_rate * left
        steps = []
        with torch.no_grad():
            values = network(observations, masks)
            for _ in range(config.rollout_steps):
                explores = torch.rand(config.num_envs, 1) < config.epsilon * left
                actions = torch.where(explores, torch.rand(masks.shape), values).where(masks, -torch.inf).argmax(1)
                following, rewards, terminated, truncated, infos = envs.step(actions.numpy())
                played = observations, masks, actions, torch.tensor(rewards).float()
                observations = torch.tensor(following)
                masks = torch.tensor(infos["action_mask"]).bool()
                values = network(observations, masks)
                not_done = torch.tensor(~(terminated | truncated))
                next_values = values.where(masks, -torch.inf).amax(1)
                steps.append((*played, not_done, next_values))
        seen, legal, taken, paid, not_done, next_values = map(torch.stack, zip(*steps, strict=True))
        targets = n_step_targets(paid, not_done, next_values, config.n_step).flatten()

        for rows in torch.randperm(len(targets)).chunk(max(1, len(targets) // config.batch_size)):
            values = network(seen.flatten(0, 1)[rows], legal.flatten(0, 1)[rows])
            loss = nn.functional.mse_loss(values.gather(1, taken.flatten()[rows, None])[:, 0], targets[rows])
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
        task.log({"loss": loss})
        task.report(network)
    return network
