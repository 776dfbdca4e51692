"""Tunes the heuristic's weights by the cross-entropy method: python experiments/tune_heuristic.py Stormy-v0"""

import sys

import numpy as np

from solitaire_agents import make_agent
from solitaire_agents.planning.heuristic import HeuristicAgent
from solitaire_core.registry import find_variant
from solitaire_experiments.evaluation.deal_sets import DealSet
from solitaire_experiments.evaluation.games import play_deals

FIRST_DEAL = 2_000_000  # Past all the named sets.
ROUNDS, CANDIDATES, ELITE, DEALS = 12, 20, 5, 2000


def main(env_id: str) -> None:
    variant, generator = find_variant(env_id), np.random.default_rng(0)
    agent = make_agent("heuristic", env_id)
    assert isinstance(agent, HeuristicAgent)
    weights = agent.weights.view(float)
    mean, spread = weights.copy(), 0.15 * np.abs(weights) + 0.01
    for first in range(FIRST_DEAL, FIRST_DEAL + ROUNDS * DEALS, DEALS):
        deals = DealSet("tuning", range(first, first + DEALS))
        candidates, win_rates = generator.normal(mean, spread, (CANDIDATES, len(mean))), []
        for candidate in candidates:
            weights[:] = candidate
            win_rates.append(play_deals(agent, variant, deals).won.mean())
        elite = candidates[np.argsort(win_rates)[-ELITE:]]
        mean, spread = elite.mean(axis=0), 0.6 * spread + 0.4 * elite.std(axis=0)
        named = zip(agent.weights.dtype.names or (), mean.round(3).tolist(), strict=True)
        print(f"{np.mean(win_rates):.1%}", dict(named), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
