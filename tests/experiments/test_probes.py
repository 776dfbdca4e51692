"""Regret on the probe positions."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from helpers import OUR_IDS, SCOUNDREL, SMALL, STORMY, succeeds
from solitaire_agents import make_agent
from solitaire_agents.factory import make_review_judge
from solitaire_core import InputError, load_game
from solitaire_core.registry import find_variant
from solitaire_experiments import evaluate, export_positions, load_probes, probe, review, train
from solitaire_experiments.evaluation.baselines import baseline_wins
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.probing import sets

pytestmark = pytest.mark.xdist_group("solver")


def first(observations, masks):
    return masks.argmax(axis=1)


@pytest.mark.parametrize("env_id", [*OUR_IDS, SMALL])
def test_the_shipped_data_is_small_and_is_what_todays_agents_give(env_id):
    variant, positions = find_variant(env_id), load_probes(env_id)
    assert sets.shipped_file(variant).stat().st_size < 1_000_000 and positions.deals.min() > 1_110_000
    assert np.array_equal(np.isnan(positions.action_values), ~positions.masks)
    rows = slice(None, None, 400)
    values = make_review_judge(variant).action_values(positions.observations[rows])
    np.testing.assert_allclose(positions.action_values[rows], values, atol=1e-4)
    deals = find_deals("dev").part(0, 60)
    for name, wins in baseline_wins(variant, deals).items():
        assert abs(evaluate(name, env_id, deals.numbers)[name].won.sum() - wins) <= 1  # Another CPU rounds differently.


def test_regret_is_what_the_moves_give_up_for_each_game():
    found = probe({"first": first, "heuristic": "heuristic", "optimal": "optimal"}, SMALL)
    positions = load_probes(SMALL)
    values = positions.action_values
    lost = [np.nanmax(row) - row[mask.argmax()] for row, mask in zip(values, positions.masks, strict=True)]
    mine = found["first"]
    assert mine.regret == pytest.approx(sum(map(float, lost)) / len(positions.deals), rel=1e-5)
    assert sum(mine.by_kind.values()) == pytest.approx(mine.regret) == sum(mine.by_stage.values())
    assert mine.ci95[0] < mine.regret < mine.ci95[1]
    assert found["optimal"].regret < 1e-6
    gap = found.compare("first", "heuristic")
    assert 0 < gap.ci95[0] < gap.difference == pytest.approx(mine.regret - found["heuristic"].regret)


def test_an_illegal_move_gives_up_the_game():
    (found,) = probe(lambda observations, masks: masks.argmin(axis=1), SMALL).values()
    positions = load_probes(SMALL)
    everything = np.nanmax(positions.action_values, axis=1).sum() / len(positions.deals)
    assert found.by_kind["made an illegal move"] == pytest.approx(everything)


class Remembers:
    """It keeps the last action that it played, and the number of its moves."""

    def initial_memory(self, count):
        return np.zeros((count, 2), int)

    def act_with_memory(self, observations, masks, memory):
        actions = choose(masks, memory[:, 0], memory[:, 1])
        memory[:, 0] = actions
        memory[:, 1] += 1
        return actions, memory


def choose(masks, last, moves):
    return np.where(masks, np.sin((1 + last + 50 * moves)[:, None] * np.arange(45)), -2).argmax(axis=1)


def test_a_policy_with_a_memory_remembers_the_game_as_it_was_played():
    positions, stored = load_probes(SCOUNDREL, observation="table"), sets.find_set(find_variant(SCOUNDREL), None)
    last = np.where(positions.moves > 1, stored.actions[positions.games, positions.moves - 2], 0).astype(int)
    (found,) = probe(Remembers, SCOUNDREL, observation="table").values()
    assert np.array_equal(found.actions, choose(positions.masks, last, positions.moves - 1))
    assert positions.observations.shape[1:] == load_game(SCOUNDREL, observation="table").observation_space.shape


def test_other_rules_get_a_set_on_first_use(here, monkeypatch):
    monkeypatch.setattr(sets, "user_cache_path", lambda _: here)
    options = {"may_skip": False}
    made = load_probes(SMALL, options)
    assert not made.masks[:, 44].any()
    np.testing.assert_allclose(
        made.action_values, make_agent("optimal", SMALL, options=options).action_values(made.observations), atol=1e-6
    )
    monkeypatch.setattr(sets, "make_set", None)
    assert np.array_equal(load_probes(SMALL, options).observations, made.observations)
    with pytest.raises(InputError, match="no trained value network"):
        load_probes("bust_game:Bust-v0")


def test_the_command_gives_a_table_json_and_a_page_that_keeps_a_name_as_text(here):
    Path("mine.py").write_text("def act(observations, masks, word=''):\n    return masks.argmax(axis=1)")
    name = "mine:act(word='<b>')"
    command = ["probe", "--env", SMALL, "--agent", name, "--agent", "heuristic"]
    assert f"{name} less heuristic: +" in succeeds(*command, "--html", "page.html")
    page = Path("page.html").read_text("utf-8")
    assert "'<b>'" not in page and page.count("<mark>agent 1</mark>") == page.count("<mark>agent 2</mark>") == 16
    mine, heuristic = json.loads(succeeds(*command, "--json"))
    assert mine["differences"]["heuristic"]["difference"] == pytest.approx(mine["regret"] - heuristic["regret"])


def test_a_run_logs_its_regret_by_kind(here):
    run = train(lambda task: first, STORMY, out="run", settings={"eval_deals": 2})
    logged = {
        row["name"]: float(row["value"]) for row in csv.DictReader(Path("run/metrics.csv").read_text().splitlines())
    }
    (found,) = probe(run.model, STORMY).values()
    assert logged["dev/regret"] == run.curve[-1]["regret"] == found.regret > 0
    assert {kind: logged[f"dev/regret/{kind}"] for kind in found.by_kind} == found.by_kind


def test_only_the_last_point_needs_all_of_dev_unless_the_user_asks(here):
    def learn(task):
        task.count_moves(5)
        task.report(first)
        task.count_moves(5)
        return first

    assert [point["games"] for point in train(learn, SMALL, 10, out="a").curve] == [1000, 10_000]
    assert [point["games"] for point in train(learn, SMALL, 10, out="b", settings={"eval_deals": 1500}).curve] == [
        1500
    ] * 2


def test_an_export_says_who_played(here):
    export_positions("a.npz", "heuristic", SMALL, range(2))
    with np.load("a.npz") as arrays:
        assert json.loads(arrays["about"].item())["players"] == ["heuristic"] * 2


@pytest.mark.slow
def test_a_review_is_the_same_on_two_workers():
    one, two = (review("heuristic", SCOUNDREL, range(24), workers=workers) for workers in (1, 2))
    assert str(one) == str(two)
