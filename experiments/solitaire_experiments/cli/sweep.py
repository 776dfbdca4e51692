from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from solitaire_experiments.cli import common


def sweep(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The grid to run.")],
    out: Annotated[Path, Option(metavar="DIR", help="The sweep's folder. A second run does only what is missing.")],
    workers: common.Workers = None,
    ray: common.Ray = None,
) -> None:
    """Run a grid over ids, rule options, agents, training settings and seeds."""
    from solitaire_experiments.sweep.runner import run_sweep

    if not run_sweep(file, out, workers, ray):
        raise Exit(1)
