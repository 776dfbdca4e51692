from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_experiments.cli import common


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
