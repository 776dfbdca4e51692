"""Evaluation, review, training and the benchmark. Only the names here are public."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solitaire_experiments.benchmarking.entries import Difference, Entry, load_entry
    from solitaire_experiments.benchmarking.run import benchmark
    from solitaire_experiments.benchmarking.verification import verify
    from solitaire_experiments.evaluation.results import AgentResult, Comparison, Results
    from solitaire_experiments.evaluation.run import evaluate
    from solitaire_experiments.evaluation.solving import solve_deals
    from solitaire_experiments.reviewing.export import export_positions
    from solitaire_experiments.reviewing.findings import GameReview, Mistake
    from solitaire_experiments.reviewing.run import Review, review
    from solitaire_experiments.sweeping.runner import sweep
    from solitaire_experiments.training.folder import Run
    from solitaire_experiments.training.run import train

__all__ = [
    "AgentResult",
    "Comparison",
    "Difference",
    "Entry",
    "GameReview",
    "Mistake",
    "Results",
    "Review",
    "Run",
    "benchmark",
    "evaluate",
    "export_positions",
    "load_entry",
    "review",
    "solve_deals",
    "sweep",
    "train",
    "verify",
]

# Loaded on first use, so that a command or a worker imports only the part that it needs.
_HOMES = (
    *("evaluation.results", "evaluation.run", "evaluation.solving", "reviewing.findings", "reviewing.run"),
    *("reviewing.export", "training.run", "sweeping.runner"),
    *("benchmarking.entries", "benchmarking.run", "benchmarking.verification"),
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        modules = (importlib.import_module(f"{__name__}.{home}") for home in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
