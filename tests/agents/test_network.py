import numpy as np
import pytest

from helpers import STORMY
from solitaire_agents import list_choices
from solitaire_agents.description import describe
from solitaire_agents.model_files.npz import shipped_model
from solitaire_agents.planning.symmetry import orbits
from solitaire_agents.stormy.symmetry import SYMMETRY
from solitaire_agents.value.agent import ValueAgent
from solitaire_agents.value.network import add_gradient, chance_from_inputs, new_network, new_workspaces, random_network
from solitaire_agents.value.self_play import Trajectories, gradient_kernel
from solitaire_agents.value.soap import Soap
from solitaire_core import load_game
from solitaire_core.jit import kernel
from solitaire_core.positions.states import state_array
from solitaire_core.registry import find_variant


@kernel
def chance_and_gradient(network, work, target, gradient):
    chance = chance_from_inputs(network, work[0])
    add_gradient(network, work[0], chance - target, gradient)
    return chance


def test_the_gradient_is_that_of_the_cross_entropy():
    generator, work, target = np.random.default_rng(0), new_workspaces(), 0.3
    network, gradient, inputs = random_network(10, 128, generator), new_network(10, 128), np.zeros(10)
    for layer in network:
        layer[-1] = generator.normal(0, 0.1, layer.shape[1])
    inputs[[1, 4, 9]] = work["value"][0, :3] = [1, -2.5, 0.5]
    work["index"][0, :3], work["count"] = [1, 4, 9], 3

    def chance(layers):
        for layer in layers:
            sums = np.append(inputs if layer is layers[0] else np.maximum(sums, 0), 1) @ layer  # noqa: F821
        return 1 / (1 + np.exp(-sums[0]))

    layers = [layer.astype(float) for layer in network]
    assert chance_and_gradient(network, work, target, gradient) == pytest.approx(chance(layers), abs=1e-6)
    for layer, slopes in zip(layers, gradient, strict=True):
        measured = np.zeros(layer.shape)
        for place in np.ndindex(layer.shape):
            for sign in (1, -1):
                layer[place] += sign * 1e-6
                nudged = chance(layers)
                layer[place] -= sign * 1e-6
                measured[place] -= sign * (target * np.log(nudged) + (1 - target) * np.log(1 - nudged)) / 2e-6
        assert np.abs(slopes).max() > 1e-3
        np.testing.assert_allclose(slopes, measured, atol=1e-6)


@pytest.mark.parametrize("push", [0.05, -0.05])
def test_a_rival_pulls_the_gap_between_two_choices_towards_its_target(push):
    games, variant = load_game(STORMY).deal([7]), find_variant(STORMY)
    choices, model = list_choices(games), shipped_model(variant)

    def values():
        return ValueAgent(variant, 0, describe("value"), "value", model).action_values(games.observe()[0])[
            0, choices.actions[:2]
        ]

    before, afterstates = values(), state_array(choices.afterstates)
    played = Trajectories(afterstates[:1], before[:1], before[:1], afterstates[1:2], before[:1] - before[1] + push)
    gradient = new_network(len(model.network.first) - 1, model.network.first.shape[1])
    gradient_kernel(model.kit.network_features)(played, np.arange(1), 6, model.network, new_workspaces(2), gradient)
    for layer, slope in zip(model.network, gradient, strict=True):
        layer -= 1e-4 * slope
    assert 0 < np.diff(before - values())[0] / push < 1


@pytest.mark.parametrize("turn", [SYMMETRY.observation, SYMMETRY.actions, SYMMETRY.features])
def test_stormys_symmetry_comes_full_circle_after_four_turns(turn):
    places = orbits(5, turn)
    assert np.array_equal(places[4], places[0])
    assert not np.array_equal(places[2], places[0])


@pytest.mark.parametrize("turns_outputs", [False, True])
def test_soap_fits_inputs_that_are_nearly_alike(turns_outputs):
    generator = np.random.default_rng(0)
    truth, matrix = generator.normal(size=(8, 3)), np.zeros((8, 3), np.float32)
    optimiser = Soap(8, 3, turns_outputs)
    for update in range(1000):
        inputs = 100 * generator.normal(size=(64, 1)) + generator.normal(size=(64, 8))
        gradient = inputs.T @ inputs @ (matrix - truth)
        for job in optimiser.step(matrix, gradient.astype(np.float32), 0.05 * (1 - update / 1000), 0):
            job()
    assert np.abs(matrix - truth).max() < 0.01
