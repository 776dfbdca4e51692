"""A learner's settings are a dataclass. Each field gives its default, its range and its help, once."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from solitaire_core.errors import InputError, check_choice, check_whole, quote
from solitaire_core.registry import Variant

MAX_STEPS = 10**12
MAX_ROLLOUT = 2**22

Check = Callable[[str, Any], Any]


def whole_from(low: int, high: int) -> Check:
    return lambda name, value: check_whole(name, value, low, high)


def share(name: str, value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {quote(value)}.")
    return float(value)


def setting(default: Any, check: Check, meaning: str, **at_first: Any) -> Any:
    """`before=` is the value that a stored run means by not naming a setting that came after it."""
    return field(default_factory=lambda: default, metadata={"check": check, "meaning": meaning, **at_first})


@dataclass
class Settings:
    evaluations: int = setting(10, whole_from(1, 1000), "points of the curve on `dev`")
    eval_deals: int = setting(10_000, whole_from(1, 10_000), "deals at each point. In a short run they take much time")

    def __post_init__(self) -> None:
        for each in fields(self):
            setattr(self, each.name, each.metadata["check"](each.name, getattr(self, each.name)))

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def names(cls) -> list[str]:
        return [each.name for each in fields(cls)]

    @classmethod
    def implied(cls) -> dict[str, Any]:
        return {each.name: each.metadata["before"] for each in fields(cls) if "before" in each.metadata}

    @classmethod
    def make(cls, variant: Variant, usual: Mapping[str, Any], changes: Mapping[str, Any]) -> Self:
        """`usual` are the game's own defaults, and `changes` the user's."""
        return cls(
            **{check_choice("setting", name, cls.names()): value for name, value in {**usual, **changes}.items()}
        )
