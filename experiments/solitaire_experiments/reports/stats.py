"""The 95% intervals that results carry. They are short formulas, so the base install needs no SciPy."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from math import pi, sqrt, tan
from statistics import NormalDist, fmean, stdev
from typing import Any

import numpy as np

from solitaire_core.types import Array, Interval

ALPHA = 0.05
_LEAST_P_VALUE = 1e-12
Z95 = NormalDist().inv_cdf(0.975)


def wilson(successes: int, trials: int) -> Interval:
    """The Wilson 95% interval of a rate."""
    centre = successes + Z95**2 / 2
    spread = Z95 * sqrt(successes * (trials - successes) / trials + Z95**2 / 4)
    low, high = ((centre + sign * spread) / (trials + Z95**2) for sign in (-1, 1))
    if successes == 0:
        low = 0.0
    if successes == trials:
        high = 1.0
    return low, high


def paired_difference(only_first: int, only_second: int, trials: int) -> Interval:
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
    return t_critical(degrees, ALPHA)


def t_critical(degrees: int, alpha: float) -> float:
    """The value that Student's t passes, on either side, with the probability `alpha`."""
    tails, angles = _t_tails(degrees)
    return sqrt(degrees) * tan(np.interp(alpha, tails, angles))


@lru_cache(4)
def _t_tails(degrees: int) -> tuple[Array, Array]:
    """With t = sqrt(degrees) * tan(angle), the angle's density is a power of its cosine."""
    angles, step = np.linspace(pi / 2, 0, 2**17, retstep=True)
    beyond = np.cumsum(np.cos(angles[1:] - step / 2) ** (degrees - 1))
    return beyond / beyond[-1], angles[1:]


def mean_interval(values: list[float]) -> Interval:
    """Student's 95% interval of a mean of two values or more."""
    margin = t95(len(values) - 1) * stdev(values) / sqrt(len(values))
    return fmean(values) - margin, fmean(values) + margin


def percent(rate: float, interval: Sequence[float], digits: int = 1) -> str:
    dash = " to " if interval[0] < 0 else "-"
    return f"{rate:.{digits}%} ({100 * interval[0]:.{digits}f}{dash}{100 * interval[1]:.{digits}f})"


def wilson_percent(wins: int, games: int, digits: int = 1) -> str:
    return percent(wins / games, wilson(wins, games), digits)


def bounded_interval(values: Any, low: float, high: float) -> Interval:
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

    return float(min(high, mean - margin(mean - low))), float(max(low, mean + margin(high - mean)))


def adjusted_interval(values: Any) -> Interval:
    """The 95% interval of a win rate, from results less their luck.

    Luck takes single games well past 0 and 1, so an unseen one may lie a whole win from the mean, on either side.
    """
    mean = float(np.mean(values))
    low, high = np.clip(bounded_interval(values, mean - 1, mean + 1), 0, 1).tolist()
    return (low, high) if len(values) > 1 else (0, 1)


def with_margin(value: float, interval: Sequence[float]) -> str:
    """The margin is the longer side's, so that it holds the whole interval."""
    return f"{value:.1f} ±{max(value - interval[0], interval[1] - value):.1f}"


def win_rate_interval(won: Array) -> Interval:
    """Over both seeds and deals, from wins by seed and then by deal. One seed gets the whole range."""
    if len(won) < 2:
        return 0.0, 1.0
    mean = float(won.mean())
    by_deal = won.mean(axis=0)
    margin = _margin(by_deal, [won], ALPHA)
    # Seeds may agree by chance, above all where wins are rare. The deals alone then leave more doubt.
    low, high = bounded_interval(by_deal, 0, 1)
    return max(0.0, min(low, mean - margin)), min(1.0, max(high, mean + margin))


def difference_interval(one: Array, other: Array) -> Interval:
    """Paired by deal. The two learners' seeds are unrelated, as in Welch's test."""
    if min(len(one), len(other)) < 2:
        return -1.0, 1.0
    mean = float(one.mean() - other.mean())
    margin = _difference_margin(one, other)(ALPHA)
    return max(-1.0, mean - margin), min(1.0, mean + margin)


def difference_p_value(one: Array, other: Array) -> float:
    """Two-sided: the level at which that interval just reaches zero."""
    gap = abs(float(one.mean() - other.mean()))
    if min(len(one), len(other)) < 2 or gap == 0:
        return 1.0
    margin = _difference_margin(one, other)
    low = _LEAST_P_VALUE
    high = 1.0
    for _ in range(40):
        middle = sqrt(low * high)
        if margin(middle) > gap:
            low = middle
        else:
            high = middle
    return high


def _difference_margin(one: Array, other: Array) -> Callable[[float], float]:
    differences = one.mean(axis=0) - other.mean(axis=0)
    deals = len(differences)

    def margin(alpha: float) -> float:
        z = -NormalDist().inv_cdf(alpha / 2)
        by_deals_alone = z * sqrt(differences.var(ddof=1) / deals)
        if_no_deal_differs = z**2 / (deals + z**2)  # Wilson's
        return max(_margin(differences, [one, other], alpha), by_deals_alone, if_no_deal_differs)

    return margin


def _margin(by_deal: Array, learners: list[Array], alpha: float) -> float:
    """A learner's seeds are crossed with the deals, which they all share.

    The spread of the seeds' win rates, with its few degrees of freedom, leaves out only the luck that is common to them
    all. That is added in quadrature.
    """
    if len(by_deal) < 2:
        return 1.0
    over_seeds = np.array([won.mean(axis=1).var(ddof=1) / len(won) for won in learners])
    degrees = np.array([len(won) - 1 for won in learners])
    welch = over_seeds.sum() ** 2 / (over_seeds**2 / degrees).sum() if over_seeds.any() else 1
    shared = by_deal.var(ddof=1) - sum(_own_noise(won) / len(won) for won in learners)
    t = t_critical(int(welch + 1e-9), alpha)
    z = -NormalDist().inv_cdf(alpha / 2)
    return sqrt(t**2 * over_seeds.sum() + z**2 * max(0.0, shared) / len(by_deal))


def _own_noise(won: Array) -> float:
    """The variance of a game's result that neither its seed nor its deal explains."""
    residuals = won - won.mean(axis=0) - won.mean(axis=1, keepdims=True) + won.mean()
    return float((residuals**2).sum() / ((won.shape[0] - 1) * (won.shape[1] - 1)))
