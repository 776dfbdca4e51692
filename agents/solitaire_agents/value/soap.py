"""A variant of the SOAP optimiser (arXiv 2409.11321): Adam along the principal axes of a layer's gradients.

The network's inputs are strongly correlated, and plain Adam learns only slowly what lies in their differences.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from solitaire_core.types import Array

_AXES_EVERY = 200
_EARLY_AXES = (1, 4, 16, 50)
_COVARIANCE_EVERY = 4
_COLUMNS_A_JOB = 64


class Soap:
    """The optimiser of one (inputs, outputs) matrix. `state` holds all that it remembers."""

    def __init__(self, inputs: int, outputs: int, rotates_outputs: bool) -> None:
        self._sides = {"input": inputs, "output": outputs} if rotates_outputs else {"input": inputs}
        self.state: dict[str, Array] = {
            "updates": np.zeros((), np.int64),
            "mean": np.zeros((inputs, outputs), np.float32),
            "square": np.full((inputs, outputs), 0.01, np.float32),
        }
        for side, size in self._sides.items():
            self.state[f"{side}_spread"] = np.zeros((size, size), np.float32)
            self.state[f"{side}_axes"] = np.eye(size, dtype=np.float32)

    def step(
        self, matrix: Array, gradient: Array, learning_rate: float, weight_decay: float
    ) -> list[Callable[[], None]]:
        """The jobs that make one step. Run them all, in any order or at once."""
        self.state["updates"] += 1
        updates = int(self.state["updates"])
        outputs = matrix.shape[1]
        if updates == 1:  # Moments gathered along the wrong axes would take long to fade.
            self._update_covariance(gradient)
        if updates in _EARLY_AXES or updates % _AXES_EVERY == 0:
            for side in self._sides:
                self._update_eigenbasis(side)
        size = outputs if "output" in self._sides else _COLUMNS_A_JOB
        jobs = [
            partial(self._descend, matrix, gradient, slice(at, at + size), learning_rate, weight_decay)
            for at in range(0, outputs, size)
        ]
        if updates <= _EARLY_AXES[-1] or updates % _COVARIANCE_EVERY == 0:
            jobs.insert(0, partial(self._update_covariance, gradient))
        return list(jobs)

    def _descend(
        self, matrix: Array, gradient: Array, columns: slice, learning_rate: float, weight_decay: float
    ) -> None:
        state = self.state
        rotated = state["input_axes"].T @ gradient[:, columns]
        if "output" in self._sides:
            rotated = rotated @ state["output_axes"]
        # The tiny terms keep the moments of idle weights out of the slow denormal range.
        mean = state["mean"][:, columns] = 0.9 * state["mean"][:, columns] + 0.1 * rotated + 1e-20
        square = state["square"][:, columns] = 0.99 * state["square"][:, columns] + 0.01 * rotated * rotated + 1e-9
        direction = state["input_axes"] @ (mean / np.sqrt(square))
        if "output" in self._sides:
            direction = direction @ state["output_axes"].T
        matrix[:, columns] -= learning_rate * (direction + weight_decay * matrix[:, columns])

    def _update_covariance(self, gradient: Array) -> None:
        for side, rows in zip(self._sides, (gradient, gradient.T), strict=False):
            covariance = self.state[f"{side}_spread"]
            covariance[:] = 0.98 * covariance + rows @ rows.T + 1e-20

    def _update_eigenbasis(self, side: str) -> None:
        axes = self.state[f"{side}_axes"]
        mean = self.state["mean"]
        square = self.state["square"]
        if side == "output":
            mean = mean.T
            square = square.T
        new_axes = np.linalg.eigh(self.state[f"{side}_spread"])[1]
        change = new_axes.T @ axes
        mean[:] = change @ mean
        square[:] = (change * change) @ square
        axes[:] = new_axes
