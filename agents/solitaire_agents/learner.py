"""What a run is to learn, and what it asks of a learner that can be stopped and resumed."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from solitaire_agents.agent import Agent
from solitaire_agents.settings import Settings
from solitaire_core.registry import Variant


@dataclass(frozen=True)
class Recipe:
    """Everything that decides what a run learns."""

    variant: Variant
    algo: str
    steps: int
    seed: int
    settings: Settings
    learn: Callable[..., Any] | None = None
    """The learner, unless it is `td` or `ppo`."""
    rule_sets: tuple[Variant, ...] = ()
    """On a track, the variants that its games take in turn."""

    def as_json(self) -> dict[str, Any]:
        own = {"algo": self.algo, "steps": self.steps, "seed": self.seed, "settings": self.settings.as_json()}
        return {**self.variant.stored(), **own}


class Learner(Protocol):
    """It counts its moves on its task."""

    def restore(self, checkpoint: Path) -> dict[str, Any]:
        """Go on from a checkpoint, and return the notes that it was packed with."""

    def learn_a_little(self) -> float:
        """Train for about a second at most. Returns the win rate of the games played meanwhile."""

    def agent(self) -> Agent: ...

    def pack(self, notes: dict[str, Any], for_resuming: bool) -> bytes: ...

    def close(self) -> None: ...
