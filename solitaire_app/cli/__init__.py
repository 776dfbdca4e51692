"""The `solitaire-gym` command. Each command imports what it needs when it runs, so `--help` is quick."""

import os
import sys
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from solitaire_app.cli.learning import benchmark, sweep, train, verify
from solitaire_app.cli.measuring import bench, leaderboard, references, seeds, solve, speed
from solitaire_app.cli.playing import play, replay, web
from solitaire_app.cli.reviewing import probe, review

app = typer.Typer(
    help="Train, benchmark, solve and play two solitaire card games: Scoundrel, and Dark and Stormy Night.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """The parser would keep the last value of an option that is given twice, and drop the first."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple and not getattr(option, "is_flag", False):
                ctx.fail(f"{option.opts[0]} is given {count} times, and takes one value.")
        return super().parse_args(ctx, args)


for command in (bench, train, benchmark, verify, solve, play, replay, review, probe, web, sweep, speed):
    app.command(cls=_Command)(command)
for maintainers_command in (leaderboard, seeds, references):
    app.command(cls=_Command, hidden=True)(maintainers_command)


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
