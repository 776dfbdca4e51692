"""AlphaZero with Gumbel tree search (Danihelka and others, 2022) and chance nodes, batched over `States`.

One file to fork. It plans with the rules, and sees no unseen card: every simulation deals those afresh.

    solitaire-gym benchmark ./alphazero.py:learn --track open --steps 4000000 --out runs/my-entry
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents import Task
from solitaire_agents.kit import Symmetry
from solitaire_core import LoadedGame, States

Array = np.ndarray[Any, Any]
Evaluate = Callable[[Array], tuple[Array, Array]]
"""Any network: from observations to a logit for each action, and a value from 0 to 1. It is also shown afterstates."""
ILLEGAL = np.float32(-1e9)


def result_of(games: States) -> Array:
    """A win, blurred a little by the score, so that a player who never wins can still tell better from worse."""
    return np.asarray(0.8 * games.won + 0.2 / (1 + np.exp(-games.scores / 40)))


def spread_of(values: Array) -> Array:
    """Of the game's result. Gaps between actions are small where it is nearly settled."""
    return np.asarray(np.sqrt(values * (1 - values)) + 0.01)


def softmax(logits: Array) -> Array:
    return torch.from_numpy(logits).softmax(1).numpy()


class Search:
    """A tree for each game. Its nodes are decisions and afterstates, each found again by its position's key."""

    def __init__(self, roots: States, evaluate: Evaluate, simulations: int, sharpness: float, trust: float) -> None:
        self.roots, self.evaluate, self.simulations = roots, evaluate, simulations
        self.sharpness, self.trust = sharpness, trust
        shape, self.rows = (len(roots), 1 + simulations), np.arange(len(roots))
        edges = (*shape, roots[:0].observe()[1].shape[1])
        self.keys, self.values = np.zeros(shape, np.uint64), np.zeros(shape, np.float32)
        self.logits, self.visits, self.totals, self.undamped = np.zeros((4, *edges), np.float32)
        self.expand(roots, self.rows, 0)

    def expand(self, games: States, rows: Array, node: int) -> None:
        observations, masks = games.observe()
        logits, values = self.evaluate(observations)
        self.logits[rows, node] = np.where(masks, logits, ILLEGAL)
        self.values[rows, node] = np.where(games.over, result_of(games), values)

    def improved(self, rows: Array, nodes: Any) -> tuple[Array, Array]:
        """The logits plus a bonus for each action's value, and those values. An untried action has its node's."""
        visits, own = self.visits[rows, nodes], self.values[rows, nodes][:, None]
        values = np.where(visits > 0, self.totals[rows, nodes] / np.maximum(visits, 1), own)
        return self.logits[rows, nodes] + self.sharpness * (values - own) / spread_of(own), values

    def run(self, noise: Any, keys: Array) -> Array:
        """Sequential halving among the root's likeliest actions, by the Gumbel `noise`. Returns the actions left."""
        legal = self.logits[:, 0] > ILLEGAL
        ranks = np.argsort(np.argsort(-self.logits[:, 0] - noise, axis=1), axis=1)
        running = legal & (ranks < max(2, self.simulations // 2))
        for node in range(1, 1 + self.simulations):
            scores, visits = noise + self.improved(self.rows, 0)[0], self.visits[:, 0]
            fewest = np.where(running, visits, np.inf).min(axis=1)
            # Once all that are running have had the same turns, the better half goes on, and at least two.
            halves = np.flatnonzero((fewest > 0) & (fewest == visits.max(axis=1)) & (running.sum(axis=1) > 2))
            ordered = -np.sort(-np.where(running[halves], scores[halves], -np.inf), axis=1)
            cut = ordered[np.arange(len(halves)), (running[halves].sum(axis=1) - 1) // 2]
            running[halves] &= scores[halves] >= cut[:, None]
            actions = np.where(running & (visits == fewest[:, None]), scores, -np.inf).argmax(axis=1)
            rows = self.rows[(legal.sum(axis=1) > 1) | (node == 1)]
            self.simulate(rows, actions[rows], node, keys[rows] + fewest[rows].astype(np.uint64))
        return np.asarray(np.where(running, noise + self.improved(self.rows, 0)[0], -np.inf).argmax(axis=1))

    def simulate(self, rows: Array, actions: Array, new_node: int, keys: Array) -> None:
        """Go down to a new node, and back up its value. Rival actions get the same `keys`, and so the same cards."""
        games, nodes, path, leaves = self.roots[rows], np.zeros(len(rows), np.int64), [], []
        games.reshuffle(keys)
        while len(rows):
            decides = self.logits[rows, nodes].max(axis=1) > ILLEGAL
            path.append(((rows[decides], nodes[decides], actions[decides]), (rows[~decides], nodes[~decides])))
            deciding = games[decides]
            deciding.move(actions[decides])
            games.reveal()
            games[decides] = deciding
            found = self.keys[rows, :new_node] == (position_keys := games.position_keys())[:, None]
            goes_on = found.any(axis=1) & ~games.over
            self.keys[rows[~goes_on], new_node] = position_keys[~goes_on]
            leaves.append((games[~goes_on], rows[~goes_on]))
            games, rows, nodes = games[goes_on], rows[goes_on], found[goes_on].argmax(axis=1)
            visits = self.visits[rows, nodes]
            shortfall = softmax(self.improved(rows, nodes)[0]) - visits / (1 + visits.sum(axis=1, keepdims=True))
            actions = np.where(self.logits[rows, nodes] > ILLEGAL, shortfall, -1).argmax(axis=1)
        if leaves:
            self.expand(States.join(each for each, _ in leaves), np.concatenate([each for _, each in leaves]), new_node)
        values = self.values[:, new_node].copy()
        for edge, draw in reversed(path):  # `trust` weighs what one draw led to against its afterstate's own value.
            values[draw[0]] = self.values[draw] + self.trust * (values[draw[0]] - self.values[draw])
            self.visits[edge] += 1
            self.totals[edge] += values[edge[0]]
            self.undamped[edge] += self.values[edge[0], new_node]

    def rivals(self, actions: Array) -> tuple[Array, Array]:
        """The best other actions tried, or else the same ones, and the lead of `actions` on the same cards."""
        visits = self.visits[:, 0]
        others = (visits > 0) & (np.arange(visits.shape[1]) != actions[:, None])
        ranks = np.where(others, self.improved(self.rows, 0)[0] + 1e3 * visits, -np.inf)
        rivals = np.where(others.any(axis=1), ranks.argmax(axis=1), actions)
        means = self.undamped[:, 0] / np.maximum(visits, 1)
        return rivals, means[self.rows, actions] - means[self.rows, rivals]


class Player(nn.Module):
    """A search over an MLP, whose outputs are the value's log-odds, a logit for each action, and its shaped reward."""

    def __init__(self, game: LoadedGame, widths: list[int], simulations: int) -> None:
        super().__init__()
        self.game, self.simulations, self.sharpness, self.trust = game, simulations, 30.0, 1.0
        self.centre = torch.from_numpy(game.deal(range(2**62, 2**62 + 99)).observe()[0]).mean(0)
        layers: list[nn.Module] = []
        for inputs, outputs in zip([len(self.centre), *widths], widths, strict=False):
            layers += [nn.Linear(inputs, outputs), nn.ReLU(True)]
        self.layers = nn.Sequential(*layers, nn.Linear(widths[-1], 1 + 2 * len(game.action_names)))

    @torch.no_grad()
    def evaluate(self, observations: Array) -> tuple[Array, Array]:
        outputs = self.layers(torch.as_tensor(observations) - self.centre)
        return outputs[:, 1:].chunk(2, 1)[0].numpy(), outputs[:, 0].sigmoid().numpy()

    def search(self, observations: Array, keys: Array) -> Search:
        roots = self.game.sample_states(observations, keys)
        return Search(roots, self.evaluate, self.simulations, self.sharpness, self.trust)

    def act(self, observations: Array, masks: Array, keys: Array) -> Array:
        return self.search(observations, keys).run(0, keys)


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


class Examples(NamedTuple):
    """Each has a row for every move played."""

    positions: Tensor
    afterstates: Tensor
    rivals: Tensor  # the afterstates of the next best actions
    leads: Tensor
    logits: Tensor  # as the search improved them
    actions: Tensor
    rewards: Tensor
    values: Tensor
    afterstate_values: Tensor


@torch.no_grad()
def self_play(
    envs: Any, player: Player, seen: Array, steps: int, guidance: float, td_lambda: float, generator: Any
) -> tuple[Examples, Array, float]:
    """Play on from `seen`. Returns the examples, what is seen after them, and the usual gap between two actions."""
    moves, outcomes, gaps = [], [], []
    for _ in range(steps):
        keys = generator.integers(2**63, size=len(seen), dtype=np.uint64)
        search = player.search(seen, keys)
        # A beginner never wins, so at first it also follows the shaped reward.
        shaped = player.layers(torch.from_numpy(seen) - player.centre)[:, 1:].chunk(2, 1)[1].numpy()
        actions = search.run(generator.gumbel(size=shaped.shape) + guidance * shaped, keys)
        (logits, values), tried = search.improved(search.rows, 0), search.visits[:, 0] > 0
        rivals, leads = search.rivals(actions)
        after = search.roots[np.tile(search.rows, 2)]
        after.move(np.concatenate([actions, rivals]))
        following, rewards, terminated, truncated, _ = envs.step(actions)
        afterstates = np.split(after.observe()[0], 2)
        moves.append((seen, *afterstates, leads, logits, actions[:, None], rewards.astype(np.float32)))
        best = values[search.rows, np.where(tried, logits, -np.inf).argmax(axis=1)]
        outcomes.append((best, values[search.rows, actions], terminated | truncated))
        gaps.append(np.diff(np.sort(np.where(tried, values, np.nan))[:, :4]) / spread_of(search.values[:, :1]))
        seen = following

    # Each target is the search's value, plus a share of its later errors. What exploring gave up is left out.
    targets, later = [], player.evaluate(seen)[1]
    for best, taken, ended in reversed(outcomes):
        reached = np.where(ended, taken, later)
        later = best + td_lambda * (reached - taken)
        targets.append((later.clip(0, 1), reached.clip(0, 1)))
    columns = [*zip(*moves, strict=True), *zip(*targets[::-1], strict=True)]
    return Examples._make(torch.from_numpy(np.concatenate(each)) for each in columns), seen, float(np.nanmedian(gaps))


def turned(examples: Examples, symmetry: Symmetry) -> Examples:
    """The same moves under one turn of the game's symmetry, which are as good to learn from."""
    return examples._replace(
        positions=examples.positions[:, symmetry.observation.tolist()],
        afterstates=examples.afterstates[:, symmetry.observation.tolist()],
        rivals=examples.rivals[:, symmetry.observation.tolist()],
        logits=examples.logits[:, symmetry.actions.tolist()],
        actions=torch.tensor(symmetry.actions).argsort()[examples.actions],
    )


def loss_of(player: Player, batch: Examples, policy_weight: float, rival_weight: float, reward_weight: float) -> Tensor:
    outputs = player.layers(torch.cat([batch.positions, batch.afterstates, batch.rivals]) - player.centre)
    logits, rewards = outputs[: len(batch.positions), 1:].chunk(2, 1)
    legal_logits = logits + (batch.logits < ILLEGAL / 2) * float(ILLEGAL)
    targets = torch.cat([batch.values, batch.afterstate_values])
    # Two actions that met the same cards differ by far less noise than either's value has.
    _, taken, rival = outputs[:, 0].sigmoid().chunk(3)
    lead_errors: Tensor = (taken - rival - batch.leads) ** 2 / (4 * (taken * (1 - taken)).detach() + 0.08)
    return (
        nn.functional.binary_cross_entropy_with_logits(outputs[: len(targets), 0], targets)
        + rival_weight * lead_errors.mean()
        + policy_weight * nn.functional.cross_entropy(legal_logits, batch.logits.softmax(1))
        + reward_weight * nn.functional.mse_loss(rewards.gather(1, batch.actions)[:, 0], batch.rewards)
    )


def learn(
    task: Task,
    num_envs: int = 512,
    rollout_steps: int = 8,
    batch_size: int = 512,
    epochs: int | None = None,
    widths: tuple[int, ...] = (192, 96),
    simulations: int = 6,
    final_simulations: int = 20,
    sharpness: float = 2.0,
    learning_rate: float = 5e-3,
    weight_decay: float = 0.05,
    td_lambda: float = 0.7,
    policy_weight: float = 0.05,
    rival_weight: float = 8.0,
    guided_steps: int = 400_000,
) -> Player:
    """`sharpness` is what the usual gap between two actions' values is worth in logits."""
    epochs = epochs or (4 if task.symmetry else 2)  # The turned copies give more to learn from.
    torch.manual_seed(task.seed)
    torch.set_num_threads(1)
    envs = task.make_envs(num_envs, reward="shaped", autoreset_mode="SameStep")
    (seen, _), generator = envs.reset(seed=task.seed), np.random.default_rng(task.seed)
    player = Player(task.game, list(widths), simulations)
    optimisers = [Soap(layer, weight_decay) for layer in player.layers if isinstance(layer, nn.Linear)]

    while task.steps + num_envs * rollout_steps <= task.budget:
        left, guidance = 1 - task.steps / task.budget, 300 * max(0, 1 - task.steps / guided_steps) ** 2
        examples, seen, gap = self_play(envs, player, seen, rollout_steps, guidance, td_lambda, generator)
        # Where actions differ by little, as in Stormy, the luck of one draw would drown the gaps between them.
        player.sharpness, player.trust = sharpness / (gap + 1e-5), min(1.0, max(0.15, 12 * gap))
        copies = [examples]
        while task.symmetry and len(copies) < task.symmetry.order:
            copies.append(turned(copies[-1], task.symmetry))
        examples = Examples._make(map(torch.cat, zip(*copies, strict=True)))
        draws = torch.cat([torch.randperm(len(examples.values)) for _ in range(epochs)])
        for rows in torch.split(draws[: epochs * num_envs * rollout_steps], batch_size):
            player.zero_grad()
            batch = Examples(*(each.index_select(0, rows) for each in examples))
            torch.autograd.backward(loss_of(player, batch, policy_weight, rival_weight, 1.0 if guidance else 0.0))
            for optimiser in optimisers:
                optimiser.step(learning_rate * min(left, (1 + optimiser.updates) / 50))
        task.report(player)
    player.zero_grad()
    # The finished player thinks for longer, as far as its draws can be trusted, and so leans more on what it finds.
    player.simulations = max(simulations, round(player.trust * final_simulations))
    player.sharpness *= player.simulations / simulations
    return player
