"""Recurrent masked PPO: a GRU remembers what the `table` observation leaves out.

One file to fork. It learns from observations, masks and rewards alone.

    solitaire-gym benchmark ./gru_ppo.py:learn --track memory-10M --out runs/my-entry
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from solitaire_agents import Task

ILLEGAL = -1e9


class RecurrentActorCritic(nn.Module):
    """An encoder, a GRU, and a head that sees both. Its outputs are the value, and then a logit for each action."""

    def __init__(self, first_observations: Tensor, num_actions: int, width: int, memory_size: int) -> None:
        super().__init__()
        self.centre, self.memory_size = first_observations.mean(0), memory_size
        self.encoder = nn.Sequential(nn.Linear(len(self.centre), width), nn.ReLU(True))
        # The GRU is written out in linear layers, so that the optimiser treats it like the rest.
        self.from_input, self.from_memory = nn.Linear(width, 3 * memory_size), nn.Linear(memory_size, 3 * memory_size)
        self.trunk = nn.Sequential(nn.Linear(width + memory_size, 96), nn.ReLU(True), nn.Linear(96, 64), nn.ReLU(True))
        self.head = nn.Linear(64, 1 + num_actions)
        nn.init.normal_(self.head.weight, std=0.001)
        nn.init.zeros_(self.head.bias)
        with torch.no_grad():  # Some units keep their contents for a few moves, and some for a whole game.
            self.from_input.bias[:memory_size] = -torch.linspace(1, 5, memory_size)

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor, goes_on: Tensor) -> tuple[Tensor, ...]:
        """Log-probabilities and values, by step and then by game, and the last memory. It is wiped as a game ends."""
        encoded, memories = self.encoder(observations - self.centre), []
        for inputs, keeps in zip(self.from_input(encoded), goes_on, strict=True):
            (update, reset, new), (old_update, old_reset, old) = (
                inputs.chunk(3, 1),
                self.from_memory(memory).chunk(3, 1),
            )
            candidate = torch.addcmul(new, (reset + old_reset).sigmoid(), old).tanh()
            memories.append(memory.lerp(candidate, (update + old_update).sigmoid()))
            memory = memories[-1] * keeps[:, None]
        outputs = self.head(self.trunk(torch.cat([encoded, torch.stack(memories)], 2)))
        return (outputs[..., 1:] + (1 - masks) * ILLEGAL).log_softmax(2), outputs[..., 0], memory

    def step(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, ...]:
        log_probabilities, values, memory = self(observations[None], masks[None], memory, torch.ones(1, len(memory)))
        return log_probabilities[0], values[0], memory

    def initial_memory(self, count: int) -> Tensor:
        return torch.zeros(count, self.memory_size)

    @torch.no_grad()
    def act_with_memory(self, observations: Any, masks: Any, memory: Tensor) -> tuple[Any, Tensor]:
        log_probabilities, _, memory = self.step(torch.as_tensor(observations), torch.as_tensor(masks).float(), memory)
        return log_probabilities.argmax(1).numpy(), memory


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
    """Each is by step, and then by game."""

    observations: Tensor
    masks: Tensor
    actions: Tensor
    log_probabilities: Tensor
    goes_on: Tensor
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
    task: Task, envs: Any, network: RecurrentActorCritic, seen: list[Tensor], steps: int, gae_lambda: float
) -> tuple[Rollout, list[Tensor]]:
    """Play on from the observations, masks and memory in `seen`. Returns the moves, and those three after them."""
    moves, outcomes = [], []
    for _ in range(steps):
        log_probabilities, values, memory = network.step(*seen)
        actions = sample(log_probabilities)
        observations, rewards, terminated, truncated, infos = envs.step(actions[:, 0].numpy())
        goes_on = torch.from_numpy(~(terminated | truncated)).float()
        moves.append((*seen[:2], actions, log_probabilities.gather(1, actions)[:, 0], goes_on, values))
        outcomes.append((values, mixed_reward(rewards, infos, task.steps), goes_on))
        seen = [
            torch.from_numpy(observations),
            torch.from_numpy(infos["action_mask"]).float(),
            memory * goes_on[:, None],
        ]

    advantages, later = [], network.step(*seen)[1]
    for values, rewards, goes_on in reversed(outcomes):
        advantages.append(rewards + goes_on * later - values)
        later = values + gae_lambda * advantages[-1]
    *played, values = map(torch.stack, zip(*moves, strict=True))
    gains = torch.stack(advantages[::-1])
    return Rollout._make([*played, (gains - gains.mean()) / (gains.std() + 1e-8), values + gains]), seen


def learn(
    task: Task,
    num_envs: int = 512,
    rollout_steps: int = 32,
    games_per_batch: int = 64,
    epochs: int = 1,
    width: int = 128,
    memory_size: int = 48,
    learning_rate: float = 5e-3,
    weight_decay: float = 0.02,
    gae_lambda: float = 0.6,
    clip_range: float = 0.2,
    value_weight: float = 25.0,
    entropy_weight: float = 0.02,
) -> RecurrentActorCritic:
    torch.manual_seed(task.seed)
    torch.set_num_threads(1)
    envs: Any = task.make_envs(num_envs, reward="shaped", autoreset_mode="SameStep")
    observations, infos = envs.reset(seed=task.seed)
    seen = [torch.from_numpy(observations), torch.from_numpy(infos["action_mask"]).float()]
    network = RecurrentActorCritic(seen[0], int(envs.single_action_space.n), width, memory_size)
    seen.append(network.initial_memory(num_envs))
    optimisers = [Soap(layer, weight_decay) for layer in network.modules() if isinstance(layer, nn.Linear)]

    while task.steps + num_envs * rollout_steps <= task.budget:
        left, first_memory = 1 - task.steps / task.budget, seen[2]
        rollout, seen = play(task, envs, network, seen, rollout_steps, gae_lambda)
        for games in torch.split(torch.cat([torch.randperm(num_envs) for _ in range(epochs)]), games_per_batch):
            batch = Rollout(*(each.index_select(1, games) for each in rollout))
            log_probabilities, values, _ = network(batch.observations, batch.masks, first_memory[games], batch.goes_on)
            ratios = (log_probabilities.gather(2, batch.actions)[..., 0] - batch.log_probabilities).exp()
            clipped = ratios.clip(1 - clip_range, 1 + clip_range)
            objective = torch.minimum(ratios * batch.advantages, clipped * batch.advantages)
            entropy = -(log_probabilities.softmax(2) * log_probabilities).sum(2)
            network.zero_grad()
            losses = value_weight * (values - batch.returns) ** 2 - objective - entropy_weight * entropy
            losses.mean().backward()
            for optimiser in optimisers:
                optimiser.step(learning_rate * min(left, (1 + optimiser.updates) / 50))
        task.report(network)
    network.zero_grad()
    return network
