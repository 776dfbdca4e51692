"""Tunes the heuristic's weights by the cross-entropy method: python experiments/tune_heuristic.py Stormy-v0"""

import sys

import numpy as np

from solitaire_agents.kit import kit_of
from solitaire_core.registry import find_variant
from solitaire_experiments import evaluate

FIRST_DEAL = 2_000_000  # Past all the named sets.
ROUNDS = 12
CANDIDATES = 20
ELITE = 5
DEALS = 2000


def main(env_id: str) -> None:
    kit = kit_of(find_variant(env_id).game)
    generator = np.random.default_rng(0)
    weights = kit.need(kit.heuristic, "heuristic").weights
    mean = np.array(list(weights.values()))
    spread = 0.15 * np.abs(mean) + 0.01

    def agent(values: list[float]) -> str:
        return f"heuristic({', '.join(f'{name}={value:.3f}' for name, value in zip(weights, values, strict=True))})"

    for first in range(FIRST_DEAL, FIRST_DEAL + ROUNDS * DEALS, DEALS):
        candidates = generator.normal(mean, spread, (CANDIDATES, len(mean)))
        results = evaluate([agent(each) for each in candidates], env_id, range(first, first + DEALS))
        win_rates = [result.win_rate for result in results.values()]
        elite = candidates[np.argsort(win_rates)[-ELITE:]]
        mean = elite.mean(axis=0)
        spread = 0.6 * spread + 0.4 * elite.std(axis=0)
        print(f"{np.mean(win_rates):.1%}", agent(mean.tolist()), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
