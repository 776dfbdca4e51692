import json
import warnings

import gymnasium
import numpy as np
import pytest

from helpers import CLASSIC, DECK, OUR_IDS, ROOT, SCOUNDREL, STORMY, assert_same, play_out, shipped_file
from solitaire_agents import UntrainedRulesWarning, make_agent
from solitaire_agents.solver import solve_env
from solitaire_agents.value.weights_file import load_model
from solitaire_core import InputError, load_game, sample_states
from solitaire_experiments import evaluate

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
def test_reordering_the_unseen_cards_never_changes_a_seeded_move(name):
    generator = np.random.default_rng(0)
    deck = generator.permutation(DECK).tolist()
    moves = set()
    for _ in range(4):
        env, agent = gymnasium.make(SCOUNDREL), make_agent(name, SCOUNDREL, seed=1)
        observation, info = env.reset(options={"deck": deck[:24] + generator.permutation(deck[24:]).tolist()})
        line = []
        while len(env.unwrapped.view()["unseen"]) >= 20 and not env.unwrapped.view()["over"]:
            line.append(agent.act(observation[None], info["action_mask"][None])[0])
            observation, _, _, _, info = env.step(line[-1])
        moves.add(tuple(line))
    assert len(moves) == 1


@pytest.mark.parametrize(
    ("env_id", "name", "least"),
    [
        (SCOUNDREL, "heuristic", 0.5),
        (CLASSIC, "heuristic", 0.52),
        (STORMY, "heuristic", 0.55),
        (SCOUNDREL, "value-v0", 0.86),
        (SCOUNDREL, "value-v1", 0.9),
        (SCOUNDREL, "value", 0.9),
        (CLASSIC, "value", 0.9),
        (STORMY, "value-v0", 0.7),
        (STORMY, "value", 0.72),
    ],
)
def test_agents_keep_their_strength(env_id, name, least):
    outcomes = evaluate([name], env_id, "0:2000")[name]
    assert outcomes.won.mean() > least
    assert not outcomes.illegal.any()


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


@pytest.mark.parametrize("name", ["value-v1", "search-v1"])
def test_other_rules_than_it_was_trained_for_are_mentioned(name):
    with pytest.warns(UntrainedRulesWarning, match="trained for Stormy-v0, and is playing Stormy-v0 with wake_at=30"):
        make_agent(name, STORMY, options={"wake_at": 30})
    with warnings.catch_warnings(action="error"):
        make_agent(name, SCOUNDREL, options={"weapon_hits_equal": True, "max_health": 20})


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
        "cut.zip": "cut off",
        "newer.npz": "version 3",
        "none.zip": "no model file",
    }
    for name, message in faults.items():
        with pytest.raises(InputError, match=message):
            make_agent(tmp_path / name, SCOUNDREL)
