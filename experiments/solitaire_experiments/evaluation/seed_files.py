"""`solitaire-gym seeds`: builds the named deal sets and their verdicts."""

from collections.abc import Iterable
from pathlib import Path

from solitaire_agents.kit import kit_of
from solitaire_agents.solver import DEFAULT_MAX_NODES
from solitaire_core.errors import InputError
from solitaire_core.registry import find_variant, installed_ids
from solitaire_experiments.evaluation.deal_sets import DealSet, unwinnable_file
from solitaire_experiments.evaluation.solving import solve_each
from solitaire_experiments.parallel.pools import Pool
from solitaire_experiments.storage.files import write_atomically

SETS = {"dev": (range(1_100_000, 1_110_000), "tuning"), "test": (range(1_000_000, 1_100_000), "reporting")}
HARD_SIZE = 1000


def _write(path: Path, about: str, lines: Iterable[object]) -> None:
    write_atomically(path, f"# Solitaire Gym deal set, format 1: {about}\n" + "".join(f"{line}\n" for line in lines))


def build_seed_files(folder: Path, pool: Pool) -> None:
    solvable = [each for each in installed_ids() if kit_of(find_variant(each).game).solver]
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
