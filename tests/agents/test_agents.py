import json
from unittest import mock

import gymnasium
import numpy as np
import pytest

from helpers import (
    CLASSIC,
    DECK,
    OUR_IDS,
    ROOT,
    SCOUNDREL,
    STORMY,
    assert_same,
    play_out,
    shipped_file,
    standard_rules_model,
    well_played,
)
from solitaire_agents import UntrainedRulesWarning, make_agent
from solitaire_agents.model_files.npz import load_model
from solitaire_agents.solver import solve_env
from solitaire_core import InputError, load_game, sample_states
from solitaire_experiments import evaluate
from solitaire_experiments.evaluation.games import PlaySettings, play_deals

pytestmark = pytest.mark.xdist_group("solver")
AGENTS = ["random", "heuristic", "value", "search"]


def agent_for(name, env_id):
    return make_agent(name, env_id, **({"budget": 16} if name == "search" else {}))


def positions(env_id, deal=0):
    seen = list(play_out(gymnasium.make(env_id), deal, make_agent("value", env_id).act))
    return np.array([observation for observation, _ in seen]), np.array([info["action_mask"] for _, info in seen])


@pytest.mark.parametrize("env_id", OUR_IDS)
@pytest.mark.parametrize("name", AGENTS)
def test_moves_are_legal_and_do_not_depend_on_the_batch(env_id, name):
    (observations, masks), agent = positions(env_id), agent_for(name, env_id)
    keys = np.arange(len(masks), dtype=np.uint64)
    together = agent.act(observations, masks, keys)
    assert masks[np.arange(len(masks)), together].all()
    alone = [agent.act(observations[[row]], masks[[row]], keys[[row]])[0] for row in reversed(range(len(masks)))]
    assert together.tolist() == alone[::-1]
    assert agent.act(observations[:0], masks[:0]).shape == (0,)


@pytest.mark.parametrize("name", AGENTS)
def test_reordering_the_unseen_cards_never_changes_a_move_in_an_evaluation(name):
    """The evaluator holds the order, and makes the agent's keys, so this is where a leak would be."""
    games, agent = well_played(SCOUNDREL, 3)[0][::9], agent_for(name, SCOUNDREL)
    first_moves = []
    for order in range(3):
        games.reshuffle(order)
        with mock.patch("solitaire_experiments.evaluation.games.deal_states", return_value=games[:]):
            played = play_deals(agent, order + np.arange(len(games)), PlaySettings(keeps_actions=True))
        first_moves.append(([actions[0] for actions in played.actions], played.actions))
    assert first_moves[0][0] == first_moves[1][0] == first_moves[2][0]
    assert first_moves[0][1] != first_moves[1][1]  # The orders do differ.


@pytest.mark.parametrize(
    ("env_id", "name", "published"),
    [
        (SCOUNDREL, "heuristic", 0.536),
        (CLASSIC, "heuristic", 0.551),
        (STORMY, "heuristic", 0.578),
        (SCOUNDREL, "value", 0.925),
        pytest.param(CLASSIC, "value", 0.925, marks=pytest.mark.slow),
        pytest.param(STORMY, "value", 0.743, marks=pytest.mark.slow),
    ],
)
def test_agents_keep_their_strength(env_id, name, published):
    """For `value`, the interval reaches less than a point to either side."""
    games = 4000 if name == "heuristic" else 1000 if env_id == STORMY else 5000
    result = evaluate([name], env_id, range(games), luck=name == "value" and env_id == STORMY)[name]
    low, high = result.adjusted_ci95 or result.ci95
    assert low < published < high
    assert not result.illegal.any()


def test_search_is_exact_once_every_card_is_known():
    env, search, value = (
        gymnasium.make(SCOUNDREL),
        agent_for("search", SCOUNDREL),
        agent_for("value", SCOUNDREL),
    )
    verdicts = []
    for deal in range(40):
        verdict = None

        def choose(observations, masks):
            nonlocal verdict
            if verdict is None and not env.unwrapped.view()["unseen"]:
                verdict = solve_env(env).verdict
            return (value if verdict is None else search).act(observations, masks)

        *_, (_, info) = play_out(env, deal, choose)
        assert info["is_success"] == (verdict == "winnable")
        verdicts.append(verdict)
    assert verdicts.count("winnable") > 20


def test_value_finishes_a_room_that_someone_else_began():
    env, agent = gymnasium.make(SCOUNDREL), make_agent("value", SCOUNDREL)
    top = ["AS", "KS", "QS", "10D"]
    env.reset(options={"deck": top + [card for card in DECK if card not in top]})
    observation, _, _, _, info = env.step(12)
    assert agent.act(observation[None], info["action_mask"][None]).tolist() == [34]
    chances = agent.chances(observation)
    assert list(chances) == np.flatnonzero(info["action_mask"]).tolist()
    assert chances[34] > chances[11] == 0


def test_other_rules_than_it_was_trained_for_are_mentioned(here):
    file = standard_rules_model(STORMY)
    for budget in (None, 2):
        with pytest.warns(
            UntrainedRulesWarning, match="trained for Stormy-v0, and is playing Stormy-v0 with wake_at=30"
        ):
            make_agent(file, STORMY, options={"wake_at": 30}, budget=budget)


def test_a_network_that_is_no_longer_shipped_says_what_to_use():
    with pytest.raises(InputError, match=r"no network of version 1\. Use value"):
        make_agent("search-v1", SCOUNDREL)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        (CLASSIC, {"start_health": 10, "max_health": 10}),
        (SCOUNDREL, {"skipped": "shuffled_in", "one_potion_a_room": False}),
        (SCOUNDREL, {"may_skip": False}),
        (STORMY, {"wake_at": 100, "dark_start_tokens": 9}),
    ],
)
def test_the_newest_network_knows_its_chance_under_other_rules(env_id, options):
    agent, openings = make_agent("value", env_id, options=options), load_game(env_id, **options).deal(range(1500))
    says = np.nanmax(agent.action_values(openings.observe()[0]), axis=1).mean()
    assert says == pytest.approx(evaluate("value", env_id, range(1500), options)["value"].win_rate, abs=0.04)


@pytest.mark.parametrize("path", sorted((ROOT / "agents").rglob("*.npz")), ids=lambda path: "/".join(path.parts[-2:]))
def test_shipped_weights_are_small_and_say_what_made_them(path):
    made_by = load_model(path).made_by
    assert path.stat().st_size < 2_000_000
    assert f"--algo td --env {path.stem} " in made_by["command"]
    assert made_by["cpu_seconds"] > 0 <= made_by["seed"]


def test_sampled_states_differ_only_in_the_unseen_cards():
    observations, _ = positions(SCOUNDREL)
    games = sample_states(SCOUNDREL, observations[:1].repeat(50, axis=0), keys=0)
    twins = sample_states(SCOUNDREL, observations[:1].repeat(50, axis=0), keys=0)
    untouched = games[:]
    for each in (games, twins):
        each.step([44] * 50)
    assert_same(games.observe(), twins.observe())
    assert len(np.unique(games.observe()[0], axis=0)) == 50
    assert len(np.unique(untouched.observe()[0], axis=0)) == 1


def test_mistakes_in_a_call_are_named():
    (observations, masks), agent = positions(SCOUNDREL), make_agent("value", SCOUNDREL)
    for arguments, message in [
        ((observations[0], masks[0]), r"shape \(N, "),
        ((observations, masks[:, 1:]), "masks of shape"),
        ((observations, masks, [1]), "keys"),
        ((observations * np.nan, masks), "row 0 shows no game"),
        (positions(STORMY), "for Scoundrel-v0"),
    ]:
        with pytest.raises(InputError, match=message):
            agent.act(*arguments)
    for arguments, message in [
        (("valeu", SCOUNDREL), "Did you mean 'value'"),
        (("value", "Scoundrel-v1"), "Did you mean 'Scoundrel-v0'"),
    ]:
        with pytest.raises(InputError, match=message):
            make_agent(*arguments)


def test_a_wrong_model_file_is_named(tmp_path):
    whole = shipped_file(STORMY)
    (tmp_path / "cut.npz").write_bytes(whole.read_bytes()[:-2000])
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    with np.load(whole) as arrays:
        np.savez(tmp_path / "newer.npz", about=json.dumps({**json.loads(str(arrays["about"])), "version": 3}))
    faults = {
        whole: "another game",
        "cut.npz": "cut off",
        "cut.zip": "cut off|needs the train extra",
        "newer.npz": "version 3",
        "none.zip": "no model file",
    }
    for name, message in faults.items():
        with pytest.raises(InputError, match=message):
            make_agent(tmp_path / name, SCOUNDREL, trust_code=True)
