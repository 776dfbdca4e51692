"""What `train` shows at its end: the best model beside the baselines, in a table and a picture."""

import importlib.util
from pathlib import Path

from solitaire_agents.factory import build_agent
from solitaire_agents.games import knows
from solitaire_experiments.console import plain, print_table, tell
from solitaire_experiments.deal_sets import find_deals
from solitaire_experiments.evaluation import play_deals
from solitaire_experiments.stats import percent, wilson
from solitaire_experiments.training.run import Curve, best_point
from solitaire_experiments.training.settings import Recipe


def summarise_run(recipe: Recipe, model: Path, curve: Curve) -> None:
    rules, best = recipe.rules, best_point(curve)
    deals = find_deals("dev").part(0, best["games"])
    wins = {}
    for name in ("value", "heuristic", "random") if knows(rules) else ("random",):
        agent = build_agent(name, rules, 0)
        wins[f"{name} (trained for other rules)" if agent.caveat else name] = int(
            play_deals(agent, rules, deals).won.sum()
        )

    everyone = {f"this run, at {best['steps']:,} steps": best["wins"], **wins}
    rows = [(name, percent(won / len(deals), wilson(won, len(deals)))) for name, won in everyone.items()]
    print_table(f"{rules}, {len(deals):,} deals of dev", ["Agent", "Won (95% CI)"], rows)
    print(plain(f"The best model is {model}. It was chosen on dev, so report it on test."))
    if importlib.util.find_spec("matplotlib") is None:
        tell("With the train extra installed, a run also draws its learning curve.")
        return
    from solitaire_experiments.charts import draw_run

    title = f"{recipe.algo.upper()} on {rules}, seed {recipe.seed}"
    draw_run(model.parent / "curve.png", title, curve, {name: won / len(deals) for name, won in wins.items()})
