"""A point of a run's learning curve, and the CPU time that it took to get there."""

import os
import time
from typing import NotRequired, TypedDict

from solitaire_experiments.evaluation.results import AgentResult


class Point(TypedDict):
    steps: int
    cpu_seconds: float | None
    """Of learning, without these evaluations."""
    games: int
    wins: int
    win_rate: float
    ci95: list[float]
    mean_score: float
    illegal_moves: NotRequired[int]


def cpu_clock() -> float:
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def point_of(result: AgentResult, steps: int, cpu_seconds: float) -> Point:
    return Point(
        steps=steps,
        cpu_seconds=round(cpu_seconds, 2),
        games=len(result.won),
        wins=int(result.won.sum()),
        win_rate=result.win_rate,
        ci95=list(result.ci95),
        mean_score=result.mean_score,
        illegal_moves=int(result.illegal.sum()),
    )
