"""Gumbel tree search (Danihelka and others, 2022) with chance nodes (Antonoglou and others, 2022).

It grows a tree for each of G games at once. A tree has N = 1 + simulations nodes, of which node 0 is the root, and
each node has A actions. A node is a decision, or an afterstate, which has no legal action and waits for cards. Each is
found again by its position's key. The search sees no unseen card: every simulation deals those afresh.

| The paper's step | Here |
| --- | --- |
| sampling actions without replacement | `_likeliest_actions` |
| sequential halving | `_halve`, in `run` |
| completed Q-values, and the improved policy | `improved_policy` |
| choosing an action below the root | `_interior_actions` |
| a simulation | `_descend`, `_expand` and `_back_up`, in `simulate` |
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from solitaire_agents.baselines.common import ILLEGAL
from solitaire_core import States

Array = np.ndarray[Any, Any]
Evaluate = Callable[[Array], tuple[Array, Array]]
"""Any network: from observations to a logit for each action, and a value from 0 to 1. It is also shown afterstates."""

MAX_PENALTY = 15.0
"""The most that a Q-value takes from a logit, which bounds the policy targets."""
VISIT_WEIGHT = 1e3
"""Far more than any logit, so that the runner-up is the action tried most, and logits only break ties."""
WIN_SHARE = 0.8
SCORE_SHARE = 0.2
SCORE_SCALE = 40
LEAST_STD = 0.01


def terminal_values(games: States) -> Array:
    """A win, blurred a little by the score, so that a player who never wins can still tell better from worse."""
    return np.asarray(WIN_SHARE * games.won + SCORE_SHARE / (1 + np.exp(-games.scores / SCORE_SCALE)))


def outcome_std(values: Array) -> Array:
    """Of the game's result. Gaps between actions are small where it is nearly settled."""
    return np.asarray(np.sqrt(values * (1 - values)) + LEAST_STD)


def softmax(logits: Array) -> Array:
    return torch.from_numpy(logits).softmax(1).numpy()


class Level(NamedTuple):
    """One step down, in the trees that a simulation has not yet left. Each array has an entry for each of those."""

    rows: Array
    nodes: Array
    actions: Array
    decides: Array  # false at an afterstate, where cards are turned instead


class Search:
    """`rows` are always games' places, from 0 to G - 1."""

    def __init__(
        self, roots: States, evaluate: Evaluate, simulations: int, q_scale: float, chance_weight: float
    ) -> None:
        self.roots = roots
        self.evaluate = evaluate
        self.simulations = simulations
        self.q_scale = q_scale
        self.chance_weight = chance_weight
        self.rows = np.arange(len(roots))
        by_node = len(roots), 1 + simulations
        by_action = (*by_node, roots[:0].observe()[1].shape[1])
        self.keys = np.zeros(by_node, np.uint64)  # (G, N)
        self.values = np.zeros(by_node, np.float32)  # (G, N): the network's own
        self.logits = np.zeros(by_action, np.float32)  # (G, N, A)
        self.visits = np.zeros(by_action, np.float32)  # (G, N, A)
        self.totals = np.zeros(by_action, np.float32)  # (G, N, A): of the values backed up
        self.leaf_totals = np.zeros(by_action, np.float32)  # (G, N, A): the same without `chance_weight`
        self._expand(roots, self.rows, 0)

    def run(self, noise: Any, keys: Array) -> Array:
        """The action to play in each game. `noise` is Gumbel's, as (G, A), or 0. `keys`, as (G,), seed the deals."""
        legal = self.logits[:, 0] > ILLEGAL
        running = self._likeliest_actions(noise)
        for node in range(1, 1 + self.simulations):
            scores = noise + self.improved_policy(self.rows, 0)[0]
            visits = self.visits[:, 0]
            fewest = np.where(running, visits, np.inf).min(axis=1)
            has_finished_round = (fewest > 0) & (fewest == visits.max(axis=1))
            running = _halve(running, scores, has_finished_round)
            actions = np.where(running & (visits == fewest[:, None]), scores, -np.inf).argmax(axis=1)
            rows = self.rows[(legal.sum(axis=1) > 1) | (node == 1)]
            self.simulate(rows, actions[rows], node, keys[rows] + fewest[rows].astype(np.uint64))
        scores = noise + self.improved_policy(self.rows, 0)[0]
        return np.asarray(np.where(running, scores, -np.inf).argmax(axis=1))

    def improved_policy(self, rows: Array, nodes: Any) -> tuple[Array, Array]:
        """The logits plus the scaled completed Q-values, and those values, each as (rows, A).

        An untried action has its node's value.
        """
        visits = self.visits[rows, nodes]
        own = self.values[rows, nodes][:, None]
        values = np.where(visits > 0, self.totals[rows, nodes] / np.maximum(visits, 1), own)
        best = values.max(axis=1, keepdims=True, where=self.logits[rows, nodes] > ILLEGAL, initial=0)
        penalty = np.maximum(self.q_scale * (values - best) / outcome_std(own), -MAX_PENALTY)
        return self.logits[rows, nodes] + np.minimum(penalty, 0), values

    def simulate(self, rows: Array, actions: Array, new_node: int, keys: Array) -> None:
        """Add a node under each of these root actions. Equal `keys` give competing actions equal cards."""
        games = self.roots[rows]
        games.reshuffle(keys)
        path, leaves, leaf_rows = self._descend(games, rows, actions, new_node)
        if leaves:
            self._expand(States.join(leaves), np.concatenate(leaf_rows), new_node)
        self._back_up(path, new_node)

    def runners_up(self, actions: Array) -> tuple[Array, Array]:
        """The best other actions tried, or else the same ones, and the action gap of `actions` on the same cards."""
        visits = self.visits[:, 0]
        others = (visits > 0) & (np.arange(visits.shape[1]) != actions[:, None])
        ranks = np.where(others, self.improved_policy(self.rows, 0)[0] + VISIT_WEIGHT * visits, -np.inf)
        runners_up = np.where(others.any(axis=1), ranks.argmax(axis=1), actions)
        means = self.leaf_totals[:, 0] / np.maximum(visits, 1)
        return runners_up, means[self.rows, actions] - means[self.rows, runners_up]

    def _likeliest_actions(self, noise: Any) -> Array:
        """The Gumbel-top-k trick: which root actions enter the halving, as (G, A)."""
        ranks = np.argsort(np.argsort(-self.logits[:, 0] - noise, axis=1), axis=1)
        return np.asarray((self.logits[:, 0] > ILLEGAL) & (ranks < max(2, self.simulations // 2)))

    def _interior_actions(self, rows: Array, nodes: Array) -> Array:
        """The action whose share of the visits falls furthest short of its probability under the improved policy."""
        visits = self.visits[rows, nodes]
        shortfall = softmax(self.improved_policy(rows, nodes)[0]) - visits / (1 + visits.sum(axis=1, keepdims=True))
        return np.asarray(np.where(self.logits[rows, nodes] > ILLEGAL, shortfall, -1).argmax(axis=1))

    def _descend(
        self, games: States, rows: Array, actions: Array, new_node: int
    ) -> tuple[list[Level], list[States], list[Array]]:
        """Play on until each game leaves its tree or ends. Returns the path, the positions reached and their rows."""
        nodes = np.zeros(len(rows), np.int64)
        path = []
        leaves = []
        leaf_rows = []
        while len(rows):
            decides = self.logits[rows, nodes].max(axis=1) > ILLEGAL
            path.append(Level(rows, nodes, actions, decides))
            deciding = games[decides]
            deciding.move(actions[decides])
            games.reveal()
            games[decides] = deciding
            position_keys = games.position_keys()
            is_node = self.keys[rows, :new_node] == position_keys[:, None]
            goes_on = is_node.any(axis=1) & ~games.over
            self.keys[rows[~goes_on], new_node] = position_keys[~goes_on]
            leaves.append(games[~goes_on])
            leaf_rows.append(rows[~goes_on])
            games = games[goes_on]
            rows = rows[goes_on]
            nodes = is_node[goes_on].argmax(axis=1)
            actions = self._interior_actions(rows, nodes)
        return path, leaves, leaf_rows

    def _expand(self, games: States, rows: Array, node: int) -> None:
        observations, masks = games.observe()
        logits, values = self.evaluate(observations)
        self.logits[rows, node] = np.where(masks, logits, ILLEGAL)
        self.values[rows, node] = np.where(games.over, terminal_values(games), values)

    def _back_up(self, path: list[Level], new_node: int) -> None:
        values = self.values[:, new_node].copy()
        for rows, nodes, actions, decides in reversed(path):
            # `chance_weight` weighs what one draw led to against its afterstate's own value.
            drew = rows[~decides]
            own = self.values[drew, nodes[~decides]]
            values[drew] = own + self.chance_weight * (values[drew] - own)
            moved = rows[decides]
            edges = moved, nodes[decides], actions[decides]
            self.visits[edges] += 1
            self.totals[edges] += values[moved]
            self.leaf_totals[edges] += self.values[moved, new_node]


def _halve(running: Array, scores: Array, has_finished_round: Array) -> Array:
    """Where all running actions have had the same turns, the better half goes on, and at least two. Each is (G, A)."""
    rows = np.flatnonzero(has_finished_round & (running.sum(axis=1) > 2))
    descending = -np.sort(-np.where(running[rows], scores[rows], -np.inf), axis=1)
    cut = descending[np.arange(len(rows)), (running[rows].sum(axis=1) - 1) // 2]
    kept = running.copy()
    kept[rows] &= scores[rows] >= cut[:, None]
    return kept
