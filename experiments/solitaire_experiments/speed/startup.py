"""Times new processes: the first compile of a game, and its import with the cache warm."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from solitaire_core.registry import Variant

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


def measure_startup(variant: Variant) -> dict[str, Any]:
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
