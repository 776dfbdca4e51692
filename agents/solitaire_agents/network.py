"""The value network: sparse features, then ReLU layers of 256, 64 and 64 units, then the log-odds of a win.

It is written out, not left to a matrix library, for three reasons. It skips inputs and units that are zero,
which most are. It runs inside the compiled planners, on the base install. And it sums in one fixed order, so a
move never depends on the size of the batch.
"""

from typing import Any

import numpy as np

from solitaire_agents.lanes import WIDTH, add_scaled, dot, load, positive, rectify, store
from solitaire_core.buffers import aligned_bytes
from solitaire_core.intrinsics import assign, lowest_bit
from solitaire_core.jit import Array, Record, routine, rule

FIRST_WIDTH = 4 * WIDTH
MAX_ACTIVE = 128

WORKSPACE = np.dtype(
    [
        ("context", np.float32, (FIRST_WIDTH,)),  # the first layer's sums for what several afterstates share
        *((name, np.float32, (FIRST_WIDTH,)) for name in ("first", "first_error")),
        *((name, np.float32, (WIDTH,)) for name in ("second", "second_error", "third", "third_error")),
        ("value", np.float32, (MAX_ACTIVE,)),
        ("index", np.uint16, (MAX_ACTIVE,)),
        ("count", np.int64),
    ],
    align=True,
)


def weights_dtype(num_features: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("first", np.float32, (num_features, FIRST_WIDTH)),
            ("first_bias", np.float32, (FIRST_WIDTH,)),
            ("second", np.float32, (FIRST_WIDTH, WIDTH)),
            ("second_bias", np.float32, (WIDTH,)),
            ("third", np.float32, (WIDTH, WIDTH)),
            ("third_bias", np.float32, (WIDTH,)),
            ("last", np.float32, (WIDTH,)),
            ("last_bias", np.float32),
        ],
        align=True,
    )


def one_record(dtype: np.dtype[Any]) -> Array:
    """An array of one zeroed record that starts on a cache line."""
    memory = aligned_bytes(dtype.itemsize)
    memory[:] = 0
    return memory.view(dtype)


def random_weights(num_features: int, generator: np.random.Generator) -> Array:
    weights = one_record(weights_dtype(num_features))
    for name, spread in {"first": 0.05, "second": 0.08, "third": 0.15, "last": 0.1}.items():
        weights[name] = generator.normal(0, spread, weights[name].shape)
    return weights


def as_matrices(weights: Array) -> list[Array]:
    """Each layer as an (inputs + 1, outputs) view, whose last row is the bias."""
    numbers, matrices = weights.view(np.float32), []
    for name in ("first", "second", "third", "last"):
        size, outputs = weights[name].size + weights[f"{name}_bias"].size, weights[f"{name}_bias"].size
        matrices.append(numbers[:size].reshape(-1, outputs))
        numbers = numbers[size:]
    return matrices


class FeatureBank:
    """Hands out runs of input numbers."""

    def __init__(self) -> None:
        self.size = 0

    def reserve(self, count: int = 1) -> int:
        self.size += count
        return self.size - count


@rule
def feature(work: Record, index: int, value: float) -> None:
    """Add an input to the list, unless it is zero."""
    work.index[np.uint64(work.count)] = index
    work.value[np.uint64(work.count)] = value
    work.count += value != 0


@routine
def sum_features(weights: Record, work: Record, start: Array, total: Array) -> None:
    """`total` = `start` + the listed features' rows of the first layer."""
    for lane in range(0, FIRST_WIDTH, WIDTH):
        sums = load(start, lane)
        for listed in range(work.count):
            sums = add_scaled(sums, work.value[listed], load(weights.first[work.index[listed]], lane))
        store(total, lane, sums)


@rule
def _forward(inputs: Array, matrix: Array, bias: Array, sums: Array) -> None:
    total = load(bias, 0)
    for start in range(0, len(inputs), WIDTH):
        active = positive(load(inputs, start))
        while active:
            unit = np.uint64(start + lowest_bit(active))
            active &= active - 1
            total = add_scaled(total, inputs[unit], load(matrix[unit], 0))
    store(sums, 0, total)


@routine
def chance_from_sums(weights: Record, work: Record) -> Any:
    """The chance to win, given the first layer's sums in `work.first`."""
    _forward(work.first, weights.second, weights.second_bias, work.second)
    _forward(work.second, weights.third, weights.third_bias, work.third)
    log_odds = dot(rectify(load(work.third, 0)), load(weights.last, 0)) + weights.last_bias
    return 1 / (1 + np.exp(-np.float64(log_odds)))


@rule
def _accumulate(row: Array, start: int, scale: Any, lanes: Any) -> None:
    store(row, start, add_scaled(load(row, start), scale, lanes))


@rule
def _backward(inputs: Array, matrix: Array, errors: Array, gradient: Array, input_errors: Array) -> None:
    error = load(errors, 0)
    assign(input_errors, 0)
    for start in range(0, len(inputs), WIDTH):
        active = positive(load(inputs, start))
        while active:
            unit = np.uint64(start + lowest_bit(active))
            active &= active - 1
            input_errors[unit] = dot(load(matrix[unit], 0), error)
            _accumulate(gradient[unit], 0, inputs[unit], error)


@routine
def add_gradient(weights: Record, work: Record, target: float, gradient: Record) -> None:
    """Add the cross-entropy's gradient for the listed features."""
    sum_features(weights, work, weights.first_bias, work.first)
    error = np.float32(chance_from_sums(weights, work) - target)
    gradient.last_bias += error
    _accumulate(gradient.last, 0, error, rectify(load(work.third, 0)))
    for unit in range(WIDTH):
        work.third_error[unit] = error * weights.last[unit] * np.float32(work.third[unit] > 0)
    _accumulate(gradient.third_bias, 0, 1, load(work.third_error, 0))
    _backward(work.second, weights.third, work.third_error, gradient.third, work.second_error)
    _accumulate(gradient.second_bias, 0, 1, load(work.second_error, 0))
    _backward(work.first, weights.second, work.second_error, gradient.second, work.first_error)
    for start in range(0, FIRST_WIDTH, WIDTH):
        first_error = load(work.first_error, start)
        _accumulate(gradient.first_bias, start, 1, first_error)
        for listed in range(work.count):
            _accumulate(gradient.first[work.index[listed]], start, work.value[listed], first_error)
