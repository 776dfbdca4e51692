"""The win rate of the best fair play, in a game that is solved."""

from pathlib import Path

from solitaire_agents.factory import make_judge
from solitaire_agents.model_files.archives import open_archive
from solitaire_agents.value.optimal import OptimalAgent, is_solved
from solitaire_core.registry import Variant

VERSION = 1
SHIPPED = Path(__file__).parent / "baseline_wins"


def shipped_figures(variant: Variant) -> Path | None:
    """Under an id's own rules, what takes seconds to find has been found already."""
    file = SHIPPED / f"{variant.env_id}.npz"
    return file if not variant.changes and variant.installed_id == variant.env_id and file.exists() else None


def optimum_of(variant: Variant) -> float | None:
    if not is_solved(variant):
        return None
    if file := shipped_figures(variant):
        with open_archive(file, "baselines", VERSION) as (about, _):
            return float(about["optimum"])
    return find_optimum(variant)


def find_optimum(variant: Variant) -> float | None:
    judge = make_judge(variant) if is_solved(variant) else None
    return judge.win_rate() if isinstance(judge, OptimalAgent) else None
