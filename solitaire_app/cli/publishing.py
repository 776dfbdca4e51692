"""The maintainers' commands: `leaderboard` and `seeds`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_app.cli import common


def leaderboard(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write leaderboard.md and its chart.")] = Path("docs"),
    sweeps: Annotated[
        Path | None, Option(metavar="DIR", help="Measure the players again, by the sweep files here.")
    ] = None,
    runs: Annotated[Path, Option(metavar="DIR", help="Where their results are kept.")] = Path("runs"),
    workers: common.Workers = None,
    ray: common.Ray = None,
) -> None:
    """Write the leaderboard's page and charts, and print the README's table."""
    from solitaire_core.errors import require_extra
    from solitaire_experiments.benchmarking.leaderboard import build_leaderboard, headline_table
    from solitaire_experiments.benchmarking.players import measure_players, read_players

    require_extra("plot", "The leaderboard", "matplotlib")
    players = measure_players(sweeps, runs, workers, ray) if sweeps else read_players()
    build_leaderboard(out, players)
    print(headline_table(players))


def seeds(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write them.")],
    workers: common.Workers = None,
    ray: common.Ray = None,
) -> None:
    """Rebuild the named deal sets and the solver's verdicts on them."""
    from solitaire_experiments.evaluation.seed_files import build_seed_files
    from solitaire_experiments.parallel import open_pool

    with open_pool(workers, ray) as pool:
        build_seed_files(out, pool)
    print(f"Wrote the deal sets to {out}.")
