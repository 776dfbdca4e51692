"""Stable-Baselines3: its checker, the native VecEnv, and PPO training."""

import io
import json
import subprocess
import time
import warnings
from functools import partial

import gymnasium
import numpy as np
import pytest

from helpers import COMMAND, DECK, OUR_IDS, SCOUNDREL, STORMY, assert_same, refusal, succeeds
from solitaire_agents.task import Task

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from solitaire_agents.ppo.learner import PPOLearner
from solitaire_agents.ppo.quick_policy import QuickPolicy
from solitaire_agents.stormy.symmetry import SYMMETRY
from solitaire_core import ActionSampler
from solitaire_core.registry import find_variant
from solitaire_core.sb3 import SolitaireVecEnv
from solitaire_experiments.training.learners import make_recipe

pytestmark = pytest.mark.xdist_group("training")
PPO = ["train", "--set", "num_envs=32", "--set", "batch_size=256", "--set", "eval_deals=20"]


def test_the_checker_passes_without_a_warning(env_id):
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(env_id), skip_render_check=False)


def test_the_native_vec_env_equals_dummy_vec_env(env_id):
    arguments = {"reward": "shaped", "max_episode_steps": 5}
    native, dummy = (
        SolitaireVecEnv(env_id, 6, **arguments),
        DummyVecEnv([partial(gymnasium.make, env_id, **arguments)] * 6),
    )
    for envs in (native, dummy):
        envs.seed(3)
        envs.set_options([{"deal": 77}, {"deck": DECK} if env_id == SCOUNDREL else {}, {}, {}, {}, {}])
    assert_same(native.reset(), dummy.reset())
    sampler, returns = ActionSampler(0), np.zeros(6)
    for _ in range(30):
        assert_same(get_action_masks(native), get_action_masks(dummy))
        actions = sampler(get_action_masks(native))
        ours = native.step(actions)
        returns += ours[1]
        for row in np.flatnonzero(ours[2]):
            assert ours[3][row].pop("episode")["r"] == pytest.approx(returns[row], abs=1e-5)
            returns[row] = 0
        assert_same(ours, dummy.step(actions))
        assert [info["action_mask"].tolist() for info in native.reset_infos] == [
            info["action_mask"].tolist() for info in dummy.reset_infos
        ]
    assert native.get_attr("deal", [1, 4]) == dummy.get_attr("deal", [1, 4])
    assert native.has_attr("action_masks")
    assert not native.has_attr("no_such_thing")


def test_masks_reach_ppo_through_wrappers_and_worker_processes():
    makers = [partial(gymnasium.make, STORMY, on_illegal="raise")] * 2
    for envs in (
        SubprocVecEnv(makers, "fork"),
        *(VecNormalize(SolitaireVecEnv(env_id, 2, on_illegal="raise")) for env_id in OUR_IDS),
        *(make_vec_env(env_id, 2, env_kwargs={"on_illegal": "raise"}) for env_id in OUR_IDS),
    ):
        assert MaskablePPO("MlpPolicy", envs, n_steps=32, n_epochs=1).learn(64).num_timesteps == 64
        envs.close()


def test_the_quick_policy_computes_what_the_stock_one_does():
    envs = SolitaireVecEnv(SCOUNDREL, 300)
    policy = MaskablePPO("MlpPolicy", envs, seed=0).policy
    policy.action_net.weight.data *= 100
    observations, masks = torch.from_numpy(envs.reset()), torch.from_numpy(envs.action_masks())
    actions = masks.int().argmax(1)
    expected = policy.evaluate_actions(observations, actions, masks)
    chances = policy.get_distribution(observations[:1], masks[:1]).distribution.probs[0]
    policy.__class__ = QuickPolicy
    torch.testing.assert_close(policy.evaluate_actions(observations, actions, masks), expected, atol=0.03, rtol=0)
    drawn = policy(observations[:1].expand(20_000, -1), action_masks=masks[:1].expand(20_000, -1))[0].bincount(
        minlength=45
    )
    torch.testing.assert_close(drawn / 20_000, chances, atol=0.02, rtol=0)
    assert not drawn[~masks[0]].any()


@pytest.mark.slow
def test_a_killed_run_resumes_and_its_model_plays(here):
    arguments = [*PPO, "--env", STORMY, "--steps", "40000", "--out", "run"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.DEVNULL) as process:
        while not (here / "run" / "curve.json").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    first = json.loads((here / "run" / "curve.json").read_text())["points"]
    succeeds(*arguments, "--resume")
    points = json.loads((here / "run" / "curve.json").read_text())["points"]
    assert points[: len(first)] == first
    assert len(first) < len(points) == 10
    assert (here / "run" / "curve.png").exists()
    assert list((here / "run" / "tensorboard").iterdir())
    assert type(MaskablePPO.load(here / "run" / "model.zip").policy) is MaskableActorCriticPolicy

    bench = ["bench", "--agent", "run/model.zip", "--deals", "0:20", "--json"]
    for chunk in (3, 20):
        (result,) = json.loads(succeeds(*bench, "--env", STORMY, "--chunk", chunk))
        best = max(reversed(points), key=lambda point: point["wins"])
        assert (result["wins"], result["mean_score"], result["illegal_moves"]) == (
            best["wins"],
            best["mean_score"],
            0,
        )
    assert "another game" in refusal(*bench, "--env", SCOUNDREL)


def test_a_users_own_model_can_be_benched(here):
    MaskablePPO("MlpPolicy", gymnasium.make(SCOUNDREL)).save("own.zip")
    assert "own.zip" in succeeds("bench", "--env", SCOUNDREL, "--agent", "own.zip", "--deals", "0:5")
    assert "another game" in refusal("bench", "--env", STORMY, "--agent", "own.zip")


def test_a_sweep_trains_across_seeds_and_draws_their_curves(here):
    train = "steps = 2048\nnum_envs = 32\neval_deals = 5\nevaluations = 2\nnet_arch = [16]"
    (here / "grid.toml").write_text(
        f'env = "bust_game:Bust-v0"\nagent = "ppo"\ndeals = "0:10"\nseed = [0, 1]\n[train]\n{train}'
    )
    succeeds("sweep", "grid.toml", "--out", "out", "--workers", 1)
    assert len(list((here / "out" / "cells").glob("*.zip"))) == 2
    assert "(Bust-v0-learning-1.png)" in (here / "out" / "report.md").read_text()
    assert (here / "out" / "Bust-v0-learning-1.png").exists()


def test_stormys_policy_stays_symmetric_through_training_and_resuming(here):
    recipe = make_recipe(find_variant(STORMY), "ppo", 10_000, 0, {"num_envs": 32, "batch_size": 256})
    first, second = (PPOLearner(recipe, Task(recipe.variant, 0, 10_000), here, 1) for _ in range(2))
    first.learn_a_little()
    (here / "checkpoint.zip").write_bytes(first.pack({}, True))
    second.restore(here / "checkpoint.zip")
    second.learn_a_little()
    policy = MaskablePPO.load(io.BytesIO(second.pack({}, False))).policy
    observations = torch.from_numpy(SolitaireVecEnv(STORMY, 20).reset())
    turned = torch.empty_like(observations)
    turned[:, SYMMETRY.observation] = observations
    assert turned.numpy() in gymnasium.make_vec(STORMY, 20).observation_space
    chances, turned_chances = (policy.get_distribution(each).distribution.probs for each in (observations, turned))
    torch.testing.assert_close(turned_chances[:, SYMMETRY.actions], chances, atol=1e-4, rtol=0)


def test_ppo_trains_on_another_observation_and_leaves_the_process_as_it_was(here):
    threads = torch.get_num_threads()
    succeeds(*PPO, "--env", STORMY, "--observation", "table", "--steps", 1000, "--out", "run")
    assert (np.float32(1e-39) * np.float32(1.5) > 0, torch.get_num_threads()) == (True, threads)
    (result,) = json.loads(succeeds("bench", "--env", STORMY, "--agent", "run/model.zip", "--deals", "0:2", "--json"))
    assert result["observation"] == "table"
