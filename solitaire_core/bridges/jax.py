"""Any id as pure JAX functions, in gymnax's form. Needs the `jax` extra.

THE GAMES RUN ON THE CPU: JAX calls back into the same compiled kernels as the native batch. On an accelerator, each
step's arrays travel to the host and back.
"""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.engine.arguments import make_settings
from solitaire_core.engine.batch import Upcoming, batch_kernels_of
from solitaire_core.engine.buffers import StepOutputs
from solitaire_core.engine.restrictions import InForce, rules_withheld
from solitaire_core.engine.rows import deal_games, kernels_of
from solitaire_core.engine.steps import SAME_STEP
from solitaire_core.errors import InputError, check_choice, import_extra
from solitaire_core.game import MAX_ACTIONS, GameState
from solitaire_core.registry import Variant, find_variant
from solitaire_core.types import Array, Function

jax = import_extra("jax", "jax")
jnp = jax.numpy
buffer_callback = import_extra("jax", "jax.experimental.buffer_callback").buffer_callback
# gymnax's wrappers, and learners such as rejax, know a space by its class.
_HAS_GYMNAX = importlib.util.find_spec("gymnax") is not None
spaces = importlib.import_module("gymnax.environments.spaces" if _HAS_GYMNAX else "gymnasium.spaces")

__all__ = ["JaxEnv", "JaxParams", "JaxState", "make"]


@dataclass(frozen=True)
class JaxParams:
    """What may be traced. The rule options are fixed by `make`."""

    max_steps_in_episode: Any
    """The step limit. Under `vmap` it is one for all the games."""

    replace = replace


jax.tree_util.register_dataclass(JaxParams)


class JaxState(NamedTuple):
    """One game."""

    action_mask: Any
    """The legal actions, as bools."""
    hidden: Any
    """The whole game as bytes, its unseen cards too. It is not for the agent."""

    @property
    def time(self) -> Any:
        """The steps played in this game."""
        start = GameState.dtype().fields["steps"][1]  # type: ignore[index]
        return jax.lax.bitcast_convert_type(self.hidden[..., start : start + 4], jnp.int32)


class _Discrete(spaces.Discrete):  # type: ignore[misc, name-defined]
    def sample(self, key: Any, mask: Any = None) -> Any:
        return jax.random.categorical(key, jnp.zeros(self.n) if mask is None else jnp.where(mask, 0.0, -jnp.inf))


class JaxEnv:
    """`reset` and `step` work under `jit`, `vmap` and `scan`. The games run on the CPU."""

    default_params: JaxParams
    """With the id's step limit."""
    num_actions: int
    """The size of the action space."""

    name: str
    """The id."""

    def __init__(self, variant: Variant, reward: str, on_illegal: str) -> None:
        self._arguments = (variant, reward, on_illegal)
        self.name = variant.env_id
        self._variant = variant
        self._game = variant.game
        self._settings = make_settings(reward, check_choice("on_illegal", on_illegal, ("forfeit", "ignore")), SAME_STEP)
        self.default_params = JaxParams(variant.max_steps)
        self.num_actions = self._game.num_actions
        sizes = (
            (self._game.state.itemsize, jnp.uint8),
            (self._game.layout.size, jnp.float32),
            (self.num_actions, jnp.bool_),
        )
        hidden, observation, mask = (jax.ShapeDtypeStruct((size,), dtype) for size, dtype in sizes)
        scalars = [jax.ShapeDtypeStruct((), dtype) for dtype in (jnp.float32, jnp.int32, *[jnp.bool_] * 4)]
        self._reset = _on_host(self._reset_rows, (hidden, observation, mask))
        self._step = _on_host(self._step_rows, (hidden, observation, mask, observation, *scalars))

    def __reduce__(self) -> tuple[Any, ...]:
        return JaxEnv, self._arguments

    def action_space(self, params: JaxParams | None = None) -> Any:
        """It has `n` and `sample(key, mask=None)`."""
        return _Discrete(self.num_actions)

    def observation_space(self, params: JaxParams | None = None) -> Any:
        """A `Box` with the env's bounds: gymnax's, if that is installed."""
        box = self._game.layout.space()
        return spaces.Box(box.low, box.high, box.shape) if _HAS_GYMNAX else box

    def reset(self, key: Any, params: JaxParams | None = None) -> tuple[Any, JaxState]:
        """An observation and a state. The key's 64 bits are the deal, so `jax.random.key(7)` plays deal 7.

        Without JAX's x64 mode, `jax.random.key` keeps only a number's low 32 bits.
        """
        if jax.random.key_data(key).ndim != 1:
            raise InputError(f"reset takes one key, not an array of shape {key.shape}. Use jax.vmap for many.")
        hidden, observation, mask = self._reset(jax.random.key_data(key)[-2:])
        return observation, JaxState(mask, hidden)

    def step(self, key: Any, state: JaxState, action: Any, params: JaxParams | None = None) -> tuple[Any, ...]:
        """`(observation, state, reward, terminated, truncated, info)`. A game that ends is reset in the same step.

        The key is not used: the next deal follows from the last, as in the native batch.
        """
        action = jnp.asarray(action)
        if action.shape or state.hidden.ndim != 1 or not jnp.issubdtype(action.dtype, jnp.integer):
            raise InputError(
                f"step takes one game and one integer, not {action.dtype}{action.shape}. Use jax.vmap for many."
            )
        # Compiled code cannot raise, so an action outside the space is simply illegal.
        action = jnp.where((action >= 0) & (action < self.num_actions), action, MAX_ACTIONS).astype(jnp.int32)
        limit = jnp.asarray((params or self.default_params).max_steps_in_episode, jnp.int32)
        hidden, observation, mask, last, reward, score, terminated, truncated, won, illegal = self._step(
            state.hidden, action, limit
        )
        info = {"action_mask": mask, "is_success": won, "score": score, "illegal_action": illegal}
        info |= {
            "terminated": terminated,
            "truncated": truncated,
            "final_observation": jnp.where(terminated | truncated, last, observation),
        }
        return observation, JaxState(mask, hidden), reward, terminated, truncated, info

    def _rows(self, hidden: Array, observations: Array, masks: Array) -> tuple[Array, Array, Array]:
        """However many `vmap`s there are, the games are one flat batch."""
        states = hidden.reshape(-1).view(self._game.state)
        return (
            states,
            observations.reshape(-1, self._game.layout.size),
            masks.reshape(-1, self.num_actions).view(np.int8),
        )

    def _reset_rows(self, out: list[Array], keys: Array) -> None:
        (states, observations, masks) = self._rows(*out)
        (high, low) = keys.reshape(-1, 2).T.astype(np.uint64)
        states[:] = self._variant.blank_states(len(states))
        deal_games(self._game, states, high << np.uint64(32) | low, {})
        kernels_of(self._game).observe_rows(states, observations, masks)

    def _step_rows(self, out: list[Array], hidden: Array, actions: Array, limits: Array) -> None:
        out[0][...] = hidden
        states, observations, masks = self._rows(*out[:3])
        rewards = np.empty(len(states))
        scores = np.empty(len(states), np.int64)
        finals = (out[3].reshape(observations.shape), np.empty_like(masks))
        flags = (each.reshape(-1) for each in out[6:])
        settings = self._settings.copy()
        nothing = Upcoming(states[:0], np.zeros(0, np.uint64), np.zeros(0, np.bool_))
        if limits.size and limits.min() != limits.max():
            raise InputError("max_steps_in_episode must be the same for all the games under vmap.")
        settings["max_steps"] = limits.max(initial=1)
        outputs = StepOutputs(observations, masks, *finals, rewards, scores, *flags)
        batch_kernels_of(self._game).step(
            states, actions.reshape(-1).astype(np.int64), settings, nothing, outputs, 0, len(states)
        )
        out[4].reshape(-1)[:] = rewards
        out[5].reshape(-1)[:] = scores


def _on_host(fill: Callable[..., None], shapes: tuple[Any, ...]) -> Function:
    """A JAX function from one that fills NumPy arrays."""

    def in_place(_context: Any, out: Any, *given: Any) -> None:
        fill([np.asarray(each) for each in out], *map(np.asarray, given))

    def by_copy(*given: Any) -> tuple[Array, ...]:
        out = [np.zeros((*np.shape(given[0])[:-1], *each.shape), each.dtype) for each in shapes]
        fill(out, *map(np.asarray, given))
        return tuple(out)

    # Writing into XLA's own buffers is several times as fast, but they must be in the host's memory.
    on_cpu = buffer_callback(in_place, shapes, vmap_method="broadcast_all")
    elsewhere = partial(jax.pure_callback, by_copy, shapes, vmap_method="broadcast_all")
    compiled: Function = jax.jit(partial(jax.lax.platform_dependent, cpu=on_cpu, default=elsewhere))
    return compiled


def make(
    env_id: str, *, reward: str = "win", on_illegal: str = "forfeit", observation: str | None = None, **options: Any
) -> tuple[JaxEnv, JaxParams]:
    """An env and its parameters, as `gymnax.make` gives. The arguments are those of the Gymnasium env."""
    if InForce.is_model_free:
        raise rules_withheld()
    env = JaxEnv(find_variant(env_id, options, observation), reward, on_illegal)
    return env, env.default_params
