"""Training settings: their defaults for each algorithm and game, and their checks."""

from collections.abc import Mapping
from typing import Any

from solitaire_agents import ppo
from solitaire_agents.kit import kit_of
from solitaire_agents.learner import Recipe
from solitaire_agents.value import td
from solitaire_agents.value.network import WIDTHS
from solitaire_core.deals import check_deal
from solitaire_core.engine.steps import REWARDS
from solitaire_core.errors import InputError, check_choice, check_flag, check_whole, quote
from solitaire_core.registry import Variant

MAX_STEPS = 10**12
MAX_ROLLOUT = 2**22

_DEFAULTS: dict[str, Mapping[str, Any]] = {"ppo": ppo.DEFAULT_SETTINGS, "td": td.DEFAULT_SETTINGS}
ALGORITHMS = tuple(_DEFAULTS)
SUFFIXES = {"ppo": ".zip", "td": ".npz"}

_WHOLE_RANGES = {
    "num_envs": (1, 65_536),
    "n_steps": (2, 65_536),
    "batch_size": (2, 2**20),
    "n_epochs": (1, 100),
    "positions_per_round": (2, MAX_ROLLOUT),
    "guided_steps": (1, MAX_STEPS),
    "score_scale": (0, 1000),
    "draws": (1, 64),
    "rival_weight": (0, 1000),
    "evaluations": (1, 1000),
    "eval_deals": (1, 10_000),
}


def setting_names(algo: str) -> list[str]:
    return list(_DEFAULTS[algo])


def earlier_defaults(algo: str) -> Mapping[str, Any]:
    """The values of newer settings that a stored run implies by not naming them."""
    return td.FIRST_RELEASE_SETTINGS if algo == "td" else {}


def make_recipe(variant: Variant, algo: object, steps: object, seed: object, changes: Mapping[str, Any]) -> Recipe:
    algo, kit = check_choice("algorithm", algo, ALGORITHMS), kit_of(variant.game)
    if algo == "td":
        kit.need(kit.features, "features for a value network")
        if variant.observation != "full":
            raise InputError("td plans on afterstates, so it needs the full observation. ppo takes any.")
    settings = {**_DEFAULTS[algo], **kit.training.get(algo, {})}
    for name, value in changes.items():
        settings[name] = _check_setting(check_choice(f"{algo} setting", name, settings), value)
    if algo == "td" and "positions_per_round" not in changes:
        settings["positions_per_round"] = max(settings["positions_per_round"], settings["batch_size"])
    if settings.get("draws", 1) > 1 and variant.game.chance is None:
        raise InputError(f"draws above 1 needs chance nodes, and {variant.game.name} has none.")
    if settings.get("draws") == 1:
        if changes.get("rival_weight"):
            raise InputError("rival_weight needs draws above 1, since a rival's target is a mean over next cards.")
        settings["rival_weight"] = 0  # A game's default would be stored, and then refused on resuming.
    available = settings["positions_per_round"] if algo == "td" else settings["num_envs"] * settings["n_steps"]
    if available > MAX_ROLLOUT:
        raise InputError(f"num_envs times n_steps may be at most {MAX_ROLLOUT:,}, not {available:,}.")
    if settings["batch_size"] > available:
        raise InputError(f"batch_size ({settings['batch_size']}) is more than a round of play gives ({available}).")
    return Recipe(variant, algo, check_whole("steps", steps, 1, MAX_STEPS), check_deal(seed, "seed"), settings)


def _check_setting(name: str, value: Any) -> Any:
    if name in _WHOLE_RANGES:
        return check_whole(name, value, *_WHOLE_RANGES[name])
    if name == "width":
        if check_whole(name, value, WIDTHS[0], WIDTHS[-1]) not in WIDTHS:
            raise InputError(f"width must be a multiple of {WIDTHS.step}, not {value}.")
        return value
    if name == "exact_endgame":
        return check_flag(name, value)
    if name == "start_from":
        return None if value is None else str(value)
    if name == "reward":
        return check_choice("reward", value, REWARDS)
    if name == "net_arch":
        if not isinstance(value, list) or not 1 <= len(value) <= 8:
            raise InputError(f"net_arch must be a list of 1 to 8 layer widths such as [128, 64], not {quote(value)}.")
        return [check_whole("A layer's width", width, 1, 4096) for width in value]
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {quote(value)}.")
    return float(value)
