"""Which agent is playing: in results, in checkpoints and on workers."""

import importlib
import os
import subprocess
import sys
import sysconfig
import venv

import numpy as np
import pytest

from helpers import ROOT, SCOUNDREL, STORMY, python
from solitaire_agents import make_agent
from solitaire_agents.users_code.digests import digest_of
from solitaire_core import InputError
from solitaire_experiments import evaluate

pytestmark = pytest.mark.xdist_group("solver")


class Linear:
    def __init__(self, seed):
        self.weights, self.calls = np.random.default_rng(seed).normal(size=(112, 45)), 0

    def act(self, observations, masks):
        self.calls += 1
        return np.where(masks, observations @ self.weights, -np.inf).argmax(axis=1)


def scaled(sign):
    return lambda observations, masks: (masks * (50 + sign * np.arange(45))).argmax(axis=1)


def through(agent):
    return lambda observations, masks: agent.act(observations, masks)


def in_memory(nudge):
    agent = make_agent("value", SCOUNDREL)
    agent.model.network.last[0] += nudge
    return agent


@pytest.mark.parametrize(
    "make",
    [
        Linear,
        lambda number: scaled(2 * number - 1),
        lambda number: (lambda _, masks: masks.argmax(axis=1), lambda _, masks: masks.argmin(axis=1))[number],
        lambda number: through(make_agent(("value", "heuristic")[number], SCOUNDREL)),
        lambda number: f"search(budget={number + 1})",
        in_memory,
    ],
    ids=["weights", "closure", "lambda", "wrapped", "budget", "network"],
)
def test_a_checkpoint_refuses_another_agent_under_the_same_label_and_takes_the_same(here, make):
    def run(agent):
        return evaluate({"mine": agent}, SCOUNDREL, range(3), checkpoint="kept")["mine"].scores.tolist()

    agent = make(0)
    assert run(agent) == run(agent) == run(make(0))
    with pytest.raises(InputError, match="differs in agent"):
        run(make(1))


def test_a_policy_may_state_that_it_is_the_same(here):
    evaluate({"mine": Linear(0)}, SCOUNDREL, range(3), checkpoint="kept")
    other = Linear(0)
    other.calls = 99
    with pytest.raises(InputError, match=f"set its attribute digest to '{digest_of(Linear(0))}'"):
        evaluate({"mine": other}, SCOUNDREL, range(3), checkpoint="kept")
    other.digest = digest_of(Linear(0))
    evaluate({"mine": other}, SCOUNDREL, range(3), checkpoint="kept")
    assert other.calls == 99


@pytest.mark.slow
def test_a_digest_is_the_same_in_another_process_and_follows_a_torch_models_weights():
    pytest.importorskip("torch")
    code = """
import threading, numpy, torch
from solitaire_agents.users_code.digests import digest_of
torch.manual_seed(0)
network, lock, noise, suits = torch.nn.Linear(3, 2), threading.Lock(), numpy.random.default_rng(), {"a", "b", "c"}

@torch.no_grad()
def act(observations, masks):
    with lock:
        return network(observations) + noise.random() + len(suits)

print(digest_of(act))
network.weight.data[0, 0] += 1e-6
print(digest_of(act))
"""
    (before, after), again = (python(code, PYTHONHASHSEED=seed).split() for seed in "12")
    assert before != after
    assert [before, after] == again


def test_a_budget_in_a_name_is_the_one_recorded_and_any_collection_holds_agents():
    names = ["search(budget=2)", "search"]
    rows = evaluate((name for name in names), STORMY, range(1), budget=3).summary()
    assert [(row["agent_id"], row["budget"]) for row in rows] == [("search-v2", 2), ("search-v2", 3)]
    assert evaluate(names[0], STORMY, range(1)).summary()[0]["budget"] == 2
    assert list(evaluate({"random", "heuristic"}, STORMY, range(1))) == ["heuristic", "random"]


def test_a_judge_that_searches_gives_a_searchs_figures():
    by_value, by_search = (
        evaluate("random", SCOUNDREL, range(2), luck=name)["random"] for name in ("value", "search(budget=8)")
    )
    assert (by_value.judge, by_search.judge) == ("value-v2", "search-v2")
    assert np.abs(by_value.luck - by_search.luck).max() > 1e-4


MINE = """
import threading
from helper import pick
{lock}
def act(observations, masks):
    {use}
    return pick(masks * 1)
"""


@pytest.mark.slow
@pytest.mark.parametrize("pickles", [True, False])
def test_workers_play_the_code_that_the_caller_has_loaded(here, pickles):
    def scores(workers):
        return evaluate("mine:act", SCOUNDREL, range(40), workers=workers, chunk=10)["mine:act"].scores.tolist()

    lock, use = ("", "") if pickles else ("lock = threading.Lock()", "lock.locked()")
    (here / "mine.py").write_text(MINE.format(lock=lock, use=use))
    (here / "helper.py").write_text("def pick(masks):\n    return masks.argmax(axis=1)\n")
    before = scores(2)
    (here / "helper.py").write_text("def pick(masks):\n    return masks.cumsum(axis=1).argmax(axis=1)\n")
    if pickles:
        assert scores(2) == before
    for name in ("helper", "mine"):
        importlib.reload(sys.modules[name])
    assert scores(2) == scores(1) != before


@pytest.mark.slow
@pytest.mark.parametrize("how", ["PYTHONPATH", "pth"])
def test_a_function_reaches_workers_wherever_the_libraries_lie(here, how):
    venv.create("bare")
    folders = [sysconfig.get_path("purelib"), *(str(ROOT / each) for each in (".", "agents", "experiments"))]
    if how == "pth":
        next(here.glob("bare/lib/*/site-packages")).joinpath("others.pth").write_text("\n".join(folders))
    code = """
import numpy as np
from solitaire_experiments import evaluate
act = lambda observations, masks: np.argmax(masks, axis=1)
print(len({evaluate([act], "Scoundrel-v0", range(20), workers=n, chunk=5)["<lambda>"].mean_score for n in (1, 2)}))
"""
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(folders) if how == "PYTHONPATH" else ""}
    done = subprocess.run(["bare/bin/python", "-c", code], env=variables, capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr
