"""The SOAP optimiser: Adam, run along the principal axes of a layer's gradients.

The network's inputs are strongly correlated, and plain Adam learns only slowly what lies in their differences.
"""

import numpy as np

from solitaire_core.jit import Array

_AXES_EVERY = 200
_EARLY_AXES = (1, 4, 16, 50)
_SPREAD_EVERY = 4


class Soap:
    """The optimiser of one (inputs, outputs) matrix. `state` holds all that it remembers."""

    def __init__(self, inputs: int, outputs: int, turns_outputs: bool) -> None:
        self._sides = {"input": inputs, "output": outputs} if turns_outputs else {"input": inputs}
        self.state: dict[str, Array] = {
            "updates": np.zeros((), np.int64),
            "mean": np.zeros((inputs, outputs), np.float32),
            "square": np.full((inputs, outputs), 0.01, np.float32),
        }
        for side, size in self._sides.items():
            self.state[f"{side}_spread"] = np.zeros((size, size), np.float32)
            self.state[f"{side}_axes"] = np.eye(size, dtype=np.float32)

    def direction(self, gradient: Array) -> Array:
        """What to take from the matrix, at a learning rate of one."""
        state = self.state
        state["updates"] += 1
        for side in self._sides:
            self._follow_axes(side, gradient)
        slope = state["input_axes"].T @ gradient
        if "output" in self._sides:
            slope = slope @ state["output_axes"]
        # The tiny terms keep the moments of idle weights out of the slow denormal range.
        state["mean"][:] = 0.9 * state["mean"] + 0.1 * slope + 1e-20
        state["square"][:] = 0.99 * state["square"] + 0.01 * slope * slope + 1e-9
        direction: Array = state["input_axes"] @ (state["mean"] / np.sqrt(state["square"]))
        return direction @ state["output_axes"].T if "output" in self._sides else direction

    def _follow_axes(self, side: str, gradient: Array) -> None:
        updates, spread, axes = int(self.state["updates"]), self.state[f"{side}_spread"], self.state[f"{side}_axes"]
        mean, square = self.state["mean"], self.state["square"]
        if side == "output":
            gradient, mean, square = gradient.T, mean.T, square.T
        if updates <= _EARLY_AXES[-1] or updates % _SPREAD_EVERY == 0:
            spread[:] = 0.98 * spread + gradient @ gradient.T + 1e-20
        if updates in _EARLY_AXES or updates % _AXES_EVERY == 0:
            new_axes = np.linalg.eigh(spread)[1]
            change = new_axes.T @ axes
            mean[:], square[:], axes[:] = change @ mean, (change * change) @ square, new_axes
