"""Stable-Baselines3: its checker, the native VecEnv, and PPO training."""

import json
import warnings
from functools import partial
from unittest import mock

import gymnasium
import numpy as np
import pytest

from helpers import DECK, OUR_IDS, SCOUNDREL, STORMY, assert_same, refusal, succeeds

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import ARS, MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import DQN
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

from solitaire_agents import Task
from solitaire_core import ActionSampler, InputError, load_game
from solitaire_core.sb3 import SolitaireVecEnv
from solitaire_experiments import benchmark, evaluate, train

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


def test_a_users_own_model_can_be_benched(here):
    MaskablePPO("MlpPolicy", gymnasium.make(SCOUNDREL)).save("own.zip")
    assert "own.zip" in succeeds("bench", "--env", SCOUNDREL, "--agent", "own.zip", "--deals", "0:5", "--trust-code")
    assert "another game" in refusal("bench", "--env", STORMY, "--agent", "own.zip", "--trust-code")


@pytest.mark.slow
def test_a_sweep_trains_across_seeds_and_draws_their_curves(here):
    train = "steps = 2048\nnum_envs = 32\neval_deals = 5\nevaluations = 2\nnet_arch = [16]"
    (here / "grid.toml").write_text(
        f'env = "bust_game:Bust-v0"\nagent = "ppo"\ndeals = "0:10"\nseed = [0, 1]\n[train]\n{train}'
    )
    succeeds("sweep", "grid.toml", "--out", "out", "--workers", 1)
    assert len(list((here / "out" / "cells").glob("*.zip"))) == 2
    assert "(Bust-v0-learning-1.png)" in (here / "out" / "report.md").read_text()
    assert (here / "out" / "Bust-v0-learning-1.png").exists()


def three_lines(task):
    model = MaskablePPO("MlpPolicy", task.make_sb3_envs(8, reward="shaped"), n_steps=16, n_epochs=1, seed=task.seed)
    return model.learn(task.budget, callback=task.sb3_callback())


def dev_scores(agent):
    return evaluate({"it": agent}, STORMY, range(1_100_000, 1_100_020))["it"].scores.tolist()


def test_three_lines_report_log_resume_and_stop_at_the_budget(here):
    settings = {"eval_deals": 20, "evaluations": 3, "checkpoint_seconds": 0}
    with mock.patch.object(MaskablePPO, "train", side_effect=[None, None, OSError]), pytest.raises(OSError):
        train(three_lines, STORMY, 1001, out="run", settings=settings)
    with mock.patch.object(MaskablePPO, "set_parameters", autospec=True) as restore:
        run = train(three_lines, STORMY, 1001, out="run", settings=settings)
    assert "policy.optimizer" in restore.call_args.args[1]
    assert (run.steps, len(run.curve)) == (1000, 3)
    assert "train/value_loss" in (here / "run" / "metrics.csv").read_text()
    model = MaskablePPO.load(run.model)
    assert model.num_timesteps == 1000
    plain = dev_scores(
        lambda observations, masks: model.predict(observations, action_masks=masks, deterministic=True)[0]
    )
    assert dev_scores(model) == dev_scores(run.model) == plain
    assert np.mean(plain) == run.curve[-1]["mean_score"]


def test_without_the_callback_the_error_names_it(here):
    with pytest.raises(InputError, match="sb3_callback"):
        train(lambda task: MaskablePPO("MlpPolicy", task.make_sb3_envs(2)).learn(task.budget), STORMY, 9, out="run")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "policy", "suffix"),
    [(MaskablePPO, "MlpPolicy", ".onnx"), (DQN, "MlpPolicy", ".onnx"), (RecurrentPPO, "MlpLstmPolicy", ".zip")],
)
def test_an_entry_plays_as_the_models_own_predict_does(here, algorithm, policy, suffix):
    def learn(task):
        envs = VecNormalize(task.make_sb3_envs(4, on_illegal="ignore"))
        model = algorithm(policy, envs, seed=0, **({"buffer_size": 99} if algorithm is DQN else {"n_steps": 32}))
        model.learn(task.budget, callback=task.sb3_callback()).save(here / "own.zip")
        envs.save(here / "statistics.pkl")
        return model

    (run,) = benchmark(learn, "open", steps=256, out="entry", envs=["Stormy-v0"], seeds=1).runs
    assert run.policy.endswith(suffix)
    model, envs = algorithm.load("own.zip"), VecNormalize.load("statistics.pkl", SolitaireVecEnv(STORMY))
    games, state = load_game(STORMY).deal(range(1_000_000, 1_000_050)), None
    while not games.over.all():
        observations, masks = games.observe()
        more = {"action_masks": masks} if algorithm is MaskablePPO else {}
        actions, state = model.predict(envs.normalize_obs(observations), state, deterministic=True, **more)
        games.step(actions)
    assert np.array_equal(run.scores[:50], games.scores)


def test_ppo_trains_on_another_observation_and_leaves_the_process_as_it_was(here, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    succeeds(*PPO, "--env", STORMY, "--observation", "table", "--steps", 1000, "--out", "run")
    assert (np.float32(1e-39) * np.float32(1.5) > 0, torch.get_num_threads()) == (True, 2)
    (result,) = json.loads(succeeds("bench", "--env", STORMY, "--agent", "run/model.zip", "--deals", "0:2", "--json"))
    assert result["observation"] == "table"


def played_by_its_env(model, wrap, frozen=lambda envs: envs):
    """The first game of each row, through the library's own wrappers."""
    envs = frozen(wrap(SolitaireVecEnv(STORMY, 20)))
    envs.seed(1_100_000)
    observations, scores = envs.reset(), {}
    while len(scores) < 20:
        actions, _ = model.predict(observations, action_masks=get_action_masks(envs), deterministic=True)
        observations, _, dones, infos = envs.step(actions)
        scores = {row: infos[row]["score"] for row in np.flatnonzero(dones)} | scores
    return [scores[row] for row in range(20)]


@pytest.mark.parametrize("is_reloaded", [False, True])
def test_a_model_carries_its_normalization_and_its_frames(here, is_reloaded):
    def wrap(envs):
        return VecFrameStack(VecNormalize(envs), 3)

    def learn(task):
        model = MaskablePPO("MlpPolicy", wrap(task.make_sb3_envs(8)), n_steps=16, n_epochs=1, seed=0)
        model.learn(task.budget, callback=task.sb3_callback())
        model.save(task.folder / "best.zip")
        model.get_vec_normalize_env().save(task.folder / "statistics.pkl")
        return MaskablePPO.load(task.folder / "best.zip") if is_reloaded else model

    def frozen(envs):
        envs.venv = VecNormalize.load("run/statistics.pkl", envs.venv.venv)
        envs.venv.training = False
        return envs

    file = train(learn, STORMY, 256, out="run", settings={"eval_deals": 2, "evaluations": 1}).model
    assert dev_scores(file) == played_by_its_env(MaskablePPO.load("run/best.zip"), wrap, frozen)


def test_logits_that_round_to_one_probability_do_not_cost_a_model_its_zip(here):
    models = []

    def learn(task):
        models.append(MaskablePPO("MlpPolicy", task.make_sb3_envs(2), seed=0))
        with torch.no_grad():
            models[0].policy.action_net.weight *= 1e-4
        return models[0]

    file = train(learn, STORMY, 9, out="run", settings={"eval_deals": 20}).model
    assert file.name == "model.zip"
    assert dev_scores(file) != dev_scores(models[0])  # So there were such ties.


class MaskedDqn(DQN):
    sign = 1

    def predict(self, observation, state=None, episode_start=None, deterministic=False, action_masks=None):
        values = self.sign * self.q_net(torch.as_tensor(observation)).detach().numpy()
        masks = get_action_masks(self.env) if action_masks is None else action_masks
        return np.where(masks, values, -np.inf).argmax(axis=1), state


class ContraryDqn(MaskedDqn):
    sign = -1


@pytest.mark.parametrize(("algorithm", "suffix"), [(MaskedDqn, ".zip"), (ContraryDqn, ".policy")])
def test_a_model_is_stored_with_its_own_predict(here, algorithm, suffix):
    model = algorithm("MlpPolicy", SolitaireVecEnv(STORMY), buffer_size=9, seed=0)
    file = train(lambda task: model, STORMY, out="run", settings={"eval_deals": 2}).model
    assert (file.suffix, dev_scores(file)) == (suffix, played_by_its_env(model, lambda envs: envs))


def test_ars_is_stored(here):
    model = ARS("LinearPolicy", SolitaireVecEnv(STORMY), zero_policy=False)
    file = train(lambda task: model, STORMY, out="run", settings={"eval_deals": 2}).model
    assert (file.suffix, dev_scores(file)) == (".zip", dev_scores(model))


class Stopped(BaseException):
    pass


def resumed(learn, steps, stop_at):
    settings = {"eval_deals": 2, "evaluations": 1, "checkpoint_seconds": 0}
    offer = Task.checkpoint

    def stop(task, state):
        offer(task, state)
        if task.steps >= stop_at:
            raise Stopped

    with mock.patch.object(Task, "checkpoint", stop), pytest.raises(Stopped):
        train(learn, STORMY, steps, out="run", settings=settings)
    return train(learn, STORMY, steps, out="run", settings=settings)


@pytest.mark.parametrize("resets", [False, True])
def test_a_resumed_learner_that_learns_in_phases_keeps_them_all(here, resets):
    def learn(task):
        model = MaskablePPO("MlpPolicy", task.make_sb3_envs(8), n_steps=8, n_epochs=1)
        while task.steps < task.budget:
            model.learn(128, callback=task.sb3_callback(), reset_num_timesteps=resets)
        (task.folder / "updates").write_text(str(next(iter(model.policy.optimizer.state.values()))["step"].item()))
        return model

    resumed(learn, 640, stop_at=192)
    assert float((here / "run/updates").read_text()) >= 640 / 64 - 1  # The last may end with the budget.


def test_a_resumed_dqn_keeps_its_replay_buffer(here):
    def learn(task):
        model = DQN("MlpPolicy", task.make_sb3_envs(4, on_illegal="ignore"), buffer_size=1000, learning_starts=40)
        model.learn(task.budget, callback=task.sb3_callback())
        buffer = model.replay_buffer
        assert buffer.size() * 4 >= task.budget - 4
        assert buffer.observations[: buffer.size()].any(axis=2).all()
        return model

    assert resumed(learn, 192, stop_at=128).steps == 192
