"""Evaluation and review in Python, and the `solitaire-gym` command. Only the names here are public."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from solitaire_experiments.evaluation.results import AgentResult, Comparison, Results
    from solitaire_experiments.evaluation.run import evaluate
    from solitaire_experiments.reviewing.export import export_positions
    from solitaire_experiments.reviewing.findings import GameReview, Mistake
    from solitaire_experiments.reviewing.run import Review, review

__all__ = [
    "AgentResult",
    "Comparison",
    "GameReview",
    "Mistake",
    "Results",
    "Review",
    "evaluate",
    "export_positions",
    "review",
]

# Loaded on first use, so that `solitaire-gym --help` need not wait for Numba.
_HOMES = ("evaluation.results", "evaluation.run", "reviewing.findings", "reviewing.run", "reviewing.export")


def __getattr__(name: str) -> Any:
    if name in __all__:
        modules = (importlib.import_module(f"{__name__}.{home}") for home in _HOMES)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
