"""The learners in examples/ as policies that train before their first move, so that learners.toml can time them."""

import runpy
from functools import cache
from pathlib import Path
from typing import Any

_EXAMPLES = Path(__file__).parents[1] / "examples"


@cache
def _batch_ppo(env_id: str, steps: int) -> Any:
    return runpy.run_path(str(_EXAMPLES / "batch_ppo.py"))["train"](env_id, steps)


@cache
def _afterstate_learner(steps: int) -> Any:
    example = runpy.run_path(str(_EXAMPLES / "afterstate_learner.py"))
    example["train"](steps)
    return example["policy"]


def batch_ppo(observations: Any, masks: Any, game: Any, steps: int) -> Any:
    return _batch_ppo(game.env_id, steps)(observations, masks)


def afterstate_learner(observations: Any, masks: Any, steps: int) -> Any:
    return _afterstate_learner(steps)(observations, masks)
