import json
import re
from functools import cache

import gymnasium
import numpy as np
import pytest

from helpers import SCOUNDREL, STORMY, refusal, succeeds
from solitaire_agents import make_agent
from solitaire_agents.scoundrel.mistakes import name_mistakes
from solitaire_agents.solver import solve
from solitaire_core import load_game
from solitaire_experiments import evaluate, export_positions, review
from solitaire_experiments.evaluation.deal_sets import find_deals
from solitaire_experiments.evaluation.luck import possible_outcomes
from solitaire_experiments.reviewing.report import verdict

pytestmark = pytest.mark.xdist_group("solver")
BUST = "bust_game:Bust-v0"


@cache
def chance_in_bust(total=0, deck=frozenset(range(1, 10))):
    """Of one who stops at 17."""
    return (
        float(total <= 21) if total >= 17 else np.mean([chance_in_bust(total + card, deck - {card}) for card in deck])
    )


def stop_at_17(observations, masks):
    return (observations[:, 0] * 16 >= 17).astype(int)


class WrongJudge:
    def action_values(self, observations):
        return np.tile(np.sin(observations @ np.arange(10.0))[:, None] ** 2, 2)


def test_a_wrong_value_function_leaves_the_win_rate_unbiased():
    (result,) = evaluate(stop_at_17, BUST, range(60_000), luck=WrongJudge(), chunk=20_000).values()
    assert result.judge == "WrongJudge"
    assert result.luck.std() > 0.3
    assert result.adjusted_ci95[0] < chance_in_bust() < result.adjusted_ci95[1] < result.adjusted_ci95[0] + 0.012


def test_the_true_value_function_leaves_no_variance():
    class TrueJudge:
        def action_values(self, observations):
            views = load_game(BUST).views(observations)
            return [[chance_in_bust(view["total"], frozenset(view["unseen"]))] * 2 for view in views]

    (result,) = evaluate(stop_at_17, BUST, range(40), luck=TrueJudge()).values()
    assert result.won - result.luck == pytest.approx(np.full(40, chance_in_bust()), abs=1e-6)


def test_sampled_rooms_hold_each_unseen_card_equally_often():
    games = load_game(SCOUNDREL).deal([0] * 1500)
    games.move([44] * 1500)
    outcomes, owners, weights = possible_outcomes(
        games, np.random.default_rng(0).integers(2**64, size=1500, dtype=np.uint64)
    )
    assert np.bincount(owners, weights) == pytest.approx(1)
    for place in load_game(SCOUNDREL).fields(outcomes.observe()[0])["room"].T:
        shares = np.bincount(np.unique(place, return_inverse=True)[1], weights) / 1500
        assert shares == pytest.approx(np.full(40, 1 / 40), rel=0.12)


@pytest.mark.parametrize(("env_id", "least"), [(SCOUNDREL, 2), (STORMY, 12)])
def test_taking_out_the_luck_cuts_the_variance_however_the_work_is_split(env_id, least):
    results = evaluate(["value", "heuristic"], env_id, range(150), luck=True)
    value, gap = results["value"], results.compare("value", "heuristic")
    assert value.won.var() > least * (value.won - value.luck).var()
    assert gap.difference == pytest.approx(value.adjusted_win_rate - results["heuristic"].adjusted_win_rate)
    assert gap.plain_difference == pytest.approx(value.win_rate - results["heuristic"].win_rate)
    bench = ["bench", "--env", env_id, "--agent", "value", "--deals", "0:9", "--luck", "--chunk", 4]
    (found,) = json.loads(succeeds(*bench, "--json"))
    assert found["adjusted_win_rate"] == pytest.approx((value.won - value.luck)[:9].mean())
    assert f"Luck is judged by {value.agent_id}" in succeeds(*bench)


@pytest.mark.parametrize(
    ("env_id", "barred", "kind"),
    [
        (SCOUNDREL, [44], "played a room that it should have skipped"),
        (STORMY, [9, 10], "kept knowledge that it should have traded"),
    ],
)
def test_a_planted_fault_tops_the_review(env_id, barred, kind):
    def faulty(observations, masks):
        masks[:, barred] = False
        return agent.act(observations, masks)

    agent = make_agent("heuristic", env_id)
    found = review(faulty, env_id, range(40))
    assert found.mistakes[0].kind == kind
    assert sum(mistake.lost_per_game for mistake in found.mistakes) == pytest.approx(found.lost_per_game, abs=1e-4)
    example = found.mistakes[0].examples[0]
    assert found.games[example["game"]].kinds[example["move"] - 1] == kind


@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_the_judge_finds_next_to_no_fault_in_itself(env_id):
    """All that is left is its tie-break, and its noise on plans that it knows to be beaten."""
    assert (
        review("value", env_id, range(12)).lost_per_game < 0.01 < review("heuristic", env_id, range(12)).lost_per_game
    )


def test_a_folder_a_record_and_a_page(here):
    succeeds("bench", "--env", SCOUNDREL, "--agent", "heuristic", "--deals", "0:12", "--records", "games")
    whole = json.loads(succeeds("review", "games", "--json", "--html", "all.html"))
    assert [game["deal"] for game in whole["games"]] == list(range(12))
    lost = next(game for game in whole["games"] if not game["won"])
    assert json.loads(succeeds("review", lost["file"], "--json"))["games"] == [lost]
    actions, fatal = [move["action"] for move in lost["moves"]], lost["solver_hindsight"]["fatal_move"]
    assert [solve(SCOUNDREL, lost["deal"], actions=actions[:count]).verdict for count in (fatal - 1, fatal)] == [
        "winnable",
        "unwinnable",
    ]

    record = json.loads((here / lost["file"]).read_text())
    (here / "game.json").write_text(json.dumps({**record, "player": "<script>alert(1)</script>"}))
    told = " ".join(succeeds("review", "game.json", "--html", "game.html").split())
    assert "estimates by the network value-v" in told
    assert "solver, which sees every card" in told
    page = (here / "game.html").read_text()
    assert (page.count("<template>"), page.count("<script"), "http" in page.replace("http-equiv", "")) == (
        len(actions) + 1,
        1,
        False,
    )
    assert "also read or written" in refusal("review", "game.json", "--html", "game.json")
    (here / "games" / "bad.json").write_text(json.dumps({**record, "actions": [44, 44]}))
    assert "bad.json is not a valid record. Move 2" in refusal("review", "games")


def test_a_move_is_judged_alike_whatever_the_unseen_cards(here):
    view, found = load_game(SCOUNDREL).deal([3]).view(0), []
    for unseen in (view["unseen"], view["unseen"][::-1]):
        record = {"format": "solitaire-gym-record", "version": 1, "env": "Scoundrel-v0", "deck": view["room"] + unseen}
        (here / "game.json").write_text(json.dumps({**record, "actions": [44]}))
        found.append(review("game.json").games[0])
    assert np.array_equal(found[0].action_values, found[1].action_values, equal_nan=True)
    assert found[0].luck[0] != found[1].luck[0]


def test_play_ends_with_a_short_review(here):
    assert "Mistakes gave up" in succeeds("play", "--env", SCOUNDREL, "--deal", 3, typed="1\n" * 60)


def test_positions_are_exported_with_each_actions_value(here):
    count = export_positions("positions.npz", "heuristic", STORMY, [4, 2])
    with np.load("positions.npz") as arrays:
        assert json.loads(str(arrays["about"]))["deals"] == [4, 2]
        assert (
            np.bincount(arrays["games"]).tolist() == evaluate("heuristic", STORMY, [4, 2])["heuristic"].steps.tolist()
        )
        assert arrays["masks"][np.arange(count), arrays["actions"]].all()
        np.testing.assert_allclose(
            arrays["action_values"], make_agent("value", STORMY).action_values(arrays["observations"]), 1e-6, 1e-30
        )
    np.savez("model.npz", about="{}")
    assert "left alone" in refusal("review", "--env", STORMY, "--agent", "random", "--export", "model.npz")


@pytest.mark.parametrize(("env_id", "agent"), [(SCOUNDREL, "value"), (SCOUNDREL, "random"), (STORMY, "heuristic")])
def test_a_reviews_books_balance(env_id, agent):
    games = review(agent, env_id, range(70, 80)).games
    for game in games:
        terms = game.opening, game.opening_luck, game.luck.sum(), -game.given_up.sum(), game.revisions.sum()
        assert sum(terms) == pytest.approx(float(game.won), abs=1e-6)
    assert np.ptp([game.opening for game in games]) < 0.01
    # The judge seldom changes its mind by much, so the term is no dustbin for faults in the others.
    assert np.median(np.abs(np.concatenate([game.revisions for game in games]))) < 0.002


def test_with_few_cards_unseen_a_review_is_exact_over_their_orders():
    (game,) = review("heuristic", SCOUNDREL, [494]).games
    assert (game.chances[27], np.abs(game.revisions[27:]).max()) == pytest.approx((0.5, 0), abs=1e-6)
    (game,) = review("heuristic", SCOUNDREL, [43], {"start_health": 10}).games
    assert (*game.chances[25:28], game.given_up[25]) == pytest.approx((1, 1 / 3, 1 / 3, 2 / 3), abs=1e-6)


def test_a_review_prints_figures_that_add_up_and_no_case_that_cost_nothing(here):
    found = review("heuristic", SCOUNDREL, range(30))
    for game in found.games:
        opening, deal, cards, mistakes, revisions, result = map(float, re.findall(r"[-+]?\d+\.\d", verdict(game)))
        assert opening + deal + cards - mistakes + revisions == pytest.approx(result, abs=1e-6)
    assert all(round(100 * case["given_up"], 1) for each in found.mistakes for case in each.examples)
    assert not re.search(r"±|\(-", repr(found))
    found.write_html("page.html")
    assert all(words in (here / "page.html").read_text() for words in ("judge then revised", "opening deal brought"))


def test_an_export_keeps_off_the_named_sets_by_default(here):
    export_positions("a.npz", "random", SCOUNDREL)
    deals = json.loads(str(np.load("a.npz")["about"]))["deals"]
    assert not any(set(deals) & set(find_deals(name).numbers) for name in ("dev", "test"))


def test_a_mistakes_kind_agrees_with_the_best_move():
    names, seen = load_game(SCOUNDREL).action_names, set()
    agrees = {
        "fought barehanded where the weapon would have served": lambda own, best: own.endswith("barehanded"),
        "spent the weapon on a small monster": lambda own, best: own.endswith("with weapon"),
        "took a weapon too soon": lambda own, best: "equip" not in best,
        "drank a potion that it should have kept": lambda own, best: "drink" not in best,
    }
    for game in review("random", SCOUNDREL, range(300)).games:
        for kind, own, best, values in zip(
            game.kinds, game.actions, game.best_actions, game.action_values, strict=True
        ):
            seen.add(kind)
            assert kind not in agrees or agrees[kind](names[own], names[best])
            if kind == "spent the weapon on a small monster":
                barehanded = names.index(names[own].replace("with weapon", "barehanded"))
                on_a_larger = names[best].endswith("weapon") and int(names[best].split()[1]) > int(
                    names[own].split()[1]
                )
                assert on_a_larger or values[barehanded] > (values[own] + values[best]) / 2
    assert seen >= agrees.keys()


@pytest.mark.parametrize(
    ("played", "chances", "kind"),
    [
        (12, [0, 0.8, 0.9], "fought barehanded where"),
        (12, [0, 0.1, 0.9], "fought a monster that"),
        (25, [0.8, 0, 0.9], "spent the weapon"),
        (25, [0.1, 0, 0.9], "fought a monster that"),
    ],
)
def test_a_fight_is_blamed_on_its_means_where_the_other_would_have_served(played, chances, kind):
    values = np.full((1, 45), np.nan)
    values[0, [12, 25, 35]] = chances  # the ace barehanded, the ace with the weapon, a potion
    (named,) = name_mistakes({"potion_used": np.zeros(1), "one_potion_a_room": True}, np.array([played]), values)
    assert named.startswith(kind)


def test_every_ending_is_an_ending(here):
    def raises(observations, masks):
        raise ValueError

    agents = {"raises": raises, "mute": lambda prompt: "", "cheats": lambda _, masks: masks.argmin(axis=1)}
    results = evaluate(agents, SCOUNDREL, [7], on_error="lose", records="games")
    for name, words in {
        "raises": "raised an error",
        "mute": "unreadable answer",
        "cheats": '"fight 2 barehanded", is illegal',
    }.items():
        (game,) = review(f"games/{name}").games
        assert (game.over, game.score, game.given_up.sum()) == (True, results[name].scores[0], game.chances[0])
        assert words in " ".join(succeeds("replay", f"games/{name}/7.json").split())
        assert words in " ".join(succeeds("review", f"games/{name}", "--html", f"{name}.html").split())
    record = json.loads((here / "games" / "raises" / "7.json").read_text())
    (here / "games" / "begun.json").write_text(json.dumps({**record, "ended_by": None, "player": "me"}))
    pooled = " ".join(succeeds("review", "games", "--html", "all.html").split())
    assert "4 games, 1 of them unfinished, won 0.0% (0.0-56.1) of the rest" in pooled
    assert "This pools 4 players" in pooled
    assert "deal 7 move 1" in (here / "all.html").read_text()


def test_an_export_serves_offline_learning_under_any_observation(here):
    export_positions("moves.npz", "heuristic", SCOUNDREL, [7, 3], observation="table", reward="shaped")
    env, arrays = gymnasium.make(SCOUNDREL, observation="table", reward="shaped"), dict(np.load("moves.npz"))
    for row, action in enumerate(arrays["actions"]):
        if arrays["moves"][row] == 1:
            observation, _ = env.reset(seed=[7, 3][arrays["games"][row]])
        assert np.array_equal(arrays["observations"][row], observation)
        observation, reward, over, _, info = env.step(action)
        assert (arrays["rewards"][row], arrays["terminated"][row]) == (pytest.approx(reward), over)
        assert np.array_equal(arrays["next_observations"][row], observation)
    assert (arrays["scores"][-1], arrays["truncated"].any()) == (info["score"], False)
    assert (
        review(lambda seen, masks: masks.argmax(axis=1) + seen.shape[1] - 42, SCOUNDREL, [7], observation="table")
        .games[0]
        .actions[0]
        == 6
    )
