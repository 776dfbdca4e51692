"""Masked PPO straight on the native batch, in NumPy alone: a model-free baseline to fork.

    python examples/batch_ppo.py --steps 10000000

It sees observations, masks and rewards, and nothing else.
"""

import argparse
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from threadpoolctl import threadpool_limits

from solitaire_core import load_game
from solitaire_experiments import evaluate

Array: TypeAlias = np.ndarray[Any, Any]

GAMES, ROLLOUT_STEPS, BATCH_SIZE = 2048, 16, 2048
HIDDEN_UNITS = (128, 96, 64)
LEARNING_RATE, WEIGHT_DECAY = 0.005, 0.01
GAE_LAMBDA, CLIP_RANGE, VALUE_WEIGHT, ENTROPY_WEIGHT = 0.6, 0.2, 50.0, 0.025


class Network:
    """One ReLU trunk. Its outputs are a logit for each action, and then the value."""

    def __init__(self, centre: Array, num_actions: int, generator: np.random.Generator) -> None:
        self.centre = centre
        # The last row of each layer is its bias.
        sizes = pairwise((len(centre), *HIDDEN_UNITS, num_actions + 1))
        self.layers = [
            generator.normal(0, rows**-0.5, (rows + 1, columns)).astype(np.float32) for rows, columns in sizes
        ]
        self.layers[-1] *= 0.01

    def forward(self, observations: Array) -> list[Array]:
        """The inputs of each layer, then the outputs."""
        units = [observations - self.centre]
        for layer in self.layers:
            sums = units[-1] @ layer[:-1]
            sums += layer[-1]
            units.append(sums if layer is self.layers[-1] else np.maximum(sums, 0, out=sums))
        return units

    def backward(self, units: list[Array], errors: Array) -> list[Array]:
        """The gradient of each layer, from that of the outputs."""
        gradients = []
        for depth in reversed(range(len(self.layers))):
            gradients.append(np.vstack([units[depth].T @ errors, np.ones(len(errors), np.float32) @ errors]))
            if depth:
                errors = errors @ self.layers[depth][:-1].T
                errors *= units[depth] > 0
        return gradients[::-1]

    def act(self, observations: Array, masks: Array) -> Any:
        return np.where(masks, self.forward(observations)[-1][:, :-1], -np.inf).argmax(axis=1)


class Soap:
    """Adam along the principal axes of one layer's gradients (arXiv 2409.11321). It learns far faster than Adam."""

    def __init__(self, layer: Array) -> None:
        self.layer, self.updates = layer, 0
        self.mean, self.square = np.zeros_like(layer), np.zeros_like(layer)
        self.spreads = [np.zeros((size, size), np.float32) for size in layer.shape]
        self.axes: list[Array] = []

    def step(self, gradient: Array, rate: float) -> None:
        # The tiny terms keep the moments of idle units out of the slow denormal range.
        for spread, side in zip(self.spreads, (gradient, gradient.T), strict=True):
            spread[:] = 0.95 * spread + side @ side.T + 1e-20
        if self.updates % 80 == 0 or self.updates in (4, 16):
            self.axes = [np.linalg.eigh(spread)[1] for spread in self.spreads]
        self.updates += 1
        left, right = self.axes
        self.mean = 0.9 * self.mean + 0.1 * gradient + 1e-20
        self.square = 0.99 * self.square + 0.01 * (left.T @ gradient @ right) ** 2 + 1e-10
        direction = left.T @ self.mean @ right / np.sqrt(self.square / (1 - 0.99**self.updates))
        self.layer -= rate * (left @ direction @ right.T + WEIGHT_DECAY * self.layer)


class MaskedPolicy:
    """A softmax over the legal actions alone, which are few. Each array has an entry for each legal action."""

    def __init__(self, outputs: Array, masks: Array) -> None:
        self.rows, self.actions = np.divmod(np.flatnonzero(masks), masks.shape[1])
        self.starts = np.flatnonzero(np.diff(self.rows, prepend=-1))
        logits = outputs[self.rows, self.actions]
        logits -= np.maximum.reduceat(logits, self.starts)[self.rows]
        self.log_chances = logits - np.log(self.row_sums(np.exp(logits)))

    def row_sums(self, numbers: Array) -> Any:
        return np.add.reduceat(numbers, self.starts)[self.rows]

    def sample(self, generator: np.random.Generator) -> tuple[Array, Array]:
        """An action for each row, and its log-probability."""
        noisy = self.log_chances + generator.gumbel(size=len(self.rows))
        picks = noisy == np.maximum.reduceat(noisy, self.starts)[self.rows]
        return self.actions[picks], self.log_chances[picks]


def collect(envs: Any, network: Network, observations: Array, generator: np.random.Generator) -> tuple[Array, Any]:
    """Play on from `observations`. Returns where the games then stand, and the steps with their advantages."""
    steps, rewards, goes_on, values = [], [], [], []
    for _ in range(ROLLOUT_STEPS):
        outputs, masks = network.forward(observations)[-1], envs.action_masks()
        actions, log_chances = MaskedPolicy(outputs, masks).sample(generator)
        steps.append((observations, masks, actions, log_chances))
        observations, reward, terminated, truncated, _ = envs.step(actions)
        rewards.append(reward)
        goes_on.append(~(terminated | truncated))
        values.append(outputs[:, -1])
        if not goes_on[-1].all():
            observations, _ = envs.reset(options={"reset_mask": ~goes_on[-1]})

    values.append(network.forward(observations)[-1][:, -1])
    advantages = np.zeros((ROLLOUT_STEPS + 1, GAMES), np.float32)
    for at in reversed(range(ROLLOUT_STEPS)):
        advantages[at] = rewards[at] + goes_on[at] * (values[at + 1] + GAE_LAMBDA * advantages[at + 1]) - values[at]
    columns = [*map(np.concatenate, zip(*steps, strict=True)), advantages[:-1].ravel()]
    return observations, [*columns, (advantages + values)[:-1].ravel()]


def loss_gradient(
    outputs: Array, masks: Array, actions: Array, old_log_chances: Array, advantages: Array, returns: Array
) -> Array:
    """Of PPO's clipped objective, the entropy bonus and the squared error of the value, by each output."""
    policy = MaskedPolicy(outputs, masks)
    chances, is_taken = np.exp(policy.log_chances), policy.actions == actions[policy.rows]
    ratios = np.exp(policy.log_chances[is_taken] - old_log_chances)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    is_clipped = (ratios - 1) * np.sign(advantages) > CLIP_RANGE
    surprise = policy.log_chances - policy.row_sums(chances * policy.log_chances)

    errors = np.zeros_like(outputs)
    by_logit = (advantages * ratios * ~is_clipped)[policy.rows] * (chances - is_taken)
    errors[policy.rows, policy.actions] = by_logit + ENTROPY_WEIGHT * chances * surprise
    errors[:, -1] = VALUE_WEIGHT * (outputs[:, -1] - returns)
    return errors


def train(env_id: str, steps: int, seed: int = 0) -> Callable[[Array, Array], Any]:
    load_game(env_id)
    envs: Any = gymnasium.make_vec(env_id, GAMES, reward="shaped", autoreset_mode="Disabled")
    generator = np.random.default_rng(seed)
    observations, _ = envs.reset(seed=int(generator.integers(2**40, 2**63)))  # Far from the named sets of deals.
    network = Network(observations.mean(axis=0), int(envs.single_action_space.n), generator)
    optimisers = [Soap(layer) for layer in network.layers]

    rollouts = -(-steps // (GAMES * ROLLOUT_STEPS))
    with threadpool_limits(1):  # The matrices are too small for more threads to pay.
        for done in range(rollouts):
            observations, columns = collect(envs, network, observations, generator)
            rate = LEARNING_RATE * min((done + 1) / 10, 1 - done / rollouts)
            for rows in generator.permutation(GAMES * ROLLOUT_STEPS).reshape(-1, BATCH_SIZE):
                seen, *rest = (column[rows] for column in columns)
                *units, outputs = network.forward(seen)
                gradients = network.backward(units, loss_gradient(outputs, *rest))
                for optimiser, gradient in zip(optimisers, gradients, strict=True):
                    optimiser.step(gradient, rate)
    return network.act


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Train by masked PPO, then play beside the heuristic.")
    parser.add_argument("--env", default="Scoundrel-v0")
    parser.add_argument("--steps", type=int, default=10_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args, began = parser.parse_args(), time.process_time()
    policy = train(args.env, args.steps, args.seed)
    print(f"Trained for {args.steps:,} steps in {time.process_time() - began:.0f} s of CPU time.")
    print(evaluate({"ppo": policy, "heuristic": "heuristic"}, args.env, deals="1000000:1010000"))
