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
    from solitaire_experiments import sweep
    from solitaire_experiments.reports.terminal import plain, tell

    rows = sweep(file, out, workers=workers, ray=ray)
    done = sum(row["status"] == "done" for row in rows)
    print(plain(f"{done} of {len(rows)} cells are done. See {out / 'results.csv'} and {out / 'report.md'}."))
    if done < len(rows):
        tell(f"{len(rows) - done} failed. The same command tries them again.")
        raise Exit(1)
