"""95% intervals that count both seeds and deals. Each argument is an array of wins, by seed and then by deal.

A learner's seeds are crossed with the deals, which they all share. The spread of the seeds' win rates, with its few
degrees of freedom, leaves out only the luck that is common to them all. That is added in quadrature.
"""

from math import sqrt

import numpy as np

from solitaire_core.jit import Array
from solitaire_experiments.reports.stats import Z95, t95, wilson


def win_rate_interval(won: Array) -> tuple[float, float]:
    """One seed says nothing of the next, so it gets the whole range."""
    if len(won) < 2:
        return 0.0, 1.0
    mean = float(won.mean())
    margin = _margin(won.mean(axis=0), won)
    return (max(0.0, mean - margin), min(1.0, mean + margin)) if margin else wilson(int(won[0].sum()), won.shape[1])


def difference_interval(one: Array, other: Array) -> tuple[float, float]:
    """Paired by deal. The two learners' seeds are unrelated, as in Welch's test."""
    if min(len(one), len(other)) < 2:
        return -1.0, 1.0
    differences = one.mean(axis=0) - other.mean(axis=0)
    mean = float(differences.mean())
    margin = _margin(differences, one, other) or wilson(0, len(differences))[1]
    return max(-1.0, mean - margin), min(1.0, mean + margin)


def _margin(by_deal: Array, *learners: Array) -> float:
    over_seeds = np.array([won.mean(axis=1).var(ddof=1) / len(won) for won in learners])
    degrees = np.array([len(won) - 1 for won in learners])
    welch = over_seeds.sum() ** 2 / (over_seeds**2 / degrees).sum() if over_seeds.any() else 1
    shared = by_deal.var(ddof=1) - sum(_own_noise(won) / len(won) for won in learners)
    return sqrt(t95(int(welch + 1e-9)) ** 2 * over_seeds.sum() + Z95**2 * max(0.0, shared) / len(by_deal))


def _own_noise(won: Array) -> float:
    """The variance of a game's result that neither its seed nor its deal explains."""
    residuals = won - won.mean(axis=0) - won.mean(axis=1, keepdims=True) + won.mean()
    return float((residuals**2).sum() / ((won.shape[0] - 1) * (won.shape[1] - 1)))
