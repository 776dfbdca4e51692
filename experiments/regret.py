"""How well regret predicts the win rate, over our players and the first policy of each shipped entry.

python experiments/regret.py
"""

from pathlib import Path
from statistics import correlation

import numpy as np

from solitaire_experiments import evaluate, probe
from solitaire_experiments.reports.stats import percent
from solitaire_experiments.reports.tables import markdown_table

POLICIES = Path(__file__).parent / "policies"
DEALS = "1000000:1010000"


def report(env_id: str) -> None:
    files = sorted(POLICIES.glob(f"*/*/{env_id}-seed-0.*"))
    agents = {f"{file.parts[-2]} on {file.parts[-3]}": str(file) for file in files}
    agents |= {"heuristic": "heuristic", "value": "value"}
    regrets = probe(agents, env_id)
    results = evaluate(agents, env_id, DEALS)

    rows = []
    for name in sorted(agents, key=lambda name: results[name].win_rate):
        low, high = regrets[name].ci95
        regret = f"{100 * regrets[name].regret:.1f} ({100 * low:.1f}-{100 * high:.1f})"
        rows.append([name, percent(results[name].win_rate, results[name].ci95), regret])
    print(f"## {env_id}\n\n{markdown_table(['Agent', 'Won', 'Regret'], rows)}\n")

    figures = np.array([[results[name].win_rate, regrets[name].regret] for name in agents]).T
    ranks = figures.argsort().argsort()
    print(f"Pearson's r is {correlation(*figures.tolist()):.2f}, and Spearman's {correlation(*ranks.tolist()):.2f}.\n")

    gap = regrets.compare("torch-ppo on model-free-10M", "value")
    rows = [[kind, f"{100 * points:.1f}"] for kind, points in gap.by_kind.items()]
    print(f"{markdown_table(['torch-ppo at 10M, less value', 'Points a game'], rows)}\n")


if __name__ == "__main__":
    for env_id in ("Scoundrel-v0", "Stormy-v0"):
        report(env_id)
