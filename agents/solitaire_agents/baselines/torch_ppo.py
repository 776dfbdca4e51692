"""Masked PPO (Schulman and others, arXiv 1707.06347) on the native batch.

One file to fork. It learns from observations, masks and rewards alone.

    solitaire-gym benchmark ./torch_ppo.py:learn --track model-free-1M --out runs/my-entry
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from solitaire_agents import Task

ILLEGAL = -1e9


class ActorCritic(nn.Module):
    """One MLP. Its outputs are the position's value, and then a logit for each action."""

    def __init__(self, first_observations: Tensor, num_actions: int, widths: list[int]) -> None:
        super().__init__()
        self.centre = first_observations.mean(0)
        layers: list[nn.Module] = []
        for inputs, outputs in zip([len(self.centre), *widths], widths, strict=False):
            layers += [nn.Linear(inputs, outputs), nn.ReLU(True)]
        self.trunk, self.head = nn.Sequential(*layers), nn.Linear(widths[-1], 1 + num_actions)
        nn.init.normal_(self.head.weight, std=0.001)
        nn.init.zeros_(self.head.bias)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability of each action, and the value."""
        outputs = self.head(self.trunk(observations - self.centre))
        return (outputs[:, 1:] + (1 - masks) * ILLEGAL).log_softmax(1), outputs[:, 0]

    @torch.no_grad()
    def act(self, observations: Any, masks: Any) -> Any:
        return self(torch.as_tensor(observations), torch.as_tensor(masks).float())[0].argmax(1).numpy()


class Soap:
    """Adam along the principal axes of a linear layer's gradients (Vyas and others, arXiv 2409.11321).

    A card game's inputs are strongly correlated, and plain Adam is slow to learn what lies in their differences.
    """

    def __init__(self, layer: nn.Linear, weight_decay: float) -> None:
        self.layer, self.weight_decay, self.updates = layer, weight_decay, 0
        shape = layer.out_features, layer.in_features + 1  # The last column is the bias.
        self.mean, self.square = torch.zeros(shape), torch.zeros(shape)
        self.spread, self.axes = torch.zeros(shape[1], shape[1]), torch.eye(shape[1])

    @torch.no_grad()
    def step(self, rate: float) -> None:
        weight, bias = self.layer.weight, self.layer.bias
        assert weight.grad is not None and bias.grad is not None
        gradient = torch.column_stack([weight.grad, bias.grad]) + 1e-12  # or idle moments would fade to slow denormals
        if self.updates < 16 or self.updates % 4 == 0:
            self.spread.addmm_(gradient.T, gradient, beta=0.97)
        if self.updates in (0, 4, 16, 50) or self.updates % 150 == 0:
            axes = torch.linalg.eigh(self.spread.double())[1].float()
            change = self.axes.T @ axes
            self.mean, self.square, self.axes = self.mean @ change, self.square @ change**2, axes
        self.updates += 1
        turned = gradient @ self.axes
        self.mean.lerp_(turned, 0.1)
        self.square.lerp_(turned**2, 0.01)
        size = (self.square / (1 - 0.99**self.updates)).sqrt_().add_(1e-7)
        direction = (self.mean / size) @ self.axes.T
        weight.mul_(1 - rate * self.weight_decay).sub_(direction[:, :-1], alpha=rate)
        bias.sub_(direction[:, -1], alpha=rate)


class Rollout(NamedTuple):
    """Each has a row for every move played."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probabilities: Tensor
    advantages: Tensor
    returns: Tensor


def sample(log_probabilities: Tensor) -> Tensor:
    """The first action at which the running total reaches a draw. It is far quicker than `torch.multinomial`."""
    totals = log_probabilities.softmax(1).cumsum(1)
    return torch.searchsorted(totals, (1 - torch.rand(len(totals), 1)) * totals[:, -1:])


def mixed_reward(shaped: Any, infos: dict[str, Any], steps: int) -> Tensor:
    """The shaped reward gives a beginner a slope to climb. But it also pays for the score, so it fades for the win."""
    shaping = 0.3 + 0.7 * 0.5 ** (steps / 1_500_000)
    won = infos["final_info"]["is_success"] if "final_info" in infos else 0
    return torch.from_numpy(shaping * shaped + (1 - shaping) * won).float()


@torch.no_grad()
def play(
    task: Task, envs: Any, network: ActorCritic, seen: tuple[Tensor, Tensor], steps: int, gae_lambda: float
) -> tuple[Rollout, tuple[Tensor, Tensor]]:
    """Play on from the observations and masks `seen`. Returns the moves, and what is seen after them."""
    moves, outcomes = [], []
    for _ in range(steps):
        log_probabilities, values = network(*seen)
        actions = sample(log_probabilities)
        observations, rewards, terminated, truncated, infos = envs.step(actions[:, 0].numpy())
        moves.append((*seen, actions, log_probabilities.gather(1, actions)[:, 0], values))
        outcomes.append((values, mixed_reward(rewards, infos, task.steps), torch.from_numpy(~(terminated | truncated))))
        seen = torch.from_numpy(observations), torch.from_numpy(infos["action_mask"]).float()

    advantages, later = [], network(*seen)[1]
    for values, rewards, goes_on in reversed(outcomes):
        advantages.append(rewards + goes_on * later - values)
        later = values + gae_lambda * advantages[-1]
    observations, masks, actions, log_probabilities, values = map(torch.cat, zip(*moves, strict=True))
    gains = torch.cat(advantages[::-1])
    scaled = (gains - gains.mean()) / (gains.std() + 1e-8)
    return Rollout(observations, masks, actions, log_probabilities, scaled, values + gains), seen


def ppo_loss(
    network: ActorCritic, batch: Rollout, clip_range: float, value_weight: float, entropy_weight: float
) -> Tensor:
    log_probabilities, values = network(batch.observations, batch.masks)
    ratios = (log_probabilities.gather(1, batch.actions)[:, 0] - batch.log_probabilities).exp()
    objective = torch.minimum(ratios * batch.advantages, ratios.clip(1 - clip_range, 1 + clip_range) * batch.advantages)
    entropy = -(log_probabilities.softmax(1) * log_probabilities).sum(1)
    return torch.mean(value_weight * (values - batch.returns) ** 2 - objective - entropy_weight * entropy)


def learn(
    task: Task,
    batch_size: int | None = None,
    epochs: int | None = None,
    rollout_steps: int = 18,
    widths: tuple[int, ...] = (128, 96, 64),
    learning_rate: float = 5e-3,
    weight_decay: float = 0.02,
    gae_lambda: float = 0.6,
    clip_range: float = 0.2,
    value_weight: float = 25.0,
    entropy_weight: float = 0.02,
) -> ActorCritic:
    """A small budget gets small batches and more epochs."""
    is_short = task.budget < 3_000_000
    batch_size, epochs = batch_size or (768 if is_short else 1536), epochs or (3 if is_short else 1)
    num_envs = batch_size // 3
    torch.manual_seed(task.seed)
    torch.set_num_threads(1)
    envs: Any = task.make_envs(num_envs, reward="shaped", autoreset_mode="SameStep")
    observations, infos = envs.reset(seed=task.seed)
    seen = torch.from_numpy(observations), torch.from_numpy(infos["action_mask"]).float()
    network = ActorCritic(seen[0], int(envs.single_action_space.n), list(widths))
    optimisers = [Soap(layer, weight_decay) for layer in network.modules() if isinstance(layer, nn.Linear)]

    while task.steps + num_envs * rollout_steps <= task.budget:
        left = 1 - task.steps / task.budget
        rollout, seen = play(task, envs, network, seen, rollout_steps, gae_lambda)
        for _ in range(epochs):
            for rows in torch.split(torch.randperm(len(rollout.returns)), batch_size):
                batch = Rollout(*(each.index_select(0, rows) for each in rollout))
                network.zero_grad()
                torch.autograd.backward(ppo_loss(network, batch, clip_range, value_weight, entropy_weight))
                for optimiser in optimisers:
                    optimiser.step(learning_rate * min(left, (1 + optimiser.updates) / 50))
        task.report(network)
    network.zero_grad()
    return network
