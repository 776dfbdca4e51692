"""Games and ids that other people add."""

import ast
import graphlib
import json
import shutil
import tomllib
from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from helpers import BUST, ROOT, SCOUNDREL, python, refusal, shipped_file, standard_rules_model, succeeds
from scoundrel_env.env import SCOUNDREL as SCOUNDREL_GAME
from scoundrel_env.rules import move as move_as_usual
from solitaire_agents import UntrainedRulesWarning, list_choices, make_agent
from solitaire_agents.kit import kit_of
from solitaire_agents.solver import solve
from solitaire_core import InputError, load_game, sample_states
from solitaire_core.env import SolitaireEnv
from solitaire_core.jit import rule
from solitaire_core.registry import find_variant
from solitaire_core.wrappers import as_text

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
    "solitaire_app",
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
        make_agent(standard_rules_model("Scoundrel-v0"), "Frail-v0")
    del gymnasium.registry["Frail-v0"]
    assert "Health   9" in succeeds("replay", "games/heuristic/3.json")


def test_a_users_id_needs_no_batch_of_its_own(own_id, here, monkeypatch):
    pytest.importorskip("sb3_contrib")
    from solitaire_core.sb3 import SolitaireVecEnv

    monkeypatch.syspath_prepend(here)
    assert SolitaireVecEnv(own_id, 2).reset()[:, 0].tolist() == [9 / 4] * 2


@pytest.mark.slow
def test_a_third_game_is_found_benched_replayed_trained_and_played_by_value(here):
    """The distribution is laid out as pip would. `make test-install` has pip do it."""
    points = tomllib.loads((BUST / "pyproject.toml").read_text())["project"]["entry-points"]
    (here / "bust-1.0.dist-info").mkdir()
    (here / "bust-1.0.dist-info" / "METADATA").write_text("Name: bust\nVersion: 1.0\n")
    sections = (f"[{group}]\n{name} = {value}\n" for group in points for name, value in points[group].items())
    (here / "bust-1.0.dist-info" / "entry_points.txt").write_text("".join(sections))
    shutil.copy(BUST / "bust_kit.py", here)
    code = """
import os, shutil
from helpers import refusal, succeeds
assert "Bust has no trained value network" in refusal("bench", "--env", "Bust-v0", "--agent", "value")
succeeds(*"train --algo td --env Bust-v0 --steps 100000 --set evaluations=1 --out run".split())
os.mkdir("weights")
shutil.copy("run/model.npz", "weights/Bust-v0.npz")
print(succeeds(*"bench --env Bust-v0 --deals 20000:20400 --json --records games".split()))
assert "Chances are estimates" in succeeds("review", "games/random", "--html", "page.html")
assert "1. Draw." in succeeds("replay", "games/value/20000.json")
"""
    random, heuristic, value = (result["win_rate"] for result in json.loads(python(code, here)))
    assert random < 0.4 < 0.7 < heuristic == pytest.approx(value, abs=0.01)


def test_a_game_with_no_kit_says_what_it_lacks(here, monkeypatch):
    monkeypatch.setattr("solitaire_agents.kit._registered", [])
    kit_of.cache_clear()
    assert "Bust has no heuristic" in refusal("bench", "--env", "bust_game:Bust-v0", "--agent", "heuristic")
    assert "Bust has no features" in refusal("train", "--algo", "td", "--env", "bust_game:Bust-v0", "--out", "run")
    assert not (here / "run").exists()


@rule
def move_with_sour_potions(state, action):
    move_as_usual(state, action)
    state.health -= action >= 35 and state.health > 1


class SourEnv(SolitaireEnv):
    game = replace(SCOUNDREL_GAME, move=move_with_sour_potions)


PLANNERS = ("heuristic", "value", "search")


def test_a_changed_game_gets_nothing_that_was_built_on_the_stock_rules(monkeypatch):
    monkeypatch.setitem(gymnasium.registry, "Sour-v0", EnvSpec("Sour-v0", SourEnv))
    for refused in (lambda: solve("Sour-v0", 0), *(partial(make_agent, name, "Sour-v0") for name in PLANNERS)):
        with pytest.raises(InputError, match="rules are not those of the installed Scoundrel"):
            refused()
    with pytest.raises(InputError, match="another game"):
        make_agent(shipped_file(SCOUNDREL), "Sour-v0")
    games = load_game("Sour-v0").deal(range(9))
    choices = list_choices(games)
    played = games[choices.rows]
    played.move(choices.actions)
    assert np.array_equal(played.observe()[0], choices.afterstates.observe()[0])
    assert "based_on" not in find_variant("Sour-v0").stored()
    assert ": heal" not in as_text(gymnasium.make("Sour-v0")).reset(seed=7)[0]


def test_our_games_need_only_the_authors_import():
    for module, imported in source_imports().items():
        if "_env" in module.partition(".")[0]:
            assert {each for each in imported if "solitaire_core" in each} <= {"solitaire_core.authoring"}, module


def source_imports():
    """For each of our modules, those of ours that it imports, inside functions too."""
    files = {
        ".".join(file.relative_to((ROOT / layer).parent).with_suffix("").parts).removesuffix(".__init__"): file
        for layer in LAYERS
        for file in (ROOT / layer).rglob("*.py")
        if "entries" not in file.parts
    }
    graph = {}
    for module, file in files.items():
        lines = [node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.ImportFrom)]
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


@pytest.mark.slow
def test_the_guides_changed_rule_gets_a_planner_of_its_own(here):
    shutil.copy(ROOT / "examples" / "changed_rule.py", here)
    code = """
from helpers import succeeds
env = "--env", "changed_rule:ScoundrelToll-v0"
succeeds("train", *env, *"--algo td --steps 2000000 --set evaluations=1 --out run".split())
print(succeeds("bench", *env, *"--agent run/model.npz --agent random --deals 0:500 --json".split()))
from solitaire_core import load_game
games = load_game(env[1]).deal([7])
games.step([44])
assert games.view(0)["health"] == 18
"""
    planner, random = json.loads(python(code, here))
    assert planner["win_rate"] > 0.05 > random["win_rate"]
