from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_experiments.cli import common


def train(
    env: common.Env,
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder, new or empty.")],
    steps: Annotated[int, Option(help="The most moves to train on.")] = 3_000_000,
    seed: Annotated[int, Option(help="Seeds the network and the training deals.")] = 0,
    algo: Annotated[str, Option(help=common.LEARNER_HELP)] = "ppo",
    option: common.RuleOptions = None,
    observation: common.Observation = None,
    setting: common.Settings = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the folder's last checkpoint.")] = False,
    workers: Annotated[
        int | None, Option(min=1, max=256, help="Threads for td. By default all cores. It changes no result.")
    ] = None,
) -> None:
    """Run a learner, and keep its model and its curve on dev."""
    from joblib import cpu_count

    from solitaire_experiments import train
    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.training.summary import summarise_run

    variant, settings = common.load_variant(env, option, observation), common.read_assignments("--set", setting)
    try:
        run = train(
            algo,
            env,
            steps,
            seed,
            out=out,
            settings=settings,
            resume=resume,
            workers=workers or cpu_count(),
            options=variant.options,
            observation=observation,
        )
    except KeyboardInterrupt:
        tell("Stopped. With --resume, td and ppo go on from the last checkpoint, and other learners start again.")
        raise
    summarise_run(variant, algo, seed, run)
