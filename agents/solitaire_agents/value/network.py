"""The value network: sparse features, a wide ReLU layer, two more of 64 units, then the log-odds of a win.

It is written out, not left to a matrix library, for three reasons. It skips inputs and units that are zero,
which most are. It runs inside the compiled planners, on the base install. And it sums in one fixed order, so a
move never depends on the size of the batch.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.kit import Kit, kit_of
from solitaire_agents.planning.features import INPUT_FIELDS
from solitaire_agents.value.simd import WIDTH, add_scaled, dot, load, positive, rectify, store
from solitaire_core.engine.buffers import aligned_zeros
from solitaire_core.intrinsics import lowest_bit
from solitaire_core.jit import routine, rule
from solitaire_core.registry import Variant
from solitaire_core.types import Array, Json, Record

MAX_WIDTH = 16 * WIDTH
WIDTHS = range(WIDTH, MAX_WIDTH + 1, WIDTH)

# "context" holds the first layer's sums for what several afterstates share.
_WORKSPACE = np.dtype(
    [
        ("first", np.float32, (2 * MAX_WIDTH,)),  # twice over, so that any rotation of it lies in one piece
        *((name, np.float32, (MAX_WIDTH,)) for name in ("context", "first_error")),
        *((name, np.float32, (WIDTH,)) for name in ("second", "second_error", "third", "third_error")),
        *INPUT_FIELDS,
        ("extra_rotations", np.int64),  # of the game's symmetry, to average over
        ("padding", np.int64, (6,)),  # to whole cache lines
    ],
    align=True,
)


class Network(NamedTuple):
    """Each layer is an (inputs + 1, outputs) matrix, whose last row is the bias."""

    first: Array
    second: Array
    third: Array
    last: Array

    def __reduce__(self) -> tuple[Any, ...]:
        return copy_of_network, (tuple(self),)


class ValueModel(NamedTuple):
    """A network, with what it was trained for and how it plays."""

    network: Network
    trained_for: Variant
    exact_endgame: bool
    made_by: Json
    averages_symmetry: bool = True
    """In play, it gives its mean over the rotations of the kit's symmetry."""
    version: int | None = None
    """Of a kit's own weights."""

    @property
    def kit(self) -> Kit:
        kit = kit_of(self.trained_for.game)
        return kit if len(self.network.first) - 1 == kit.network_features.size else kit.with_first_features

    @property
    def knows_all_rules(self) -> bool:
        settings = self.made_by.get("settings")
        return isinstance(settings, dict) and settings.get("across_rules") is True


def copy_of_network(layers: Sequence[Array]) -> Network:
    """Its layers start on cache lines, as an unpickled array's would not."""
    network = new_network(len(layers[0]) - 1, layers[0].shape[1])
    for copy, layer in zip(network, layers, strict=True):
        copy[...] = layer
    return network


def new_network(num_features: int, width: int) -> Network:
    shapes = (num_features + 1, width), (width + 1, WIDTH), (WIDTH + 1, WIDTH), (WIDTH + 1, 1)
    return Network(*(aligned_zeros(shape, np.float32) for shape in shapes))


def random_network(num_features: int, width: int, generator: np.random.Generator) -> Network:
    network = new_network(num_features, width)
    for layer, spread in zip(network, (0.05, 0.08 * (256 / width) ** 0.5, 0.15, 0.1), strict=True):
        layer[:-1] = generator.normal(0, spread, layer[:-1].shape)
    return network


def grow(smaller: Network, larger: Network, shares: int) -> None:
    """Make `larger` compute what `smaller` does. Its further units keep their inputs, but have no say yet."""
    inputs, width = smaller.first.shape
    all_width = larger.first.shape[1]
    units = np.arange(all_width).reshape(shares, -1)[:, : width // shares].ravel()
    larger.first[:, units] = 0
    larger.second[:] = 0
    larger.first[np.ix_(np.append(np.arange(inputs - 1), -1), units)] = smaller.first
    larger.second[np.append(units, -1)], larger.third[:], larger.last[:] = smaller[1:]


def new_workspaces(count: int = 1) -> Array:
    """Each holds the inputs, the sums and the errors of one pass through a network."""
    return aligned_zeros((count,), _WORKSPACE)


@routine
def sum_features(first: Array, work: Record, start: Array, total: Array) -> None:
    """`total` = `start` + the listed features' rows of the first layer."""
    for column in range(0, first.shape[1], WIDTH):
        sums = load(start, column)
        for listed in range(work.count):
            sums = add_scaled(sums, work.value[listed], load(first[work.index[listed]], column))
        store(total, column, sums)


@rule
def _forward(inputs: Array, layer: Array, sums: Array) -> None:
    total = load(layer[-1], 0)
    for start in range(0, len(layer) - 1, WIDTH):
        active = positive(load(inputs, start))
        while active:
            unit = np.uint64(start + lowest_bit(active))
            active &= active - 1
            total = add_scaled(total, inputs[unit], load(layer, unit * WIDTH))
    store(sums, 0, total)


@routine
def chance_from_sums(network: Network, work: Record) -> Any:
    """The chance to win, given the first layer's sums in `work.first`."""
    width = network.first.shape[1]
    rotations = 1 + work.extra_rotations
    log_odds = 0.0
    for column in range(0, width if rotations > 1 else 0, WIDTH):
        store(work.first, width + column, load(work.first, column))
    # Rotating the position only passes each share of the first layer's sums on to the next.
    for rotation in range(rotations):
        _forward(work.first[rotation * width // rotations :], network.second, work.second)
        _forward(work.second, network.third, work.third)
        log_odds += dot(rectify(load(work.third, 0)), load(network.last, 0)) + network.last[WIDTH, 0]
    return 1 / (1 + np.exp(-log_odds / rotations))


@rule
def chance_from_inputs(network: Network, work: Record) -> Any:
    sum_features(network.first, work, network.first[-1], work.first)
    return chance_from_sums(network, work)


@rule
def _accumulate(numbers: Array, start: Any, scale: Any, vector: Any) -> None:
    store(numbers, start, add_scaled(load(numbers, start), scale, vector))


@rule
def _backward(inputs: Array, layer: Array, errors: Array, gradient: Array, input_errors: Array) -> None:
    error = load(errors, 0)
    _accumulate(gradient[-1], 0, 1, error)
    input_errors[: len(layer) - 1] = 0
    for start in range(0, len(layer) - 1, WIDTH):
        active = positive(load(inputs, start))
        while active:
            unit = np.uint64(start + lowest_bit(active))
            active &= active - 1
            input_errors[unit] = dot(load(layer, unit * WIDTH), error)
            _accumulate(gradient, unit * WIDTH, inputs[unit], error)


@routine
def add_gradient(network: Network, work: Record, error: Any, gradient: Network) -> None:
    """Add `error` times the gradient of the log-odds, for the pass in `work`.

    With the chance less its target for `error`, that is the gradient of the cross-entropy.
    """
    error = np.float32(error)
    gradient.last[WIDTH, 0] += error
    _accumulate(gradient.last, 0, error, rectify(load(work.third, 0)))
    for unit in range(WIDTH):
        work.third_error[unit] = error * network.last[unit, 0] * np.float32(work.third[unit] > 0)
    _backward(work.second, network.third, work.third_error, gradient.third, work.second_error)
    _backward(work.first, network.second, work.second_error, gradient.second, work.first_error)
    for column in range(0, network.first.shape[1], WIDTH):
        first_error = load(work.first_error, column)
        _accumulate(gradient.first[-1], column, 1, first_error)
        for listed in range(work.count):
            _accumulate(gradient.first[work.index[listed]], column, work.value[listed], first_error)
