"""The solver, which sees the whole deck, over a set of deals: for `solve`, and for the named sets' verdicts."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from solitaire_agents.kit import kit_of
from solitaire_agents.solver import DEFAULT_MAX_NODES, Solution, check_solvable, solve_state
from solitaire_core.errors import InputError
from solitaire_core.positions.states import deal_states, state_array
from solitaire_core.registry import Variant, find_variant, installed_ids
from solitaire_core.types import Json, Options, StrPath
from solitaire_experiments.evaluation.deal_sets import DealSet, as_deal_set, unwinnable_file
from solitaire_experiments.parallel.execution import Execution, Workers
from solitaire_experiments.parallel.pools import Pool
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.reports.stats import wilson
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.storage.records import GameRecord

CHUNK = 100
SOLUTION_VERSION = 1
SETS = {"dev": (range(1_100_000, 1_110_000), "tuning"), "test": (range(1_000_000, 1_100_000), "reporting")}
HARD_SIZE = 1000


def _solve_chunk(shared: tuple[Variant, int], task: tuple[int, DealSet]) -> list[tuple[int, Solution]]:
    variant, max_nodes = shared
    deals = task[1].array()
    states = state_array(deal_states(variant, deals))
    return [
        (deal, solve_state(variant.game, states[row : row + 1], max_nodes)) for row, deal in enumerate(deals.tolist())
    ]


def solve_deals(
    env_id: str,
    deals: StrPath | Iterable[int],
    options: Options | None = None,
    *,
    max_nodes: int = DEFAULT_MAX_NODES,
    workers: Workers = "default",
    ray: str | None = None,
) -> dict[int, Solution]:
    """By deal, what the solver, which sees every card, finds. The other arguments are as for `evaluate`."""
    variant = find_variant(env_id, options)
    deal_set = as_deal_set(deals)
    check_solvable(variant.game, variant.env_id)
    with Execution(workers, ray).pool() as pool:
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


def winnability(verdicts: Counter[str]) -> Json:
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


def _write(path: Path, about: str, lines: Iterable[object]) -> None:
    write_atomically(path, f"# Solitaire Gym deal set, format 1: {about}\n" + "".join(f"{line}\n" for line in lines))


def build_seed_files(folder: Path, pool: Pool) -> None:
    solvable = [each for each in installed_ids() if _has_verdicts(each)]
    for name, (numbers, purpose) in SETS.items():
        about = f"{name}, for {purpose}. A range leaves out its end."
        _write(folder / f"{name}.txt", about, [f"{numbers.start}:{numbers.stop}"])
        for env_id in solvable:
            costs = {}
            unwinnable = []
            for deal, solution in solve_each(
                find_variant(env_id), DealSet(name, numbers), pool, 10 * DEFAULT_MAX_NODES
            ):
                if solution.verdict == "unknown":
                    raise InputError(f"The solver did not settle deal {deal} of {env_id}.")
                if solution.verdict == "winnable":
                    costs[deal] = solution.nodes
                else:
                    unwinnable.append(deal)
            about = f"the deals of {name} that even the solver, which sees every card, cannot win in {env_id}."
            _write(unwinnable_file(folder, name, env_id), about, unwinnable)
            if (name, env_id) == ("test", solvable[0]):
                hardest = sorted(costs, key=lambda deal: (-costs[deal], deal))[:HARD_SIZE]
                about = f"hard, the winnable test deals of {env_id} that cost the solver most nodes, costliest first."
                _write(folder / "hard.txt", about, hardest)


def _has_verdicts(env_id: str) -> bool:
    """A solved game has a truer ceiling."""
    kit = kit_of(find_variant(env_id).game)
    return kit.solver is not None and kit.solved is None
