"""Recurrent masked PPO, for the `table` observation. Its memory is also given its previous action.

One file to fork. It learns from observations, masks and rewards alone.

    solitaire-gym benchmark ./gru_ppo.py:learn --track memory-10M --out runs/my-entry

It departs from PPO as `torch_ppo.py` does, and backpropagates through one rollout at a time. The default cell is no GRU
but a diagonal linear recurrence, like the LRU (Orvieto and others, arXiv 2303.06349), with real decays near one.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from solitaire_agents import Task
from solitaire_agents.baselines.common import ILLEGAL, Centre, TensorEnvs, Trainer, sample
from solitaire_agents.baselines.torch_ppo import Rollout, generalized_advantages, ppo_losses
from solitaire_core import InputError


class LinearCell(nn.Module):
    """A sum that fades. It starts as a count of the actions, and learns its decays and what each action writes.

    It takes in no observation. Where it did, the noise that built up in the sum cost 10 to 20 points.
    """

    def __init__(self, num_actions: int, width: int, size: int) -> None:
        super().__init__()
        self.count = nn.Buffer(torch.eye(num_actions, size))
        self.from_action = nn.Parameter(torch.zeros(num_actions, size))
        self.decay_logits = nn.Parameter(torch.full([size], 6.0))

    def write(self, encoded: Tensor, actions: Tensor) -> Tensor:
        return actions @ (self.count + 0.1 * self.from_action)  # The factor slows the learning of these weights.

    def forward(self, written: Tensor, state: Tensor) -> Tensor:
        return torch.addcmul(written, self.decay_logits.sigmoid(), state)


class GruCell(nn.GRUCell):
    def __init__(self, num_actions: int, width: int, size: int) -> None:
        super().__init__(width + num_actions, size)
        with torch.no_grad():  # Update gates near one keep a unit's content, from a few moves to a whole game.
            self.bias_hh[size : 2 * size] = torch.linspace(2, 6, size)

    def write(self, encoded: Tensor, actions: Tensor) -> Tensor:
        return torch.cat([encoded, actions], -1)


class CountCell(nn.Module):
    """A reference that learns no memory: the running count of each action."""

    def __init__(self, num_actions: int, width: int, size: int) -> None:
        super().__init__()
        self.padding = size - num_actions

    def write(self, encoded: Tensor, actions: Tensor) -> Tensor:
        return nn.functional.pad(actions, (0, self.padding))

    def forward(self, written: Tensor, state: Tensor) -> Tensor:
        return state + written


CELLS = {"linear": LinearCell, "gru": GruCell, "count": CountCell}


class RecurrentActorCritic(nn.Module):
    """The cell takes in each observation together with the action that was then played."""

    def __init__(
        self, first_observations: Tensor, num_actions: int, widths: tuple[int, ...], cell: str, memory_size: int
    ) -> None:
        super().__init__()
        self.memory_size = max(memory_size, num_actions)
        self.encoder = nn.Sequential(Centre(first_observations), nn.Linear(first_observations.shape[1], widths[0]))
        self.cell: Any = CELLS[cell](num_actions, widths[0], self.memory_size)
        self.from_memory = nn.Linear(self.memory_size, widths[0], bias=False)
        self.trunk = nn.Sequential(nn.ReLU())
        for inputs, outputs in pairwise(widths):
            self.trunk.extend([nn.Linear(inputs, outputs), nn.ReLU()])
        self.head = nn.Linear(widths[-1], 1 + num_actions)
        nn.init.normal_(self.head.weight, std=0.001)
        nn.init.zeros_(self.head.bias)

    def initial_memory(self, count: int) -> Tensor:
        return self.head.bias.new_zeros(count, self.memory_size)

    def evaluate(self, encoded: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's log-probability, and the value."""
        outputs = self.head(self.trunk(encoded + self.from_memory(memory)))
        return (outputs[..., 1:] + ~masks * ILLEGAL).log_softmax(-1), outputs[..., 0]

    def write(self, encoded: Tensor, actions: Tensor) -> Tensor:
        one_hot = actions[..., None] == torch.arange(self.head.out_features - 1, device=actions.device)
        written: Tensor = self.cell.write(encoded.relu(), one_hot.float())
        return written

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """In play the best action is taken, so that is the one to remember."""
        encoded = self.encoder(observations)
        log_probabilities = self.evaluate(encoded, masks, memory)[0]
        return log_probabilities, self.cell(self.write(encoded, log_probabilities.argmax(1)), memory)

    def unroll(self, batch: Rollout, not_done: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.encoder(batch.observations)
        memories = [memory]
        for written, keeps in zip(self.write(encoded[:-1], batch.actions[:-1]), not_done, strict=False):
            memories.append(self.cell(written, memories[-1]) * keeps[:, None])
        return self.evaluate(encoded, batch.masks, torch.stack(memories))


@torch.no_grad()
def collect(
    envs: TensorEnvs, network: RecurrentActorCritic, memory: Tensor, rollout_steps: int, gae_lambda: float
) -> tuple[Rollout, Tensor, Tensor]:
    """The rollout and its `not_done`, by step and then by env, and the memory after it."""
    steps = []
    for _ in range(rollout_steps):
        inputs = envs.observations, envs.masks
        encoded = network.encoder(envs.observations)
        log_probabilities, values = network.evaluate(encoded, envs.masks, memory)
        actions = sample(log_probabilities)
        rewards, not_done = envs.step(actions)
        memory = network.cell(network.write(encoded, actions), memory) * not_done[:, None]
        steps.append((*inputs, actions, log_probabilities.gather(1, actions[:, None])[:, 0], values, rewards, not_done))
    *played, values, rewards, not_done = map(torch.stack, zip(*steps, strict=True))
    next_value = network.evaluate(network.encoder(envs.observations), envs.masks, memory)[1]
    advantages = generalized_advantages(rewards, not_done, torch.cat([values, next_value[None]]), gae_lambda)
    normalized = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    return Rollout._make([*played, normalized, values + advantages]), not_done, memory


def learn(
    task: Task,
    num_envs: int = 384,
    rollout_steps: int = 24,
    envs_per_batch: int = 64,
    epochs: int = 1,
    widths: tuple[int, ...] = (128, 96, 64),
    cell: str = "linear",
    memory_size: int = 64,
    optimizer: str = "soap",
    learning_rate: float = 4e-3,
    weight_decay: float = 0.02,
    gae_lambda: float = 0.6,
    clip_range: float = 0.2,
    value_weight: float = 25.0,
    entropy_weight: float = 0.02,
    shaping_half_life: int = 1_500_000,
    final_shaping: float = 0.3,
) -> RecurrentActorCritic:
    """Recurrent masked PPO. The settings that are not listed are as for `torch-ppo`.

    Args:
        task: The run's task.
        envs_per_batch: Sequences in a minibatch.
        cell: `linear`, `gru`, or `count`, which only counts the actions.
        memory_size: The cell's units, at least one for each action.
    """
    if cell not in CELLS:
        raise InputError(f"cell is one of {', '.join(CELLS)}, not {cell!r}.")
    torch.manual_seed(task.seed)
    torch.set_num_threads(1)
    envs = TensorEnvs(task, num_envs, shaping_half_life, final_shaping)
    network = RecurrentActorCritic(envs.observations, envs.masks.shape[1], widths, cell, memory_size)
    trainer = Trainer(task, network, optimizer, learning_rate, weight_decay)
    memory = network.initial_memory(num_envs)

    while task.steps + num_envs * rollout_steps <= task.budget:
        first_memory = memory
        rollout, not_done, memory = collect(envs, network, memory, rollout_steps, gae_lambda)
        for _ in range(epochs):
            for rows in torch.split(torch.randperm(num_envs, device=task.device), envs_per_batch):
                batch = Rollout(*(each.index_select(1, rows) for each in rollout))
                losses = ppo_losses(*network.unroll(batch, not_done[:, rows], first_memory[rows]), batch, clip_range)
                trainer.update(
                    losses["policy_loss"] + value_weight * losses["value_loss"] - entropy_weight * losses["entropy"]
                )
        task.log(losses)
        task.report(network)
        task.checkpoint(trainer.state())
    return network
