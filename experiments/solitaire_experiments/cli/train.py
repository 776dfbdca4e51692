from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_experiments.cli import common


def train(
    env: common.Env,
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder, new or empty.")],
    steps: Annotated[int, Option(help="Moves to train on.")] = 3_000_000,
    seed: Annotated[int, Option(help="Seeds the network and the training deals.")] = 0,
    algo: Annotated[str, Option(help="ppo (MaskablePPO) or td (the value network).")] = "ppo",
    option: common.RuleOptions = None,
    observation: common.Observation = None,
    setting: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A training setting. Repeatable.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the folder's last checkpoint.")] = False,
    workers: Annotated[
        int | None, Option(min=1, max=256, help="Threads for td. By default all cores. It changes no result.")
    ] = None,
) -> None:
    """Train an agent, and keep the model that does best on dev."""
    from joblib import cpu_count

    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.training import run
    from solitaire_experiments.training.settings import make_recipe
    from solitaire_experiments.training.summary import summarise_run

    settings = (run.stored_settings(out, algo) if resume else {}) | common.read_assignments("--set", setting)
    recipe = make_recipe(common.load_variant(env, option, observation), algo, steps, seed, settings)
    try:
        model, curve = run.train(recipe, out, resume, workers or cpu_count())
    except KeyboardInterrupt:
        tell("Stopped. The same command with --resume goes on from the last checkpoint.")
        raise
    summarise_run(recipe, model, curve)
