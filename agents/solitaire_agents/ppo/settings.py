"""The settings of `train --algo ppo`. Those that MaskablePPO has go by its names."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from solitaire_agents.settings import MAX_ROLLOUT, Settings, setting, share, whole_from
from solitaire_core.engine.steps import REWARDS
from solitaire_core.errors import InputError, check_choice, check_whole, quote


def _widths(name: str, value: Any) -> list[int]:
    if not isinstance(value, list) or not 1 <= len(value) <= 8:
        raise InputError(f"{name} must be a list of 1 to 8 layer widths such as [128, 64], not {quote(value)}.")
    return [check_whole("A layer's width", width, 1, 4096) for width in value]


@dataclass
class PPOSettings(Settings):
    num_envs: int = setting(512, whole_from(1, 65_536), "games played at once")
    n_steps: int = setting(32, whole_from(2, 65_536), "moves of each between two lessons")
    batch_size: int = setting(1024, whole_from(2, 2**20), "moves in a gradient step")
    n_epochs: int = setting(2, whole_from(1, 100), "passes over each round")
    learning_rate: float = setting(3e-3, share, "it falls linearly to zero")
    gamma: float = setting(1.0, share, "the discount")
    gae_lambda: float = setting(0.7, share, "how much of the later errors an advantage takes in")
    clip_range: float = setting(0.2, share, "how far a probability's ratio may move in a round")
    ent_coef: float = setting(0.01, share, "the weight of the entropy bonus")
    net_arch: list[int] = setting([128, 64], _widths, "the widths of the ReLU layers")  # noqa: RUF009
    reward: str = setting("shaped", partial(check_choice, known=REWARDS), "the env's reward")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (moves := self.num_envs * self.n_steps) > MAX_ROLLOUT:
            raise InputError(f"num_envs times n_steps may be at most {MAX_ROLLOUT:,}, not {moves:,}.")
        if self.batch_size > moves:
            raise InputError(f"batch_size ({self.batch_size}) is more than a round of play gives ({moves}).")
