"""What the PyTorch baselines share, and what is no part of their algorithms. A fork can import it as they do."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from pytorch_optimizer import SOAP
from torch import Tensor, nn

from solitaire_agents import Task
from solitaire_agents.kit import Symmetry
from solitaire_core import InputError

ILLEGAL = -1e9
"""The score of an illegal action."""
_WARM_UP_UPDATES = 50

Fields = TypeVar("Fields", bound=NamedTuple)


class Step(NamedTuple):
    """What one step of `TensorEnvs` gives, with an entry for each env."""

    rewards: Tensor
    not_done: Tensor


def stack(steps: Sequence[Fields]) -> Fields:
    """Named tuples of tensors, one for each step, as one whose first axis is the step."""
    return steps[0]._make(torch.stack(field) for field in zip(*steps, strict=True))


def flatten_steps(rollout: Fields) -> Fields:
    """From tensors by step and then by env, to a row for each move."""
    return rollout._make(field.flatten(0, 1) for field in rollout)


def minibatches(rollout: Fields, size: int) -> Iterator[Fields]:
    """One pass over the rows of a named tuple of tensors, in a random order."""
    order = torch.randperm(len(rollout[0]), device=rollout[0].device)
    for rows in torch.split(order, size):
        yield rollout._make(field.index_select(0, rows) for field in rollout)


class TensorEnvs:
    """The task's envs, on its device. They use the `one_hot` observation wherever the task allows it.

    The shaped reward gives a beginner a slope to climb, but it also pays for the score. So its share of the reward
    halves its distance to `final_shaping` every `shaping_half_life` moves, and the rest is paid for a win.
    """

    def __init__(self, task: Task, num_envs: int, shaping_half_life: float, final_shaping: float) -> None:
        observation = "one_hot" if "one_hot" in task.observations else None
        self._envs: Any = task.make_envs(num_envs, observation=observation, reward="shaped", autoreset_mode="SameStep")
        self._task = task
        self._half_life = shaping_half_life
        self._final_shaping = final_shaping
        self._observe(*self._envs.reset(seed=task.seed))

    def _observe(self, observations: Any, infos: dict[str, Any]) -> None:
        self.observations = torch.as_tensor(observations, device=self._task.device)
        self.masks = torch.as_tensor(infos["action_mask"].view(np.bool_), device=self._task.device)

    def step(self, actions: Tensor) -> Step:
        """Play a move in each env. `observations` and `masks` then hold the next positions."""
        observations, shaped, terminated, truncated, infos = self._envs.step(actions.cpu().numpy())
        self._observe(observations, infos)
        shaping = self._final_shaping + (1 - self._final_shaping) * 0.5 ** (self._task.steps / self._half_life)
        won = infos["final_info"]["is_success"] if "final_info" in infos else 0
        rewards = shaping * shaped + (1 - shaping) * won
        return Step(rewards=self._floats(rewards), not_done=self._floats(~(terminated | truncated)))

    def _floats(self, values: Any) -> Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self._task.device)


class Centre(nn.Module):
    """Subtracts the mean of the first observations."""

    def __init__(self, first_observations: Tensor) -> None:
        super().__init__()
        self.mean = nn.Buffer(first_observations.mean(0))

    def forward(self, observations: Tensor) -> Tensor:
        return observations - self.mean


class EquivariantLinear(nn.Module):
    """Each share of its outputs sees the inputs one rotation further on. With one rotation it is `nn.Linear`."""

    def __init__(self, rotations: Tensor, outputs: int) -> None:
        super().__init__()
        if outputs % len(rotations):
            raise InputError(f"Under this game's symmetry each width is a multiple of {len(rotations)}, not {outputs}.")
        self.rotations = nn.Buffer(rotations)
        self.share = nn.Linear(rotations.shape[1], outputs // len(rotations))

    def forward(self, inputs: Tensor) -> Tensor:
        weight: Tensor = self.share.weight
        if len(self.rotations) > 1:
            weight = torch.cat([weight.index_select(1, each) for each in self.rotations])
        return nn.functional.linear(inputs, weight, self.share.bias.repeat(len(self.rotations)))


class EquivariantMlp(nn.Module):
    """SiLU layers whose weights are shared across a game's symmetry. Without one, it is a plain MLP.

    Its outputs are a value, and then `heads` numbers for each action, head by head.
    """

    def __init__(
        self,
        first_observations: Tensor,
        num_actions: int,
        widths: tuple[int, ...],
        symmetry: Symmetry | None,
        heads: int = 1,
    ) -> None:
        super().__init__()
        rotations, actions = rotations_of(symmetry, first_observations.shape[1], num_actions)
        self.order = len(rotations)
        self.trunk = nn.Sequential(Centre(first_observations[:, rotations].flatten(0, 1)))
        for width in widths:
            self.trunk.extend([EquivariantLinear(rotations, width), nn.SiLU()])
            rotations = hidden_rotations(width, self.order)
        # Each rotation has a share of the head: the value, and then the actions under that rotation's names.
        action_columns = torch.cat([1 + head * num_actions + actions for head in range(heads)], 1)
        columns = nn.functional.pad(action_columns, (1, 0))
        self.head = EquivariantLinear(rotations, columns.numel())
        shares = torch.arange(columns.numel()).view_as(columns)
        self.unrotate = nn.Buffer(shares.gather(1, columns).flatten())

    def outputs(self, observations: Tensor) -> Tensor:
        """Of shape (rows, 1 + heads * actions): the mean of the rotations' shares."""
        shares: Tensor = self.head(self.trunk(observations))
        if self.order == 1:
            return shares
        return torch.unflatten(shares.index_select(1, self.unrotate), 1, (self.order, -1)).mean(1)


class Trainer:
    """A network's optimizer, with a linear warm-up and decay, and its checkpoints.

    SOAP (Vyas and others, arXiv 2409.11321) is Adam in the eigenbasis of each matrix's gradients. A card game's
    inputs are strongly correlated, and plain Adam is slow to learn what lies in their differences.
    """

    def __init__(
        self, task: Task, network: nn.Module, optimizer: str, learning_rate: float, weight_decay: float
    ) -> None:
        choices: dict[str, Any] = {
            "soap": lambda each: SOAP(each, betas=(0.9, 0.99), weight_decay=weight_decay, precondition_frequency=50),
            "adam": lambda each: torch.optim.AdamW(each, weight_decay=weight_decay),
        }
        if optimizer not in choices:
            raise InputError(f"optimizer is {' or '.join(choices)}, not {optimizer!r}.")
        self.optimizer = choices[optimizer](network.to(task.device).parameters())
        self.updates = 0
        self._task = task
        self._network = network
        self._learning_rate = learning_rate
        if task.restored:
            network.load_state_dict(task.restored["network"])
            self.optimizer.load_state_dict(task.restored["optimizer"])
            self.updates = task.restored["updates"]

    def update(self, loss: Tensor) -> None:
        """One step of the optimizer on this loss."""
        self.updates += 1
        schedule = min(self.updates / _WARM_UP_UPDATES, 1 - self._task.steps / self._task.budget)
        for group in self.optimizer.param_groups:
            group["lr"] = self._learning_rate * schedule
        self.optimizer.zero_grad()
        torch.autograd.backward(loss)
        self.optimizer.step()

    def state(self) -> dict[str, Any]:
        """For `task.checkpoint`. A new trainer takes it back from `task.restored`."""
        return {
            "network": self._network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "updates": self.updates,
        }


def powers(permutation: Any, order: int) -> Tensor:
    """A row for each power of the permutation, from the identity on."""
    found = [torch.arange(len(permutation))]
    while len(found) < order:
        found.append(found[-1][torch.tensor(permutation.tolist())])
    return torch.stack(found)


def rotations_of(symmetry: Symmetry | None, observation_size: int, num_actions: int) -> tuple[Tensor, Tensor]:
    """Of an observation's columns, and of the actions. Without a symmetry, each has only the identity."""
    if symmetry is None:
        return torch.arange(observation_size)[None], torch.arange(num_actions)[None]
    return powers(symmetry.observation, symmetry.order), powers(symmetry.actions, symmetry.order)


def hidden_rotations(width: int, order: int) -> Tensor:
    """Of the outputs of an `EquivariantLinear`."""
    return powers(torch.arange(width).roll(width // order), order)


def sample(log_probabilities: Tensor) -> Tensor:
    """An action for each row, by inverse transform sampling. It is far quicker than `torch.multinomial`."""
    totals = log_probabilities.softmax(1).cumsum(1)
    return torch.searchsorted(totals, (1 - torch.rand_like(totals[:, -1:])) * totals[:, -1:])[:, 0]
