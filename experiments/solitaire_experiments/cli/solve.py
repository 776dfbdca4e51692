import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Option

from solitaire_experiments.cli import common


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
    from solitaire_experiments.records import GameRecord, read_record
    from solitaire_experiments.reports.terminal import tell
    from solitaire_experiments.stats import percent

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

    deal_set, verdicts = find_deals(deals), Counter[str]()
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
