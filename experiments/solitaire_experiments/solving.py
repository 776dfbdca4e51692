"""`solitaire-gym solve`: the solver, which sees the whole deck, over a set of deals."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from solitaire_agents.solver import DEFAULT_MAX_NODES, Solution, check_solvable, solve_state
from solitaire_core.planning import deal_states, state_array
from solitaire_core.registry import Rules
from solitaire_experiments.console import progress
from solitaire_experiments.deal_sets import DealSet
from solitaire_experiments.records import GameRecord
from solitaire_experiments.stats import wilson
from solitaire_experiments.workers import Pool

CHUNK = 100
SOLUTION_VERSION = 1


def _solve_chunk(shared: tuple[Rules, int], task: tuple[int, DealSet]) -> list[tuple[int, Solution]]:
    (rules, max_nodes), deals = shared, task[1].array()
    states = state_array(deal_states(rules, deals))
    return [(deal, solve_state(states[row : row + 1], max_nodes)) for row, deal in enumerate(deals.tolist())]


def solve_deals(
    rules: Rules, deals: DealSet, pool: Pool, max_nodes: int, chunk: int = CHUNK
) -> Iterator[tuple[int, Solution]]:
    """Each deal with its solution, in the set's order."""
    with progress(f"Solving {rules}", len(deals)) as advance:
        for solved in pool.run(_solve_chunk, (rules, max_nodes), deals.parts(chunk), -(-len(deals) // chunk)):
            yield from solved
            advance(len(solved))


def solve_record(record: GameRecord, max_nodes: int = DEFAULT_MAX_NODES) -> Solution:
    """Solve a recorded game from where it stands."""
    check_solvable(record.rules)
    *_, position = record.positions()
    return solve_state(state_array(position), max_nodes)


def winnability(verdicts: Counter[str]) -> dict[str, Any]:
    """The share that can be won. Unknown deals count as lost for the lower bound, and as won for the upper."""
    total, winnable, unknown = verdicts.total(), verdicts["winnable"], verdicts["unknown"]
    interval = [wilson(winnable, total)[0], wilson(winnable + unknown, total)[1]]
    return {
        "games": total,
        "wins": winnable,
        "unknown": unknown,
        "win_rate": winnable / total,
        "ci95": interval,
    }


def solution_line(deal: int | None, solution: Solution, as_json: bool) -> str:
    if as_json:
        return json.dumps({"deal": deal, **asdict(solution), "version": SOLUTION_VERSION})
    return " ".join(map(str, ["deck" if deal is None else deal, solution.verdict, *solution.actions]))
