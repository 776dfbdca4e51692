from pathlib import Path
from typing import Annotated

from typer import Argument


def verify(folder: Annotated[Path, Argument(metavar="DIR", help="An entry, from someone you trust.")]) -> None:
    """Check a benchmark entry. Its policies are pickles: this runs their code."""
    from solitaire_experiments import load_entry, verify
    from solitaire_experiments.reports.terminal import plain, tell

    tell("An entry's policies are pickles, and loading them runs their author's code. Verify only what you trust.")
    print(*map(plain, verify(folder)), sep="\n")
    print("The entry holds, but it is partial." if load_entry(folder).partial else "The entry holds.")
