"""Gumbel AlphaZero (Danihelka and others, 2022) with chance nodes (Antonoglou and others, 2022), batched over `States`.

One file to fork, with its search in `gumbel_search.py`. It plans with the rules, and sees no unseen card.

    solitaire-gym benchmark ./alphazero.py:learn --track open --steps 5000000 --out runs/my-entry

It departs from the papers in these ways:

- Competing actions meet the same cards (common random numbers), and a loss fits their action gap.
- Q-values are scaled by the usual gap between two actions and clipped, where mctx rescales each node's to [0, 1].
- A chance node's value leans on the network's own estimate where actions differ by little.
- Value targets are lambda-returns of the search's values. There is no replay buffer.
- Its moves and its policy targets also follow a learned estimate of the shaped reward, strongly at first.
- The optimizer is SOAP by default, the observations are centred, and weights are shared across the game's symmetry.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents import Task
from solitaire_agents.baselines.common import ILLEGAL, EquivariantMlp, Trainer
from solitaire_agents.baselines.gumbel_search import Array, Search, outcome_std
from solitaire_agents.kit import Symmetry
from solitaire_core import LoadedGame

DEFAULTS = {
    "Stormy": {
        "batch_size": 1024,
        "simulations": 4,
        "final_simulations": 10,
        "weight_decay": 0.1,
        "gap_weight": 2.0,
        "least_guidance": 0.3,
    },
    # Random play wins now and then here, and following the shaped reward would only rush it into the monsters.
    "ScoundrelSmall-v0": {"guided_steps": 1},
}
FIRST_GUIDANCE = 300
"""What a shaped reward of 1 is worth at the start, in logits."""
FIRST_Q_SCALE = 30.0
CHANCE_WEIGHT_PER_GAP = 12
"""Where actions differ by little, as in Stormy, the luck of one draw would drown the gaps between them."""
LEAST_CHANCE_WEIGHT = 0.4
LEAST_GAP_VARIANCE = 0.08
"""It keeps nearly settled positions from ruling the loss on the action gap."""
OPENINGS = range(2**62, 2**62 + 99)
"""The deals on which the observations are centred."""


class Agent(EquivariantMlp):
    """A search over an MLP, whose outputs are the value's log-odds, a logit for each action, and its shaped reward."""

    def __init__(self, game: LoadedGame, widths: tuple[int, ...], simulations: int, symmetry: Symmetry | None) -> None:
        first_observations = torch.from_numpy(game.deal(OPENINGS).observe()[0])
        super().__init__(first_observations, len(game.action_names), widths, symmetry, heads=2)
        self.game = game
        self.simulations = simulations
        self.q_scale = FIRST_Q_SCALE
        self.chance_weight = 1.0

    def forward(self, observations: Tensor) -> Tensor:
        return self.outputs(observations)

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


class Move(NamedTuple):
    """One step of every env."""

    positions: Array
    afterstates: Array
    runners_up: Array  # the afterstates of the next best actions
    action_gaps: Array
    logits: Array  # as the search improved them
    actions: Array
    rewards: Array
    best_values: Array
    taken_values: Array
    ended: Array
    usual_gaps: Array  # between the actions tried, in standard deviations of the result


class Examples(NamedTuple):
    """Each has a row for every move played."""

    positions: Tensor
    afterstates: Tensor
    runners_up: Tensor
    action_gaps: Tensor
    logits: Tensor
    actions: Tensor
    rewards: Tensor
    values: Tensor
    afterstate_values: Tensor


def play_move(envs: Any, agent: Agent, observations: Array, guidance: float, generator: Any) -> tuple[Move, Array]:
    """Search and play in every env. Also returns the next observations."""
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
    afterstates, runners_up_afterstates = np.split(after.observe()[0], 2)
    following, rewards, terminated, truncated, _ = envs.step(actions)
    ordered_values = np.sort(np.where(tried, values, np.nan))[:, :4]
    move = Move(
        positions=observations,
        afterstates=afterstates,
        runners_up=runners_up_afterstates,
        action_gaps=action_gaps,
        logits=logits,
        actions=actions,
        rewards=rewards.astype(np.float32),
        best_values=values[search.rows, np.where(tried, logits, -np.inf).argmax(axis=1)],
        taken_values=values[search.rows, actions],
        ended=terminated | truncated,
        usual_gaps=np.diff(ordered_values) / outcome_std(search.values[:, :1]),
    )
    return move, following


def value_targets(played: Move, next_values: Array, td_lambda: float) -> tuple[Array, Array]:
    """For the positions and for their afterstates, by step and then by env.

    Each is the search's value, plus a share of the TD errors that follow. What exploring gave up is left out.
    """
    positions = np.empty_like(played.best_values)
    afterstates = np.empty_like(played.best_values)
    for step in reversed(range(len(positions))):
        afterstates[step] = np.where(played.ended[step], played.taken_values[step], next_values)
        positions[step] = played.best_values[step] + td_lambda * (afterstates[step] - played.taken_values[step])
        next_values = positions[step]
    return positions.clip(0, 1), afterstates.clip(0, 1)


@torch.no_grad()
def self_play(
    envs: Any, agent: Agent, observations: Array, steps: int, guidance: float, td_lambda: float, generator: Any
) -> tuple[Examples, Array, float]:
    """Returns the examples, the observations after them, and the median action gap."""
    moves = []
    for _ in range(steps):
        move, observations = play_move(envs, agent, observations, guidance, generator)
        moves.append(move)
    played = Move._make(np.stack(field) for field in zip(*moves, strict=True))
    values, afterstate_values = value_targets(played, agent.evaluate(observations)[1], td_lambda)

    def by_move(by_step: Array) -> Tensor:
        return torch.from_numpy(by_step).flatten(0, 1)

    examples = Examples(
        positions=by_move(played.positions),
        afterstates=by_move(played.afterstates),
        runners_up=by_move(played.runners_up),
        action_gaps=by_move(played.action_gaps),
        logits=by_move(played.logits),
        actions=by_move(played.actions),
        rewards=by_move(played.rewards),
        values=by_move(values),
        afterstate_values=by_move(afterstate_values),
    )
    return examples, observations, float(np.nanmedian(played.usual_gaps))


def alphazero_losses(agent: Agent, batch: Examples) -> dict[str, Tensor]:
    outputs = agent(torch.cat([batch.positions, batch.afterstates, batch.runners_up]))
    logits, rewards = outputs[: len(batch.positions), 1:].chunk(2, 1)
    legal_logits = logits + (batch.logits < ILLEGAL / 2) * ILLEGAL
    targets = torch.cat([batch.values, batch.afterstate_values])
    # Two actions that met the same cards differ by far less noise than either's value has.
    _, taken, runner_up = outputs[:, 0].sigmoid().chunk(3)
    variances = 4 * (taken * (1 - taken)).detach() + LEAST_GAP_VARIANCE
    gap_errors: Tensor = (taken - runner_up - batch.action_gaps) ** 2 / variances
    return {
        "value_loss": nn.functional.binary_cross_entropy_with_logits(outputs[: len(targets), 0], targets),
        "gap_loss": gap_errors.mean(),
        "policy_loss": nn.functional.cross_entropy(legal_logits, batch.logits.softmax(1)),
        "reward_loss": nn.functional.mse_loss(rewards.gather(1, batch.actions[:, None])[:, 0], batch.rewards),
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
        batch_size: The positions in a minibatch.
        simulations: For each move in training.
        final_simulations: For each move of the finished agent, times its `chance_weight`.
        q_scale: What the usual gap between two actions' values is worth in logits.
        weight_decay: The optimizer's.
        td_lambda: The lambda of the value targets.
        policy_weight: The weight of the policy loss.
        gap_weight: The weight of the loss on the gap between the best two actions.
        guided_steps: The moves over which the shaped reward's guidance fades.
        least_guidance: What a shaped reward of 1 is then still worth, in logits.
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
        guidance = max(least_guidance, FIRST_GUIDANCE * max(0, 1 - task.steps / guided_steps) ** 2)
        examples, observations, gap = self_play(
            envs, agent, observations, rollout_steps, guidance, td_lambda, generator
        )
        agent.q_scale = q_scale / (gap + 1e-5)
        agent.chance_weight = min(1.0, max(LEAST_CHANCE_WEIGHT, CHANCE_WEIGHT_PER_GAP * gap))
        draws = torch.cat([torch.randperm(len(examples.values)) for _ in range(epochs)])
        for rows in torch.split(draws, batch_size):
            batch = Examples._make(field.index_select(0, rows).to(task.device) for field in examples)
            losses = alphazero_losses(agent, batch)
            trainer.update(torch.stack([weights[name] * loss for name, loss in losses.items()]).sum())
        task.log(losses)
        task.report(agent)
        task.checkpoint(trainer.state() | {"search": (agent.q_scale, agent.chance_weight)})
    agent.zero_grad()
    # The finished agent thinks for longer, as far as its draws can be trusted, and so leans more on what it finds.
    agent.simulations = max(simulations, round(agent.chance_weight * final_simulations))
    agent.q_scale *= agent.simulations / simulations
    return agent
