"""The commands that train: `train`, `sweep`, `benchmark` and `verify`."""

import importlib.util
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from solitaire_app.cli.common import (
    LEARNER_HELP,
    Device,
    EnvId,
    JobNumber,
    Observation,
    Ray,
    RuleOptions,
    SettingOptions,
    TrustCode,
    Workers,
    file_option,
    flag,
    load_variant,
    optional,
    read_assignments,
)


def train(
    env: EnvId,
    out: Annotated[Path, Option(metavar="DIR", help="The run's folder, new or empty.")],
    steps: int | None = optional(None, "The most moves to train on. By default the track's, or 3M."),
    seed: int = optional(0, "Seeds the network and the training deals."),
    algo: str = optional("ppo", LEARNER_HELP),
    option: RuleOptions = None,
    observation: Observation = None,
    setting: SettingOptions = None,
    track: str | None = optional(None, "Train under this track's terms, to tune for it.", "NAME"),
    device: Device = "cpu",
    resume: bool = flag("--resume", "Accept a folder in which this run has finished."),
    workers: int | None = optional(None, "Threads that the learner may use. By default all cores.", min=1, max=256),
    trust_code: TrustCode = False,
) -> None:
    """Run a learner, and keep its model and its curve on dev. An interrupted run goes on from its checkpoint."""
    from joblib import cpu_count

    from solitaire_agents.users_code.errors import as_code_error
    from solitaire_core.vector_env import MAX_THREADS
    from solitaire_experiments import train
    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.training.summary import summarise_run

    try:
        run = train(
            algo,
            env,
            steps,
            seed,
            out=out,
            settings=read_assignments("--set", setting),
            options=read_assignments("--option", option),
            observation=observation,
            track=track,
            device=device,
            resume=resume,
            workers=workers or min(cpu_count(), MAX_THREADS),
            trust_code=trust_code,
        )
    except KeyboardInterrupt:
        tell("Stopped. The same command goes on from the last checkpoint.")
        raise
    except (Exception, SystemExit) as error:
        raise as_code_error(error) from error
    summarise_run(load_variant(env, option), algo, seed, run)


def sweep(
    file: Annotated[Path, Argument(metavar="FILE.toml", help="The grid to run.")],
    out: Annotated[Path, Option(metavar="DIR", help="The sweep's folder. A second run does only what is missing.")],
    device: Device = "cpu",
    job: JobNumber = None,
    workers: Workers = None,
    ray: Ray = None,
    trust_code: TrustCode = False,
) -> None:
    """Run a grid over ids, rule options, agents, training settings and seeds."""
    from solitaire_experiments import sweep
    from solitaire_experiments.reports.terminal import plain, tell

    rows = sweep(file, out, device=device, job=job, workers=workers, ray=ray, trust_code=trust_code)
    done = sum(row["status"] == "done" for row in rows)
    report = (
        f"See {out / 'results.csv'} and {out / 'report.md'}." if job is None else "Without --job it writes the report."
    )
    print(plain(f"{done} of {len(rows)} cells are done. {report}"))
    if done < len(rows):
        tell(f"{len(rows) - done} failed. The same command tries them again.")
        raise Exit(1)


def benchmark(
    learner: Annotated[str, Argument(metavar="LEARNER", help=LEARNER_HELP)],
    track: Annotated[str, Option(metavar="NAME", help="One of the leaderboard's, such as model-free-1M or open.")],
    out: Annotated[Path, Option(metavar="DIR", help="The entry's folder. A second run does only what is missing.")],
    env: list[str] | None = optional(None, "Only this id. Repeatable.", "ID"),
    seeds: int = optional(5, "With fewer than the track's, the entry is partial."),
    steps: int | None = optional(None, "The budget, on the open track."),
    setting: SettingOptions = None,
    name: str | None = optional(None, "The entry's label in tables and figures.", "TEXT"),
    plot: Path | None = file_option("A PNG, SVG or PDF. By default DIR/curves.png."),
    device: Device = "cpu",
    job: JobNumber = None,
    workers: Workers = None,
    ray: Ray = None,
    trust_code: TrustCode = False,
) -> None:
    """Enter a learner on a track, and show it beside the shipped entries."""
    from solitaire_core.errors import require_extra
    from solitaire_experiments import benchmark
    from solitaire_experiments.benchmarking.entries import table_of
    from solitaire_experiments.reports.terminal import tell, text_table
    from solitaire_experiments.storage.files import check_outputs, picture_suffix, write_atomically

    check_outputs({picture_suffix(plot): plot})
    if plot:
        require_extra("plot", "--plot", "matplotlib")
    settings = read_assignments("--set", setting)
    entry = benchmark(
        learner,
        track,
        out=out,
        envs=env or None,
        seeds=seeds,
        steps=steps,
        settings=settings,
        name=name,
        device=device,
        job=job,
        workers=workers,
        ray=ray,
        trust_code=trust_code,
    )
    if job is not None:
        print(f"Job {job} is done. Without --job, the same command writes the table.")
        return
    title = f"{track}: won on the first 20,000 deals of test, with 95% intervals over seeds and deals"
    print(text_table(title, *table_of(entry.labelled(None))))
    write_atomically(out / "table.tex", entry.latex())
    if importlib.util.find_spec("matplotlib") is None:
        tell(f"The table is also in {out / 'table.tex'}. With the plot extra installed, there is a plot too.")
    else:
        plot = plot or out / "curves.png"
        entry.plot(plot)
        tell(f"See {plot} and {out / 'table.tex'}.")


def verify(folder: Annotated[Path, Argument(metavar="DIR", help="An entry.")], trust_code: TrustCode = False) -> None:
    """Check a benchmark entry against its track, and replay its policies."""
    from solitaire_experiments import load_entry, verify
    from solitaire_experiments.reports.terminal import plain

    print(*map(plain, verify(folder, trust_code=trust_code)), sep="\n")
    print("The entry holds, but it is partial." if load_entry(folder).partial else "The entry holds.")
