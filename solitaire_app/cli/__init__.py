"""The `solitaire-gym` command. Each command imports what it needs when it runs, so `--help` is quick."""

import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer

from solitaire_app.cli.learning import benchmark, sweep, train, verify
from solitaire_app.cli.measuring import bench, leaderboard, review, seeds, solve, speed
from solitaire_app.cli.playing import play, replay, web

app = typer.Typer(
    help="Train, benchmark, solve and play two solitaire card games: Scoundrel, and Dark and Stormy Night.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (bench, train, benchmark, verify, solve, play, replay, review, web, sweep, speed, leaderboard, seeds):
    app.command(hidden=command in (leaderboard, seeds))(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"solitaire-gym {version('solitaire-gym')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    # We do no large matrix products, and BLAS's idle threads would only compete with our workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.path.append(str(Path.cwd()))  # A game's package or a policy's module may be in the current folder.
    try:
        app(prog_name="solitaire-gym")
    except (ValueError, OSError, MemoryError) as error:
        from solitaire_core.errors import InputError
        from solitaire_experiments.reports.terminal import tell

        if isinstance(error, ValueError) and not isinstance(error, InputError):
            raise
        if trace := getattr(error, "trace", ""):
            tell(trace)
        tell(f"Error: {error or 'Out of memory.'}")
        sys.exit(2)
