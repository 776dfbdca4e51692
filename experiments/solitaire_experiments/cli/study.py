"""The commands that fill a folder: train, sweep and leaderboard."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from solitaire_experiments.cli import common


def train(
    env: common.Env,
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder, new or empty.")],
    steps: Annotated[int, Option(help="Moves to train on.")] = 3_000_000,
    seed: Annotated[int, Option(help="Seeds the network and the training deals.")] = 0,
    algo: Annotated[str, Option(help="ppo (MaskablePPO) or td (the value network).")] = "ppo",
    option: common.RuleOptions = None,
    setting: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A training setting. Repeatable.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the folder's last checkpoint.")] = False,
) -> None:
    """Train an agent, and keep the model that does best on dev."""
    from solitaire_experiments.console import tell
    from solitaire_experiments.training import run
    from solitaire_experiments.training.settings import make_recipe
    from solitaire_experiments.training.summary import summarise_run

    recipe = make_recipe(common.load_rules(env, option), algo, steps, seed, common.read_assignments("--set", setting))
    try:
        model, curve = run.train(recipe, out, resume)
    except KeyboardInterrupt:
        tell("Stopped. The same command with --resume goes on from the last checkpoint.")
        raise
    summarise_run(recipe, model, curve)


def sweep(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The grid to run.")],
    out: Annotated[Path, Option(metavar="DIR", help="The sweep's folder. A second run does only what is missing.")],
    workers: common.Workers = None,
    ray: common.Ray = None,
) -> None:
    """Run a grid over ids, rule options, agents, training settings and seeds."""
    from solitaire_experiments.sweep.runner import run_sweep

    common.load_games()
    if not run_sweep(file, out, workers, ray):
        raise Exit(1)


def leaderboard(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write leaderboard.md and its chart.")] = Path("docs"),
    sweeps: Annotated[Path, Option(metavar="DIR", help="The folder of the sweep files.")] = Path("experiments"),
    runs: Annotated[Path, Option(metavar="DIR", help="Where the sweeps' results are kept.")] = Path("runs"),
    workers: common.Workers = None,
    ray: common.Ray = None,
) -> None:
    """Run whatever the leaderboard lacks, then write its page and chart."""
    from solitaire_experiments.leaderboard import build_leaderboard

    common.load_games()
    build_leaderboard(sweeps, runs, out, workers, ray)
