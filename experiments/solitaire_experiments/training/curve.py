"""A run's learning curve: its policy on `dev`, at even shares of its budget."""

import os
import time
from typing import Any, TypedDict, cast

from solitaire_agents.learner import Recipe
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.run import evaluate_here
from solitaire_experiments.reports.progress import no_progress


class Point(TypedDict):
    steps: int
    cpu_seconds: float | None
    """Of learning, without these evaluations. Runs of earlier releases did not keep it."""
    games: int
    wins: int
    win_rate: float
    ci95: list[float]
    mean_score: float


def _cpu_clock() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


class Curve:
    def __init__(self, recipe: Recipe, threads: int = 1, points: Any = (), cpu_seconds: float = 0) -> None:
        self.points: list[Point] = [cast(Point, {**point, "cpu_seconds": point.get("cpu_seconds")}) for point in points]
        self._recipe = recipe
        self._threads = threads
        self._clock_offset = cpu_seconds - _cpu_clock()
        self._deals = find_deals("dev").part(0, recipe.settings.eval_deals)

    @property
    def cpu_seconds(self) -> float:
        return round(self._clock_offset + _cpu_clock(), 2)

    def is_due(self, steps: int) -> bool:
        stages = self._recipe.settings.evaluations
        last = self.points[-1]["steps"] if self.points else 0
        return steps * stages // self._recipe.steps > last * stages // self._recipe.steps

    def add(self, steps: int, policy: Any) -> None:
        """A point takes the place of any other at these steps."""
        seconds = self.cpu_seconds
        with no_progress():
            result = evaluate_here(policy, self._recipe.variant, self._deals, threads=self._threads)
        point = Point(
            steps=steps,
            cpu_seconds=seconds,
            games=len(self._deals),
            wins=int(result.won.sum()),
            win_rate=result.win_rate,
            ci95=list(result.ci95),
            mean_score=result.mean_score,
        )
        self.points = [*(each for each in self.points if each["steps"] < steps), point]
        self._clock_offset = seconds - _cpu_clock()


def best_point(points: list[Point]) -> Point:
    """The evaluation with the most wins, and of those the latest."""
    return max(reversed(points), key=lambda point: point["wins"])
