"""The wrappers that a learner puts around a task's envs, and what they really do to the observations.

A policy is scored on the env's own observations, so it must carry whatever changed them in training. An env cannot
see its wrappers, but they are on the call stack when it is stepped. For some steps, each is then watched.
"""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from functools import wraps
from types import FrameType
from typing import Any
from unittest import mock

import numpy as np
from gymnasium.vector import VectorWrapper

from solitaire_agents.policies.preprocessing import Normalize, Preprocessing, preprocessing_of, step_of
from solitaire_agents.users_code.signatures import is_instance
from solitaire_core.errors import InputError
from solitaire_core.types import Array, Json

_FIRST_WATCHED_STEPS = 16
_WATCH_EVERY = 256


class Wrappers:
    """Those of all of a task's envs."""

    def __init__(self, saved_statistics: list[Json]) -> None:
        """`saved_statistics` are what `statistics` gave before the run was interrupted."""
        self._chains: list[WrapperChain] = []
        self._saved_statistics = saved_statistics
        self._watched_classes: set[type] = set()
        self._patches = ExitStack()

    def new_chain(self) -> "WrapperChain":
        place = len(self._chains)
        saved = self._saved_statistics[place] if place < len(self._saved_statistics) else {}
        self._chains.append(WrapperChain(self, saved))
        return self._chains[-1]

    def in_training(self) -> list[Any]:
        """Around the envs that have played most, innermost first. Others may serve the learner's own evaluation."""
        return max(self._chains, key=lambda chain: chain.moves).wrappers if self._chains else []

    def preprocessing(self) -> Preprocessing:
        return preprocessing_of(self.in_training())

    def statistics(self) -> list[Json]:
        return [chain.statistics() for chain in self._chains]

    def watch_class(self, wrapper_class: type) -> None:
        """The class is patched and not the wrapper, which may be pickled at any time."""
        if wrapper_class in self._watched_classes:
            return
        self._watched_classes.add(wrapper_class)
        name = "step" if issubclass(wrapper_class, VectorWrapper) else "step_wait"
        original = getattr(wrapper_class, name)

        @wraps(original)
        def watched(wrapper: Any, *arguments: Any, **keywords: Any) -> Any:
            result = original(wrapper, *arguments, **keywords)
            if type(wrapper) is wrapper_class:
                for chain in self._chains:
                    chain.check(wrapper, result[0])
            return result

        self._patches.enter_context(mock.patch.object(wrapper_class, name, watched))

    def close(self) -> None:
        self._patches.close()


class WrapperChain:
    """The wrappers around one batch of envs."""

    def __init__(self, owner: Wrappers, saved_statistics: Json) -> None:
        self.wrappers: list[Any] = []
        self.moves = 0
        self._owner = owner
        self._saved_statistics = dict(saved_statistics)
        self._steps = 0
        self._shown: Array | None = None  # what the next wrapper is given, in a step that is watched

    def note_reset(self, observations: Array) -> None:
        self._find_wrappers()
        if self._shown is not None:  # A wrapper may reset within its step.
            self._shown = observations.copy()

    def note_step(self, observations: Array, moves: int) -> None:
        self.moves += moves
        self._steps += 1
        self._shown = None
        if self._steps <= _FIRST_WATCHED_STEPS or self._steps % _WATCH_EVERY == 0:
            has_new_wrappers = self._find_wrappers()
            if not has_new_wrappers:  # Otherwise some are already in their step, unwatched.
                self._shown = observations.copy()

    def _find_wrappers(self) -> bool:
        """Returns whether there are new ones. A call that goes past the outer wrappers does not remove them."""
        found = _wrappers_on_stack(sys._getframe())  # noqa: SLF001
        if all(any(each is known for known in self.wrappers) for each in found):
            return False
        self.wrappers = found
        for wrapper in found:
            self._owner.watch_class(type(wrapper))
        self._restore_statistics()
        return True

    def check(self, wrapper: Any, returned: Any) -> None:
        if self._shown is None or not any(wrapper is each for each in self.wrappers):
            return
        step = step_of(wrapper)
        wanted = step.apply(self._shown) if isinstance(step, Normalize) else self._shown
        for array in _arrays_in(returned):
            newest = array[:, -wanted.shape[1] :] if step and array.ndim == 2 else array
            if newest.shape == wanted.shape and np.allclose(newest, wanted, rtol=1e-3, atol=1e-4):
                self._shown = array.copy()
                return
        raise InputError(
            f"The wrapper {type(wrapper).__name__} changes the observations, but a policy is scored without it. "
            "Make that change inside the policy. Only NormalizeObservation, VecNormalize and VecFrameStack are "
            "carried over for you."
        )

    def statistics(self) -> Json:
        """The wrappers' running means and variances, which both libraries keep in attributes such as `obs_rms`."""
        named = [pair for wrapper in self.wrappers for pair in vars(wrapper).items()]
        return {name: value for name, value in named if name.endswith("_rms")}

    def _restore_statistics(self) -> None:
        for name, statistics in self.statistics().items():
            if name in self._saved_statistics:
                statistics.__dict__.update(vars(self._saved_statistics.pop(name)))


def _wrappers_on_stack(frame: FrameType | None) -> list[Any]:
    found: list[Any] = []
    while frame:
        caller = frame.f_locals.get("self") if frame.f_code.co_name in ("reset", "step", "step_wait") else None
        is_sb3_wrapper = is_instance(caller, "stable_baselines3.common.vec_env", "VecEnvWrapper")
        if (isinstance(caller, VectorWrapper) or is_sb3_wrapper) and not any(caller is each for each in found):
            found.append(caller)
        frame = frame.f_back
    return found


def _arrays_in(observations: Any) -> list[Array]:
    """A wrapper may make them tensors, or put them in a dict beside the masks. That changes no number."""
    if isinstance(observations, Mapping):
        return [array for part in observations.values() for array in _arrays_in(part)]
    if isinstance(observations, tuple):
        return [array for part in observations for array in _arrays_in(part)]
    if hasattr(observations, "detach"):
        observations = observations.detach().cpu()
    return [np.asarray(observations)]
