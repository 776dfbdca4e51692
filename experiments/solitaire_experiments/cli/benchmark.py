import importlib.util
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from solitaire_experiments.cli import common


def benchmark(
    learner: Annotated[str, Argument(metavar="LEARNER", help=common.LEARNER_HELP)],
    track: Annotated[str, Option(metavar="NAME", help="One of the leaderboard's, such as model-free-1M or open.")],
    out: Annotated[Path, Option(metavar="DIR", help="The entry's folder. A second run does only what is missing.")],
    env: Annotated[list[str] | None, Option(metavar="ID", help="Only this id. Repeatable.")] = None,
    seeds: Annotated[int, Option(help="With fewer than the track's, the entry is partial.")] = 5,
    steps: Annotated[int | None, Option(help="The budget, on the open track.")] = None,
    setting: common.Settings = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="A PNG, SVG or PDF. By default DIR/curves.png.")] = None,
    workers: common.Workers = None,
    ray: common.Ray = None,
) -> None:
    """Enter a learner on a track, and show it beside the shipped entries."""
    from solitaire_core.errors import require_extra
    from solitaire_experiments import benchmark
    from solitaire_experiments.benchmarking.entries import table_of
    from solitaire_experiments.files import check_outputs, picture_suffix, write_atomically
    from solitaire_experiments.reports.terminal import tell, text_table

    check_outputs({picture_suffix(plot): plot})
    if plot:
        require_extra("plot", "--plot", "matplotlib")
    settings = common.read_assignments("--set", setting)
    entry = benchmark(
        learner, track, out=out, envs=env or None, seeds=seeds, steps=steps, settings=settings, workers=workers, ray=ray
    )
    title = f"{track}: won on the first 20,000 deals of test, with 95% intervals over seeds and deals"
    print(text_table(title, *table_of(entry.labelled(None))))
    write_atomically(out / "table.tex", entry.latex())
    if importlib.util.find_spec("matplotlib") is None:
        tell(f"The table is also in {out / 'table.tex'}. With the plot extra installed, there is a plot too.")
    else:
        entry.plot(plot := plot or out / "curves.png")
        tell(f"See {plot} and {out / 'table.tex'}.")
