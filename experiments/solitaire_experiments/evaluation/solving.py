"""`solitaire-gym solve`: the solver, which sees the whole deck, over a set of deals."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from solitaire_agents.solver import DEFAULT_MAX_NODES, Solution, check_solvable, solve_state
from solitaire_core.errors import InputError
from solitaire_core.positions.states import deal_states, state_array
from solitaire_core.registry import Variant, find_variant
from solitaire_experiments.evaluation.deal_sets import DealSet, as_deal_set
from solitaire_experiments.parallel import open_pool
from solitaire_experiments.parallel.pools import Pool
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.reports.stats import wilson
from solitaire_experiments.storage.records import GameRecord

CHUNK = 100
SOLUTION_VERSION = 1


def _solve_chunk(shared: tuple[Variant, int], task: tuple[int, DealSet]) -> list[tuple[int, Solution]]:
    variant, max_nodes = shared
    deals = task[1].array()
    states = state_array(deal_states(variant, deals))
    return [
        (deal, solve_state(variant.game, states[row : row + 1], max_nodes)) for row, deal in enumerate(deals.tolist())
    ]


def solve_deals(
    env_id: str,
    deals: str | os.PathLike[str] | Iterable[int],
    options: Mapping[str, Any] | None = None,
    *,
    max_nodes: int = DEFAULT_MAX_NODES,
    workers: int | None = 1,
    ray: str | None = None,
) -> dict[int, Solution]:
    """By deal, what the solver, which sees every card, finds. The other arguments are as for `evaluate`."""
    variant = find_variant(env_id, options)
    deal_set = as_deal_set(deals)
    check_solvable(variant.game, variant.env_id)
    with open_pool(None if ray and workers == 1 else workers, ray) as pool:
        return dict(solve_each(variant, deal_set, pool, max_nodes))


def solve_each(
    variant: Variant, deals: DealSet, pool: Pool, max_nodes: int, chunk: int = CHUNK
) -> Iterator[tuple[int, Solution]]:
    """Each deal with its solution, in the set's order."""
    with progress(f"Solving {variant}", len(deals)) as advance:
        for solved in pool.run(_solve_chunk, (variant, max_nodes), deals.parts(chunk), -(-len(deals) // chunk)):
            yield from solved
            advance(len(solved))


def solve_record(record: GameRecord, max_nodes: int = DEFAULT_MAX_NODES) -> tuple[int, Solution]:
    """Solve a recorded game from where it stands, or from its start if it is over. Returns the moves played too."""
    check_solvable(record.variant.game, record.variant.env_id)
    if record.cards is not None:
        raise InputError("The solver needs every card, and a game at a real table has only those that were turned.")
    positions = list(record.positions())
    played = 0 if positions[-1].over[0] else len(record.actions)
    return played, solve_state(record.variant.game, state_array(positions[played]), max_nodes)


def winnability(verdicts: Counter[str]) -> dict[str, Any]:
    """The share that can be won. Unknown deals count as lost for the lower bound, and as won for the upper."""
    total = verdicts.total()
    winnable = verdicts["winnable"]
    unknown = verdicts["unknown"]
    interval = [wilson(winnable, total)[0], wilson(winnable + unknown, total)[1]]
    return {
        "games": total,
        "wins": winnable,
        "unknown": unknown,
        "win_rate": winnable / total,
        "ci95": interval,
    }


def solution_line(deal: int | None, solution: Solution, as_json: bool, after_moves: int = 0) -> str:
    """A verdict on a position in mid-game says so, lest it pass for one on the deal."""
    if as_json:
        return json.dumps({"deal": deal, **asdict(solution), "after_moves": after_moves, "version": SOLUTION_VERSION})
    line = " ".join(map(str, ["deck" if deal is None else deal, solution.verdict, *solution.actions]))
    return f"{line}  # after move {after_moves}" if after_moves else line
