import csv
import json
import os
from contextlib import nullcontext
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from helpers import SCOUNDREL, STORMY, refusal, succeeds
from solitaire_agents import make_agent
from solitaire_core import InputError
from solitaire_experiments import evaluate
from solitaire_experiments.parallel.pools import LocalPool
from solitaire_experiments.reports.stats import mean_interval, paired_difference, t95
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.storage.locks import sole_use_of

POLICIES = """
import numpy as np

class Nth:
    def __init__(self, game, place=0):
        assert game.env_id == "Stormy-v0" and game.options["wake_at"] == 9
        self.place = place

    def act(self, observations, masks):
        return [np.flatnonzero(mask)[self.place] for mask in masks]

def factory(game):
    return Nth(game, -1)

def function(observations, masks, game, place=0):
    return Nth(game, place).act(observations, masks)
"""


def first(observations, masks):
    return masks.argmax(axis=1)


def last(observations, masks):
    return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)


class Recurrent:
    """Each move depends on all that its game has shown so far."""

    def initial_memory(self, count):
        return np.zeros((count, 1))

    def act_with_memory(self, observations, masks, memory):
        memory = memory + observations.sum(axis=1, keepdims=True)
        return np.where(masks, np.sin(memory + np.arange(masks.shape[1])), -2).argmax(axis=1), memory


def test_students_intervals_have_their_textbook_values():
    assert [round(t95(degrees), 4) for degrees in (1, 2, 3, 10, 1000, 1001)] == [
        12.7062,
        4.3027,
        3.1824,
        2.2281,
        1.9623,
        1.9623,
    ]
    assert mean_interval([0.661, 0.623, 0.654]) == pytest.approx((0.59576, 0.69624), abs=1e-5)
    intervals = map(mean_interval, np.random.default_rng(0).normal(0.5, 0.05, (4000, 3)).tolist())
    assert np.mean([low < 0.5 < high for low, high in intervals]) == pytest.approx(0.95, abs=0.01)


def test_the_arrays_follow_the_deals_and_any_two_agents_can_be_compared():
    deals = [9, 2**64 - 1, *range(100, 160)]
    results = evaluate({"first": first, "last": last, "<ours>": "heuristic"}, SCOUNDREL, deals)
    ours, backwards = results["<ours>"], evaluate("heuristic", SCOUNDREL, deals[::-1])["heuristic"]
    assert (ours.deals.tolist(), ours.scores.tolist()) == (deals, backwards.scores[::-1].tolist())
    assert ours.ci95[0] < ours.win_rate == ours.won.mean() < ours.ci95[1]
    assert (ours.score_quantiles[0.5], ours.luck, ours.adjusted_win_rate) == (np.median(ours.scores), None, None)
    assert results.compare("first", "<ours>").ci95 == paired_difference(0, ours.won.sum(), 62)
    both_hopeless = results.compare("last", "first")
    assert both_hopeless.difference == 0 < both_hopeless.score_ci95[0] < both_hopeless.score_difference
    columns = results.columns()
    assert list(columns)[:4] == ["agent", "deal", "won", "score"]
    assert (columns["agent"][-1], columns["deal"][-61], columns["score"][-1]) == ("<ours>", 2**64 - 1, ours.scores[-1])
    assert "<ours>" in str(results)
    assert "<td>&lt;ours&gt;</td>" in results._repr_html_()


def test_a_recurrent_policy_gets_the_results_of_its_own_loop():
    env, policy, expected = gymnasium.make(STORMY), Recurrent(), []
    for deal in range(30):
        (observation, info), memory, over = env.reset(seed=deal), policy.initial_memory(1), False
        while not over:
            (action,), memory = policy.act_with_memory(observation[None], info["action_mask"][None], memory)
            observation, _, over, _, info = env.step(action)
        expected.append(info["score"])
    for how in ({}, {"chunk": 7, "workers": 2}, {"on_error": "lose"}):
        assert evaluate({"mine": policy}, STORMY, range(30), **how)["mine"].scores.tolist() == expected


def test_policies_take_arguments_and_the_game_and_come_from_a_file(here):
    (here / "some folder").mkdir()
    (here / "some folder" / "mine.py").write_text(POLICIES)
    names = [
        f"./some folder/mine.py:{name}"
        for name in ("Nth", "function", "Nth(place=-1)", "factory", "function(place=-1)")
    ]
    results = evaluate([*names, first, last], STORMY, range(9), {"wake_at": 9})
    *scores, firsts, lasts = (result.scores.tolist() for result in results.values())
    assert scores == [firsts, firsts, lasts, lasts, lasts]
    assert firsts != lasts


def test_a_sweep_varies_arguments_and_the_heuristics_weights(here):
    (here / "grid.toml").write_text(
        f'env = "{SCOUNDREL}"\nagent = ["heuristic", "random"]\ndeals = "0:60"\n[arguments]\nskip = [2.066, 99]'
    )
    succeeds("sweep", "grid.toml", "--out", "out", "--workers", 1)
    rows = list(csv.DictReader((here / "out" / "results.csv").read_text().splitlines()))
    expected = evaluate(["heuristic", "heuristic(skip=99)", "random"], SCOUNDREL, "0:60")
    assert [(row["argument.skip"], float(row["mean_score"])) for row in rows] == list(
        zip(["2.066", "99", ""], [result.mean_score for result in expected.values()], strict=True)
    )
    assert rows[0]["wins"] != rows[1]["wins"]


def test_by_choice_an_error_loses_only_its_own_game():
    class Fragile(Recurrent):
        def act_with_memory(self, observations, masks, memory):
            if (observations[:, 0] == 3 / 4).any():
                raise ZeroDivisionError("three health")
            return super().act_with_memory(observations, masks, memory)

    sound, fragile = evaluate([Recurrent(), Fragile()], SCOUNDREL, range(200), on_error="lose").values()
    assert 5 < fragile.errors.sum() < 100
    assert np.array_equal(fragile.scores == sound.scores, ~fragile.errors)
    assert "three health" in fragile.caveat
    assert not fragile.illegal.any()
    with pytest.raises(InputError, match="three health"):
        evaluate(Fragile, SCOUNDREL, range(200))


def test_a_stopped_run_goes_on_where_it_was(here, monkeypatch):
    class Interrupted:
        digest = "vouched for"  # so that no stored game is replayed as a check
        openings = 0

        def act(self, observations, masks):
            self.openings += int((observations[:, 68:].sum(axis=1) == 44).sum())
            if self.openings > int(os.environ["OPENINGS"]):
                raise KeyboardInterrupt
            return first(observations, masks)

    def run(**changes):
        return evaluate(
            policy, SCOUNDREL, **{"deals": range(50), "checkpoint": "kept", "records": "games", "chunk": 10, **changes}
        )

    policy = Interrupted()
    monkeypatch.setenv("OPENINGS", "20")
    with pytest.raises(KeyboardInterrupt):
        run()
    policy = Interrupted()
    monkeypatch.setenv("OPENINGS", "30")
    assert np.array_equal(run(chunk=7)["Interrupted"].scores, evaluate(first, SCOUNDREL, range(50))["first"].scores)
    assert (policy.openings, len(list(here.glob("games/*/*.json")))) == (30, 50)
    with pytest.raises(InputError, match=r"deals is .* there, not"):
        run(deals=range(51))


def test_only_a_users_policy_gets_another_observation():
    def narrow(observations, masks):
        assert observations.shape[1] == 42
        return first(observations, masks)

    mine, ours = evaluate([narrow, "heuristic"], SCOUNDREL, range(9), observation="table").summary()
    assert (mine["observation"], ours["observation"]) == ("table", "full")
    assert "sees the observation 'full'" in ours["caveat"]


def test_bench_writes_a_row_for_each_deal_and_a_plot(here):
    pytest.importorskip("matplotlib")
    bench = ["bench", "--env", STORMY, "--agent", "heuristic", "--json"]
    (result,) = json.loads(succeeds(*bench, "--deals", "5:25", "--csv", "deals.csv", "--plot", "scores.png"))
    rows = list(csv.DictReader((here / "deals.csv").read_text().splitlines()))
    assert ([int(row["deal"]) for row in rows], sum(int(row["won"]) for row in rows)) == (
        list(range(5, 25)),
        result["wins"],
    )
    assert (here / "scores.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(succeeds(*bench, "--deals", "deals.csv"))[0]["mean_score"] == result["mean_score"]
    assert "also read or written" in refusal(*bench, "--deals", "deals.csv", "--csv", "./deals.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agents": {}}, "at least one agent"),
        ({"agents": 3}, "must be a function"),
        ({"agents": "heuristic(skp=1)"}, "Did you mean 'skip'"),
        ({"agents": "heuristic(skip=print(1))"}, "must be literals"),
        ({"agents": "value(depth=2)"}, "take arguments"),
        ({"agents": "value-v99"}, "no network of version 99"),
        ({"agents": "./gone.py:policy"}, "no such file"),
        ({"agents": "~gone.py:policy"}, "no such file"),
        ({"agents": make_agent("random", STORMY)}, "was made for Stormy-v0"),
        ({"deals": [1, 2, 1]}, "Deal 1 is given more than once"),
        ({"deals": [1.0]}, r"deals\[0\] must be"),
        ({"deals": 100}, "deals is a set's name"),
        ({"deals": range(0, 10**15, 2)}, "from 1 to 1,000,000"),
        ({"on_error": "skip"}, "Unknown on_error"),
        ({"luck": 3}, "luck takes True"),
    ],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"agents": "random", "env_id": SCOUNDREL, "deals": "0:2", **arguments})


def test_records_under_a_checkpoint_are_written_or_refused_and_never_overwritten(here):
    def run(agents, records, only_losses=True):
        evaluate(agents, SCOUNDREL, range(20), checkpoint="kept", records=records, only_losses=only_losses)

    run("heuristic", "r1")
    run("heuristic", "r1")
    for changed in (("r2",), ("r1", False)):
        with pytest.raises(InputError, match="lacks the records"):
            run("heuristic", *changed)
    evaluate({"mine": last}, SCOUNDREL, range(2), records="r1")
    with pytest.raises(InputError, match="mine is in use"):
        run({"heuristic": "heuristic", "mine": first}, "r1")


def test_a_draft_that_a_kill_left_does_not_stay(here, monkeypatch):
    with monkeypatch.context() as killed:
        for name in ("replace", "unlink"):
            killed.setattr(Path, name, lambda *_, **__: None)
        for name in ("again.json", "cells/never-again.json"):
            write_atomically(here / name, "{}")
    write_atomically(here / "again.json", "{}")
    assert len(list(here.rglob("*.part"))) == 1
    with sole_use_of(here / "cells"):
        assert not list(here.rglob("*.part"))


def test_a_plot_is_what_its_name_says_and_broken_json_is_called_so(here):
    evaluate("random", SCOUNDREL, range(3)).plot("scores.pdf")
    assert (here / "scores.pdf").read_bytes().startswith(b"%PDF")
    (here / "deals.json").write_text("[1, 2, 3,]")
    assert "begins as JSON" in refusal("bench", "--env", SCOUNDREL, "--deals", "deals.json")


def test_a_game_that_is_cut_off_scores_as_a_forfeit(here):
    gymnasium.register("Short-v0", "stormy_env.env:StormyEnv", max_episode_steps=20)
    try:
        agents = {"stalls": lambda _, masks: [4] * len(masks), "forfeits": lambda _, masks: masks.argmin(axis=1)}
        stalls, forfeits = evaluate(agents, "Short-v0", range(3), records="games").values()
        assert (stalls.truncated.all(), stalls.scores.tolist()) == (True, forfeits.scores.tolist())
        assert f"score {stalls.scores[0]}" in succeeds("replay", "games/stalls/0.json")
    finally:
        del gymnasium.registry["Short-v0"]


@pytest.mark.parametrize(("given", "limit"), [({}, None), ({"workers": 1}, 1), ({"workers": 3}, 3)])
def test_a_cluster_is_limited_only_by_workers_that_were_asked_for(monkeypatch, given, limit):
    limits = []

    def connect(address, workers):
        limits.append(workers)
        return nullcontext(LocalPool(1))

    monkeypatch.setattr("solitaire_experiments.parallel.execution.connect", connect)
    evaluate("random", STORMY, "0:2", ray="auto", **given)
    assert limits == [limit]
