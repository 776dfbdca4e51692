"""The commands that measure: `bench`, `solve` and `speed`, and those that rebuild the shipped data."""

import json
import sys
import warnings
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_app.cli.common import (
    AGENT_HELP,
    DEALS_HELP,
    AsJson,
    Chunk,
    Deck,
    EnvId,
    Judge,
    Observation,
    OptionalEnvId,
    Ray,
    RuleOptions,
    TrustCode,
    Workers,
    file_option,
    flag,
    folder_option,
    load_variant,
    optional,
    read_deck_argument,
)


def bench(
    env: EnvId,
    agent: list[str] | None = optional(None, f"{AGENT_HELP} Repeatable. By default the first three."),
    deals: str = optional("dev", DEALS_HELP, "SET"),
    option: RuleOptions = None,
    observation: Observation = None,
    seed: int = optional(0, "Seeds whatever the agents do at random."),
    budget: int | None = optional(None, "How far search looks. It also makes an .npz model search."),
    luck: bool = flag("--luck", "Also give win rates with the luck taken out."),
    judge: Judge = None,
    as_json: AsJson = False,
    csv: Path | None = file_option("Write a row for each agent and deal."),
    plot: Path | None = file_option("Draw the score distributions as PNG, SVG or PDF."),
    records: Path | None = folder_option("Write a record of each game under this folder."),
    only_losses: bool = flag("--only-losses", "Record only the games lost."),
    checkpoint: Path | None = folder_option("Keep the games played, so that the same command can go on."),
    on_error: str = optional("raise", "Whether a policy's error ends the run or loses one game.", "raise|lose"),
    calls: int = optional(8, "Calls at once to an agent that takes and gives text."),
    retries: int = optional(0, "Times to ask such an agent again after an unreadable answer."),
    workers: Workers = None,
    ray: Ray = None,
    chunk: Chunk = None,
    trust_code: TrustCode = False,
) -> None:
    """Compare agents on the same deals."""
    from solitaire_agents import UntrainedRulesWarning
    from solitaire_agents.factory import baselines_of
    from solitaire_core.errors import require_extra
    from solitaire_experiments import evaluate
    from solitaire_experiments.reports.results import as_text
    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.storage.files import check_outputs, picture_suffix

    variant = load_variant(env, option)
    check_outputs({".csv": csv, picture_suffix(plot): plot}, [deals])
    if plot:
        require_extra("plot", "--plot", "matplotlib")
    with warnings.catch_warnings(action="ignore", category=UntrainedRulesWarning):
        results = evaluate(
            agent or baselines_of(variant),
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


def solve(
    env: OptionalEnvId = None,
    deals: str | None = optional(None, DEALS_HELP, "SET"),
    deck: Deck = None,
    record: Path | None = file_option("Solve this saved game from where it stands, or its deal if it is over."),
    option: RuleOptions = None,
    max_nodes: int = optional(100_000_000, "Rooms to search before a deal is unknown.", min=1),
    jsonl: bool = flag("--jsonl", "Print a JSON object a line."),
    workers: Workers = None,
    ray: Ray = None,
    chunk: Chunk = None,
) -> None:
    """Find which deals can be won. The solver sees every card."""
    from solitaire_agents import solver
    from solitaire_core.errors import InputError
    from solitaire_experiments.evaluation import solving
    from solitaire_experiments.evaluation.deal_sets import find_deals
    from solitaire_experiments.parallel.execution import Execution
    from solitaire_experiments.reports.stats import percent
    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.storage.records import GameRecord, read_record

    if record is not None and (env, deals, deck, option) == (None,) * 4:
        game = read_record(record)
    elif env is None or record is not None:
        raise InputError("Give --env with --deals or --deck, or give --record alone.")
    else:
        game = GameRecord(load_variant(env, option), None, read_deck_argument(deck), [])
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
        with Execution(workers, ray).pool() as pool:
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
    env: list[str] | None = optional(None, "Repeatable. By default one id of each installed game.", "ID"),
    size: list[int] | None = optional(None, "Games in a batch. Repeatable. By default 64, 1024, 4096 and 65536."),
    seconds: float = optional(1.0, "Time spent on each line.", min=0.01, max=600),
    startup: bool = flag("--startup", "Also time the import and the first compile."),
    as_json: AsJson = False,
) -> None:
    """Measure steps a second, beside other environments in the same run."""
    from solitaire_core.registry import find_variant, installed_ids
    from solitaire_experiments.speed.report import measure_speed, print_speed

    one_of_each = {find_variant(each).game.name: each for each in reversed(installed_ids())}
    variants = [find_variant(each) for each in env or sorted(one_of_each.values())]
    results = measure_speed(variants, size or [64, 1024, 4096, 65_536], seconds, startup)
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        print_speed(results)


def leaderboard(
    out: Path = optional(Path("docs"), "Where to write leaderboard.md and its chart.", "DIR"),
    sweeps: Path | None = folder_option("Measure the players again, by the sweep files here."),
    runs: Path = optional(Path("runs"), "Where their results are kept.", "DIR"),
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Write the leaderboard's page and charts, and print the README's table."""
    from solitaire_core.errors import require_extra
    from solitaire_experiments.benchmarking.leaderboard import build_leaderboard, headline_table
    from solitaire_experiments.benchmarking.players import measure_players, read_players
    from solitaire_experiments.parallel.execution import Execution

    require_extra("plot", "The leaderboard", "matplotlib")
    players = measure_players(sweeps, runs, Execution(workers, ray)) if sweeps else read_players()
    build_leaderboard(out, players)
    print(headline_table(players))


def seeds(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write them.")],
    workers: Workers = None,
    ray: Ray = None,
) -> None:
    """Rebuild the named deal sets and the solver's verdicts on them."""
    from solitaire_experiments.evaluation.solving import build_seed_files
    from solitaire_experiments.parallel.execution import Execution

    with Execution(workers, ray).pool() as pool:
        build_seed_files(out, pool)
    print(f"Wrote the deal sets to {out}.")


def references(env: list[str] | None = optional(None, "Only this id. Repeatable.", "ID")) -> None:
    """Rebuild, in the package, the probe positions and the baselines' wins on dev."""
    from solitaire_agents.factory import make_review_judge
    from solitaire_core.registry import find_variant, installed_ids
    from solitaire_experiments.evaluation import baselines
    from solitaire_experiments.probing import sets

    for variant in map(find_variant, env or installed_ids()):
        baselines.write_baselines(variant)
        made = sets.make_set(variant, make_review_judge(variant), sets.SHIPPED_POSITIONS)
        sets.write_set(sets.shipped_file(variant), made)
        print(f"{variant}: {made.is_probe.sum():,} positions of {len(made.deals):,} games.")
