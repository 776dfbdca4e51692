import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from solitaire_experiments.cli import common


def review(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE_OR_FOLDER]...", help="Records, or folders of them.")
    ] = None,
    env: common.OptionalEnv = None,
    agent: Annotated[str | None, Option(help=f"Review this agent's play instead: {common.AGENT_HELP}")] = None,
    deals: Annotated[str | None, Option(metavar="SET", help=f"{common.DEALS_HELP} By default 0:1000.")] = None,
    option: common.RuleOptions = None,
    seed: Annotated[int, Option(help="Seeds whatever the agent does at random.")] = 0,
    judge: common.Judge = None,
    observation: common.Observation = None,
    reward: Annotated[str, Option(help="The reward in --export: win, score or shaped.")] = "win",
    as_json: common.AsJson = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page that steps through the games.")] = None,
    export: Annotated[Path | None, Option(metavar="FILE", help="Write each position's action values as .npz.")] = None,
    records: Annotated[Path | None, Option(metavar="DIR", help="Keep the agent's games in this new folder.")] = None,
) -> None:
    """Find the mistakes and the luck in recorded games, or in an agent's."""
    from solitaire_core.errors import InputError
    from solitaire_experiments.files import check_outputs, is_unused
    from solitaire_experiments.records import write_record
    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.reviewing.export import check_export, export_records
    from solitaire_experiments.reviewing.run import review_records
    from solitaire_experiments.reviewing.sources import find_games

    if not ((agent and env and not files) or (files and not (agent or env or records))):
        raise InputError("Give records to review, or give --env and --agent.")
    check_outputs({".html": html, ".npz": export}, [*(files or ()), deals, agent, judge])
    if export:
        check_export(export, reward)
    if records and not is_unused(records):
        raise InputError(f"{records} is in use. Choose another folder for --records.")
    games = find_games(agent or files, env, deals, common.read_assignments("--option", option), seed, observation)
    if records:
        for game in games:
            game.file = records / f"{game.deal}.json"
            write_record(game.file, game, durable=False)
    found = review_records(games, judge or "value")
    print(json.dumps(found.summary(), indent=2) if as_json else found)
    if html:
        found.write_html(html)
    if export:
        tell(f"Wrote {export_records(export, games, judge or 'value', reward):,} positions to {export}.")
