"""From what a user asked for to a checked recipe."""

from collections.abc import Mapping
from typing import Any

from solitaire_agents.kit import kit_of
from solitaire_agents.learner import Recipe
from solitaire_agents.ppo.settings import PPOSettings
from solitaire_agents.settings import MAX_STEPS, Settings
from solitaire_agents.value.settings import TDSettings
from solitaire_core.deals import check_deal
from solitaire_core.errors import check_choice, check_whole
from solitaire_core.registry import Variant

SETTINGS: dict[str, type[Settings]] = {"ppo": PPOSettings, "td": TDSettings}
SUFFIXES = {"ppo": ".zip", "td": ".npz"}


def make_recipe(variant: Variant, algo: object, steps: object, seed: object, changes: Mapping[str, Any]) -> Recipe:
    algo = check_choice("algorithm", algo, SETTINGS)
    settings = SETTINGS[algo].make(variant, kit_of(variant.game).training.get(algo, {}), changes)
    return Recipe(variant, algo, check_whole("steps", steps, 1, MAX_STEPS), check_deal(seed, "seed"), settings)
