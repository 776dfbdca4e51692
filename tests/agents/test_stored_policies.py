"""The stored policy is the one that was trained."""

import functools
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium.wrappers import vector as wrappers

from helpers import SCOUNDREL, STORMY, python
from solitaire_agents import make_agent
from solitaire_core import ActionSampler, InputError, load_game
from solitaire_experiments import evaluate, train

QUICK = {"evaluations": 2, "eval_deals": 4}
WEIGHTS = np.random.default_rng(0).normal(size=(75, 12))


def linear(observations, masks):
    return np.where(masks, observations @ WEIGHTS, -np.inf).argmax(axis=1)


def scores(agent):
    return evaluate({"it": agent}, STORMY, range(30))["it"].scores.tolist()


def reporting(policy):
    def learn(task):
        task.count_moves(1)
        task.report(policy)
        task.count_moves(1)
        return policy

    return learn


def trained(policy):
    return train(reporting(policy), STORMY, 9, out="run", settings=QUICK).model


def test_a_cached_helper_is_stored_and_plays_without_its_file(here):
    helper = "import functools, numpy\n@functools.cache\ndef order(size):\n    return 99 - numpy.arange(size)\n"
    policy = "lambda observations, masks: (masks * order(masks.shape[1])).argmax(axis=1)"
    Path("helper.py").write_text(helper)
    Path("mine.py").write_text(f"from helper import order\ndef learn(task):\n    return {policy}")
    model = train("mine:learn", STORMY, out="run", settings=QUICK).model
    for name in ("helper", "mine"):
        del sys.modules[name]
        Path(f"{name}.py").unlink()
    assert scores(model) == scores(lambda observations, masks: masks.argmax(axis=1))


@pytest.mark.parametrize(
    ("line", "file"), [("import helper", "helper.py"), ("open('weights.txt').close()", "weights.txt")]
)
def test_a_policy_that_would_change_with_a_file_is_refused_at_the_first_report(here, line, file):
    Path(file).write_text("")
    act = f"def act(observations, masks):\n    {line}\n    return masks.argmax(axis=1)\n"
    Path("mine.py").write_text(f"{act}def learn(task):\n    {line}\n    task.report(act)\n    1 / 0")
    with pytest.raises(InputError, match=f"imports or reads {file}"):
        train("mine:learn", STORMY, out="run", settings=QUICK)


class Forgetful:
    sign = 1

    def act(self, observations, masks):
        return linear(self.sign * observations, masks)

    def __getstate__(self):
        return {}


def test_a_policy_that_loses_its_state_in_a_pickle_is_refused_at_the_first_report(here):
    policy = Forgetful()
    policy.sign = -1
    with pytest.raises(InputError, match="plays other moves") as caught:
        trained(policy)
    assert "after 1 moves" in caught.value.__notes__[0]


@pytest.mark.parametrize(
    "draw", [lambda shape: np.random.random(shape), lambda shape: np.random.default_rng().random(shape)]
)
def test_a_policy_may_play_at_random(here, draw):
    assert trained(lambda observations, masks: (masks * draw(masks.shape)).argmax(axis=1)).suffix == ".policy"


def under(wrap, make_policy):
    def learn(task):
        envs = wrap(task.make_envs(16))
        _, infos = envs.reset(seed=0)
        while task.steps < 600:
            infos = envs.step(ActionSampler(task.steps)(infos["action_mask"]))[4]
        if hasattr(envs, "obs_rms"):
            np.save(task.folder / "statistics.npy", [envs.obs_rms.mean, np.sqrt(envs.obs_rms.var + envs.epsilon)])
        return make_policy(envs)

    return train(learn, STORMY, 999, out="run", settings=QUICK).model


def normalizing_by_hand():
    mean, scale = np.load("run/statistics.npy")
    return lambda observations, masks: linear((observations - mean) / scale, masks)


def test_a_policy_carries_the_statistics_of_normalize_observation(here):
    model = under(lambda envs: wrappers.NormalizeObservation(wrappers.RecordEpisodeStatistics(envs)), lambda _: linear)
    assert scores(model) == scores(normalizing_by_hand()) != scores(linear)


def test_one_that_holds_them_itself_is_not_normalized_twice(here):
    def own(envs):
        mean, scale = envs.obs_rms.mean.copy(), np.sqrt(envs.obs_rms.var + envs.epsilon)
        return lambda observations, masks: linear((observations - mean) / scale, masks)

    assert scores(under(wrappers.NormalizeObservation, own)) == scores(normalizing_by_hand())


@pytest.mark.slow
def test_so_does_a_network_within_its_graph(here):
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(75, 12, bias=False)
    layer.weight.data = torch.tensor(WEIGHTS.T, dtype=torch.float32)
    model = under(wrappers.NormalizeObservation, lambda _: layer)
    assert (model.suffix, scores(model)) == (".onnx", scores(normalizing_by_hand()))


class Doubling(wrappers.RecordEpisodeStatistics):
    def step(self, actions):
        observations, *rest = super().step(actions)
        observations *= 2
        return observations, *rest


@pytest.mark.parametrize("wrapper", [Doubling, functools.partial(wrappers.TransformObservation, func=np.sqrt)])
def test_any_other_wrapper_that_changes_observations_is_refused_early_and_by_name(here, wrapper):
    with pytest.raises(InputError, match=r"wrapper (Doubling|TransformObservation) changes") as caught:
        under(wrapper, lambda _: linear)
    assert "after 16 moves" in caught.value.__notes__[0]


def test_wrappers_that_leave_them_alone_are_left_alone(here):
    step = wrappers.NormalizeReward.step
    assert scores(under(wrappers.NormalizeReward, lambda _: linear)) == scores(linear)
    assert wrappers.NormalizeReward.step is step


def test_a_foreign_pickle_that_a_learner_returns_stays_foreign(here, monkeypatch):
    with monkeypatch.context() as patch:
        for name in ("XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
            patch.setenv(name, str(here / ".theirs"))
        shutil.copy(trained(linear), "theirs.policy")
    model = train(reporting("theirs.policy"), STORMY, 9, out="mine", settings=QUICK, trust_code=True).model
    with pytest.raises(InputError, match="did not sign"):
        make_agent(model, STORMY)


def test_a_refusal_of_observations_names_the_one_to_ask_for(here):
    model = train(lambda task: linear_on_any, SCOUNDREL, observation="one_hot", out="run", settings=QUICK).model
    with pytest.raises(InputError, match="observation='one_hot'"):
        make_agent(model, SCOUNDREL).act(*load_game(SCOUNDREL).deal([0]).observe())


def linear_on_any(observations, masks):
    return masks.argmax(axis=1)


@pytest.mark.slow
def test_an_export_writes_no_device_id(here):
    pytest.importorskip("torch")
    code = f"""
import os
del os.environ["ORT_DISABLE_TELEMETRY"]
import torch
from solitaire_agents import export_onnx
export_onnx(torch.nn.Linear(75, 12), {STORMY!r}, "a.onnx")
print(os.environ["ORT_DISABLE_TELEMETRY"])
"""
    assert python(code, here, HOME=str(here / "home"), XDG_CACHE_HOME=str(here / "home/.cache")) == "1\n"
    assert not [path for path in here.rglob("*") if "onnxruntime" in path.name or "deviceid" in path.name.lower()]
