"""`task.sb3_callback()`: it does for a Stable-Baselines3 model what a learner's own loop does with its task."""

from numbers import Real
from typing import Any

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import safe_mean

from solitaire_core.types import Json

_MOST_LOGS = 2000  # An off-policy learner has a rollout every few moves.
_COUNTERS = ("num_timesteps", "exploration_rate", "_n_calls", "_n_updates", "_episode_num")


class TaskCallback(BaseCallback):
    def __init__(self, task: Any) -> None:
        super().__init__()
        self._task = task
        self._logged_at = task.steps

    def _on_training_start(self) -> None:
        """It runs in every call of `learn`, and only the run's first may go back to the checkpoint."""
        if self._task.restored and not self._task.has_restored_sb3_model:
            self._task.has_restored_sb3_model = True
            _restore(self.model, self._task.restored)

    def _on_rollout_start(self) -> None:
        if self._task.steps >= self._logged_at + self._task.budget / _MOST_LOGS:
            self._log()
        self._task.report(self.model)
        self._task.checkpoint(_state_of(self.model))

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


def _state_of(model: Any) -> Json:
    """It is offered very often and seldom written, so it copies nothing."""
    counters = {name: vars(model)[name] for name in _COUNTERS if name in vars(model)}
    state = {"parameters": model.get_parameters(), "counters": counters}
    if (buffer := getattr(model, "replay_buffer", None)) is not None:
        filled = buffer.buffer_size if buffer.full else buffer.pos + 1  # One layout keeps the next observation there.
        arrays = {name: each[:filled] for name, each in vars(buffer).items() if _is_column(each, buffer)}
        state["replay_buffer"] = {"arrays": arrays, "pos": buffer.pos, "full": buffer.full}
    return state


def _is_column(value: Any, buffer: Any) -> bool:
    return isinstance(value, np.ndarray) and value.shape[:1] == (buffer.buffer_size,)


def _restore(model: Any, state: Json) -> None:
    model.set_parameters(state["parameters"])
    vars(model).update(state["counters"])
    if hasattr(model, "weights"):  # ARS keeps its weights as one vector too, from which it sets the policy's.
        model.weights = model.weights.new_tensor(model.policy.parameters_to_vector())
    buffer = getattr(model, "replay_buffer", None)
    if buffer is None:
        return
    if "replay_buffer" not in state:
        model.learning_starts += model.num_timesteps
        return
    stored = state["replay_buffer"]
    for name, column in stored["arrays"].items():
        getattr(buffer, name)[: len(column)] = column
    buffer.pos = stored["pos"]
    buffer.full = stored["full"]
