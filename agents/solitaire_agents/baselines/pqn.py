"""PQN: Q(lambda) with LayerNorm, no replay and no target network (Gallici and others, arXiv 2407.04811).

One file to fork. It learns from observations, masks and rewards, and shares weights across the task's symmetry.

    solitaire-gym benchmark ./pqn.py:learn --track model-free-1M --out runs/my-entry
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from solitaire_agents import Task
from solitaire_agents.kit import Symmetry

ILLEGAL = -1e9


class QNetwork(nn.Module):
    """An MLP with a dueling head: a value for the position, plus an advantage for each action."""

    def __init__(self, space: Any, first_observations: Any, num_actions: int, widths: list[int]) -> None:
        super().__init__()
        self.signed = torch.from_numpy(space.low < 0).nonzero()[:, 0]
        self.units = torch.tensor([low.as_integer_ratio()[1] for low in space.low[space.low < 0].tolist()])
        self.centre = torch.zeros(())
        self.centre = self.encode(first_observations).mean(0)
        layers: list[nn.Module] = []
        for inputs, outputs in zip([len(self.centre), *widths], widths, strict=False):
            layers += [nn.Linear(inputs, outputs), nn.LayerNorm(outputs, elementwise_affine=False), nn.ReLU(True)]
        self.trunk, self.head = nn.Sequential(*layers), nn.Linear(widths[-1], 1 + num_actions)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def encode(self, observations: Any) -> Tensor:
        """A signed input may be a card's code, whose sign and parity give its suit. An MLP is slow to find those."""
        plain = torch.as_tensor(observations)
        signed = plain.index_select(1, self.signed)
        positive = signed.relu()
        odd = positive * ((positive * self.units).int() & 1)
        return torch.cat([plain, positive, odd, signed.abs().sign()], 1).sub_(self.centre)

    def forward(self, inputs: Tensor, masks: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.trunk(inputs))
        value, advantages = outputs[:, :1], outputs[:, 1:]
        mean = (advantages * masks).sum(1, keepdim=True) / masks.sum(1, keepdim=True)
        return value - mean + advantages + (1 - masks) * ILLEGAL

    @torch.no_grad()
    def act(self, observations: Any, masks: Any) -> Any:
        return self(self.encode(observations), torch.as_tensor(masks).float()).argmax(1).numpy()


def tie_weights(network: QNetwork, layers: list[nn.Linear], symmetry: Symmetry) -> list[tuple[Tensor, Tensor]]:
    """Make the network symmetric. Returns each parameter, with the places of the copies of each of its weights."""

    def orbit(values: Tensor, rows: Tensor, columns: Any = ...) -> Tensor:
        turned = [torch.arange(values.numel()).view_as(values)]
        while len(turned) < symmetry.order:
            turned.append(turned[-1][rows][:, columns] if values.ndim == 2 else turned[-1][rows])
        return torch.stack(turned)

    inputs, ties = torch.arange(len(network.centre)), list[tuple[Tensor, Tensor]]()
    inputs[: len(symmetry.observation)] = torch.tensor(symmetry.observation)
    network.centre = network.centre.take(orbit(network.centre, inputs)).mean(0)
    for layer in layers:
        outputs = torch.arange(layer.out_features).roll(layer.out_features // symmetry.order)
        if layer is network.head:
            outputs = torch.tensor([0, *(1 + symmetry.actions)])
        ties += [(layer.weight, orbit(layer.weight, outputs, inputs)), (layer.bias, orbit(layer.bias, outputs))]
        inputs = outputs
    for parameter, copies in ties:
        parameter.data = symmetry.order**0.5 * parameter.data.take(copies).mean(0)
        parameter.register_hook(lambda gradient, copies=copies: gradient.take(copies).mean(0))  # type: ignore[no-untyped-call]
    return ties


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

    inputs: Tensor
    masks: Tensor
    actions: Tensor
    targets: Tensor


def mixed_reward(shaped: Any, infos: dict[str, Any], steps: int) -> Tensor:
    """The shaped reward gives a beginner a slope to climb. But it also pays for the score, so it fades for the win."""
    shaping = 0.3 + 0.7 * 0.5 ** (steps / 1_500_000)
    won = infos["final_info"]["is_success"] if "final_info" in infos else 0
    return torch.from_numpy(shaping * shaped + (1 - shaping) * won).float()


@torch.no_grad()
def play(
    task: Task, envs: Any, network: QNetwork, seen: list[Tensor], steps: int, noise: float, q_lambda: float
) -> Rollout:
    """Play on from the inputs and masks in `seen`, and leave the next ones there."""
    moves, outcomes = [], []
    for _ in range(steps):
        values = network(*seen)
        # Noise on the values tries the moves that are nearly as good, and spares the plainly fatal ones.
        actions = (values + noise * torch.rand_like(values)).argmax(1, keepdim=True)
        observations, shaped, terminated, truncated, infos = envs.step(actions[:, 0].numpy())
        moves.append((*seen, actions))
        goes_on, rewards = torch.from_numpy(~(terminated | truncated)), mixed_reward(shaped, infos, task.steps)
        outcomes.append((values.amax(1), values.gather(1, actions)[:, 0], rewards, goes_on))
        seen[:] = network.encode(observations), torch.from_numpy(infos["action_mask"]).float()

    targets, later = [], network(*seen).amax(1)
    for best, taken, rewards, goes_on in reversed(outcomes):
        targets.append(rewards + goes_on * later)
        later = best + q_lambda * (targets[-1] - taken)  # What exploring gave up is left out.
    return Rollout._make([*map(torch.cat, zip(*moves, strict=True)), torch.cat(targets[::-1])])


def learn(
    task: Task,
    batch_size: int | None = None,
    epochs: int | None = None,
    num_envs: int | None = None,
    learning_rate: float | None = None,
    weight_decay: float | None = None,
    rollout_steps: int = 8,
    widths: tuple[int, ...] = (256, 96),
    q_lambda: float = 0.45,
    exploration: float = 0.12,
) -> QNetwork:
    """A small budget gets fewer games at once, smaller batches, more epochs and longer strides."""
    usual = (512, 2, 256, 6e-3, 0.03) if task.budget < 3_000_000 else (1024, 1, 1024, 4.5e-3, 0.07)
    batch_size, epochs, num_envs = batch_size or usual[0], epochs or usual[1], num_envs or usual[2]
    learning_rate, weight_decay = learning_rate or usual[3], usual[4] if weight_decay is None else weight_decay
    torch.manual_seed(task.seed)
    torch.set_num_threads(1)
    envs: Any = task.make_envs(num_envs, reward="shaped", autoreset_mode="SameStep")
    observations, infos = envs.reset(seed=task.seed)
    network = QNetwork(envs.single_observation_space, observations, int(envs.single_action_space.n), list(widths))
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    ties = tie_weights(network, layers, task.symmetry) if task.symmetry else []
    optimisers = [Soap(layer, weight_decay) for layer in layers]
    seen = [network.encode(observations), torch.from_numpy(infos["action_mask"]).float()]
    spread = 1.0  # of the targets, which sets the scale for exploring

    while task.steps + num_envs * rollout_steps <= task.budget:
        left = 1 - task.steps / task.budget
        rollout = play(task, envs, network, seen, rollout_steps, exploration * spread * (0.3 + 0.7 * left), q_lambda)
        spread = rollout.targets.std().item()
        for rows in torch.split(torch.cat([torch.randperm(len(rollout.targets)) for _ in range(epochs)]), batch_size):
            batch = Rollout(*(each.index_select(0, rows) for each in rollout))
            values = network(batch.inputs, batch.masks).gather(1, batch.actions)[:, 0]
            network.zero_grad()
            torch.autograd.backward(nn.functional.mse_loss(values, batch.targets))
            for optimiser in optimisers:
                optimiser.step(learning_rate * min(left, (1 + optimiser.updates) / 50))
        for parameter, copies in ties:  # The optimiser's own axes let the copies drift a little.
            parameter.data = parameter.data.take(copies).mean(0)
        task.report(network)
    network.zero_grad()
    return network
