"""Training settings: their defaults for each algorithm and game, and their checks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, check_choice, check_whole, quote
from solitaire_core.kernels import REWARDS
from solitaire_core.registry import Rules

MAX_STEPS = 10**12
MAX_ROLLOUT = 2**22

_COMMON = {"evaluations": 20, "eval_deals": 10_000}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "ppo": {
        "num_envs": 512,
        "n_steps": 32,
        "batch_size": 1024,
        "n_epochs": 2,
        "learning_rate": 3e-3,
        "gamma": 1.0,
        "gae_lambda": 0.7,
        "clip_range": 0.2,
        "ent_coef": 0.01,
        "net_arch": [128, 64],
        "reward": "shaped",
        **_COMMON,
        "evaluations": 10,
    },
    "td": {
        "learning_rate": 8e-3,
        "weight_decay": 0.01,
        "td_lambda": 0.5,
        "exploration": 0.2,
        "batch_size": 4096,
        "positions_per_round": 65_536,
        "guided_steps": 2_000_000,
        "least_guidance": 0.0,
        **_COMMON,
    },
}
_BY_GAME: dict[tuple[str, str], dict[str, Any]] = {
    ("ppo", "Stormy"): {"gae_lambda": 0.8, "net_arch": [192, 96]},
    ("td", "Stormy"): {
        "learning_rate": 2e-3,
        "exploration": 0.0,
        "td_lambda": 0.4,
        "guided_steps": 10_000_000,
        "least_guidance": 0.005,
    },
}
ALGORITHMS = tuple(_DEFAULTS)

_WHOLE_RANGES = {
    "num_envs": (1, 65_536),
    "n_steps": (2, 65_536),
    "batch_size": (2, 2**20),
    "n_epochs": (1, 100),
    "positions_per_round": (2, MAX_ROLLOUT),
    "guided_steps": (1, MAX_STEPS),
    "evaluations": (1, 1000),
    "eval_deals": (1, 10_000),
}


@dataclass(frozen=True)
class Recipe:
    """Everything that decides what a run learns."""

    rules: Rules
    algo: str
    steps: int
    seed: int
    settings: dict[str, Any]

    def as_json(self) -> dict[str, Any]:
        own = {"algo": self.algo, "steps": self.steps, "seed": self.seed, "settings": self.settings}
        return {"env": self.rules.env_id, "options": self.rules.options, **own}


def setting_names(algo: str) -> list[str]:
    return list(_DEFAULTS[algo])


def make_recipe(rules: Rules, algo: object, steps: object, seed: object, changes: Mapping[str, Any]) -> Recipe:
    algo = check_choice("algorithm", algo, ALGORITHMS)
    settings = {**_DEFAULTS[algo], **_BY_GAME.get((algo, rules.game.name), {})}
    for name, value in changes.items():
        settings[name] = _check_setting(check_choice(f"{algo} setting", name, settings), value)
    available = settings["positions_per_round"] if algo == "td" else settings["num_envs"] * settings["n_steps"]
    if available > MAX_ROLLOUT:
        raise InputError(f"num_envs times n_steps may be at most {MAX_ROLLOUT:,}, not {available:,}.")
    if settings["batch_size"] > available:
        raise InputError(f"batch_size ({settings['batch_size']}) is more than a round of play gives ({available}).")
    return Recipe(rules, algo, check_whole("steps", steps, 1, MAX_STEPS), check_deal(seed, "seed"), settings)


def _check_setting(name: str, value: Any) -> Any:
    if name in _WHOLE_RANGES:
        return check_whole(name, value, *_WHOLE_RANGES[name])
    if name == "reward":
        return check_choice("reward", value, REWARDS)
    if name == "net_arch":
        if not isinstance(value, list) or not 1 <= len(value) <= 8:
            raise InputError(f"net_arch must be a list of 1 to 8 layer widths such as [128, 64], not {quote(value)}.")
        return [check_whole("A layer's width", width, 1, 4096) for width in value]
    if type(value) not in (int, float) or not 0 <= value <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {quote(value)}.")
    return float(value)
