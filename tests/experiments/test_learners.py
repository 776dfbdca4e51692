"""Anyone's learner, under `train` and in sweeps."""

import copy
import json

import pytest

from helpers import SCOUNDREL, STORMY, plain_task, refusal, succeeds
from solitaire_agents.learning.envs import BudgetSpent
from solitaire_agents.solver import solve
from solitaire_core import ActionSampler, InputError
from solitaire_experiments import evaluate, solve_deals, sweep, train

DEV = range(1_100_000, 1_110_000)
QUICK = {"evaluations": 4, "eval_deals": 20}
MINE = """
import numpy as np

def learn(task, sign=1):
    envs, bias = task.make_envs(8), sign * np.random.default_rng(task.seed).random(45)
    policy = lambda observations, masks: np.where(masks, bias, -2).argmax(axis=1)
    observations, infos = envs.reset(seed=task.seed)
    while True:
        task.report(policy)
        try:
            observations, _, _, _, infos = envs.step(policy(observations, infos["action_mask"]))
        except Exception:
            pass

def seeded(seed=None):
    return lambda observations, masks: np.where(masks, np.random.default_rng(seed).random(45), -1).argmax(axis=1)
"""


def first(observations, masks):
    return masks.argmax(axis=1)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_suite_counts_moves_and_plays_none_past_the_budget(mode):
    task, sample = plain_task(SCOUNDREL, budget=1000), ActionSampler(0)
    envs, moves = task.make_envs(7, autoreset_mode=mode), 0
    _, infos = envs.reset(seed=0)
    with pytest.raises(BudgetSpent):
        while True:
            views = envs.call("view")
            infos = envs.step(sample(infos["action_mask"]))[4]
            moves += sum(not view["over"] for view in views)
    assert envs.call("view") == views
    assert 993 < task.steps == moves <= 1000


def test_no_seed_deals_a_named_set_and_the_same_seed_deals_the_same():
    def deals(seed, task_seed=0):
        envs = plain_task(STORMY, task_seed).make_envs(3)
        envs.reset(seed=seed)
        return envs.deals

    for seed in (0, 1_000_000, [5, None, 1_000_001], None):
        assert min(deals(seed)) > 2**61
        assert deals(seed) == deals(seed) != deals(seed, task_seed=1)


def test_action_spaces_are_seeded_from_the_task():
    def draws(seed):
        envs = plain_task(STORMY, seed).make_envs(9)
        return [*envs.action_space.sample(), *(envs.single_action_space.sample() for _ in range(9))]

    assert draws(0) == draws(0) != draws(1)


def test_a_task_keeps_to_its_rules_observation_and_deals():
    task = plain_task(SCOUNDREL, observation="table", _gives_game=False)
    envs = task.make_envs(2, render_mode="ansi")
    assert (envs.reset()[0].shape, task.symmetry) == ((2, 42), None)
    for refused in (
        lambda: task.game,
        lambda: task.make_envs(2, start_health=99),
        lambda: task.make_envs(2, show_hidden_order=True),
        lambda: envs.reset(options={"deal": 1_000_000}),
        lambda: envs.set_attr("start_health", 99),
        lambda: copy.deepcopy(envs),
        lambda: copy.copy(task),
        lambda: task.make_envs(2, observation="full"),
        envs.render,
    ):
        with pytest.raises(InputError):
            refused()


def test_a_learner_gets_its_curve_and_a_policy_that_outlives_its_file(here):
    (here / "mine.py").write_text(MINE)
    run = train("./mine.py:learn", SCOUNDREL, steps=2000, seed=3, out="run", settings={"sign": -1, **QUICK})
    assert 1992 < run.steps == run.curve[-1]["steps"] <= 2000
    assert [point["steps"] // 500 for point in run.curve] == [1, 2, 3, run.steps // 500]
    assert run.curve[0]["cpu_seconds"] <= run.curve[-1]["cpu_seconds"]
    assert json.loads((here / "run" / "run.json").read_text())["settings"] == {"sign": -1, **QUICK}
    assert train("./mine.py:learn", SCOUNDREL, 2000, 3, out="run", settings={"sign": -1, **QUICK}, resume=True) == run
    (here / "mine.py").unlink()
    (result,) = evaluate(run.model, SCOUNDREL, DEV[:20]).values()
    assert result.mean_score == run.curve[-1]["mean_score"]
    with pytest.raises(InputError, match="another game"):
        evaluate(run.model, STORMY, range(2))


@pytest.mark.parametrize(
    ("learn", "message"),
    [
        (lambda task: None, "returned no policy"),
        (lambda task: 3, "must be a function"),
        (lambda task: task.count_moves(99), "before it reported any policy"),
        (lambda task: lambda observations, masks, held=(_ for _ in ()): first(observations, masks), "cannot be stored"),
        (lambda task, rate: first, "needs a value for rate"),
        (lambda: first, "takes a task"),
    ],
)
def test_a_learner_at_fault_is_told_why(here, learn, message):
    with pytest.raises(InputError, match=message):
        train(learn, SCOUNDREL, steps=9, out="run", settings=QUICK)


@pytest.mark.slow
def test_the_command_and_sweeps_take_a_learner_and_seeds_reach_a_factory(here):
    (here / "mine.py").write_text(MINE)
    command = ["train", "--algo", "mine:learn", "--env", SCOUNDREL, "--steps", 500, "--set", "eval_deals=9"]
    assert "this run, at" in succeeds(*command, "--out", "run")
    assert "Did you mean 'sign'" in refusal(*command, "--set", "sing=1", "--out", "other")
    grid = 'env = "Scoundrel-v0"\nagent = ["mine:learn", "mine:seeded"]\ndeals = "0:30"\nseed = [0, 1]\n'
    (here / "grid.toml").write_text(grid + "[train]\nsteps = 100\neval_deals = 2\nsign = [1, -1]")
    rows = sweep("grid.toml", "out")
    assert [row["train.sign"] for row in rows] == [1, -1, 1, -1, None, None]
    scores = [row["mean_score"] for row in rows]
    assert (scores[0], scores[2]) == tuple(scores[4:])
    assert len(set(scores)) == 4
    assert len(list(here.glob("out/cells/*.policy"))) == 4


@pytest.mark.xdist_group("solver")
def test_many_deals_are_solved_from_python():
    solved = solve_deals(SCOUNDREL, [7, 3])
    assert solved == {deal: solve(SCOUNDREL, deal) for deal in (7, 3)}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pqn", "torch-ppo", "gru-ppo"])
def test_a_baseline_with_the_games_symmetry_exports_and_plays_legally(here, name):
    pytest.importorskip("torch")
    run = train(name, STORMY, 40_000, out="run", settings={"evaluations": 1, "eval_deals": 9})
    (learned,) = evaluate(run.model, STORMY, range(200)).values()
    assert (run.model.suffix, learned.illegal.any()) == (".onnx", False)


@pytest.mark.slow
def test_alphazero_still_wins_once_its_guidance_has_faded(here):
    pytest.importorskip("torch")
    run = train("alphazero", STORMY, 800_000, out="run", settings={"evaluations": 1, "eval_deals": 300})
    assert run.curve[-1]["win_rate"] > 0.35  # Always taking the first legal action wins 33.6%.
