"""The 95% intervals that results carry. They are short formulas, so the base install needs no SciPy."""

from collections.abc import Sequence
from functools import cache
from math import cos, pi, sin, sqrt, tan
from statistics import NormalDist
from typing import Any

import numpy as np

Z95 = NormalDist().inv_cdf(0.975)


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The Wilson 95% interval of a rate."""
    centre = successes + Z95**2 / 2
    spread = Z95 * sqrt(successes * (trials - successes) / trials + Z95**2 / 4)
    low, high = ((centre + sign * spread) / (trials + Z95**2) for sign in (-1, 1))
    return 0.0 if successes == 0 else low, 1.0 if successes == trials else high


def paired_difference(only_first: int, only_second: int, trials: int) -> tuple[float, float]:
    """The 95% interval of one win rate less another on the same deals, from the deals that only one side won.

    This is Agresti and Min's interval: Wald's after adding half a deal to each cell, so it never has zero width.
    """
    first = only_first + 0.5
    second = only_second + 0.5
    total = trials + 2
    spread = Z95 * sqrt(first + second - (first - second) ** 2 / total)
    return max(-1.0, (first - second - spread) / total), min(1.0, (first - second + spread) / total)


@cache
def t95(degrees: int) -> float:
    """The 97.5% quantile of Student's t."""
    if degrees > 1000:
        return Z95 + (Z95**3 + Z95) / (4 * degrees)
    low = 0.0
    high = pi / 2
    odd = degrees % 2
    for _ in range(50):  # With t = sqrt(degrees) * tan(angle), the chance within +-t is a finite series in the angle.
        angle = (low + high) / 2
        term = cos(angle) ** odd
        series = 0.0
        for power in range(odd, degrees - 1, 2):
            series += term
            term = term * cos(angle) ** 2 * (power + 1) / (power + 2)
        within = 2 / pi * (angle + sin(angle) * series) if odd else sin(angle) * series
        low, high = (angle, high) if within < 0.95 else (low, angle)
    return sqrt(degrees) * tan(low)


def mean_interval(values: Any) -> tuple[Any, Any]:
    """Student's 95% interval of the mean over the first axis. One value gives no width."""
    values = np.asarray(values, float)
    if len(values) == 1:
        return values[0].tolist(), values[0].tolist()
    mean = values.mean(axis=0)
    margin = t95(len(values) - 1) * values.std(axis=0, ddof=1) / sqrt(len(values))
    return (mean - margin).tolist(), (mean + margin).tolist()


def percent(rate: float, interval: tuple[float, float] | list[float], digits: int = 1) -> str:
    dash = " to " if interval[0] < 0 else "-"
    return f"{rate:.{digits}%} ({100 * interval[0]:.{digits}f}{dash}{100 * interval[1]:.{digits}f})"


def bounded_interval(values: Any, low: float, high: float) -> tuple[float, float]:
    """The 95% interval of a mean that lies from `low` to `high`, for values with rare far outliers.

    Student's t fails when a run holds none of those. So each end is the mean that the data would have if mixed with
    as many values at that bound as could go unseen. For wins and losses that is Wilson's interval, with t for z.
    """
    values = np.asarray(values, float)
    if len(values) == 1:
        return low, high
    mean = float(values.mean())
    variance = float(values.var())
    doubt = t95(len(values) - 1) ** 2 / len(values)

    def margin(room: float) -> float:
        """It solves margin ** 2 = doubt * the variance of the mixture."""
        if room <= 0:
            return room
        slope = doubt * (room - variance / room)
        return (slope + sqrt(slope**2 + 4 * (1 + doubt) * doubt * variance)) / (2 * (1 + doubt))

    return min(high, mean - margin(mean - low)), max(low, mean + margin(high - mean))


def adjusted_interval(values: Any) -> tuple[float, float]:
    """The 95% interval of a win rate, from results less their luck.

    Luck takes single games well past 0 and 1, so an unseen one may lie a whole win from the mean, on either side.
    """
    mean = float(np.mean(values))
    low, high = np.clip(bounded_interval(values, mean - 1, mean + 1), 0, 1).tolist()
    return (low, high) if len(values) > 1 else (0, 1)


def with_margin(value: float, interval: Sequence[float]) -> str:
    """The margin is the longer side's, so that it holds the whole interval."""
    return f"{value:.1f} ±{max(value - interval[0], interval[1] - value):.1f}"
