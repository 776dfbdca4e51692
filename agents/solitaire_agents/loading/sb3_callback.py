"""`task.sb3_callback()`: it does for a Stable-Baselines3 model what a learner's own loop does with its task."""

from numbers import Real
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import safe_mean

from solitaire_core.types import Json

_MOST_LOGS = 2000  # An off-policy learner has a rollout every few moves.
_STATISTICS = ("obs_rms", "ret_rms")  # of VecNormalize


class TaskCallback(BaseCallback):
    def __init__(self, task: Any) -> None:
        super().__init__()
        self._task = task
        self._logged_at = self._began_at = task.steps

    def _on_training_start(self) -> None:
        if self._task.restored and self._task.steps == self._began_at:
            self.model.set_parameters(self._task.restored["parameters"])
            self.model.num_timesteps = self._task.steps
            for name, statistics in self._task.restored["statistics"].items():
                setattr(self.model.get_vec_normalize_env(), name, statistics)

    def _on_rollout_start(self) -> None:
        if self._task.steps >= self._logged_at + self._task.budget / _MOST_LOGS:
            self._log()
        self._task.report(self.model)
        envs = self.model.get_vec_normalize_env()
        statistics = {name: vars(envs)[name] for name in _STATISTICS if envs and name in vars(envs)}
        self._task.checkpoint({"parameters": self.model.get_parameters(), "statistics": statistics})

    def _on_step(self) -> bool:
        if self._task.steps + self.training_env.num_envs <= self._task.budget:
            return True
        # If the last rollout is just complete, it may still be learned from.
        is_complete = self.locals.get("n_steps", 0) + 1 == self.locals.get("n_rollout_steps")
        return bool(is_complete and self.num_timesteps >= self.locals["total_timesteps"])

    def _on_training_end(self) -> None:
        self._log()

    def _log(self) -> None:
        scalars: Json = {name: value for name, value in self.logger.name_to_value.items() if isinstance(value, Real)}
        if self.model.ep_success_buffer and self.model.ep_info_buffer:
            scalars["rollout/success_rate"] = safe_mean(list(self.model.ep_success_buffer))
            scalars["rollout/ep_rew_mean"] = safe_mean([each["r"] for each in self.model.ep_info_buffer])
        self._task.log(scalars)
        self._logged_at = self._task.steps
