"""A point of a run's curve: its policy's results on `dev`."""

from typing import NotRequired, TypedDict

from solitaire_agents import Agent
from solitaire_agents.kit import kit_of
from solitaire_agents.policies.text import TextAgent
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.games import PlaySettings
from solitaire_experiments.evaluation.run import evaluate_here
from solitaire_experiments.probing.positions import probes_of
from solitaire_experiments.probing.regret import measure_regret
from solitaire_experiments.reports.progress import no_progress
from solitaire_experiments.training.recipe import Recipe


class CurvePoint(TypedDict):
    """One evaluation of a run on `dev`."""

    steps: int
    """The moves played by then."""
    cpu_seconds: float | None
    """The time spent learning by then. The first release did not note it."""
    games: int
    """The deals played."""
    wins: int
    """How many of them were won."""
    win_rate: float
    """Their share."""
    ci95: list[float]
    """Its Wilson 95% interval."""
    mean_score: float
    """The mean score."""
    illegal_moves: NotRequired[int]
    """The games lost by an illegal move."""
    regret: NotRequired[float]
    """On the probe positions, where the game has a judge."""
    regret_by_kind: NotRequired[dict[str, float]]
    """The same by kind of mistake."""


def measure(agent: Agent, recipe: Recipe, steps: int, cpu_seconds: float, is_last: bool) -> CurvePoint:
    deals = find_deals(str(recipe.spec.dev)).part(0, recipe.curve_deals(is_last))
    with no_progress():
        result = evaluate_here(agent, agent.variant, deals, PlaySettings(restrictions=recipe.restrictions))
    point: CurvePoint = {
        "steps": steps,
        "cpu_seconds": round(cpu_seconds, 2),
        "games": len(deals),
        "wins": int(result.won.sum()),
        "win_rate": result.win_rate,
        "ci95": list(result.ci95),
        "mean_score": result.mean_score,
        "illegal_moves": int(result.illegal.sum()),
    }
    if kit_of(agent.variant.game).has_weights and not isinstance(agent, TextAgent):  # Each answer may cost money.
        with no_progress():
            found = measure_regret(agent.name, agent, probes_of(agent.variant), restrictions=recipe.restrictions)
        point["regret"] = found.regret
        point["regret_by_kind"] = found.by_kind
    return point


def as_metrics(point: CurvePoint) -> dict[str, float]:
    metrics = {
        "dev/win_rate": point["win_rate"],
        "dev/mean_score": point["mean_score"],
        "dev/illegal_moves": point["illegal_moves"],
    }
    if "regret" in point:
        metrics["dev/regret"] = point["regret"]
        metrics |= {f"dev/regret/{kind}": regret for kind, regret in point["regret_by_kind"].items()}
    return metrics
