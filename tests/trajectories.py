"""Prints what must be the same on every platform. `.ci/platform` compares it with Linux's."""

import hashlib

import gymnasium

from solitaire_core import ActionSampler
from solitaire_experiments import evaluate

for env_id in ("scoundrel_env:Scoundrel-v0", "scoundrel_env:ScoundrelClassic-v0", "stormy_env:Stormy-v0"):
    envs = gymnasium.make_vec(env_id, 64, reward="shaped")
    sample = ActionSampler(0)
    digest = hashlib.sha256()
    _, infos = envs.reset(seed=0)
    for _ in range(500):
        *arrays, infos = envs.step(sample(infos["action_mask"]))
        for array in (*arrays, infos["action_mask"], infos["score"]):
            digest.update(array.tobytes())
    print(env_id, digest.hexdigest())
    # Rounding differs among CPUs, and can change a rare move of the network's.
    assert evaluate("value", env_id, range(100))["value"].win_rate > 0.6
