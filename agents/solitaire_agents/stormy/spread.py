"""The rule options that TD draws under `across_rules`. docs/guides/training.md states them."""

import numpy as np

from solitaire_core.types import Json
from stormy_env.markup import difficulties
from stormy_env.state import DEFAULT_OPTIONS, MAX_OPTION


def draw_rules(generator: np.random.Generator) -> Json:
    kind = generator.choice(["usual", "easy", "hard", "any"], p=[0.6, 0.08, 0.08, 0.24])
    if kind != "any":
        return DEFAULT_OPTIONS | difficulties(DEFAULT_OPTIONS).get(kind, {})
    # Games in which the Dark starts far ahead are nearly all lost, so few of them are needed.
    most_tokens = generator.choice([0, 20, 50, MAX_OPTION], p=[0.3, 0.4, 0.22, 0.08])
    return {
        "wake_at": int(generator.integers(generator.choice([100, MAX_OPTION]), endpoint=True)),
        "dark_start_tokens": int(generator.integers(most_tokens, endpoint=True)),
        "ties": str(generator.choice(["both_fall", "dark_wins"])),
    }
