"""The things that are timed. Each plays at random, and choosing its actions is not on the clock."""

import importlib.util
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path
from time import perf_counter
from typing import Any

import gymnasium
import numpy as np

from solitaire_core import ActionSampler
from solitaire_core.registry import Variant
from solitaire_core.types import Json

Laps = Iterator[tuple[int, float]]
"""An endless run of short laps: the moves played in each, and the seconds that they took."""

_SCRIPT_LENGTH = 2000
_SCAN_LENGTH = 32
_REPEATS = 5
_TRIVIAL = "import gymnasium, numba\n\n@numba.njit(cache=True)\ndef add_one(x):\n    return x + 1\n\nadd_one(1)\n"
_ONE_ENV = """import gymnasium
env = gymnasium.make({0!r})
env.step(env.reset(seed=0)[1]["action_mask"].argmax())
"""
_BATCH = """import gymnasium
envs = gymnasium.make_vec({0!r}, 64)
envs.step(envs.reset(seed=0)[1]["action_mask"].argmax(axis=1))
"""


def _random_policy(action_space: Any) -> Callable[[Json], Any]:
    sampler = ActionSampler(0)
    generator = np.random.default_rng(0)
    return lambda info: (
        sampler(info["action_mask"]) if "action_mask" in info else generator.integers(2, size=action_space.shape)
    )


def batch(env_id: str, size: int, **arguments: Any) -> Laps:
    """The public `step` in the default autoreset mode. A step that only resets a game is no move."""
    envs = gymnasium.make_vec(env_id, size, vectorization_mode="vector_entry_point", **arguments)
    choose = _random_policy(envs.action_space)
    info = envs.reset(seed=0)[1]
    resetting = 0
    try:
        while True:
            actions = choose(info)
            began = perf_counter()
            _observations, _, terminated, truncated, info = envs.step(actions)
            yield size - resetting, perf_counter() - began
            resetting = int(np.count_nonzero(terminated | truncated))
    finally:
        envs.close()


def single(env_id: str) -> Laps:
    """One env through `gymnasium.make`, with its resets, playing a script of random actions."""
    env = gymnasium.make(env_id)
    choose = _random_policy(env.action_space)
    for seed in range(2**62):
        info = env.reset(seed=seed)[1]
        script: list[int] = []
        while len(script) < _SCRIPT_LENGTH:
            script.append(int(choose(info)))
            _, _, terminated, truncated, info = env.step(script[-1])
            if terminated or truncated:
                info = env.reset()[1]
        env.reset(seed=seed)
        began = perf_counter()
        for action in script:
            _, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                env.reset()
        yield len(script), perf_counter() - began


def in_scan(env_id: str | None, size: int) -> Laps:
    """Steps inside one compiled `scan`, of our JAX bridge or else of Pgx's Leduc hold'em.

    Both choose at random in the same way, and here that is on the clock. Both carry their observations along.
    """
    import jax

    keys = jax.random.split(jax.random.key(0), size)
    if env_id is None:
        import pgx
        from pgx.experimental import auto_reset

        peer = pgx.make("leduc_holdem")
        first = jax.vmap(peer.init)(keys)
        step = auto_reset(peer.step, peer.init)
        mask_of = attrgetter("legal_action_mask")
    else:
        from solitaire_core.bridges.jax import make

        env, _ = make(env_id)
        first, mask_of = jax.vmap(env.reset)(keys), lambda seen: seen[1].action_mask  # type: ignore[assignment]

        def step(seen: Any, action: Any, key: Any) -> Any:
            return env.step(key, seen[1], action)[:2]

    def play(seen: Any, key: Any) -> tuple[Any, None]:
        totals = mask_of(seen).cumsum(axis=1, dtype="int8")
        actions = (totals <= (jax.random.uniform(key, (size, 1)) * totals[:, -1:]).astype("int8")).sum(axis=1)
        return jax.vmap(step)(seen, actions, jax.random.split(key, size)), None

    lap = jax.jit(lambda seen, seed: jax.lax.scan(play, seen, jax.random.split(jax.random.key(seed), _SCAN_LENGTH))[0])
    for seed in range(2**31):
        began = perf_counter()
        first = jax.block_until_ready(lap(first, seed))
        yield size * _SCAN_LENGTH, perf_counter() - began


def open_spiel_solitaire() -> Laps:
    import pyspiel

    game = pyspiel.load_game("solitaire")
    generator = random.Random(0)
    while True:
        moves = 0
        choosing = 0.0
        began = perf_counter()
        state = game.new_initial_state()
        while not state.is_terminal():
            legal = state.legal_actions()
            if not state.is_chance_node():
                state.observation_tensor()
                moves += 1
            paused = perf_counter()
            action = generator.choice(legal)
            choosing += perf_counter() - paused
            state.apply_action(action)
        yield moves, perf_counter() - began - choosing


def is_installed(module: str) -> bool:
    return importlib.util.find_spec(module) is not None


def measure_startup(variant: Variant) -> Json:
    """Times new processes: the first compile of a game, and its import with the cache warm."""
    one_env = _ONE_ENV.format(variant.qualified_id)
    batch = _BATCH.format(variant.qualified_id)
    scripts = {"both": one_env + batch, "trivial": _TRIVIAL, "one_env": one_env, "batch": batch}
    with tempfile.TemporaryDirectory() as folder:

        def seconds(name: str) -> float:
            began = time.perf_counter()
            environment = {**os.environ, "NUMBA_CACHE_DIR": folder, "PYTHONPATH": os.pathsep.join(sys.path)}
            subprocess.run([sys.executable, Path(folder, f"{name}.py")], env=environment, check=True)
            return time.perf_counter() - began

        for name, script in scripts.items():
            Path(folder, f"{name}.py").write_text(script)
        first_compile = seconds("both")
        seconds("trivial")
        rounds = [[seconds(name) for name in ("trivial", "one_env", "batch")] for _ in range(_REPEATS)]
    trivial, warm_env, warm_batch = map(statistics.median, zip(*rounds, strict=True))
    return {
        "env": variant.env_id,
        "first_compile_seconds": first_compile,
        "trivial_kernel_seconds": trivial,
        "one_env_ratio": warm_env / trivial,
        "batch_ratio": warm_batch / trivial,
    }
