"""TD(lambda) on afterstates: the network plays its own games, and learns where each position led."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from solitaire_agents.games import module_for
from solitaire_agents.lookahead import ACTION_BITS, Choices, Lookahead, at_level, new_choices
from solitaire_agents.network import WORKSPACE, add_gradient, as_matrices, one_record, random_weights
from solitaire_agents.soap import Soap
from solitaire_agents.tying import Tying
from solitaire_core.deals import derive, next_deal
from solitaire_core.intrinsics import copy_record, scratch_copy
from solitaire_core.jit import Array, kernel
from solitaire_core.registry import Rules

_DEAL_STREAM = 0x7D
_WARM_UP_STEPS = 1_000_000


@dataclass(frozen=True)
class TDSettings:
    learning_rate: float
    weight_decay: float
    td_lambda: float
    exploration: float
    batch_size: int
    positions_per_round: int
    # An untrained player never wins, and so learns nothing. The game's own measure of progress guides its
    # choices at first, and a trace of that guidance can stay to rescue a network that sees only losses.
    guided_steps: int
    least_guidance: float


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
        exploration: float,
        wanted: int,
        max_steps: int,
        positions: Array,
        targets: Array,
        regrets: Array,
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
                listed, chosen = list_choices(state, choices), 0
                if listed > 1:
                    top = choices.worths[weigh(choices, listed, weights[0], work[0])]
                    # The noise follows the spread of the game's result, so it fades where that is nearly settled.
                    noise = exploration * 2 * np.sqrt(max(0.0, top * (1 - top)))
                    key = deal ^ np.uint64(1 + moves) << np.uint64(32)
                    chosen = guided_choice(choices, listed, guidance, noise, key)
                    if not choices.afterstates[chosen].over:
                        copy_record(positions[count], choices.afterstates[chosen])
                        targets[count], regrets[count] = choices.worths[chosen], top - choices.worths[chosen]
                        count += 1
                copy_record(state, choices.afterstates[chosen])
                reveal(state)
                plan = choices.plans[chosen]
                while plan:
                    moves, plan = moves + 1, plan >> ACTION_BITS
            outlook = 1.0 if state.won else 0.0
            for place in range(count - 1, first - 1, -1):
                estimate, targets[place] = targets[place], outlook
                # With what exploring gave up added back, earlier positions learn their worth under the best play.
                outlook = td_lambda * outlook + (1 - td_lambda) * estimate + regrets[place]
            games, wins = games + 1, wins + state.won
        return count, moves, games, wins

    def add_gradients(
        positions: Array, targets: Array, batch: Array, weights: Array, work: Array, gradient: Array
    ) -> None:
        for place in batch:
            work[0].count = 0
            context_features(positions[place], work[0])
            own_features(positions[place], work[0])
            add_gradient(weights[0], work[0], targets[place], gradient[0])

    return kernel(play), kernel(add_gradients)


class TDLearner:
    def __init__(self, rules: Rules, settings: TDSettings, seed: int) -> None:
        lookahead: Lookahead = module_for(rules, "features").LOOKAHEAD
        self._play, self._add_gradients = _kernels(lookahead)
        self._rules, self._settings, self._seed = rules, settings, seed
        self._tying = Tying(lookahead.num_features, lookahead.quarter_turn)
        self.weights = random_weights(lookahead.num_features, np.random.default_rng(seed))
        first, *later = as_matrices(self.weights)
        first[:] = self._tying.spread(first[:, : self._tying.width])
        # Turning the first layer's outputs too would cost time, and it learns no better for it.
        self._optimisers = [Soap(len(first), self._tying.width, turns_outputs=False)]
        self._optimisers += [Soap(len(layer), layer.shape[1], turns_outputs=True) for layer in later]
        self.steps = 0
        self._blas = ThreadpoolController()
        self._work = one_record(WORKSPACE)
        self._choices = new_choices(rules.game)
        capacity = settings.positions_per_round + rules.max_steps
        self._positions = np.zeros(capacity, rules.game.state)
        self._targets, self._regrets = np.zeros((2, capacity), np.float32)

    @property
    def optimiser_state(self) -> dict[str, Array]:
        """The optimisers' own arrays, by name. Write into them to restore a run."""
        return {
            f"layer{depth}_{name}": array
            for depth, optimiser in enumerate(self._optimisers)
            for name, array in optimiser.state.items()
        }

    def learn(self, total_steps: int) -> float:
        """One round of play, then one pass over its positions. Returns the round's win rate.

        A round depends only on the seed, the steps so far, the weights and the optimisers, so a run resumes exactly.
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
            settings.exploration,
            settings.positions_per_round,
            rules.max_steps,
            self._positions,
            self._targets,
            self._regrets,
        )
        order = np.random.default_rng(int(key)).permutation(count)[: count - count % settings.batch_size]
        warmth = min(1.0, (self.steps + moves) / min(_WARM_UP_STEPS, total_steps / 10))
        rate = settings.learning_rate * warmth * (1 - self.steps / total_steps)
        # On one thread, the sums do not depend on the number of cores.
        with self._blas.limit(limits=1, user_api="blas"):
            for batch in order.reshape(-1, settings.batch_size):
                self._update(batch, rate)
        self.steps += moves
        return float(wins / games)

    def _update(self, batch: Array, rate: float) -> None:
        gradient = one_record(self.weights.dtype)
        self._add_gradients(self._positions, self._targets, batch, self.weights, self._work, gradient)
        slopes = as_matrices(gradient)
        slopes[0] = self._tying.pool(slopes[0])
        directions = [optimiser.direction(slope) for optimiser, slope in zip(self._optimisers, slopes, strict=True)]
        directions[0] = self._tying.spread(directions[0])
        for layer, direction in zip(as_matrices(self.weights), directions, strict=True):
            layer -= rate * (direction + self._settings.weight_decay * layer)
