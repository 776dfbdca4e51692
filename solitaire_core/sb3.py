"""The native batch as a Stable-Baselines3 `VecEnv`. Needs the `train` extra."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode

from solitaire_core.deals import MAX_DEAL, check_seed
from solitaire_core.engine.arguments import check_reset_options
from solitaire_core.errors import InputError
from solitaire_core.registry import find_variant
from solitaire_core.types import Array, Function, Info
from solitaire_core.vector_env import SolitaireVectorEnv

try:
    from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn
except ImportError as error:
    raise ImportError("solitaire_core.sb3 needs Stable-Baselines3: install solitaire-gym[train].") from error

__all__ = ["SolitaireVecEnv"]


class BatchVecEnv(VecEnv):
    def __init__(self, make_batch: Function, num_envs: int, arguments: Info) -> None:
        for fixed in ("autoreset_mode", "copy", "vectorization_mode"):
            if fixed in arguments:
                raise InputError(f"A Stable-Baselines3 VecEnv takes no {fixed}.")
        batch: SolitaireVectorEnv = make_batch(num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **arguments)
        self._batch = batch
        self._returns = np.zeros(num_envs)
        self._lengths = np.zeros(num_envs, np.int64)
        self._began = time.time()
        super().__init__(num_envs, batch.single_observation_space, batch.single_action_space)
        self.metadata = {**self.metadata, "render_fps": batch.metadata["render_fps"]}

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """At the next reset, game i plays deal `seed + i`."""
        first = check_seed(seed)
        self._seeds = [(first + row) & MAX_DEAL for row in range(self.num_envs)]
        return self._seeds

    def reset(self) -> Array:
        if len(self._options) != self.num_envs:
            raise InputError(f"Expected {self.num_envs} dicts of options, one a game, not {len(self._options)}.")
        asked = [check_reset_options(options) for options in self._options]
        seeds = [seed if deal is None else deal for seed, (deal, _) in zip(self._seeds, asked, strict=True)]
        setups = {row: setup for row, (_, setup) in enumerate(asked) if setup is not None}
        observations, info = self._batch.deal_rows(np.ones(self.num_envs, bool), seeds, None, setups)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = 0
        self._lengths[:] = 0
        self.reset_infos = _per_game(info)
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self._batch.step(self._actions)
        dones = terminated | truncated
        self._returns += rewards
        self._lengths += 1
        infos = _per_game(info)
        if dones.any():
            rows = np.flatnonzero(dones)
            final = info["final_info"]
            seconds = round(time.time() - self._began, 6)
            for row, ending in zip(rows.tolist(), _per_game(final, rows), strict=True):
                self.reset_infos[row] = infos[row]
                infos[row] = ending
                ending["terminal_observation"] = info["final_obs"][row]
                ending["TimeLimit.truncated"] = not terminated[row]
                ending["episode"] = {
                    "r": float(self._returns[row]),
                    "l": int(self._lengths[row]),
                    "t": seconds,
                }
            self._returns[rows] = 0
            self._lengths[rows] = 0
        return observations, rewards.astype(np.float32), dones, infos

    def action_masks(self) -> Array:
        """The legal actions as bools, one row a game."""
        return self._batch.action_masks()

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in ("action_masks", "view", "render") or super().has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name in ("action_masks", "view", "render"):
            rows = self._get_indices(indices)
            return [lambda row=row: self.env_method(attr_name, indices=row)[0] for row in rows]
        return self.env_method(attr_name, indices=indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set a rule option, to one value or to one for each of `indices`. It holds from each game's next deal."""
        if indices is not None and attr_name in self._batch.game.default_options:
            rows = list(self._get_indices(indices))
            values = list(self._batch.get_attr(attr_name))
            if np.ndim(value) and len(value) != len(rows):
                raise InputError(
                    f"{attr_name} takes one value, or one for each of {len(rows)} games, not {len(value)}."
                )
            for place, row in enumerate(rows):
                values[row] = value[place] if np.ndim(value) else value
            value = values
        self._batch.set_attr(attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if method_name == "set_wrapper_attr":  # How Stable-Baselines3's own VecEnvs reach an attribute under wrappers.
            self.set_attr(args[0], args[1], indices)
            return [True for _ in self._get_indices(indices)]
        results = self._batch.call(method_name, *args, **kwargs)
        return list(results) if indices is None else [results[row] for row in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        # evaluate_policy asks this to learn whether the infos hold true episode statistics, and they do.
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Array | None]:
        return self._batch.render() if self.render_mode == "rgb_array" else [None] * self.num_envs

    def close(self) -> None:
        self._batch.close()


class SolitaireVecEnv(BatchVecEnv):
    """`num_envs` games of `env_id`. Other arguments are those of `gymnasium.make_vec`.

    Each ended game's info has `episode`, as from a `Monitor`, so no wrapper is needed for the logs.
    """

    def __init__(self, env_id: str, num_envs: int = 1, **arguments: Any) -> None:
        variant = find_variant(env_id)
        spec = gymnasium.spec(variant.env_id)  # A user's id may name no batch of its own.
        batch_class = spec.vector_entry_point or gymnasium.spec(variant.installed_id).vector_entry_point
        super().__init__(
            partial(gymnasium.make_vec, replace(spec, vector_entry_point=batch_class)), num_envs, arguments
        )


def _per_game(info: Info, rows: Array | slice = slice(None)) -> list[Info]:
    plain = (info[key][rows].tolist() for key in ("is_success", "score", "illegal_action"))
    return [
        {
            "action_mask": mask,
            "is_success": won,
            "score": score,
            "illegal_action": illegal,
            "TimeLimit.truncated": False,
        }
        for mask, won, score, illegal in zip(info["action_mask"][rows], *plain, strict=True)
    ]
