import numpy as np
import pytest

from solitaire_agents.network import as_matrices, random_weights
from solitaire_agents.soap import Soap
from solitaire_agents.stormy.features import LOOKAHEAD
from solitaire_agents.tying import Tying


def test_each_matrix_is_a_view_of_a_layer_and_its_bias():
    weights = random_weights(10, np.random.default_rng(0))
    for number, (name, matrix) in enumerate(
        zip(("first", "second", "third", "last"), as_matrices(weights), strict=True)
    ):
        matrix[-1] = number + 1
        assert (weights[f"{name}_bias"] == number + 1).all()
        assert np.array_equal(matrix[:-1].ravel(), weights[name].ravel())


@pytest.mark.parametrize("quarter_turn", [None, LOOKAHEAD.quarter_turn])
def test_the_pooled_gradient_is_that_of_the_shared_weights(quarter_turn):
    tying, generator = Tying(LOOKAHEAD.num_features, quarter_turn), np.random.default_rng(0)
    shared = generator.integers(-9, 9, (LOOKAHEAD.num_features + 1, tying.width))
    gradient = generator.integers(-9, 9, (LOOKAHEAD.num_features + 1, 256))
    assert (tying.spread(shared) * gradient).sum() == (shared * tying.pool(gradient)).sum()


@pytest.mark.parametrize("turns_outputs", [False, True])
def test_soap_fits_inputs_that_are_nearly_alike(turns_outputs):
    generator = np.random.default_rng(0)
    truth, matrix = generator.normal(size=(8, 3)), np.zeros((8, 3), np.float32)
    optimiser = Soap(8, 3, turns_outputs)
    for update in range(1000):
        inputs = 100 * generator.normal(size=(64, 1)) + generator.normal(size=(64, 8))
        gradient = inputs.T @ inputs @ (matrix - truth)
        matrix -= 0.05 * (1 - update / 1000) * optimiser.direction(gradient.astype(np.float32))
    assert np.abs(matrix - truth).max() < 0.01
