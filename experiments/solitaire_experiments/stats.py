"""The two intervals that every result carries. They are closed formulas, so the base install needs no SciPy."""

from math import sqrt
from statistics import NormalDist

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
    first, second, total = only_first + 0.5, only_second + 0.5, trials + 2
    spread = Z95 * sqrt(first + second - (first - second) ** 2 / total)
    return max(-1.0, (first - second - spread) / total), min(1.0, (first - second + spread) / total)


def percent(rate: float, interval: tuple[float, float] | list[float], digits: int = 1) -> str:
    return f"{rate:.{digits}%} ({100 * interval[0]:.{digits}f}-{100 * interval[1]:.{digits}f})"
