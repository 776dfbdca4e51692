"""What wrappers did to the observations in training, frozen, so that a policy is shown the same in play."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import msgspec
import numpy as np

from solitaire_agents.users_code.signatures import is_instance
from solitaire_core.errors import InputError
from solitaire_core.types import Array

_SB3 = "stable_baselines3.common.vec_env"


class Normalize(msgspec.Struct, frozen=True, tag="normalize"):
    """Gymnasium's `NormalizeObservation`, or Stable-Baselines3's `VecNormalize`."""

    mean: list[float]
    scale: list[float]
    clip: float | None = None

    def apply(self, observations: Array) -> Array:
        scaled = (observations - np.array(self.mean)) / np.array(self.scale)
        if self.clip is not None:
            scaled = scaled.clip(-self.clip, self.clip)
        return np.asarray(scaled, np.float32)


class Stack(msgspec.Struct, frozen=True, tag="stack"):
    """`VecFrameStack`: the last observations side by side, oldest first, with zeros before the game's start."""

    frames: int


Preprocessing: TypeAlias = tuple[Normalize | Stack, ...]
"""In the order in which the wrappers were applied."""


def step_of(wrapper: Any) -> Normalize | Stack | None:
    """What a wrapper does to the observations at this moment, if it is one of those that a policy can carry."""
    if is_instance(wrapper, _SB3, "VecFrameStack"):
        return Stack(wrapper.stacked_obs.n_stack)
    if is_instance(wrapper, _SB3, "VecNormalize") and wrapper.norm_obs:
        clip = float(wrapper.clip_obs) if np.isfinite(wrapper.clip_obs) else None
    elif is_instance(wrapper, "gymnasium.wrappers.vector", "NormalizeObservation"):
        clip = None
    else:
        return None
    statistics = wrapper.obs_rms
    return Normalize(statistics.mean.tolist(), np.sqrt(statistics.var + wrapper.epsilon).tolist(), clip)


def preprocessing_of(wrappers: Iterable[Any]) -> Preprocessing:
    """From the wrappers around an env, innermost first."""
    return tuple(step for wrapper in wrappers if (step := step_of(wrapper)) is not None)


def read_preprocessing(stored: Any) -> Preprocessing:
    try:
        return msgspec.convert(stored, tuple[Normalize | Stack, ...])
    except msgspec.ValidationError as error:
        raise InputError(f"its preprocessing is damaged: {error}") from error


def first_frames(steps: Preprocessing, count: int, size: int) -> list[Array]:
    """For each `Stack`, the frames before the start of `count` games whose observations have this size."""
    frames = []
    for step in steps:
        if isinstance(step, Stack):
            frames.append(np.zeros((count, (step.frames - 1) * size), np.float32))
            size *= step.frames
    return frames


def processed_size(steps: Preprocessing, size: int) -> int:
    return size + sum(each.shape[1] for each in first_frames(steps, 0, size))


def preprocess(steps: Preprocessing, observations: Array, frames: list[Array]) -> tuple[Array, list[Array]]:
    """What the policy is shown, and the frames to keep for the next move."""
    earlier = iter(frames)
    kept = []
    for step in steps:
        if isinstance(step, Normalize):
            observations = step.apply(observations)
        else:
            size = observations.shape[1]
            observations = np.concatenate([next(earlier), observations], axis=1)
            kept.append(observations[:, size:].copy())
    return observations, kept
