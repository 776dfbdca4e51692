"""What `train` shows at its end: the best model beside the baselines, in a table and a picture."""

import importlib.util
from dataclasses import replace
from pathlib import Path

from solitaire_agents.kit import kit_of
from solitaire_agents.learner import Recipe
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.run import evaluate_here
from solitaire_experiments.reports.terminal import plain, tell, text_table
from solitaire_experiments.stats import percent, wilson
from solitaire_experiments.training.run import Curve, best_point


def summarise_run(recipe: Recipe, model: Path, curve: Curve) -> None:
    variant, best = recipe.variant, best_point(curve)
    deals = find_deals("dev").part(0, best["games"])
    wins = {}
    for name in reversed(kit_of(variant.game).baselines):
        result = evaluate_here(name, replace(variant, observation="full"), deals)
        name = f"{result.agent_id} (trained for other rules)" if result.caveat else result.agent_id
        wins[name] = int(result.won.sum())

    everyone = {f"this run, at {best['steps']:,} steps": best["wins"], **wins}
    rows = [(name, percent(won / len(deals), wilson(won, len(deals)))) for name, won in everyone.items()]
    print(text_table(f"{variant}, {len(deals):,} deals of dev", ["Agent", "Won (95% CI)"], rows))
    print(plain(f"The best model is {model}. It was chosen on dev, so report it on test."))
    if importlib.util.find_spec("matplotlib") is None:
        tell("With the plot extra installed, a run also draws its learning curve.")
        return
    from solitaire_experiments.reports.charts import draw_run

    title = f"{recipe.algo.upper()} on {variant}, seed {recipe.seed}"
    draw_run(model.parent / "curve.png", title, curve, {name: won / len(deals) for name, won in wins.items()})
