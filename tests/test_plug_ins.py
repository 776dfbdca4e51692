"""Games and ids that other people add."""

import ast
import graphlib
import json
import shutil
import tomllib

import gymnasium
import pytest

from helpers import ROOT, python, refusal, succeeds
from solitaire_agents import UntrainedRulesWarning, make_agent
from solitaire_agents.solver import solve
from solitaire_core import InputError, sample_states

OWN_ID = """
import gymnasium
gymnasium.register("Frail-v0", "scoundrel_env.env:ScoundrelEnv", kwargs={"start_health": 9, "reward": "score"})
"""
LAYERS = [
    "solitaire_core",
    "scoundrel_env",
    "stormy_env",
    "agents/solitaire_agents",
    "experiments/solitaire_experiments",
]


def test_an_id_resolves_with_no_import_first():
    code = "from solitaire_agents import make_agent; print(make_agent('random', 'Stormy-v0').caveat)"
    assert python(code).strip() == "None"


def test_an_id_of_some_other_kind_is_refused():
    with pytest.raises(InputError, match="not registered on a solitaire env class"):
        make_agent("random", "CartPole-v1")


@pytest.fixture
def own_id(here):
    (here / "frail.py").write_text(OWN_ID)
    yield "frail:Frail-v0"
    gymnasium.registry.pop("Frail-v0", None)


@pytest.mark.xdist_group("solver")
def test_a_users_id_on_our_classes_works_wherever_ours_do(own_id, here):
    bench = ["bench", "--agent", "heuristic", "--deals", "0:40", "--json"]
    (own,) = json.loads(succeeds(*bench, "--env", own_id, "--records", "games", "--workers", 2, "--chunk", 20))
    (ours,) = json.loads(succeeds(*bench, "--env", "Scoundrel-v0", "--option", "start_health=9"))
    assert (own["env"], own["mean_score"], own["ceiling"]) == ("Frail-v0", ours["mean_score"], None)
    assert solve("Frail-v0", 3) == solve("Scoundrel-v0", 3, options={"start_health": 9})
    assert sample_states("Frail-v0", gymnasium.make("Frail-v0").reset(seed=0)[0][None]).view(0)["health"] == 9
    with pytest.warns(UntrainedRulesWarning, match="playing Frail-v0"):
        make_agent("value", "Frail-v0")
    del gymnasium.registry["Frail-v0"]
    assert "Health   9" in succeeds("replay", "games/heuristic/3.json")


def test_a_users_id_needs_no_batch_of_its_own(own_id, here, monkeypatch):
    pytest.importorskip("sb3_contrib")
    from solitaire_core.sb3 import SolitaireVecEnv

    monkeypatch.syspath_prepend(here)
    assert SolitaireVecEnv(own_id, 2).reset()[:, 0].tolist() == [9 / 4] * 2


def test_a_third_game_is_found_benched_replayed_trained_and_played_by_value(here):
    """The distribution is laid out as pip would. `make test-install` has pip do it."""
    points = tomllib.loads((ROOT / "tests" / "toy_project.toml").read_text())["project"]["entry-points"]
    (here / "bust-1.0.dist-info").mkdir()
    (here / "bust-1.0.dist-info" / "METADATA").write_text("Name: bust\nVersion: 1.0\n")
    sections = (f"[{group}]\n{name} = {value}\n" for group in points for name, value in points[group].items())
    (here / "bust-1.0.dist-info" / "entry_points.txt").write_text("".join(sections))
    shutil.copy(ROOT / "tests" / "toy_kit.py", here)
    code = """
import os, shutil
from helpers import refusal, succeeds
assert "Bust has no trained value network" in refusal("bench", "--env", "Bust-v0", "--agent", "value")
succeeds(*"train --algo td --env Bust-v0 --steps 100000 --set evaluations=1 --out run".split())
os.mkdir("toy_weights")
shutil.copy("run/model.npz", "toy_weights/Bust-v0.npz")
print(succeeds(*"bench --env Bust-v0 --deals 20000:20400 --json --records games".split()))
assert "Chances are estimates" in succeeds("review", "games/random", "--html", "page.html")
assert "1. Draw." in succeeds("replay", "games/value/20000.json")
"""
    random, heuristic, value = (result["win_rate"] for result in json.loads(python(code, here)))
    assert random < 0.4 < 0.7 < heuristic == pytest.approx(value, abs=0.01)


def test_a_game_with_no_kit_says_what_it_lacks(here):
    assert "Bust has no heuristic" in refusal("bench", "--env", "toy_game:Bust-v0", "--agent", "heuristic")
    assert "Bust has no features" in refusal("train", "--algo", "td", "--env", "toy_game:Bust-v0", "--out", "run")
    assert not (here / "run").exists()


def source_imports():
    """For each of our modules, those of ours that it imports, inside functions too."""
    files = {
        ".".join(file.relative_to((ROOT / layer).parent).with_suffix("").parts).removesuffix(".__init__"): file
        for layer in LAYERS
        for file in (ROOT / layer).rglob("*.py")
    }
    graph = {}
    for module, file in files.items():
        lines = [node for node in ast.walk(ast.parse(file.read_text())) if isinstance(node, ast.ImportFrom)]
        named = ((f"{line.module}.{each.name}", line.module) for line in lines for each in line.names)
        graph[module] = {inner if inner in files else outer for inner, outer in named} & set(files)
    return graph


def test_imports_run_one_way_and_only_a_kit_names_its_game():
    graph, ranks = source_imports(), [layer.split("/")[-1] for layer in LAYERS]
    graphlib.TopologicalSorter(graph).prepare()  # Raises for a circle.
    for module, imported in graph.items():
        assert all(ranks.index(each.split(".")[0]) <= ranks.index(module.split(".")[0]) for each in imported), module
        for game in ("scoundrel", "stormy"):
            assert game in module or not any(game in each for each in imported), module
