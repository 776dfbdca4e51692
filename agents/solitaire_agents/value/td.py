"""TD(lambda) on afterstates: the network plays its own games, and learns where each position led."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from solitaire_agents.agent import Agent
from solitaire_agents.kit import Kit, kit_of
from solitaire_agents.learner import Recipe
from solitaire_agents.planning.choices import ACTION_BITS, ANY_ACTION, Choices, at_level, new_choices
from solitaire_agents.symmetry import orbits
from solitaire_agents.value.agent import ValueAgent
from solitaire_agents.value.greedy import chooser, evaluator
from solitaire_agents.value.network import (
    Network,
    add_gradient,
    chance_from_inputs,
    new_network,
    new_workspaces,
    random_network,
)
from solitaire_agents.value.soap import Soap
from solitaire_agents.value.weights_file import ValueModel, load_model, pack_model
from solitaire_core.deals import derive, next_deal
from solitaire_core.intrinsics import copy_record, scratch_copy
from solitaire_core.jit import Array, kernel

_DEAL_STREAM = 0x7D
_WARM_UP_STEPS = 1_000_000

DEFAULT_SETTINGS = {
    "learning_rate": 8e-3,
    "weight_decay": 0.01,
    "td_lambda": 0.5,
    "exploration": 0.2,
    "batch_size": 4096,
    "positions_per_round": 65_536,
    # An untrained player never wins, and so learns nothing. The game's own measure of progress guides its
    # choices at first, and a trace of that guidance can stay to rescue a network that sees only losses.
    "guided_steps": 2_000_000,
    "least_guidance": 0.0,
    "evaluations": 20,
    "eval_deals": 10_000,
}


@cache
def _kernels(kit: Kit) -> tuple[Callable[..., Any], Callable[..., Any]]:
    features = kit.need(kit.features, "value network")
    start, reveal, guided_choice = kit.game.start, kit.game.reveal, chooser(kit.game)
    list_choices, evaluate_choices = kit.list_choices, evaluator(features)
    write_context, write = features.write_context, features.write

    def play(
        blank: Array,
        deal: Any,
        network: Network,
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
                listed, chosen = list_choices(state, ANY_ACTION, choices), 0
                if listed > 1:
                    top = choices.values[evaluate_choices(choices, listed, network, work[0])]
                    # The noise follows the spread of the game's result, so it fades where that is nearly settled.
                    noise = exploration * 2 * np.sqrt(max(0.0, top * (1 - top)))
                    key = deal ^ np.uint64(1 + moves) << np.uint64(32)
                    chosen = guided_choice(choices, listed, guidance, noise, key)
                    if not choices.afterstates[chosen].over:
                        copy_record(positions[count], choices.afterstates[chosen])
                        targets[count], regrets[count] = choices.values[chosen], top - choices.values[chosen]
                        count += 1
                copy_record(state, choices.afterstates[chosen])
                reveal(state)
                plan = choices.plans[chosen]
                while plan:
                    moves, plan = moves + 1, plan >> ACTION_BITS
            target = 1.0 if state.won else 0.0
            for place in range(count - 1, first - 1, -1):
                estimate, targets[place] = targets[place], target
                # With what exploring gave up added back, earlier positions learn their value under the best play.
                target = td_lambda * target + (1 - td_lambda) * estimate + regrets[place]
            games, wins = games + 1, wins + state.won
        return count, moves, games, wins

    def add_gradients(
        positions: Array, targets: Array, batch: Array, network: Network, work: Array, gradient: Network
    ) -> None:
        for place in batch:
            work[0].count = 0
            write_context(positions[place], work[0])
            write(positions[place], work[0])
            add_gradient(network, work[0], chance_from_inputs(network, work[0]) - targets[place], gradient)

    return kernel(play), kernel(add_gradients)


class TDLearner:
    suffix = ".npz"

    def __init__(self, recipe: Recipe, folder: Path) -> None:
        self._recipe, kit, self.steps = recipe, kit_of(recipe.variant.game), 0
        self._play, self._add_gradients = _kernels(kit)
        inputs, width = kit.need(kit.features, "value network").size, 256
        self._network = first, *later = random_network(inputs, width, np.random.default_rng(recipe.seed))
        # Each share of the first layer's units sees what the one before sees, a turn on. Only the first is learned.
        order, turn = (kit.symmetry.order, kit.symmetry.features) if kit.symmetry else (1, np.arange(inputs))
        everywhere = orbits(order, np.append(turn, inputs), np.roll(np.arange(width), -width // order))
        self._copies = everywhere.reshape(order, -1, width)[:, :, : width // order].copy()
        first.ravel()[self._copies] = first.take(self._copies[0])
        # Turning the first layer's outputs too would cost time, and it learns no better for it.
        self._optimisers = [Soap(len(first), width // order, turns_outputs=False)]
        self._optimisers += [Soap(len(layer), layer.shape[1], turns_outputs=True) for layer in later]
        self._blas, self._work, self._choices = ThreadpoolController(), new_workspaces(), new_choices(kit.game)
        capacity = recipe.settings["positions_per_round"] + recipe.variant.max_steps
        self._positions = np.zeros(capacity, kit.game.state)
        self._targets, self._regrets = np.zeros((2, capacity), np.float32)

    @property
    def _optimiser_state(self) -> dict[str, Array]:
        layers = enumerate(self._optimisers)
        return {f"layer{depth}_{name}": array for depth, each in layers for name, array in each.state.items()}

    def restore(self, checkpoint: Path) -> dict[str, Any]:
        model = load_model(checkpoint)
        self._network, self.steps = model.network, model.made_by["steps"]
        with np.load(checkpoint) as arrays:
            for name, array in self._optimiser_state.items():
                array[...] = arrays[name]
        return model.made_by

    def learn_a_little(self) -> float:
        """One round of play, then one pass over its positions.

        A round depends only on the seed, the steps so far, the weights and the optimisers, so a run resumes exactly.
        """
        settings, variant, total_steps = self._recipe.settings, self._recipe.variant, self._recipe.steps
        fading = max(0.0, 1 - self.steps / min(settings["guided_steps"], total_steps / 2)) ** 2
        key = derive(self._recipe.seed, _DEAL_STREAM, self.steps)[0]
        tools = variant.blank_states(), key, self._network, self._work, self._choices
        policy = settings["td_lambda"], max(fading, settings["least_guidance"]), settings["exploration"]
        out = self._positions, self._targets, self._regrets
        count, moves, games, wins = self._play(
            *tools, *policy, settings["positions_per_round"], variant.max_steps, *out
        )
        order = np.random.default_rng(int(key)).permutation(count)[: count - count % settings["batch_size"]]
        warmth = min(1.0, (self.steps + moves) / min(_WARM_UP_STEPS, total_steps / 10))
        rate = settings["learning_rate"] * warmth * (1 - self.steps / total_steps)
        # On one thread, the sums do not depend on the number of cores.
        with self._blas.limit(limits=1, user_api="blas"):
            for batch in order.reshape(-1, settings["batch_size"]):
                self._update(batch, rate)
        self.steps += moves
        return float(wins / games)

    def _update(self, batch: Array, rate: float) -> None:
        first = self._network.first
        gradient = new_network(len(first) - 1, first.shape[1])
        self._add_gradients(self._positions, self._targets, batch, self._network, self._work, gradient)
        shared = [first.take(self._copies[0]), *self._network[1:]]
        slopes = [gradient.first.take(self._copies).sum(axis=0), *gradient[1:]]
        for layer, optimiser, slope in zip(shared, self._optimisers, slopes, strict=True):
            layer -= rate * (optimiser.direction(slope) + self._recipe.settings["weight_decay"] * layer)
        first.ravel()[self._copies] = shared[0]

    def agent(self) -> Agent:
        return ValueAgent(self._recipe.variant, 0, ValueModel(self._network, self._recipe.variant, {}))

    def pack(self, notes: dict[str, Any], for_resuming: bool) -> bytes:
        model = ValueModel(self._network, self._recipe.variant, notes)
        return pack_model(model, **(self._optimiser_state if for_resuming else {}))

    def close(self) -> None:
        pass
