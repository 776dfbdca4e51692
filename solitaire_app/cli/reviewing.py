"""The commands that find mistakes: `review` and `probe`."""

import json
import warnings
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from solitaire_app.cli.common import (
    AGENT_HELP,
    DEALS_HELP,
    AsJson,
    EnvId,
    Judge,
    Observation,
    OptionalEnvId,
    RuleOptions,
    TrustCode,
    Workers,
    file_option,
    folder_option,
    optional,
    read_assignments,
)


def review(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE_OR_FOLDER]...", help="Records, or folders of them.")
    ] = None,
    env: OptionalEnvId = None,
    agents: Annotated[
        list[str] | None, Option("--agent", metavar="NAME", help=f"Review its play instead: {AGENT_HELP}")
    ] = None,
    deals: str | None = optional(None, f"{DEALS_HELP} By default 1,000 of dev, or with --export others.", "SET"),
    option: RuleOptions = None,
    seed: int = optional(0, "Seeds whatever the agent does at random."),
    judge: Judge = None,
    observation: Observation = None,
    reward: str = optional("win", "The reward in --export: win, score or shaped."),
    as_json: AsJson = False,
    html: Path | None = file_option("Write a page that steps through the games."),
    export: Path | None = file_option("Write each position's action values as .npz."),
    records: Path | None = folder_option("Keep the agent's games in this new folder."),
    workers: Workers = None,
    trust_code: TrustCode = False,
) -> None:
    """Find the mistakes and the luck in recorded games, or in an agent's."""
    from solitaire_agents.model_files.trust import trusting
    from solitaire_core.errors import InputError
    from solitaire_experiments.parallel.execution import Execution
    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.reviewing.export import check_export, export_records
    from solitaire_experiments.reviewing.run import review_records
    from solitaire_experiments.reviewing.sources import EXPORT_DEALS, find_games
    from solitaire_experiments.storage.files import check_outputs, is_unused
    from solitaire_experiments.storage.records import write_record

    if agents and len(agents) > 1:
        raise InputError("review takes one --agent. To compare several on the same positions, use probe.")
    agent = agents[0] if agents else None
    if not ((agent and env and not files) or (files and not (agent or env or records))):
        raise InputError("Give records to review, or give --env and --agent.")
    check_outputs({".html": html, ".npz": export}, [*(files or ()), deals, agent, judge])
    if export:
        check_export(export, reward)
    if records and not is_unused(records):
        raise InputError(f"{records} is in use. Choose another folder for --records.")
    if export and agent and deals is None:
        deals = EXPORT_DEALS
    with trusting(trust_code):
        games = find_games(agent or files, env, deals, read_assignments("--option", option), seed, observation)
    if records:
        for game in games:
            game.file = records / f"{game.deal}.json"
            write_record(game.file, game, durable=False)
    found = review_records(games, judge, Execution(workers))
    print(json.dumps(found.summary(), indent=2) if as_json else found)
    if html:
        found.write_html(html)
    if export:
        tell(f"Wrote {export_records(export, games, judge, reward):,} positions to {export}.")


def probe(
    env: EnvId,
    agent: Annotated[list[str], Option(metavar="NAME", help=f"{AGENT_HELP} Repeatable.")],
    option: RuleOptions = None,
    observation: Observation = None,
    seed: int = optional(0, "Seeds whatever the agents do at random."),
    judge: Judge = None,
    as_json: AsJson = False,
    html: Path | None = file_option("Write a page of the positions where the agents differ most."),
    trust_code: TrustCode = False,
) -> None:
    """Score agents on the same positions, by the chance to win that they give up."""
    from solitaire_agents import UntrainedRulesWarning
    from solitaire_experiments import probe
    from solitaire_experiments.storage.files import check_outputs

    check_outputs({".html": html}, [*agent, judge])
    options = read_assignments("--option", option)
    with warnings.catch_warnings(action="ignore", category=UntrainedRulesWarning):  # The results say so.
        found = probe(agent, env, options, seed, observation=observation, judge=judge, trust_code=trust_code)
    print(json.dumps(found.summary(), indent=2) if as_json else found)
    if html:
        found.write_html(html)
