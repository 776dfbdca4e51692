"""The commands that measure: `bench`, `review`, `solve` and `speed`."""

import json
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from solitaire_app.cli import common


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
    trust_code: common.TrustCode = False,
) -> None:
    """Compare agents on the same deals."""
    from solitaire_agents import UntrainedRulesWarning
    from solitaire_agents.kit import kit_of
    from solitaire_core.errors import require_extra
    from solitaire_experiments import evaluate
    from solitaire_experiments.reports.results import as_text
    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.storage.files import check_outputs, picture_suffix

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
            trust_code=trust_code,
        )
    summary = results.summary()
    for caveat in filter(None, (row["caveat"] for row in summary)):
        tell(f"Note: {caveat}")
    print(json.dumps(summary, indent=2) if as_json else as_text(results.title, summary, with_caveats=False))
    if csv:
        results.write_csv(csv)
    if plot:
        results.plot(plot)


def review(
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE_OR_FOLDER]...", help="Records, or folders of them.")
    ] = None,
    env: common.OptionalEnv = None,
    agent: Annotated[str | None, Option(help=f"Review this agent's play instead: {common.AGENT_HELP}")] = None,
    deals: Annotated[
        str | None, Option(metavar="SET", help=f"{common.DEALS_HELP} By default 1,000 of dev, or with --export others.")
    ] = None,
    option: common.RuleOptions = None,
    seed: Annotated[int, Option(help="Seeds whatever the agent does at random.")] = 0,
    judge: common.Judge = None,
    observation: common.Observation = None,
    reward: Annotated[str, Option(help="The reward in --export: win, score or shaped.")] = "win",
    as_json: common.AsJson = False,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write a page that steps through the games.")] = None,
    export: Annotated[Path | None, Option(metavar="FILE", help="Write each position's action values as .npz.")] = None,
    records: Annotated[Path | None, Option(metavar="DIR", help="Keep the agent's games in this new folder.")] = None,
    trust_code: common.TrustCode = False,
) -> None:
    """Find the mistakes and the luck in recorded games, or in an agent's."""
    from solitaire_agents.loading.trust import trusting
    from solitaire_core.errors import InputError
    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.reviewing.export import check_export, export_records
    from solitaire_experiments.reviewing.run import review_records
    from solitaire_experiments.reviewing.sources import EXPORT_DEALS, find_games
    from solitaire_experiments.storage.files import check_outputs, is_unused
    from solitaire_experiments.storage.records import write_record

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


def solve(
    env: common.OptionalEnv = None,
    deals: Annotated[str | None, Option(metavar="SET", help=common.DEALS_HELP)] = None,
    deck: common.Deck = None,
    record: Annotated[
        Path | None,
        Option(metavar="FILE", help="Solve this saved game from where it stands, or its deal if it is over."),
    ] = None,
    option: common.RuleOptions = None,
    max_nodes: Annotated[int, Option(min=1, help="Rooms to search before a deal is unknown.")] = 100_000_000,
    jsonl: Annotated[bool, Option("--jsonl", help="Print a JSON object a line.")] = False,
    workers: common.Workers = None,
    ray: common.Ray = None,
    chunk: common.Chunk = None,
) -> None:
    """Find which deals can be won. The solver sees every card."""
    from solitaire_agents import solver
    from solitaire_core.errors import InputError
    from solitaire_experiments.evaluation import solving
    from solitaire_experiments.evaluation.deal_sets import find_deals
    from solitaire_experiments.parallel import open_pool
    from solitaire_experiments.reports.stats import percent
    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.storage.records import GameRecord, read_record

    if record is not None and (env, deals, deck, option) == (None,) * 4:
        game = read_record(record)
    elif env is None or record is not None:
        raise InputError("Give --env with --deals or --deck, or give --record alone.")
    else:
        game = GameRecord(common.load_variant(env, option), None, common.read_deck_argument(deck), [])
        solver.check_solvable(game.variant.game, game.variant.env_id)
        if deck is not None and game.variant.deck_needs_seed:
            raise InputError("These rules shuffle a deck in play. Save it by `play --deck --deal`, and give --record.")
        if (deals is None) == (deck is None):
            raise InputError("Give either --deals or --deck.")
    if deals is None:
        played, solution = solving.solve_record(game, max_nodes)
        print(solving.solution_line(game.deal, solution, jsonl, played))
        if game.actions:
            what = f"the position after move {played}" if played else "the deal from its start, since the game is over"
            tell(f"The solver, which sees every card, has solved {what}.")
        return

    deal_set = find_deals(deals)
    verdicts = Counter[str]()
    try:
        with open_pool(workers, ray) as pool:
            for deal, solution in solving.solve_each(game.variant, deal_set, pool, max_nodes, chunk or solving.CHUNK):
                verdicts[solution.verdict] += 1
                sys.stdout.write(solving.solution_line(deal, solution, jsonl) + "\n")
                sys.stdout.flush()
    finally:
        if verdicts:
            found = solving.winnability(verdicts)
            part = f"the first {found['games']:,} of " if found["games"] < len(deal_set) else ""
            tell(
                f"The solver, which sees every card, wins {percent(found['win_rate'], found['ci95'], 2)} of {part}"
                f"{len(deal_set):,} deals: {verdicts['unwinnable']:,} unwinnable, "
                f"{found['unknown']:,} unknown at {max_nodes:,} nodes."
            )


def speed(
    env: Annotated[
        list[str] | None, Option(metavar="ID", help="Repeatable. By default one id of each installed game.")
    ] = None,
    size: Annotated[
        list[int] | None, Option(help="Games in a batch. Repeatable. By default 64, 1024, 4096 and 65536.")
    ] = None,
    seconds: Annotated[float, Option(min=0.01, max=600, help="Time spent on each line.")] = 1.0,
    startup: Annotated[bool, Option("--startup", help="Also time the import and the first compile.")] = False,
    as_json: common.AsJson = False,
) -> None:
    """Measure steps a second, beside other environments in the same run."""
    from solitaire_core.registry import find_variant, installed_ids
    from solitaire_experiments.speed.report import measure_speed, print_speed

    one_of_each = {find_variant(each).game: each for each in reversed(installed_ids())}
    variants = [find_variant(each) for each in env or sorted(one_of_each.values())]
    results = measure_speed(variants, size or [64, 1024, 4096, 65_536], seconds, startup)
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        print_speed(results)
