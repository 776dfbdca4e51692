"""TD(lambda) on afterstates: the network plays its own games, and learns where each position led.

While it learns from one round of games, a copy plays the next. The work is cut into pieces whose sizes follow from the
settings alone, so any number of threads gives the same weights.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from solitaire_agents.planning.choices import new_choices
from solitaire_agents.planning.symmetry import shared_units
from solitaire_agents.task import Task
from solitaire_agents.value.greedy import new_critic
from solitaire_agents.value.network import ValueModel, copy_of_network, new_network, new_workspaces
from solitaire_agents.value.self_play import Actor, PlayStyle, Trajectories, gradient_kernel, play_kernel
from solitaire_agents.value.soap import Soap
from solitaire_core.deals import derive
from solitaire_core.engine.threads import Threads
from solitaire_core.types import Array, Json

_DEAL_STREAM = 0x7D
_RULE_SETS = 2**14
_WARM_UP_STEPS = 1_000_000
_RUNNER_UP_MARGIN = 0.015
_POSITIONS_A_TASK = 1024
_MOST_TASKS = 16


class Trainer:
    """`settings` has the parameters of `td.learn` as attributes. The model's network is trained in place."""

    def __init__(self, task: Task, settings: Any, model: ValueModel, threads: Threads) -> None:
        self._task = task
        self._settings = settings
        self._threads = threads
        self._variant = model.trained_for
        self._kit = kit = model.kit
        self._network = network = model.network
        self._play = play_kernel(kit if settings.search_targets else kit.without_last_rooms)
        self._add_gradients = gradient_kernel(kit.network_features)
        self._blas = ThreadpoolController()
        self._blanks = self._variant.blank_states(_RULE_SETS if settings.across_rules else 1)
        if settings.across_rules:
            draw_rules = kit.need(kit.draw_rules, "spread of rules to train across")
            generator = np.random.default_rng([task.seed, _RULE_SETS])
            for row in range(_RULE_SETS):
                self._blanks[row] = kit.game.blank_states(draw_rules(generator))[0]
        rows, width = network.first.shape
        self._copies = shared_units(kit.symmetry, rows, width) if kit.symmetry else None
        if self._copies is not None:
            network.first.ravel()[self._copies] = network.first.take(self._copies[0])
            width //= len(self._copies)
        self._player = copy_of_network(task.restored["player"] if task.restored else network)
        self._next_round = list[Any]()
        # Rotating the first layer's outputs too would cost time, and it learns no better for it.
        self._optimizers = [Soap(rows, width, rotates_outputs=False)]
        self._optimizers += [Soap(len(layer), layer.shape[1], rotates_outputs=True) for layer in network[1:]]
        for optimizer, state in zip(
            self._optimizers, task.restored["optimizers"] if task.restored else (), strict=False
        ):
            optimizer.state = state

    def state(self) -> Json:
        optimizers = [each.state for each in self._optimizers]
        return {"network": list(self._network), "player": list(self._player), "optimizers": optimizers}

    def train_one_round(self) -> dict[str, float]:
        """A round depends only on the seed, the steps so far and the player's weights, so a run resumes exactly."""
        task = self._task
        settings = self._settings
        *pieces, tallies = zip(*(self._next_round or self._start_round()()), strict=True)
        played = self._as_records(Trajectories(*map(np.concatenate, pieces)))
        moves, games, wins = map(sum, zip(*tallies, strict=True))
        warm_up = min(1.0, (task.steps + moves) / min(_WARM_UP_STEPS, task.budget / 10))
        learning_rate = settings.learning_rate * warm_up * (1 - task.steps / task.budget)
        task.count_moves(moves)
        self._player = copy_of_network(self._network)
        finish_round = self._start_round()

        generator = np.random.default_rng([task.seed, task.steps])
        usable = len(played.targets) - len(played.targets) % settings.batch_size
        # BLAS's own threads would make its sums depend on the number of cores.
        with self._blas.limit(limits=1, user_api="blas"):
            for _ in range(settings.n_epochs):
                for batch in generator.permutation(len(played.targets))[:usable].reshape(-1, settings.batch_size):
                    parts = np.array_split(batch, -(-len(batch) // _POSITIONS_A_TASK))
                    gradients = self._threads.run(partial(self._gradient, played, rows) for rows in parts)
                    self._update(gradients, learning_rate)
        self._next_round = finish_round()
        return {"train/win_rate": np.clip(wins / max(1, games), 0, 1), "train/learning_rate": learning_rate}

    def _start_round(self) -> Callable[[], list[Any]]:
        positions = self._settings.positions_per_round
        tasks = min(_MOST_TASKS, -(-positions // _POSITIONS_A_TASK))
        keys = derive(self._task.seed, _DEAL_STREAM, self._task.steps, np.arange(tasks))
        left = self._task.budget - self._task.steps
        budgets = [(left + place) // tasks for place in range(tasks)]
        rounds = zip(keys, budgets, strict=True)
        return self._threads.start(
            partial(self._play_games, -(-positions // tasks), *each) for each in rounds if each[1]
        )

    def _as_records(self, played: Trajectories) -> Trajectories:
        state = self._kit.game.state
        return played._replace(
            afterstates=played.afterstates.view(state)[:, 0], runners_up=played.runners_up.view(state)[:, 0]
        )

    def _play_games(self, wanted: int, key: Any, budget: int) -> tuple[Any, ...]:
        """The trajectories' arrays, then the tally. States come as bytes, which NumPy joins far quicker."""
        settings = self._settings
        variant = self._variant
        game = self._kit.game
        fading = max(0.0, 1 - self._task.steps / min(settings.guided_steps, self._task.budget / 2)) ** 2
        style = PlayStyle(
            td_lambda=settings.td_lambda,
            guidance=max(fading, settings.least_guidance),
            exploration=settings.exploration,
            score_scale=settings.score_scale * max(0.0, 1 - self._task.steps / self._task.budget),
            draws=settings.draws,
            runner_up_margin=_RUNNER_UP_MARGIN if settings.rival_weight else 0.0,
            max_steps=variant.max_steps,
            budget=budget,
        )
        size = wanted + variant.max_steps
        copies = np.zeros(len(game.chance.card_names) if game.chance else 0, np.int64)
        afterstates, runners_up = np.empty((2, size, game.state.itemsize), np.uint8)
        out = Trajectories(afterstates, np.empty(size), np.empty(size), runners_up, np.empty(size))
        actor = Actor(style, new_critic(self._kit, self._player, settings.exact_endgame), new_choices(game, 2), copies)
        count, *tally = self._play(self._blanks, key, wanted, actor, self._as_records(out))
        return *(array[:count] for array in out), tally

    def _gradient(self, played: Trajectories, rows: Array) -> list[Array]:
        gradient = new_network(len(self._network.first) - 1, self._network.first.shape[1])
        self._add_gradients(played, rows, self._settings.rival_weight, self._network, new_workspaces(2), gradient)
        first = gradient.first if self._copies is None else gradient.first.take(self._copies).sum(axis=0)
        return [first, *gradient[1:]]

    def _update(self, gradients: list[list[Array]], learning_rate: float) -> None:
        totals, *others = gradients
        for other in others:
            for total, part in zip(totals, other, strict=True):
                total += part
        first = self._network.first
        shared = first if self._copies is None else first.take(self._copies[0])
        jobs = [
            job
            for layer, optimizer, total in zip([shared, *self._network[1:]], self._optimizers, totals, strict=True)
            for job in optimizer.step(layer, total, learning_rate, self._settings.weight_decay)
        ]
        self._threads.run(jobs)
        if self._copies is not None:
            first.ravel()[self._copies] = shared
