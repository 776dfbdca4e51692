"""The wins of our quick agents, which a run is shown beside."""

import numpy as np

from solitaire_agents.factory import baselines_of
from solitaire_agents.model_files.archives import open_archive, pack_archive
from solitaire_core.registry import Variant
from solitaire_core.types import Array
from solitaire_experiments.evaluation.deal_sets import DealSet, find_deals
from solitaire_experiments.evaluation.optimum import SHIPPED, VERSION, find_optimum, shipped_figures
from solitaire_experiments.evaluation.run import evaluate_here
from solitaire_experiments.storage.files import write_atomically


def baseline_wins(variant: Variant, deals: DealSet) -> dict[str, int]:
    """By agent, the best first. On the start of `dev` and under an id's own rules, they have been played already."""
    file = shipped_figures(variant)
    if file and deals.digest == find_deals("dev").part(0, len(deals)).digest:
        with open_archive(file, "baselines", VERSION) as (about, arrays):
            return {
                name: int(won[: len(deals)].sum()) for name, won in zip(about["agents"], arrays["won"], strict=True)
            }
    return {name: int(won.sum()) for name, won in play_baselines(variant, deals).items()}


def play_baselines(variant: Variant, deals: DealSet) -> dict[str, Array]:
    won = {}
    for name in reversed(baselines_of(variant)):
        result = evaluate_here(name, variant, deals)
        won[f"{result.agent_id} (trained for other rules)" if result.caveat else result.agent_id] = result.won
    return won


def write_baselines(variant: Variant) -> None:
    won = play_baselines(variant, find_deals("dev"))
    about = {"agents": list(won), "optimum": find_optimum(variant)}
    content = pack_archive("baselines", VERSION, about, compress=True, won=np.array(list(won.values())))
    write_atomically(SHIPPED / f"{variant.env_id}.npz", content)
