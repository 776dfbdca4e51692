"""What `train` shows at its end: the model beside the baselines, in a table and in pictures."""

import importlib.util
from dataclasses import replace
from pathlib import Path

from solitaire_core.registry import Variant
from solitaire_experiments.evaluation.baselines import baseline_wins
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.optimum import optimum_of
from solitaire_experiments.reports.stats import wilson_percent
from solitaire_experiments.reports.terminal import plain, tell, text_table
from solitaire_experiments.training.folder import Run, read_spec
from solitaire_experiments.training.metrics import read_metrics


def summarise_run(variant: Variant, algo: str, seed: int, run: Run) -> None:
    folder = run.model.parent
    last = run.curve[-1]
    deals = find_deals(str(read_spec(folder).dev)).part(0, last["games"])
    wins = baseline_wins(replace(variant, observation="full"), deals)
    optimum = optimum_of(variant)

    everyone = {f"this run, at {last['steps']:,} steps": last["wins"], **wins}
    rows = [(name, wilson_percent(won, len(deals))) for name, won in everyone.items()]
    notes = []
    if optimum is not None:
        gap = 100 * (optimum - last["win_rate"])
        notes.append(f"Ceiling: the best fair play wins {optimum:.2%} of all deals. The gap to it is {gap:.1f} points.")
    if "regret" in last:
        notes.append(f"On the probe positions its regret is {100 * last['regret']:.1f} points a game.")
    print(text_table(f"{variant}, {len(deals):,} deals of dev", ["Agent", "Won (95% CI)"], rows, notes=notes))
    print(plain(f"The model is {_from_here(run.model)}. Tune on dev, and report on test."))
    if importlib.util.find_spec("matplotlib") is None:
        tell("With the plot extra installed, a run also draws its learning curve.")
        return
    levels = {name: won / len(deals) for name, won in wins.items()}
    if optimum is not None:
        levels = {"the optimum": optimum} | levels
    title = f"{algo} on {variant}, seed {seed}"
    _draw_curve(folder, title, run, levels)
    if any("regret" in point for point in run.curve):
        from solitaire_experiments.reports.charts import draw_regrets, save

        save(draw_regrets(title, [point for point in run.curve if "regret" in point]), folder / "regret.png")


def _draw_curve(folder: Path, title: str, run: Run, levels: dict[str, float]) -> None:
    from solitaire_experiments.reports.charts import draw_curves, new_figure, save

    figure, (axes,) = new_figure(7, 4.8)
    rows = read_metrics(folder) if (folder / "metrics.csv").exists() else []
    if training := [row for row in rows if row.name == "train/win_rate"]:
        steps = [row.steps for row in training]
        axes.plot(steps, [row.value for row in training], "C1", linewidth=1, alpha=0.7, label="its training games")
    draw_curves(axes, title, {"its policy on dev": [run.curve]}, levels)
    axes.set_ylabel("Win rate")
    save(figure, folder / "curve.png")


def _from_here(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
