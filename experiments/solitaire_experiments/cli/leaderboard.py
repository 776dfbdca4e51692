from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_experiments.cli import common


def leaderboard(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write leaderboard.md and its chart.")] = Path("docs"),
    sweeps: Annotated[Path, Option(metavar="DIR", help="The folder of the sweep files.")] = Path("experiments"),
    runs: Annotated[Path, Option(metavar="DIR", help="Where the sweeps' results are kept.")] = Path("runs"),
    workers: common.Workers = None,
    ray: common.Ray = None,
) -> None:
    """Run whatever the leaderboard lacks, then write its page and chart."""
    from solitaire_experiments.sweep.leaderboard import build_leaderboard

    build_leaderboard(sweeps, runs, out, workers, ray)
