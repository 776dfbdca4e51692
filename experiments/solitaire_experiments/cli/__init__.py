"""The `solitaire-gym` command. Each command imports what it needs when it runs, so `--help` is quick."""

import os
import sys

import typer

from solitaire_experiments.cli import measure, study, watch

app = typer.Typer(
    help="Train, benchmark, solve and play two solitaire card games: Scoundrel, and Dark and Stormy Night.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    measure.bench,
    study.train,
    measure.solve,
    watch.play,
    watch.replay,
    study.sweep,
    measure.speed,
    study.leaderboard,
    measure.seeds,
):
    app.command()(command)


def main() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    # We do no large matrix products, and BLAS's idle threads would only compete with our workers.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="solitaire-gym")
    except (ValueError, OSError, MemoryError) as error:
        from solitaire_core.errors import InputError
        from solitaire_experiments.console import tell

        if isinstance(error, ValueError) and not isinstance(error, InputError):
            raise
        tell(f"Error: {error or 'Out of memory.'}")
        sys.exit(2)
