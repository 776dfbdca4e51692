import json
import warnings
from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_experiments.cli import common


def bench(
    env: common.Env,
    agent: Annotated[
        list[str] | None, Option(help=f"{common.AGENT_HELP} Repeatable. By default the first three.")
    ] = None,
    deals: Annotated[str, Option(metavar="SET", help=common.DEALS_HELP)] = "dev",
    option: common.RuleOptions = None,
    observation: common.Observation = None,
    seed: Annotated[int, Option(help="Seeds whatever the agents do at random.")] = 0,
    budget: Annotated[int | None, Option(help="How far search looks. It also makes an .npz model search.")] = None,
    luck: Annotated[bool, Option("--luck", help="Also give win rates with the luck taken out.")] = False,
    judge: common.Judge = None,
    as_json: common.AsJson = False,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write a row for each agent and deal.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the score distributions as PNG, SVG or PDF.")
    ] = None,
    records: Annotated[
        Path | None, Option(metavar="DIR", help="Write a record of each game under this folder.")
    ] = None,
    only_losses: Annotated[bool, Option("--only-losses", help="Record only the games lost.")] = False,
    checkpoint: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the games played, so that the same command can go on.")
    ] = None,
    on_error: Annotated[
        str, Option(metavar="raise|lose", help="Whether a policy's error ends the run or loses one game.")
    ] = "raise",
    calls: Annotated[int, Option(help="Calls at once to an agent that takes and gives text.")] = 8,
    retries: Annotated[int, Option(help="Times to ask such an agent again after an unreadable answer.")] = 0,
    workers: common.Workers = None,
    ray: common.Ray = None,
    chunk: common.Chunk = None,
) -> None:
    """Compare agents on the same deals."""
    from solitaire_agents import UntrainedRulesWarning
    from solitaire_agents.kit import kit_of
    from solitaire_core.errors import require_extra
    from solitaire_experiments import evaluate
    from solitaire_experiments.files import check_outputs, picture_suffix
    from solitaire_experiments.reports.results import as_text
    from solitaire_experiments.reports.terminal import tell

    variant = common.load_variant(env, option)
    check_outputs({".csv": csv, picture_suffix(plot): plot}, [deals])
    if plot:
        require_extra("plot", "--plot", "matplotlib")
    with warnings.catch_warnings(action="ignore", category=UntrainedRulesWarning):
        results = evaluate(
            agent or kit_of(variant.game).baselines,
            env,
            deals,
            variant.options,
            seed,
            judge or luck,
            observation=observation,
            budget=budget,
            on_error=on_error,
            checkpoint=checkpoint,
            records=records,
            only_losses=only_losses,
            calls=calls,
            retries=retries,
            workers=workers,
            ray=ray,
            chunk=chunk,
        )
    summary = results.summary()
    for caveat in filter(None, (row["caveat"] for row in summary)):
        tell(f"Note: {caveat}")
    print(json.dumps(summary, indent=2) if as_json else as_text(results.title, summary, with_caveats=False))
    if csv:
        results.write_csv(csv)
    if plot:
        results.plot(plot)
