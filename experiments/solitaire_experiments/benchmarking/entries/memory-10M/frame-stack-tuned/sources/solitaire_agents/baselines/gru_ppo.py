"""Recurrent masked PPO, for the `table` observation. Its memory is also given its previous action.

One file to fork. It learns from observations, masks and rewards alone.

    solitaire-gym benchmark ./gru_ppo.py:learn --track memory-10M --out runs/my-entry

It departs from PPO as `torch_ppo.py` does, but shares no weights across a symmetry. It backpropagates through one
rollout at a time. `cell` changes the memory and nothing else, so `cell=none` is the control for the others.
"""

from itertools import pairwise
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn

from solitaire_agents import Task
from solitaire_agents.baselines.common import ILLEGAL, Centre, TensorEnvs, Trainer, stack
from solitaire_agents.baselines.torch_ppo import Rollout, play_step, ppo_losses, with_advantages

FRAMES = 4


class Sizes(NamedTuple):
    observations: int
    encoded: int
    actions: int
    units: int


class Move(NamedTuple):
    """What a cell may remember of a move. The last axis of each has its `Sizes`."""

    observations: Tensor
    encoded: Tensor
    actions: Tensor  # one-hot


# A cell's `write` turns moves into its inputs, for all the steps at once. Its `forward` takes one step.


class GruCell(nn.GRUCell):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes.encoded + sizes.actions, sizes.units)
        self.size = sizes.units
        with torch.no_grad():  # Update gates near one keep a unit's content, from a few moves to a whole game.
            self.bias_hh[self.size : 2 * self.size] = torch.linspace(2, 6, self.size)

    def write(self, move: Move) -> Tensor:
        return torch.cat([move.encoded, move.actions], -1)


class CountCell(nn.Module):
    """It learns no memory: it holds the running count of each action."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.size = max(sizes.units, sizes.actions)
        self.padding = self.size - sizes.actions

    def write(self, move: Move) -> Tensor:
        return nn.functional.pad(move.actions, (0, self.padding))

    def forward(self, written: Tensor, state: Tensor) -> Tensor:
        return state + written


class GruAndCountCell(GruCell):
    """The GRU's units, and beside them the count of each action."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.num_actions = sizes.actions
        self.size = sizes.units + sizes.actions

    def forward(self, written: Tensor, state: Tensor) -> Tensor:  # type: ignore[override]
        units = state[:, : self.hidden_size]
        counts = state[:, self.hidden_size :]
        actions = written[:, -self.num_actions :]
        return torch.cat([super().forward(written, units), counts + actions], 1)


class FramesCell(nn.Module):
    """It learns no memory: it holds the last `FRAMES` observations, each with its action."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.frame_size = sizes.observations + sizes.actions
        self.size = FRAMES * self.frame_size

    def write(self, move: Move) -> Tensor:
        return torch.cat([move.observations, move.actions], -1)

    def forward(self, written: Tensor, state: Tensor) -> Tensor:
        return torch.cat([state[:, self.frame_size :], written], 1)


class LinearCell(nn.Module):
    """A fading sum of the actions, like the LRU (Orvieto and others, arXiv 2303.06349). It starts as their count."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.size = max(sizes.units, sizes.actions)
        self.count = nn.Buffer(torch.eye(sizes.actions, self.size))
        self.from_action = nn.Parameter(torch.zeros(sizes.actions, self.size))
        self.decay_logits = nn.Parameter(torch.full([self.size], 6.0))

    def write(self, move: Move) -> Tensor:
        return move.actions @ (self.count + 0.1 * self.from_action)  # The factor slows the learning of these weights.

    def forward(self, written: Tensor, state: Tensor) -> Tensor:
        return torch.addcmul(written, self.decay_logits.sigmoid(), state)


class NoCell(nn.Module):
    """No memory: its one unit stays zero."""

    size = 1

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()

    def write(self, move: Move) -> Tensor:
        return move.actions

    def forward(self, written: Tensor, state: Tensor) -> Tensor:
        return torch.zeros_like(state)


CELLS = {
    "gru": GruCell,
    "count": CountCell,
    "gru+count": GruAndCountCell,
    "frames": FramesCell,
    "linear": LinearCell,
    "none": NoCell,
}
ACTIVATIONS = {"silu": nn.SiLU, "relu": nn.ReLU}


class RecurrentActorCritic(nn.Module):
    """The cell takes in each observation together with the action that was then played."""

    def __init__(
        self,
        first_observations: Tensor,
        num_actions: int,
        widths: tuple[int, ...],
        cell: str,
        memory_size: int,
        activation: str = "silu",
    ) -> None:
        super().__init__()
        sizes = Sizes(first_observations.shape[1], widths[0], num_actions, memory_size)
        self.num_actions = num_actions
        self.encoder = nn.Sequential(Centre(first_observations), nn.Linear(sizes.observations, sizes.encoded))
        kind: Any = CELLS[cell]
        self.cell = kind(sizes)
        self.from_memory = nn.Linear(self.cell.size, sizes.encoded, bias=False)
        self.activation = ACTIVATIONS[activation]()
        self.trunk = nn.Sequential(self.activation)
        for inputs, outputs in pairwise(widths):
            self.trunk.extend([nn.Linear(inputs, outputs), self.activation])
        self.head = nn.Linear(widths[-1], 1 + num_actions)
        nn.init.normal_(self.head.weight, std=0.001)
        nn.init.zeros_(self.head.bias)

    def initial_memory(self, count: int) -> Tensor:
        return self.head.bias.new_zeros(count, self.cell.size)

    def evaluate(self, encoded: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """Each action's log-probability, and the value."""
        outputs = self.head(self.trunk(encoded + self.from_memory(memory)))
        return (outputs[..., 1:] + ~masks * ILLEGAL).log_softmax(-1), outputs[..., 0]

    def write(self, observations: Tensor, encoded: Tensor, actions: Tensor) -> Tensor:
        one_hot = actions[..., None] == torch.arange(self.num_actions, device=actions.device)
        centred = self.encoder[0](observations)
        written: Tensor = self.cell.write(Move(centred, self.activation(encoded), one_hot.float()))
        return written

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """In play the best action is taken, so that is the one to remember."""
        encoded = self.encoder(observations)
        log_probabilities, _ = self.evaluate(encoded, masks, memory)
        written = self.write(observations, encoded, log_probabilities.argmax(1))
        return log_probabilities, self.cell(written, memory)

    def unroll(self, batch: Rollout, not_done: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """What `evaluate` gave at each step of a rollout that began with this memory, now with gradients."""
        encoded = self.encoder(batch.observations)
        written = self.write(batch.observations[:-1], encoded[:-1], batch.actions[:-1])
        memories = [memory]
        for inputs, keeps in zip(written, not_done[:-1], strict=True):
            memories.append(self.cell(inputs, memories[-1]) * keeps[:, None])
        return self.evaluate(encoded, batch.masks, torch.stack(memories))


@torch.no_grad()
def collect(
    envs: TensorEnvs, network: RecurrentActorCritic, memory: Tensor, rollout_steps: int, gae_lambda: float
) -> tuple[Rollout, Tensor, Tensor]:
    """The rollout and its `not_done`, by step and then by env, and the memory after it."""
    steps = []
    for _ in range(rollout_steps):
        encoded = network.encoder(envs.observations)
        log_probabilities, values = network.evaluate(encoded, envs.masks, memory)
        step = play_step(envs, log_probabilities, values)
        written = network.write(step.observations, encoded, step.actions)
        memory = network.cell(written, memory) * step.not_done[:, None]
        steps.append(step)
    played = stack(steps)
    _, next_values = network.evaluate(network.encoder(envs.observations), envs.masks, memory)
    return with_advantages(played, next_values, gae_lambda), played.not_done, memory


def learn(
    task: Task,
    num_envs: int = 256,
    rollout_steps: int = 32,
    envs_per_batch: int = 32,
    epochs: int = 1,
    widths: tuple[int, ...] = (128, 96, 64),
    activation: Literal["silu", "relu"] = "silu",
    cell: Literal["gru", "count", "gru+count", "frames", "linear", "none"] = "gru",
    memory_size: int = 96,
    optimizer: str = "soap",
    learning_rate: float = 7e-3,
    weight_decay: float = 0.06,
    gae_lambda: float = 0.8,
    clip_range: float = 0.2,
    value_weight: float = 15.0,
    entropy_weight: float = 0.04,
    final_entropy_weight: float = 0.0,
    shaping_half_life: int = 1_500_000,
    final_shaping: float = 0.2,
) -> RecurrentActorCritic:
    """Recurrent masked PPO. The settings that are not listed are as for `torch-ppo`.

    Args:
        task: The run's task.
        envs_per_batch: Sequences in a minibatch.
        activation: Of the hidden layers.
        cell: The memory: a GRU, a count of the actions, the two side by side, the last four observations and actions,
            a learned fading sum of the actions, or none.
        memory_size: The units of the GRU or of the fading sum.
        final_entropy_weight: The entropy bonus's weight falls linearly to this.
    """
    torch.manual_seed(task.seed)
    torch.set_num_threads(1)
    envs = TensorEnvs(task, num_envs, shaping_half_life, final_shaping)
    network = RecurrentActorCritic(envs.observations, envs.masks.shape[1], widths, cell, memory_size, activation)
    trainer = Trainer(task, network, optimizer, learning_rate, weight_decay)
    memory = network.initial_memory(num_envs)

    while task.steps + num_envs * rollout_steps <= task.budget:
        first_memory = memory
        rollout, not_done, memory = collect(envs, network, memory, rollout_steps, gae_lambda)
        entropy_now = entropy_weight + (final_entropy_weight - entropy_weight) * task.steps / task.budget
        for _ in range(epochs):
            for rows in torch.split(torch.randperm(num_envs, device=task.device), envs_per_batch):
                batch = Rollout._make(field.index_select(1, rows) for field in rollout)
                log_probabilities, values = network.unroll(batch, not_done[:, rows], first_memory[rows])
                losses = ppo_losses(log_probabilities, values, batch, clip_range)
                trainer.update(
                    losses["policy_loss"] + value_weight * losses["value_loss"] - entropy_now * losses["entropy"]
                )
        task.log(losses)
        task.report(network)
        task.checkpoint(trainer.state())
    return network
