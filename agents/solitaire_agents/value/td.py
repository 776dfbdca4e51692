"""TD(lambda) on afterstates: the network plays its own games, and learns where each position led.

While it learns from one round of games, a copy plays the next. The work is cut into pieces whose sizes follow from the
settings alone, so any number of threads gives the same weights.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from solitaire_agents.agent import Agent
from solitaire_agents.kit import kit_of
from solitaire_agents.learner import Recipe
from solitaire_agents.loading.description import Description
from solitaire_agents.loading.factory import make_judge
from solitaire_agents.planning.choices import new_choices
from solitaire_agents.planning.symmetry import shared_units
from solitaire_agents.task import Task
from solitaire_agents.value.agent import ValueAgent
from solitaire_agents.value.greedy import new_critic
from solitaire_agents.value.network import (
    Network,
    ValueModel,
    copy_of_network,
    grow,
    new_network,
    new_workspaces,
    random_network,
)
from solitaire_agents.value.self_play import Actor, PlayStyle, Trajectories, gradient_kernel, play_kernel
from solitaire_agents.value.settings import TDSettings
from solitaire_agents.value.soap import Soap
from solitaire_agents.value.weights_file import load_model, pack_model
from solitaire_core.deals import derive
from solitaire_core.engine.threads import Threads
from solitaire_core.errors import InputError
from solitaire_core.jit import Array

_DEAL_STREAM = 0x7D
_RULE_SETS = 2**14
_WARM_UP_STEPS = 1_000_000
_RIVAL_MARGIN = 0.015
_POSITIONS_A_TASK = 1024
_MOST_TASKS = 16


class TDLearner:
    def __init__(self, recipe: Recipe, task: Task, folder: Path, threads: int) -> None:
        assert isinstance(recipe.settings, TDSettings)
        self._recipe = recipe
        self._settings = recipe.settings
        self._kit = kit_of(recipe.variant.game)
        self._task = task
        order = self._kit.symmetry.order if self._kit.symmetry else 1
        self._symmetry_order = order
        if self._settings.width % order:
            raise InputError(f"width must be a multiple of {order} in this game.")
        start = None
        if self._settings.start_from and not (folder / "checkpoint.npz").exists():
            start = make_judge(recipe.variant, self._settings.start_from).model.network
        width = max(self._settings.width, start.first.shape[1] if start else 0)
        network = random_network(self._kit.network_features.size, width, np.random.default_rng(recipe.seed))
        if start:
            grow(start, network, order)
        self._adopt(network)
        self._blanks = recipe.variant.blank_states()
        if self._settings.across_rules and (draw_rules := self._kit.draw_rules):
            generator = np.random.default_rng([recipe.seed, _RULE_SETS])
            self._blanks = recipe.variant.blank_states(_RULE_SETS)
            for row in range(_RULE_SETS):
                self._blanks[row] = self._kit.game.blank_states(draw_rules(generator))[0]
        self._blas = ThreadpoolController()
        self._threads = Threads(threads)

    def _adopt(self, network: Network) -> None:
        self._kit = ValueModel(network, self._recipe.variant, False, {}).kit
        self._play = play_kernel(self._kit if self._settings.search_targets else self._kit.without_last_rooms)
        self._add_gradients = gradient_kernel(self._kit.network_features)
        self._network = network
        rows, width = network.first.shape
        order = self._symmetry_order
        self._copies = shared_units(self._kit.symmetry, rows, width) if self._kit.symmetry else None
        if self._copies is not None:
            network.first.ravel()[self._copies] = network.first.take(self._copies[0])
        self._player = copy_of_network(network)
        self._next_round = list[Any]()
        # Turning the first layer's outputs too would cost time, and it learns no better for it.
        self._optimisers = [Soap(rows, width // order, rotates_outputs=False)]
        self._optimisers += [Soap(len(layer), layer.shape[1], rotates_outputs=True) for layer in network[1:]]

    @property
    def _optimiser_state(self) -> dict[str, Array]:
        layers = enumerate(self._optimisers)
        return {f"layer{depth}_{name}": array for depth, each in layers for name, array in each.state.items()}

    @property
    def _player_state(self) -> dict[str, Array]:
        return {f"player_{name}": layer for name, layer in self._player._asdict().items()}

    def restore(self, checkpoint: Path) -> dict[str, Any]:
        model = load_model(checkpoint)
        self._adopt(model.network)
        try:
            self._task.count_moves(min(model.made_by["steps"], self._task.budget))
            with np.load(checkpoint) as arrays:
                for name, array in self._optimiser_state.items():
                    array[...] = arrays[name]
                for name, array in self._player_state.items():
                    array[...] = arrays.get(name, array)  # In format 1, the network itself played.
        except (KeyError, ValueError) as error:
            raise InputError(f"{checkpoint} is a model, but no checkpoint of this run: {error}") from error
        return model.made_by

    def learn_a_little(self) -> float:
        """Learn from one round of play.

        A round depends only on the seed, the steps so far and the player's weights, so a run resumes exactly.
        """
        settings = self._settings
        total_steps = self._recipe.steps
        *pieces, tallies = zip(*(self._next_round or self._start_round()()), strict=True)
        played = self._as_records(Trajectories(*map(np.concatenate, pieces)))
        moves, games, wins = map(sum, zip(*tallies, strict=True))
        warmth = min(1.0, (self._task.steps + moves) / min(_WARM_UP_STEPS, total_steps / 10))
        rate = settings.learning_rate * warmth * (1 - self._task.steps / total_steps)
        self._task.count_moves(moves)
        self._player = copy_of_network(self._network)
        finish_round = self._start_round()

        generator = np.random.default_rng([self._recipe.seed, self._task.steps])
        usable = len(played.targets) - len(played.targets) % settings.batch_size
        # BLAS's own threads would make its sums depend on the number of cores.
        with self._blas.limit(limits=1, user_api="blas"):
            for _ in range(settings.n_epochs):
                for batch in generator.permutation(len(played.targets))[:usable].reshape(-1, settings.batch_size):
                    parts = np.array_split(batch, -(-len(batch) // _POSITIONS_A_TASK))
                    self._update(self._threads.run(partial(self._gradient, played, rows) for rows in parts), rate)
        self._next_round = finish_round()
        return float(np.clip(wins / max(1, games), 0, 1))

    def _start_round(self) -> Callable[[], list[Any]]:
        positions = self._settings.positions_per_round
        tasks = min(_MOST_TASKS, -(-positions // _POSITIONS_A_TASK))
        keys = derive(self._recipe.seed, _DEAL_STREAM, self._task.steps, np.arange(tasks))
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
        variant = self._recipe.variant
        game = self._kit.game
        fading = max(0.0, 1 - self._task.steps / min(settings.guided_steps, self._recipe.steps / 2)) ** 2
        style = PlayStyle(
            td_lambda=settings.td_lambda,
            guidance=max(fading, settings.least_guidance),
            exploration=settings.exploration,
            score_scale=settings.score_scale * max(0.0, 1 - self._task.steps / self._recipe.steps),
            draws=settings.draws,
            runner_up_margin=_RIVAL_MARGIN if settings.rival_weight else 0.0,
            max_steps=variant.max_steps,
            budget=budget,
        )
        size = wanted + variant.max_steps
        copies = np.zeros(len(game.chance.card_names) if game.chance else 0, np.int64)
        afterstates, rivals = np.empty((2, size, game.state.itemsize), np.uint8)
        out = Trajectories(afterstates, np.empty(size), np.empty(size), rivals, np.empty(size))
        actor = Actor(style, new_critic(self._kit, self._player, settings.exact_endgame), new_choices(game, 2), copies)
        count, *tally = self._play(self._blanks, key, wanted, actor, self._as_records(out))
        return *(array[:count] for array in out), tally

    def _gradient(self, played: Trajectories, rows: Array) -> list[Array]:
        gradient = new_network(len(self._network.first) - 1, self._network.first.shape[1])
        self._add_gradients(played, rows, self._settings.rival_weight, self._network, new_workspaces(2), gradient)
        first = gradient.first if self._copies is None else gradient.first.take(self._copies).sum(axis=0)
        return [first, *gradient[1:]]

    def _update(self, gradients: list[list[Array]], rate: float) -> None:
        slopes, *others = gradients
        for other in others:
            for slope, part in zip(slopes, other, strict=True):
                slope += part
        first = self._network.first
        shared = first if self._copies is None else first.take(self._copies[0])
        jobs = [
            job
            for layer, optimiser, slope in zip([shared, *self._network[1:]], self._optimisers, slopes, strict=True)
            for job in optimiser.step(layer, slope, rate, self._settings.weight_decay)
        ]
        self._threads.run(jobs)
        if self._copies is not None:
            first.ravel()[self._copies] = shared

    def _model(self, notes: dict[str, Any]) -> ValueModel:
        return ValueModel(self._network, self._recipe.variant, self._settings.exact_endgame, notes)

    def agent(self) -> Agent:
        return ValueAgent(self._recipe.variant, 0, Description("value", "td"), "The model", self._model({}))

    def pack(self, notes: dict[str, Any], for_resuming: bool) -> bytes:
        return pack_model(self._model(notes), **(self._optimiser_state | self._player_state if for_resuming else {}))

    def close(self) -> None:
        self._threads.close()
