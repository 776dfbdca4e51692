"""Gumbel AlphaZero (Danihelka and others, 2022) with chance nodes (Antonoglou and others, 2022), batched over `States`.

One file to fork. It plans with the rules, and sees no unseen card: every simulation deals those afresh.

    solitaire-gym benchmark ./alphazero.py:learn --track open --steps 5000000 --out runs/my-entry

It departs from the papers in these ways:

- Competing actions meet the same cards (common random numbers), and a loss fits their action gap.
- Q-values are scaled by the usual gap between two actions and clipped, where mctx rescales each node's to [0, 1].
- A chance node's value leans on the network's own estimate where actions differ by little.
- Value targets are lambda-returns of the search's values. There is no replay buffer.
- Its moves and its policy targets also follow a learned estimate of the shaped reward, strongly at first.
- The optimizer is SOAP by default, the observations are centred, and weights are shared across the game's symmetry.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents import Task
from solitaire_agents.baselines.common import (
    ILLEGAL,
    Centre,
    EquivariantLinear,
    Trainer,
    hidden_rotations,
    rotations_of,
)
from solitaire_agents.kit import Symmetry
from solitaire_core import LoadedGame, States

Array = np.ndarray[Any, Any]
Evaluate = Callable[[Array], tuple[Array, Array]]
"""Any network: from observations to a logit for each action, and a value from 0 to 1. It is also shown afterstates."""
MAX_PENALTY = 15.0
"""The most that a Q-value takes from a logit, which bounds the policy targets."""


def terminal_values(games: States) -> Array:
    """A win, blurred a little by the score, so that a player who never wins can still tell better from worse."""
    return np.asarray(0.8 * games.won + 0.2 / (1 + np.exp(-games.scores / 40)))


def outcome_std(values: Array) -> Array:
    """Of the game's result. Gaps between actions are small where it is nearly settled."""
    return np.asarray(np.sqrt(values * (1 - values)) + 0.01)


def softmax(logits: Array) -> Array:
    return torch.from_numpy(logits).softmax(1).numpy()


class Search:
    """A tree for each game. Its nodes are decisions and afterstates, each found again by its position's key."""

    def __init__(
        self, roots: States, evaluate: Evaluate, simulations: int, q_scale: float, chance_weight: float
    ) -> None:
        self.roots = roots
        self.evaluate = evaluate
        self.simulations = simulations
        self.q_scale = q_scale
        self.chance_weight = chance_weight
        self.rows = np.arange(len(roots))
        nodes = len(roots), 1 + simulations
        edges = (*nodes, roots[:0].observe()[1].shape[1])
        self.keys = np.zeros(nodes, np.uint64)
        self.values = np.zeros(nodes, np.float32)
        self.logits, self.visits, self.totals, self.leaf_totals = np.zeros((4, *edges), np.float32)
        self.expand(roots, self.rows, 0)

    def expand(self, games: States, rows: Array, node: int) -> None:
        observations, masks = games.observe()
        logits, values = self.evaluate(observations)
        self.logits[rows, node] = np.where(masks, logits, ILLEGAL)
        self.values[rows, node] = np.where(games.over, terminal_values(games), values)

    def improved_policy(self, rows: Array, nodes: Any) -> tuple[Array, Array]:
        """The logits plus the scaled completed Q-values, and those values. An untried action has its node's."""
        visits = self.visits[rows, nodes]
        own = self.values[rows, nodes][:, None]
        values = np.where(visits > 0, self.totals[rows, nodes] / np.maximum(visits, 1), own)
        best = values.max(axis=1, keepdims=True, where=self.logits[rows, nodes] > ILLEGAL, initial=0)
        penalty = np.maximum(self.q_scale * (values - best) / outcome_std(own), -MAX_PENALTY)
        return self.logits[rows, nodes] + np.minimum(penalty, 0), values

    def run(self, noise: Any, keys: Array) -> Array:
        """Sequential halving among the root's likeliest actions, by the Gumbel `noise`. Returns the actions left."""
        legal = self.logits[:, 0] > ILLEGAL
        ranks = np.argsort(np.argsort(-self.logits[:, 0] - noise, axis=1), axis=1)
        running = legal & (ranks < max(2, self.simulations // 2))
        for node in range(1, 1 + self.simulations):
            scores = noise + self.improved_policy(self.rows, 0)[0]
            visits = self.visits[:, 0]
            fewest = np.where(running, visits, np.inf).min(axis=1)
            # Once all that are running have had the same turns, the better half goes on, and at least two.
            halves = np.flatnonzero((fewest > 0) & (fewest == visits.max(axis=1)) & (running.sum(axis=1) > 2))
            ordered = -np.sort(-np.where(running[halves], scores[halves], -np.inf), axis=1)
            cut = ordered[np.arange(len(halves)), (running[halves].sum(axis=1) - 1) // 2]
            running[halves] &= scores[halves] >= cut[:, None]
            actions = np.where(running & (visits == fewest[:, None]), scores, -np.inf).argmax(axis=1)
            rows = self.rows[(legal.sum(axis=1) > 1) | (node == 1)]
            self.simulate(rows, actions[rows], node, keys[rows] + fewest[rows].astype(np.uint64))
        return np.asarray(np.where(running, noise + self.improved_policy(self.rows, 0)[0], -np.inf).argmax(axis=1))

    def simulate(self, rows: Array, actions: Array, new_node: int, keys: Array) -> None:
        """Go down to a new node, and back up its value. Equal `keys` give competing actions equal cards."""
        games = self.roots[rows]
        nodes = np.zeros(len(rows), np.int64)
        path = []
        leaves = []
        games.reshuffle(keys)
        while len(rows):
            decides = self.logits[rows, nodes].max(axis=1) > ILLEGAL
            path.append(((rows[decides], nodes[decides], actions[decides]), (rows[~decides], nodes[~decides])))
            deciding = games[decides]
            deciding.move(actions[decides])
            games.reveal()
            games[decides] = deciding
            found = self.keys[rows, :new_node] == (position_keys := games.position_keys())[:, None]
            not_done = found.any(axis=1) & ~games.over
            self.keys[rows[~not_done], new_node] = position_keys[~not_done]
            leaves.append((games[~not_done], rows[~not_done]))
            games = games[not_done]
            rows = rows[not_done]
            nodes = found[not_done].argmax(axis=1)
            visits = self.visits[rows, nodes]
            shortfall = softmax(self.improved_policy(rows, nodes)[0]) - visits / (1 + visits.sum(axis=1, keepdims=True))
            actions = np.where(self.logits[rows, nodes] > ILLEGAL, shortfall, -1).argmax(axis=1)
        if leaves:
            self.expand(States.join(each for each, _ in leaves), np.concatenate([each for _, each in leaves]), new_node)
        values = self.values[:, new_node].copy()
        for edge, draw in reversed(path):
            # `chance_weight` weighs what one draw led to against its afterstate's own value.
            values[draw[0]] = self.values[draw] + self.chance_weight * (values[draw[0]] - self.values[draw])
            self.visits[edge] += 1
            self.totals[edge] += values[edge[0]]
            self.leaf_totals[edge] += self.values[edge[0], new_node]

    def runners_up(self, actions: Array) -> tuple[Array, Array]:
        """The best other actions tried, or else the same ones, and the action gap of `actions` on the same cards."""
        visits = self.visits[:, 0]
        others = (visits > 0) & (np.arange(visits.shape[1]) != actions[:, None])
        ranks = np.where(others, self.improved_policy(self.rows, 0)[0] + 1e3 * visits, -np.inf)
        runners_up = np.where(others.any(axis=1), ranks.argmax(axis=1), actions)
        means = self.leaf_totals[:, 0] / np.maximum(visits, 1)
        return runners_up, means[self.rows, actions] - means[self.rows, runners_up]


class Agent(nn.Module):
    """A search over an MLP, whose outputs are the value's log-odds, a logit for each action, and its shaped reward."""

    def __init__(self, game: LoadedGame, widths: tuple[int, ...], simulations: int, symmetry: Symmetry | None) -> None:
        super().__init__()
        self.game = game
        self.simulations = simulations
        self.q_scale = 30.0
        self.chance_weight = 1.0
        first_observations = torch.from_numpy(game.deal(range(2**62, 2**62 + 99)).observe()[0])
        rotations, actions = rotations_of(symmetry, first_observations.shape[1], len(game.action_names))
        self.layers = nn.Sequential(Centre(first_observations[:, rotations].flatten(0, 1)))
        for width in widths:
            self.layers.extend([EquivariantLinear(rotations, width), nn.SiLU()])
            rotations = hidden_rotations(width, len(actions))
        # Each rotation has a share of the head, with the actions under that rotation's names.
        columns = nn.functional.pad(1 + torch.cat([actions, actions + actions.shape[1]], 1), (1, 0))
        self.layers.append(EquivariantLinear(rotations, columns.numel()))
        self.unrotate = nn.Buffer(torch.arange(columns.numel()).view_as(columns).gather(1, columns))

    def forward(self, observations: Tensor) -> Tensor:
        shares: Tensor = self.layers(observations).index_select(1, self.unrotate.flatten())
        return shares.view(-1, *self.unrotate.shape).mean(1)

    @torch.no_grad()
    def predict(self, observations: Array) -> tuple[Array, Array, Array]:
        """The logits, the value, and each action's shaped reward."""
        outputs = self(torch.as_tensor(observations, device=next(self.parameters()).device)).cpu()
        logits, rewards = outputs[:, 1:].chunk(2, 1)
        return logits.numpy(), outputs[:, 0].sigmoid().numpy(), rewards.numpy()

    def evaluate(self, observations: Array) -> tuple[Array, Array]:
        return self.predict(observations)[:2]

    def search(self, observations: Array, keys: Array) -> Search:
        roots = self.game.sample_states(observations, keys)
        return Search(roots, self.evaluate, self.simulations, self.q_scale, self.chance_weight)

    def act(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self.search(observations, keys).run(0, keys)


class Examples(NamedTuple):
    """Each has a row for every move played."""

    positions: Tensor
    afterstates: Tensor
    runners_up: Tensor  # the afterstates of the next best actions
    action_gaps: Tensor
    logits: Tensor  # as the search improved them
    actions: Tensor
    rewards: Tensor
    values: Tensor
    afterstate_values: Tensor


@torch.no_grad()
def self_play(
    envs: Any, agent: Agent, observations: Array, steps: int, guidance: float, td_lambda: float, generator: Any
) -> tuple[Examples, Array, float]:
    """Returns the examples, the observations after them, and the median action gap."""
    moves = []
    outcomes = []
    gaps = []
    for _ in range(steps):
        keys = generator.integers(2**63, size=len(observations), dtype=np.uint64)
        search = agent.search(observations, keys)
        # A beginner never wins. Unless the policy learns this bonus too, play can collapse as the bonus fades.
        bonus = guidance * agent.predict(observations)[2]
        actions = search.run(generator.gumbel(size=bonus.shape) + bonus, keys)
        logits, values = search.improved_policy(search.rows, 0)
        logits += bonus
        tried = search.visits[:, 0] > 0
        runners_up, action_gaps = search.runners_up(actions)
        after = search.roots[np.tile(search.rows, 2)]
        after.move(np.concatenate([actions, runners_up]))
        following, rewards, terminated, truncated, _ = envs.step(actions)
        afterstates = np.split(after.observe()[0], 2)
        moves.append((observations, *afterstates, action_gaps, logits, actions[:, None], rewards.astype(np.float32)))
        best = values[search.rows, np.where(tried, logits, -np.inf).argmax(axis=1)]
        outcomes.append((best, values[search.rows, actions], terminated | truncated))
        gaps.append(np.diff(np.sort(np.where(tried, values, np.nan))[:, :4]) / outcome_std(search.values[:, :1]))
        observations = following

    # Each target is the search's value, plus a share of the TD errors that follow. What exploring gave up is left out.
    targets = []
    next_value = agent.evaluate(observations)[1]
    for best, taken, ended in reversed(outcomes):
        reached = np.where(ended, taken, next_value)
        next_value = best + td_lambda * (reached - taken)
        targets.append((next_value.clip(0, 1), reached.clip(0, 1)))
    columns = [*zip(*moves, strict=True), *zip(*targets[::-1], strict=True)]
    return (
        Examples._make(torch.from_numpy(np.concatenate(each)) for each in columns),
        observations,
        float(np.nanmedian(gaps)),
    )


def alphazero_losses(agent: Agent, batch: Examples) -> dict[str, Tensor]:
    outputs = agent(torch.cat([batch.positions, batch.afterstates, batch.runners_up]))
    logits, rewards = outputs[: len(batch.positions), 1:].chunk(2, 1)
    legal_logits = logits + (batch.logits < ILLEGAL / 2) * ILLEGAL
    targets = torch.cat([batch.values, batch.afterstate_values])
    # Two actions that met the same cards differ by far less noise than either's value has.
    _, taken, runner_up = outputs[:, 0].sigmoid().chunk(3)
    gap_errors: Tensor = (taken - runner_up - batch.action_gaps) ** 2 / (4 * (taken * (1 - taken)).detach() + 0.08)
    return {
        "value_loss": nn.functional.binary_cross_entropy_with_logits(outputs[: len(targets), 0], targets),
        "gap_loss": gap_errors.mean(),
        "policy_loss": nn.functional.cross_entropy(legal_logits, batch.logits.softmax(1)),
        "reward_loss": nn.functional.mse_loss(rewards.gather(1, batch.actions)[:, 0], batch.rewards),
    }


def learn(
    task: Task,
    num_envs: int = 512,
    rollout_steps: int = 8,
    batch_size: int = 512,
    epochs: int = 1,
    widths: tuple[int, ...] = (192, 128, 64),
    simulations: int = 6,
    final_simulations: int = 20,
    q_scale: float = 2.0,
    optimizer: str = "soap",
    learning_rate: float = 4e-3,
    weight_decay: float = 0.05,
    td_lambda: float = 0.7,
    policy_weight: float = 0.05,
    gap_weight: float = 8.0,
    guided_steps: int = 200_000,
    least_guidance: float = 1.5,
) -> Agent:
    """Gumbel AlphaZero. The settings that are not listed are as for `torch-ppo`.

    Args:
        task: The run's task.
        batch_size: The positions in a minibatch. In Stormy it is 1,024.
        simulations: For each move in training. In Stormy it is 4.
        final_simulations: For each move of the finished agent, times its `chance_weight`. In Stormy it is 10.
        q_scale: What the usual gap between two actions' values is worth in logits.
        weight_decay: The optimizer's. In Stormy it is 0.1.
        td_lambda: The lambda of the value targets.
        policy_weight: The weight of the policy loss.
        gap_weight: The weight of the loss on the gap between the best two actions. In Stormy it is 2.
        guided_steps: The moves over which the shaped reward's guidance fades.
        least_guidance: What a shaped reward of 1 is then still worth, in logits, down from 300. In Stormy it is 0.3.
    """
    torch.manual_seed(task.seed)
    torch.set_num_threads(1)
    generator = np.random.default_rng(task.seed)
    observation = "one_hot" if "one_hot" in task.observations else None
    envs = task.make_envs(num_envs, observation=observation, reward="shaped", autoreset_mode="SameStep")
    observations, _ = envs.reset(seed=task.seed)
    agent = Agent(task.game, widths, simulations, task.symmetry)
    trainer = Trainer(task, agent, optimizer, learning_rate, weight_decay)
    if task.restored:
        agent.q_scale, agent.chance_weight = task.restored["search"]
    weights = {"value_loss": 1, "gap_loss": gap_weight, "policy_loss": policy_weight, "reward_loss": 1}

    while task.steps + num_envs * rollout_steps <= task.budget:
        guidance = max(least_guidance, 300 * max(0, 1 - task.steps / guided_steps) ** 2)
        examples, observations, gap = self_play(
            envs, agent, observations, rollout_steps, guidance, td_lambda, generator
        )
        agent.q_scale = q_scale / (gap + 1e-5)
        # Where actions differ by little, as in Stormy, the luck of one draw would drown the gaps between them.
        agent.chance_weight = min(1.0, max(0.4, 12 * gap))
        draws = torch.cat([torch.randperm(len(examples.values)) for _ in range(epochs)])
        for rows in torch.split(draws, batch_size):
            losses = alphazero_losses(
                agent, Examples(*(each.index_select(0, rows).to(task.device) for each in examples))
            )
            trainer.update(torch.stack([weights[name] * loss for name, loss in losses.items()]).sum())
        task.log(losses)
        task.report(agent)
        task.checkpoint(trainer.state() | {"search": (agent.q_scale, agent.chance_weight)})
    agent.zero_grad()
    # The finished agent thinks for longer, as far as its draws can be trusted, and so leans more on what it finds.
    agent.simulations = max(simulations, round(agent.chance_weight * final_simulations))
    agent.q_scale *= agent.simulations / simulations
    return agent
