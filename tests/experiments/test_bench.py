import json
import shutil

import pytest

from helpers import ROOT, SCOUNDREL, STORMY, changed, refusal, run, standard_rules_model, succeeds
from solitaire_experiments.reports.stats import paired_difference, wilson
from solitaire_experiments.storage.records import read_record

POLICIES = """
print("loading")

def first(observations, masks):
    print("thinking")
    return masks.argmax(axis=1)

def zero(observations, masks):
    return [0] * len(masks)

def raises(observations, masks):
    return {}["[bold]key"]

def wide(observations, masks):
    return masks * 1

def huge(observations, masks):
    return [99] * len(masks)
"""


def bench(*arguments, env_id=SCOUNDREL):
    results = json.loads(succeeds("bench", "--env", env_id, "--json", *arguments))
    return [{name: value for name, value in result.items() if name != "games_per_second"} for result in results]


@pytest.fixture
def policies(here):
    (here / "mine.py").write_text(POLICIES)


def test_intervals_have_their_textbook_values():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)
    assert paired_difference(86, 150, 1600) == pytest.approx((-0.0587, -0.0212), abs=1e-4)


def test_results_pair_each_agent_with_the_best():
    random, heuristic = bench("--agent", "random", "--agent", "heuristic", "--deals", "1100000:1100300")
    assert (random["games"], random["wins"], random["ceiling"]) == (300, 0, 298 / 300)
    assert heuristic["ci95"] == list(wilson(heuristic["wins"], 300))
    assert heuristic["share_of_winnable"] == heuristic["wins"] / 298
    assert (random["best_agent"], random["difference_to_best"]) == ("heuristic", -heuristic["win_rate"])
    assert random["difference_ci95"] == list(paired_difference(0, heuristic["wins"], 300))


def test_the_table_labels_the_solver():
    assert "solver, which sees every card" in succeeds(
        "bench", "--env", "Scoundrel-v0", "--agent", "random", "--deals", "1100000:1100009"
    )


def test_figures_do_not_depend_on_chunks_or_processes(policies):
    arguments = [
        "--agent",
        "random",
        "--agent",
        "heuristic",
        "--agent",
        "mine:first",
        "--deals",
        "0:101",
        "--seed",
        3,
    ]
    expected = bench(*arguments, "--workers", 1, env_id=STORMY)
    assert bench(*arguments, "--workers", 1, "--chunk", 13, env_id=STORMY) == expected
    assert bench(*arguments, "--workers", 2, "--chunk", 30, env_id=STORMY) == expected
    assert bench(*arguments[:-1], 4, env_id=STORMY)[0]["mean_score"] != expected[0]["mean_score"]


def test_rule_options_reach_the_games():
    (result,) = bench(
        "--agent",
        "heuristic",
        "--deals",
        "0:50",
        "--option",
        "start_health=100",
        "--option",
        "max_health=None",
    )
    assert (result["wins"], result["ceiling"]) == (50, None)


def test_illegal_moves_are_counted_and_recorded(policies, here):
    (result,) = bench("--agent", "mine:zero", "--deals", "0:20", "--records", "games")
    assert (result["illegal_moves"], result["wins"]) == (20, 0)
    assert "forfeits the game" in succeeds("replay", here / "games" / "mine-zero" / "3.json")


def test_only_losses_can_be_recorded(here):
    arguments = ["--agent", "heuristic", "--deals", "0:30", "--records", "games", "--only-losses"]
    (result,) = bench(*arguments)
    endings = [list(read_record(path).positions())[-1] for path in (here / "games" / "heuristic").iterdir()]
    assert [(each.over[0], each.won[0]) for each in endings] == [(True, False)] * (30 - result["wins"])
    assert "in use" in refusal("bench", "--env", SCOUNDREL, *arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--agent", "mine:raises"], "raised KeyError: '[bold]key' (mine.py, line 12)"),
        (["--agent", "mine:wide"], "not shape (5, 45)"),
        (["--agent", "mine:huge"], "Action 99 in row 0"),
        (["--agent", "mine:none"], "has no 'none'"),
        (["--agent", "yours:first"], "Cannot import 'yours'"),
        (["--agent", "solver"], "Unknown agent"),
        (["--option", "start_health"], "NAME=VALUE"),
        (["--option", "wake_at=3"], "Unknown Scoundrel option 'wake_at'"),
        (["--seed", "-1"], "seed must be"),
        (["--budget", "5"], "--budget is for search"),
        (["--env", "scoundrel"], "Did you mean 'Scoundrel-v0'"),
        (["--ray", "nowhere"], "--ray"),
    ],
)
def test_a_mistake_gets_a_short_message(policies, arguments, message):
    assert message in refusal(*changed(["bench", "--env", SCOUNDREL, "--deals", "0:5"], *arguments))


def test_untrained_rules_are_mentioned(here):
    ran = run(
        "bench",
        "--env",
        STORMY,
        "--agent",
        standard_rules_model(STORMY),
        "--deals",
        "0:2",
        "--option",
        "ties=dark_wins",
    )
    assert "was trained for Stormy-v0, and is playing Stormy-v0 with ties=dark_wins" in ran.err


def test_a_third_game_can_be_benched():
    (result,) = bench("--agent", "random", "--deals", "0:500", env_id="bust_game:Bust-v0")
    assert 0.05 < result["win_rate"] < 0.5


@pytest.mark.parametrize(("env_id", "agent"), [(SCOUNDREL, "own_planner:plan"), (STORMY, "own_policy:policy")])
def test_the_example_policies_beat_random_play(here, env_id, agent):
    shutil.copy(ROOT / "examples" / f"{agent.partition(':')[0]}.py", here)
    own, random = bench("--agent", agent, "--agent", "random", "--deals", "0:6", env_id=env_id)
    assert own["illegal_moves"] == 0
    assert own["mean_score"] > random["mean_score"] + 30


@pytest.mark.slow
def test_speed_compares_with_its_peers():
    results = json.loads(succeeds("speed", "--env", "Stormy-v0", "--size", 64, "--seconds", 0.01, "--json"))
    lines = {(line["env"], line["mode"], line["threads"]): line for line in results["lines"]}
    assert {("CartPole-v1", "batch", 1), ("Blackjack-v1", "single", 1)} <= set(lines)
    assert None not in [lines["Stormy-v0", "batch", 2][ratio] for ratio in ("to_peer", "to_one_thread")]
