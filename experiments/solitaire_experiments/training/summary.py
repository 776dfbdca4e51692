"""What `train` shows at its end: the model beside the baselines, in a table and a picture."""

import importlib.util
from dataclasses import replace

from solitaire_agents.kit import kit_of
from solitaire_core.registry import Variant
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.run import evaluate_here
from solitaire_experiments.reports.stats import wilson_percent
from solitaire_experiments.reports.terminal import plain, tell, text_table
from solitaire_experiments.training.folder import Run, read_spec


def summarise_run(variant: Variant, algo: str, seed: int, run: Run) -> None:
    last = run.curve[-1]
    dev = str(read_spec(run.model.parent).dev)
    deals = find_deals(dev).part(0, last["games"])
    wins = {}
    for name in reversed(kit_of(variant.game).baselines):
        result = evaluate_here(name, replace(variant, observation="full"), deals)
        name = f"{result.agent_id} (trained for other rules)" if result.caveat else result.agent_id
        wins[name] = int(result.won.sum())

    everyone = {f"this run, at {last['steps']:,} steps": last["wins"], **wins}
    rows = [(name, wilson_percent(won, len(deals))) for name, won in everyone.items()]
    print(text_table(f"{variant}, {len(deals):,} deals of dev", ["Agent", "Won (95% CI)"], rows))
    print(plain(f"The model is {run.model}. Tune on dev, and report on test."))
    if importlib.util.find_spec("matplotlib") is None:
        tell("With the plot extra installed, a run also draws its learning curve.")
        return
    from solitaire_experiments.reports.charts import draw_curves, new_figure, save

    figure, (axes,) = new_figure(7, 4.2)
    baselines = {name: won / len(deals) for name, won in wins.items()}
    draw_curves(axes, f"{algo} on {variant}, seed {seed}", {"this run": [run.curve]}, baselines)
    save(figure, run.model.parent / "curve.png")
