"""The commands that measure: bench, solve, speed and seeds."""

import json
import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_experiments.cli import common

AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]


def bench(
    env: common.Env,
    agent: Annotated[
        list[str] | None,
        Option(
            help="random, heuristic, value, search, a model file or module:callable. Repeatable. By default the "
            "first three. A .zip model is a pickle: load it only from people you trust."
        ),
    ] = None,
    deals: Annotated[str, Option(metavar="SET", help=common.DEALS_HELP)] = "dev",
    option: common.RuleOptions = None,
    seed: Annotated[int, Option(help="Seeds whatever the agents do at random.")] = 0,
    budget: Annotated[int | None, Option(help="How far search looks. It also makes an .npz model search.")] = None,
    as_json: AsJson = False,
    records: Annotated[
        Path | None, Option(metavar="DIR", help="Write a record of each game under this folder.")
    ] = None,
    only_losses: Annotated[bool, Option("--only-losses", help="Record only the games lost.")] = False,
    workers: common.Workers = None,
    ray: common.Ray = None,
    chunk: common.Chunk = None,
) -> None:
    """Compare agents on the same deals."""
    from solitaire_agents.factory import takes_budget
    from solitaire_core.errors import InputError
    from solitaire_experiments import bench as benching
    from solitaire_experiments.console import tell
    from solitaire_experiments.deal_sets import find_deals
    from solitaire_experiments.parcels import pack_agent
    from solitaire_experiments.workers import open_pool

    rules, deal_set = common.load_rules(env, option), find_deals(deals)
    names = agent or ["random", "heuristic", "value"]
    if budget is not None and not any(map(takes_budget, names)):
        raise InputError("--budget is for search or an .npz model, and neither is among the agents.")
    recordings = benching.plan_recordings(records, only_losses, names, deal_set)
    with redirect_stdout(sys.stderr):  # A policy's module may print as it loads.
        parcels = [pack_agent(name, rules, seed, budget if takes_budget(name) else None, bool(ray)) for name in names]
    for caveat in filter(None, (parcel.open().caveat for parcel in parcels)):
        tell(f"Note: {caveat}")
    chunk = chunk or benching.usual_chunk(parcels)
    with open_pool(workers, ray) as pool:
        tallies = [
            benching.play_all(each, deal_set, pool, chunk, kept) for each, kept in zip(parcels, recordings, strict=True)
        ]
    results = benching.summarise(parcels, tallies, deal_set)
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        benching.print_results(str(rules), results)


def solve(
    env: common.OptionalEnv = None,
    deals: Annotated[str | None, Option(metavar="SET", help=common.DEALS_HELP)] = None,
    deck: common.Deck = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Solve this saved game from where it stands.")] = None,
    option: common.RuleOptions = None,
    max_nodes: Annotated[int, Option(min=1, help="Rooms to search before a deal is unknown.")] = 100_000_000,
    jsonl: Annotated[bool, Option("--jsonl", help="Print a JSON object a line.")] = False,
    workers: common.Workers = None,
    ray: common.Ray = None,
    chunk: common.Chunk = None,
) -> None:
    """Find which Scoundrel deals can be won. The solver sees every card."""
    from solitaire_agents import solver
    from solitaire_core.errors import InputError
    from solitaire_experiments import solving
    from solitaire_experiments.console import tell
    from solitaire_experiments.deal_sets import find_deals
    from solitaire_experiments.records import GameRecord, read_record
    from solitaire_experiments.stats import percent
    from solitaire_experiments.workers import open_pool

    if record is not None and (env, deals, deck, option) == (None,) * 4:
        common.load_games()
        game = read_record(record)
    elif env is None or record is not None:
        raise InputError("Give --env with --deals or --deck, or give --record alone.")
    else:
        game = GameRecord(
            solver.check_solvable(common.load_rules(env, option)), None, common.read_deck_argument(deck), []
        )
        if (deals is None) == (deck is None):
            raise InputError("Give either --deals or --deck.")
    if deals is None:
        print(solving.solution_line(game.deal, solving.solve_record(game, max_nodes), jsonl))
        return

    deal_set, verdicts = find_deals(deals), Counter[str]()
    try:
        with open_pool(workers, ray) as pool:
            for deal, solution in solving.solve_deals(game.rules, deal_set, pool, max_nodes, chunk or solving.CHUNK):
                sys.stdout.write(solving.solution_line(deal, solution, jsonl) + "\n")
                sys.stdout.flush()
                verdicts[solution.verdict] += 1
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
    env: Annotated[list[str] | None, Option(metavar="ID", help="By default Scoundrel-v0 and Stormy-v0.")] = None,
    size: Annotated[
        list[int] | None, Option(help="Games in a batch. Repeatable. By default 64, 1024, 4096 and 65536.")
    ] = None,
    seconds: Annotated[float, Option(min=0.01, max=600, help="Time spent on each line.")] = 1.0,
    startup: Annotated[bool, Option("--startup", help="Also time the import and the first compile.")] = False,
    as_json: AsJson = False,
) -> None:
    """Measure steps a second, beside other environments in the same run."""
    from solitaire_experiments.speed.report import measure_speed, print_speed

    all_rules = [common.load_rules(each, None) for each in env or ["Scoundrel-v0", "Stormy-v0"]]
    results = measure_speed(all_rules, size or [64, 1024, 4096, 65_536], seconds, startup)
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        print_speed(results)


def seeds(
    out: Annotated[Path, Option(metavar="DIR", help="Where to write them.")],
    workers: common.Workers = None,
    ray: common.Ray = None,
) -> None:
    """Rebuild the named deal sets and the solver's verdicts on them."""
    from solitaire_experiments.seed_files import build_seed_files
    from solitaire_experiments.workers import open_pool

    common.load_games()
    with open_pool(workers, ray) as pool:
        build_seed_files(out, pool)
    print(f"Wrote the deal sets to {out}.")
