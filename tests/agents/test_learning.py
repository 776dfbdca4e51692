"""Each baseline against the truth: in the small game, the best fair play wins 68.34%."""

import sys
from unittest import mock

import numpy as np
import pytest

from helpers import SMALL, STORMY, plain_task
from solitaire_agents import Task
from solitaire_agents.value import td_trainer
from solitaire_experiments import evaluate, train
from solitaire_experiments.benchmarking.entries import SHIPPED, Entry
from solitaire_experiments.storage.migrations import upgrade_entry_settings
from solitaire_experiments.training.learners import LEARNERS, find_learner

torch = pytest.importorskip("torch")

from solitaire_agents.baselines import common  # noqa: E402

pytestmark = pytest.mark.slow
OPTIMUM = 0.6834
# The moves, and the points by which it may fall short then. The heuristic falls 27 short.
TARGETS = {
    "td": (300_000, 2),
    "ppo": (300_000, 21),
    "torch-ppo": (300_000, 8),
    "pqn": (300_000, 9),
    "gru-ppo": (300_000, 12),
    "alphazero": (200_000, 20),
}
# Their defaults make too few updates in so short a run.
SETTINGS = {"ppo": {"num_envs": 128, "batch_size": 512}, "gru-ppo": {"num_envs": 128, "rollout_steps": 12}}


def points_short(name, steps):
    """It learns outside a run, which would only add an export."""
    learner, task = find_learner(name), plain_task(SMALL, budget=steps, _observations=["full", "one_hot"])
    defaults = learner.defaults(task.variant)
    policy = learner.function(
        task, **learner.settings.resolve(task.variant, defaults, SETTINGS.get(name, {})).arguments
    )
    result = evaluate({"it": policy}, SMALL, range(1_100_000, 1_105_000), observation=task.variant.observation)
    return 100 * (OPTIMUM - result["it"].win_rate)


def with_wrong_sign(name):
    if name == "td":
        update = td_trainer.Trainer._update
        return mock.patch.object(
            td_trainer.Trainer, "_update", lambda self, gradients, rate: update(self, gradients, -rate)
        )
    backward = torch.autograd.backward
    return mock.patch("torch.autograd.backward", lambda loss, *rest, **more: backward(-loss, *rest, **more))


@pytest.mark.parametrize("name", LEARNERS)
def test_a_baseline_comes_near_the_optimum_and_does_not_with_its_loss_turned_round(name):
    steps, points = TARGETS[name]
    assert points_short(name, steps) < points
    with with_wrong_sign(name):
        assert points_short(name, steps // 6) > points + 15


class Stopped(BaseException):
    pass


@pytest.mark.parametrize("name", ["torch-ppo", "pqn", "gru-ppo", "alphazero"])
def test_a_baseline_goes_on_with_its_weights_and_its_optimizer(here, name):
    settings = {"num_envs": 8, "rollout_steps": 8, "widths": [8, 8], "checkpoint_seconds": 0, "eval_deals": 2}
    offer, start, states = Task.checkpoint, common.Trainer.__init__, []

    def stop(task, state):
        offer(task, state)
        if task.steps >= 256:
            states.append(state)
            raise Stopped

    def note(trainer, *arguments):
        start(trainer, *arguments)
        torch.testing.assert_close(trainer.state()["network"], states[0]["network"], rtol=0, atol=0)
        averages = [
            [each["exp_avg"] for each in state["optimizer"]["state"].values()] for state in (trainer.state(), states[0])
        ]
        torch.testing.assert_close(*averages, rtol=0, atol=0)
        assert trainer.updates == states[0]["updates"] > 0

    with mock.patch("solitaire_agents.storing.Storer.to_onnx", return_value=None):
        with mock.patch.object(Task, "checkpoint", stop), pytest.raises(Stopped):
            train(name, STORMY, 512, out="run", settings=settings)
        with mock.patch.object(common.Trainer, "__init__", note):
            assert train(name, STORMY, 512, out="run", settings=settings).steps == 512


def load_source(name, file):
    """As a module of that name, which the sources loaded after it then import."""
    module = sys.modules[name] = type(sys)(name)
    exec(compile(file.read_text("utf-8"), file, "exec"), vars(module))
    return module


def weights_after_a_short_run(learn, entry, env_id, settings):
    terms = entry.terms
    task = plain_task(
        env_id,
        budget=20_000,
        observation=terms.observation,
        _observations=[terms.observation, *terms.other_observations],
    )
    policy = learn(
        task, **{name: value for name, value in settings.items() if name not in ("evaluations", "eval_deals")}
    )
    if entry.learner == "td":
        return np.concatenate([layer.ravel() for layer in policy.model.network])
    return torch.nn.utils.parameters_to_vector(getattr(policy, "policy", policy).parameters()).detach().numpy()


# The entered source of `td` imports two of our internal modules, by the names that they then had.
MOVED = {f"solitaire_agents.loading.{name}": f"solitaire_agents.{name}" for name in ("description", "factory")}
OURS = [entry for file in sorted(SHIPPED.glob("*/*/entry.json")) if (entry := Entry(file.parent)).learner in LEARNERS]


@pytest.mark.parametrize("entry", OURS, ids=lambda entry: f"{entry.track}/{entry.label}")
def test_todays_baseline_still_learns_what_its_entered_sources_do(entry):
    env_id = entry.terms.envs[-1]
    settings = entry.settings_on(env_id)
    today = upgrade_entry_settings(entry.about, settings, {})
    found = weights_after_a_short_run(find_learner(entry.learner).function, entry, env_id, today)
    with mock.patch.dict(sys.modules):
        for old, new in MOVED.items():
            sys.modules[old] = sys.modules[new]
        for name in ("common", "gumbel_search", "torch_ppo"):
            if (file := entry.folder / "sources" / "solitaire_agents" / "baselines" / f"{name}.py").exists():
                load_source(f"solitaire_agents.baselines.{name}", file)
        entered = load_source("entered", entry.folder / "source.txt")
        wanted = weights_after_a_short_run(entered.learn, entry, env_id, settings)
    np.testing.assert_allclose(found, wanted, atol=1e-5)
