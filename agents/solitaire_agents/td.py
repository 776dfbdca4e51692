"""TD(lambda) on afterstates: the network plays its own games, and learns where each position led."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from solitaire_agents.games import module_for
from solitaire_agents.lookahead import ACTION_BITS, Choices, Lookahead, at_level, new_choices
from solitaire_agents.network import WORKSPACE, add_gradient, one_record, random_weights, tie_quarters
from solitaire_core.deals import derive, next_deal
from solitaire_core.intrinsics import copy_record, scratch_copy
from solitaire_core.jit import Array, kernel, rule
from solitaire_core.registry import Rules

_DEAL_STREAM = 0x7D


@dataclass(frozen=True)
class TDSettings:
    learning_rate: float
    td_lambda: float
    batch_size: int
    positions_per_round: int
    # An untrained player never wins, and so learns nothing. The game's own measure of progress guides its
    # choices at first, and a trace of that guidance can stay to rescue a network that sees only losses.
    guided_steps: int
    least_guidance: float


@rule
def _adam_step(weights: Array, gradient: Array, mean: Array, square: Array, rate: float) -> None:
    # The tiny terms keep the moments of idle weights out of the slow denormal range.
    for place in range(len(weights)):
        slope = gradient[place]
        gradient[place] = 0
        mean[place] = np.float32(0.9) * mean[place] + np.float32(0.1) * slope + np.float32(1e-20)
        square[place] = np.float32(0.998) * square[place] + np.float32(0.002) * slope * slope + np.float32(1e-9)
        weights[place] -= np.float32(rate) * mean[place] / np.sqrt(square[place])


@cache
def _kernels(lookahead: Lookahead) -> tuple[Callable[..., Any], Callable[..., Any]]:
    start, reveal, guided_choice = lookahead.game.start, lookahead.game.reveal, lookahead.guided_choice
    list_choices, weigh = lookahead.list_choices, lookahead.weigh
    context_features, own_features = lookahead.context_features, lookahead.own_features

    def play(
        blank: Array,
        deal: Any,
        weights: Array,
        work: Array,
        levels: Choices,
        td_lambda: float,
        guidance: float,
        wanted: int,
        max_steps: int,
        positions: Array,
        targets: Array,
    ) -> tuple[int, int, int, int]:
        """Play games until `wanted` positions have targets. Returns positions, moves, games and wins."""
        choices = at_level(levels, 0)
        count = moves = games = wins = 0
        while count < wanted and games < wanted:
            state = scratch_copy(blank[0])
            deal = state.deal = next_deal(deal)
            start(state)
            reveal(state)
            first, limit = count, moves + max_steps
            while not state.over and moves < limit:
                listed, best = list_choices(state, choices), 0
                if listed > 1:
                    best = weigh(choices, listed, weights[0], work[0])
                    if guidance > 0:
                        best = guided_choice(choices, listed, guidance)
                    if not choices.afterstates[best].over:
                        copy_record(positions[count], choices.afterstates[best])
                        targets[count] = choices.worths[best]
                        count += 1
                copy_record(state, choices.afterstates[best])
                reveal(state)
                plan = choices.plans[best]
                while plan:
                    moves, plan = moves + 1, plan >> ACTION_BITS
            outlook = 1.0 if state.won else 0.0
            for place in range(count - 1, first - 1, -1):
                estimate, targets[place] = targets[place], outlook
                outlook = td_lambda * outlook + (1 - td_lambda) * estimate
            games, wins = games + 1, wins + state.won
        return count, moves, games, wins

    def fit(
        positions: Array,
        targets: Array,
        order: Array,
        weights: Array,
        gradient: Array,
        flat: tuple[Array, Array, Array, Array],
        work: Array,
        quarter_turn: Array,
        batch_size: int,
        rate: float,
    ) -> None:
        for done in range(len(order)):
            position = positions[order[done]]
            work[0].count = 0
            context_features(position, work[0])
            own_features(position, work[0])
            add_gradient(weights[0], work[0], targets[order[done]], gradient[0])
            if (done + 1) % batch_size == 0:
                tie_quarters(gradient[0], quarter_turn)
                _adam_step(flat[0], flat[1], flat[2], flat[3], rate)

    return kernel(play), kernel(fit)


class TDLearner:
    def __init__(self, rules: Rules, settings: TDSettings, seed: int) -> None:
        lookahead: Lookahead = module_for(rules, "features").LOOKAHEAD
        self._play, self._fit = _kernels(lookahead)
        self._rules, self._settings, self._seed = rules, settings, seed
        self._quarter_turn = np.zeros(0, np.int64) if lookahead.quarter_turn is None else lookahead.quarter_turn
        self.weights = random_weights(lookahead.num_features, self._quarter_turn, np.random.default_rng(seed))
        self.moments = np.zeros((2, self.weights.itemsize // 4), np.float32)
        self.moments[1] = 1  # A large start warms the learning rate up.
        self.steps = 0
        self._work = one_record(WORKSPACE)
        self._choices = new_choices(rules.game)
        capacity = settings.positions_per_round + rules.max_steps
        self._positions, self._targets = np.zeros(capacity, rules.game.state), np.zeros(capacity, np.float32)

    def learn(self, total_steps: int) -> float:
        """One round of play, then one pass over its positions. Returns the round's win rate.

        A round depends only on the seed, the steps so far, the weights and the moments, so a run resumes exactly.
        """
        settings, rules = self._settings, self._rules
        fading = max(0.0, 1 - self.steps / min(settings.guided_steps, total_steps / 2)) ** 2
        key = derive(self._seed, _DEAL_STREAM, self.steps)[0]
        count, moves, games, wins = self._play(
            rules.blank_states(),
            key,
            self.weights,
            self._work,
            self._choices,
            settings.td_lambda,
            max(fading, settings.least_guidance),
            settings.positions_per_round,
            rules.max_steps,
            self._positions,
            self._targets,
        )
        order = np.random.default_rng(int(key)).permutation(count)[: count - count % settings.batch_size]
        gradient = one_record(self.weights.dtype)
        flat = (self.weights.view(np.float32), gradient.view(np.float32), *self.moments)
        rate = settings.learning_rate * (1 - self.steps / total_steps)
        self._fit(
            self._positions,
            self._targets,
            order,
            self.weights,
            gradient,
            flat,
            self._work,
            self._quarter_turn,
            settings.batch_size,
            rate,
        )
        self.steps += moves
        return float(wins / games)
