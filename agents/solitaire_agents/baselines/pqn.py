"""PQN: Q(lambda) with LayerNorm, no replay buffer and no target network (Gallici and others, arXiv 2407.04811).

One file to fork. It learns from observations, masks and rewards, and from the task's symmetry.

    solitaire-gym benchmark ./pqn.py:learn --track model-free-1M --out runs/my-entry

It departs from the paper in these ways:

- The action is an input of the first layer, and one head serves all actions. That layer learns something like an
  afterstate.
- It explores by noise on the Q-values, not epsilon-greedily. That tries close moves, and spares plainly fatal ones.
- Its lambda-returns are corrected for exploration (Harutyunyan and others, arXiv 1602.04951), where Peng's are not.
- The network shares its weights across the game's symmetry, if it has one.
- The optimizer is SOAP by default, the units are SiLUs, there is no discount, the observations are centred, and the
  reward moves from the shaped one towards the win.
"""

from itertools import pairwise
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
    flatten_steps,
    hidden_rotations,
    minibatches,
    rotations_of,
    stack,
)
from solitaire_agents.kit import Symmetry


class QNetwork(nn.Module):
    def __init__(
        self, first_observations: Tensor, num_actions: int, widths: tuple[int, ...], symmetry: Symmetry | None
    ) -> None:
        super().__init__()
        columns, actions = rotations_of(symmetry, first_observations.shape[1], num_actions)
        order = len(columns)
        centre = Centre(first_observations[:, columns].flatten(0, 1))
        self.encoder = nn.Sequential(centre, EquivariantLinear(columns, widths[0]))
        self.action_rotations = nn.Buffer(actions.T)
        self.action_shift = nn.Parameter(torch.zeros(num_actions, widths[0] // order))
        self.action_scale = nn.Parameter(torch.zeros(num_actions, widths[0] // order))
        self.head = nn.Sequential()
        for inputs, outputs in pairwise([*widths, order]):
            layer = EquivariantLinear(hidden_rotations(inputs, order), outputs)
            self.head.extend([nn.LayerNorm(inputs, elementwise_affine=False), nn.SiLU(), layer])
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)

    def q_values(self, encoded: Tensor, actions: Tensor) -> Tensor:
        """One action a row."""
        scale = self.action_scale[self.action_rotations].flatten(1).index_select(0, actions)
        shift = self.action_shift[self.action_rotations].flatten(1).index_select(0, actions)
        values: Tensor = self.head(torch.addcmul(shift, encoded, 1 + scale))
        return values.mean(1)

    def forward(self, observations: Tensor, masks: Tensor) -> Tensor:
        """Only the legal actions are evaluated, which are a tenth of Scoundrel's."""
        rows, actions = masks.nonzero(as_tuple=True)
        legal = self.q_values(self.encoder(observations).index_select(0, rows), actions)
        return torch.full_like(masks, ILLEGAL, dtype=legal.dtype).index_put((rows, actions), legal)


class Transition(NamedTuple):
    """One step of every env."""

    observations: Tensor
    actions: Tensor
    best_values: Tensor
    taken_values: Tensor
    rewards: Tensor
    not_done: Tensor


class Rollout(NamedTuple):
    """Each has a row for every move played."""

    observations: Tensor
    actions: Tensor
    returns: Tensor


def lambda_returns(played: Transition, next_values: Tensor, q_lambda: float) -> Tensor:
    """By step and then by env. `next_values` are the best Q-values after the last step."""
    returns = torch.empty_like(played.rewards)
    for step in reversed(range(len(returns))):
        returns[step] = played.rewards[step] + played.not_done[step] * next_values
        next_values = played.best_values[step] + q_lambda * (returns[step] - played.taken_values[step])
    return returns


@torch.no_grad()
def collect(envs: TensorEnvs, network: QNetwork, rollout_steps: int, noise: float, q_lambda: float) -> Rollout:
    steps = []
    for _ in range(rollout_steps):
        observations = envs.observations
        q_values = network(observations, envs.masks)
        actions = (q_values + noise * torch.rand_like(q_values)).argmax(1)
        rewards, not_done = envs.step(actions)
        transition = Transition(
            observations=observations,
            actions=actions,
            best_values=q_values.amax(1),
            taken_values=q_values.gather(1, actions[:, None])[:, 0],
            rewards=rewards,
            not_done=not_done,
        )
        steps.append(transition)
    played = stack(steps)
    returns = lambda_returns(played, network(envs.observations, envs.masks).amax(1), q_lambda)
    return flatten_steps(Rollout(observations=played.observations, actions=played.actions, returns=returns))


def learn(
    task: Task,
    num_envs: int = 256,
    rollout_steps: int = 8,
    batch_size: int = 512,
    epochs: int = 2,
    widths: tuple[int, ...] = (128, 96),
    optimizer: str = "soap",
    learning_rate: float = 5e-3,
    weight_decay: float = 0.03,
    q_lambda: float = 0.45,
    exploration: float = 0.12,
    final_exploration: float = 0.04,
    shaping_half_life: int = 1_500_000,
    final_shaping: float = 0.3,
) -> QNetwork:
    """PQN.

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
        q_lambda: The lambda of the returns.
        exploration: The most noise on a Q-value at the start, in standard deviations of the returns.
        final_exploration: The same at the end.
        shaping_half_life: In moves, of the shaped reward's share.
        final_shaping: The share that the shaped reward keeps. The rest is paid for a win.
    """
    torch.manual_seed(task.seed)
    torch.set_num_threads(1)
    envs = TensorEnvs(task, num_envs, shaping_half_life, final_shaping)
    network = QNetwork(envs.observations, envs.masks.shape[1], widths, task.symmetry)
    trainer = Trainer(task, network, optimizer, learning_rate, weight_decay)
    returns_std = task.restored["returns_std"] if task.restored else 1.0

    while task.steps + num_envs * rollout_steps <= task.budget:
        noise = exploration + (final_exploration - exploration) * task.steps / task.budget
        rollout = collect(envs, network, rollout_steps, noise * returns_std, q_lambda)
        returns_std = rollout.returns.std()
        for _ in range(epochs):
            for batch in minibatches(rollout, batch_size):
                q_values = network.q_values(network.encoder(batch.observations), batch.actions)
                loss = nn.functional.mse_loss(q_values, batch.returns)
                trainer.update(loss)
        task.log({"td_loss": loss, "mean_return": rollout.returns.mean()})
        task.report(network)
        task.checkpoint(trainer.state() | {"returns_std": returns_std})
    return network
