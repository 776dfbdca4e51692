"""A user's program, written against the first release. It uses every public name, and prints what it finds.

It must never be edited to suit a change. program.json is what that release printed, in the unpacked stored.tar.xz.
"""

import contextlib
import hashlib
import json
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import toy_game
from gymnasium.envs.registration import EnvSpec

from solitaire_agents import Agent, UntrainedRulesWarning, make_agent
from solitaire_agents.solver import Solution, solve, solve_env
from solitaire_core import ActionSampler, InputError, States, sample_states
from solitaire_core.wrappers import mask_in_observation

IDS = ["scoundrel_env:Scoundrel-v0", "scoundrel_env:ScoundrelClassic-v0", "stormy_env:Stormy-v0", "toy_game:Bust-v0"]
found = {"toy": [toy_game.BUST.name, toy_game.LAYOUT.size]}


def digest(*arrays):
    return hashlib.sha256(b"".join(np.ascontiguousarray(array).tobytes() for array in arrays)).hexdigest()[:16]


for env_id in IDS:
    env = gymnasium.make(env_id, reward="shaped", on_illegal="raise", render_mode="ansi", show_hidden_order=False)
    observation, info = env.reset(seed=7)
    step = env.step(ActionSampler(seed=1)(info["action_mask"]))
    found[env_id, "env"] = [digest(*step[:4]), sorted(step[4]), env.render(), env.unwrapped.deal]
    found[env_id, "view"] = [env.unwrapped.view(), env.unwrapped.action_masks().tolist()]

    envs = gymnasium.make_vec(env_id, 70, reward="shaped", num_threads=2, copy=True, max_episode_steps=90)
    first, infos = envs.reset(seed=0)
    sample, steps = ActionSampler(0), []
    for _ in range(200):
        *results, infos = envs.step(sample(infos["action_mask"]))
        steps.append(digest(*results, *(infos[key] for key in sorted(infos))))
    found[env_id, "batch"] = [digest(steps), envs.deals[3], digest(envs.action_masks()), envs.get_attr("deal")[1]]

    games = sample_states(env_id, first, keys=5, options={})
    assert isinstance(games, States)
    copy = games[:9]
    for _ in range(30):
        illegal = copy.step(ActionSampler(0)(copy.observe()[1], keys=np.arange(len(copy))))
    found[env_id, "states"] = digest(*copy.observe(), copy.over, copy.won, copy.scores, illegal, games.observe()[0])

    wrapped = mask_in_observation(gymnasium.make(env_id), "tianshou", observation_key="x", mask_dtype="int8")
    found[env_id, "wrapped"] = sorted(wrapped.reset(seed=0)[0])

    for name in ("random", "heuristic") if "toy" not in env_id else ("random",):
        agent = make_agent(name, env_id, seed=3, options={})
        assert isinstance(agent, Agent)
        games = sample_states(env_id, first, keys=1)
        while not games.over.all():
            games.step(agent.act(*games.observe(), keys=np.arange(70)))
        found[env_id, name] = [games.scores.tolist(), agent.caveat]

observation, info = gymnasium.make(IDS[2]).reset(seed=1)
with warnings.catch_warnings(record=True, action="always") as caught:
    searcher = make_agent("search", "Stormy-v0", options={"wake_at": 9}, budget=2)
found["warned"] = [each.category is UntrainedRulesWarning for each in caught]
found["legal"] = bool(info["action_mask"][searcher.act(observation[None], info["action_mask"][None])[0]])
found["chances"] = sorted(make_agent("value", "Stormy-v0").chances(observation))

solution = solve("Scoundrel-v0", deal=7, actions=[], options={"start_health": 19}, max_nodes=10**6)
assert isinstance(solution, Solution)
env = gymnasium.make("Scoundrel-v0")
env.reset(options={"deal": 76})
deck = [*env.unwrapped.view()["room"], *env.unwrapped.view()["unseen"]]
found["solver"] = [solution.verdict, solution.actions, solution.nodes, solve_env(env, max_nodes=10**8).verdict]
found["deck"] = [solve("Scoundrel-v0", deck=deck).verdict, digest(env.reset(options={"deck": deck})[0])]

try:
    sample_states("Stormy-v0", [[1.0]])
except InputError as error:
    found["refused"] = isinstance(error, ValueError)

for number, text in enumerate(json.loads(Path("specs.json").read_text())):
    spec = EnvSpec.from_json(text)
    found["spec", str(number)] = [
        str(gymnasium.make(spec).observation_space.dtype),
        gymnasium.make_vec(spec.id).num_envs,
    ]
    assert gymnasium.envs.registration.load_env_creator(spec.vector_entry_point)

with contextlib.suppress(ImportError):
    from solitaire_core.sb3 import SolitaireVecEnv

    vec_env = SolitaireVecEnv(IDS[0], num_envs=3, reward="score")
    vec_env.seed(7)
    assert np.array_equal(vec_env.reset()[0], gymnasium.make(IDS[0]).reset(seed=7)[0])
    assert vec_env.action_masks().shape == (3, 45)

print(json.dumps({key if isinstance(key, str) else " ".join(key): value for key, value in found.items()}))
