"""Wrappers: the action mask in the observation, and the game as text."""

from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, MultiBinary
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from solitaire_core.errors import InputError, check_choice, quote
from solitaire_core.text.env import TextEnv
from solitaire_core.types import Info

__all__ = ["as_text", "mask_in_observation"]

# The observation's key, the mask's key and the mask's type.
_LIBRARIES = {
    "rllib": ("observations", "action_mask", "float32"),
    "tianshou": ("obs", "mask", "bool"),
    "torchrl": ("observation", "action_mask", "bool"),
}


def as_text(env: gymnasium.Env[Any, Any], judge: Any = None, retries: int = 0) -> gymnasium.Env[str, str]:
    """Wrap a single env so that it observes a prompt and takes an answer in words.

    `info` gains `legal_moves`, `unreadable`, `retries` and `prompt_version`. With a `judge`, such as the `value` agent,
    the reward is minus the chance to win that the move gave up. After an unreadable answer it asks again, up to
    `retries` times for each move, and pays nothing for that step.
    """
    return TextEnv(env, judge, retries)


def mask_in_observation(
    env: Any,
    library: str = "rllib",
    *,
    observation_key: str | None = None,
    mask_key: str | None = None,
    mask_dtype: str | None = None,
) -> Any:
    """Wrap a single or a vector env so that it observes a dict of its observation and its action mask.

    `library` (`rllib`, `tianshou` or `torchrl`) sets the keys and the mask's type. The other arguments override them.
    """
    usual = _LIBRARIES[check_choice("library", library, _LIBRARIES)]
    shape = observation_key or usual[0], mask_key or usual[1], mask_dtype or usual[2]
    check_choice("mask_dtype", shape[2], ("bool", "int8", "float32"))
    if shape[0] == shape[1]:
        raise InputError(f"The observation and the mask need different keys, not both {quote(shape[0])}.")
    if not isinstance(env, gymnasium.Env | VectorEnv):
        raise InputError(f"Expected a Gymnasium env or vector env to wrap, not {quote(env)}.")
    return (
        _VectorMaskInObservation(env, _Joiner(*shape))
        if isinstance(env, VectorEnv)
        else _MaskInObservation(env, *shape)
    )


@dataclass
class _Joiner:
    observation_key: str
    mask_key: str
    mask_dtype: str

    def space(self, observation_space: Any, action_space: Any) -> Dict:
        size = int(action_space.n)
        dtype = np.dtype(self.mask_dtype).type
        masks = MultiBinary(size) if dtype is np.int8 else Box(0, 1, (size,), dtype)
        return Dict({self.observation_key: observation_space, self.mask_key: masks})

    def __call__(self, observation: Any, mask: Any) -> Info:
        return {self.observation_key: observation, self.mask_key: mask.astype(self.mask_dtype)}


class _MaskInObservation(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    def __init__(self, env: gymnasium.Env[Any, Any], observation_key: str, mask_key: str, mask_dtype: str) -> None:
        RecordConstructorArgs.__init__(self, observation_key=observation_key, mask_key=mask_key, mask_dtype=mask_dtype)
        gymnasium.Wrapper.__init__(self, env)
        self._join = _Joiner(observation_key, mask_key, mask_dtype)
        self.observation_space = self._join.space(env.observation_space, env.action_space)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._join(observation, info["action_mask"]), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._join(observation, info["action_mask"]), reward, terminated, truncated, info


class _VectorMaskInObservation(VectorWrapper):
    def __init__(self, env: VectorEnv[Any, Any, Any], join: _Joiner) -> None:
        super().__init__(env)
        self._join = join
        self.single_observation_space = self._join.space(env.single_observation_space, env.single_action_space)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)
        self.autoreset_mode = env.metadata.get("autoreset_mode")  # TorchRL looks for it here.

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        observations, info = self.env.reset(seed=seed, options=options)
        masks = info["action_mask"]
        if not info["_action_mask"].all():  # Sync and Async report only the rows that were reset.
            masks = np.stack(self.unwrapped.call("action_masks"))  # type: ignore[attr-defined]
        return self._join(observations, masks), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, Info]:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        for row in np.flatnonzero(info.get("_final_obs", False)):
            info["final_obs"][row] = self._join(info["final_obs"][row], info["final_info"]["action_mask"][row])
        return self._join(observations, info["action_mask"]), rewards, terminated, truncated, info
