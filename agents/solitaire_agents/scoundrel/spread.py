"""The rule options that TD draws under `across_rules`. docs/guides/training.md states them."""

import numpy as np

from scoundrel_env.markup import difficulties
from scoundrel_env.state import DEFAULT_OPTIONS, MAX_HEALTH
from solitaire_core.types import Json

_CLASSIC = DEFAULT_OPTIONS | {"weapon_hits_equal": True, "max_health": 20}
_CHANCE_OF_FLIP = {"weapon_hits_equal": 0.3, "play_last_room": 0.25, "may_skip": 0.12, "one_potion_a_room": 0.25}


def draw_rules(generator: np.random.Generator) -> Json:
    options = dict(_CLASSIC if generator.random() < 0.5 else DEFAULT_OPTIONS)
    kind = generator.choice(["usual", "easy", "hard", "any"], p=[0.5, 0.04, 0.08, 0.38])
    if kind != "any":
        return options | difficulties(options).get(kind, {})
    for name, chance in _CHANCE_OF_FLIP.items():
        options[name] = options[name] != (generator.random() < chance)
    options["skipped"] = str(generator.choice(["in_order", "shuffled", "shuffled_in"], p=[0.56, 0.22, 0.22]))
    if generator.random() < 0.7:
        start = int(generator.integers(1, generator.choice([20, 35, 100], p=[0.4, 0.48, 0.12]), endpoint=True))
        most_gain = generator.choice([0, 20, MAX_HEALTH], p=[0.45, 0.5, 0.05])
        cap = start + int(generator.integers(most_gain, endpoint=True))
        options |= {"start_health": start, "max_health": cap if generator.random() < 0.65 else None}
    return options
