"""What `train` shows at its end: the best model beside the baselines, in a table and a picture."""

import importlib.util
from pathlib import Path

from solitaire_agents.factory import build_agent
from solitaire_agents.kit import kit_of
from solitaire_agents.learner import Recipe
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.games import play_deals
from solitaire_experiments.reports.terminal import plain, print_table, tell
from solitaire_experiments.stats import percent, wilson
from solitaire_experiments.training.run import Curve, best_point


def summarise_run(recipe: Recipe, model: Path, curve: Curve) -> None:
    variant, best = recipe.variant, best_point(curve)
    deals = find_deals("dev").part(0, best["games"])
    wins, kit = {}, kit_of(variant.game)
    for name in kit.baselines:
        agent = build_agent(name, variant, 0)
        wins[f"{name} (trained for other rules)" if agent.caveat else name] = int(
            play_deals(agent, variant, deals).won.sum()
        )

    everyone = {f"this run, at {best['steps']:,} steps": best["wins"], **wins}
    rows = [(name, percent(won / len(deals), wilson(won, len(deals)))) for name, won in everyone.items()]
    print_table(f"{variant}, {len(deals):,} deals of dev", ["Agent", "Won (95% CI)"], rows)
    print(plain(f"The best model is {model}. It was chosen on dev, so report it on test."))
    if importlib.util.find_spec("matplotlib") is None:
        tell("With the train extra installed, a run also draws its learning curve.")
        return
    from solitaire_experiments.reports.charts import draw_run

    title = f"{recipe.algo.upper()} on {variant}, seed {recipe.seed}"
    draw_run(model.parent / "curve.png", title, curve, {name: won / len(deals) for name, won in wins.items()})
