"""The bridges, against the real libraries. `make examples` installs those and runs these."""

import copy
import pickle
from importlib.metadata import version

import gymnasium
import numpy as np
import pytest

from helpers import SCOUNDREL, STORMY, python
from solitaire_core import InputError

pytestmark = pytest.mark.libraries


@pytest.mark.parametrize(("extra", "library"), [("jax", "jax"), ("openspiel", "pyspiel"), ("openenv", "openenv")])
def test_a_bridge_names_its_extra(extra, library):
    code = f"""
import sys
sys.modules["{library}"] = None
try:
    import solitaire_core.bridges.{extra}
except ImportError as error:
    print(error)
"""
    assert f"solitaire-gym[{extra}]" in python(code)


def test_jax_gives_the_native_batchs_games_under_jit_vmap_and_scan(env_id):
    jax = pytest.importorskip("jax")
    from solitaire_core.bridges.jax import make

    env, params = make(env_id, reward="shaped")
    params, keys = params.replace(max_steps_in_episode=9), jax.vmap(jax.random.key)(np.arange(6))

    def play(seen, step):
        actions = jax.numpy.where(step % 13 == 12, 0, seen[1].action_mask.argmax(axis=1))
        observations, states, *results, info = jax.vmap(env.step, (0, 0, 0, None))(keys, seen[1], actions, params)
        return (observations, states), (actions, observations, *results, info)

    first = jax.vmap(env.reset, (0, None))(keys, params)
    *arrays, infos = jax.jit(lambda seen: jax.lax.scan(play, seen, np.arange(40))[1])(first)
    native = gymnasium.make_vec(env_id, 6, reward="shaped", autoreset_mode="SameStep", max_episode_steps=9)
    assert np.array_equal(first[0], native.reset(seed=0)[0])
    for step, (actions, *results) in enumerate(zip(*arrays, strict=True)):
        *expected, info = native.step(np.asarray(actions))
        for ours, theirs in zip(results, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-6)
        assert np.array_equal(infos["action_mask"][step], info["action_mask"])
        for row in np.flatnonzero(expected[2] | expected[3]):
            assert np.array_equal(infos["final_observation"][step, row], info["final_obs"][row])
            assert infos["score"][step, row] == info["final_info"]["score"][row]


def test_jax_steps_are_pure_and_an_action_outside_the_space_is_illegal():
    jax = pytest.importorskip("jax")
    from solitaire_core.bridges.jax import make

    env, key = make(SCOUNDREL)[0], jax.random.PRNGKey(7)
    observation, state = env.reset(key)
    assert np.array_equal(observation, gymnasium.make(SCOUNDREL).reset(seed=7)[0])
    assert np.array_equal(env.step(key, state, 44)[0], env.step(key, state, 44)[0])
    fanned_out = jax.vmap(jax.vmap(lambda action: env.step(key, state, action)))(np.array([[44, 45], [-1, 108]]))
    assert fanned_out[-1]["illegal_action"].tolist() == [[False, True], [True, True]]


def test_openspiel_accepts_each_game(env_id):
    pyspiel = pytest.importorskip("pyspiel")
    from solitaire_core.bridges.openspiel import register

    pyspiel.random_sim_test(pyspiel.load_game(register(env_id)), num_sims=3, serialize=True, verbose=False)


def test_openspiel_plays_the_envs_game_from_the_envs_cards():
    pyspiel = pytest.importorskip("pyspiel")
    from solitaire_core.bridges.openspiel import register

    env, state = (
        gymnasium.make(SCOUNDREL, start_health=9),
        pyspiel.load_game(register(SCOUNDREL, start_health=9)).new_initial_state(),
    )
    observation, info = env.reset(seed=7)
    assert state.chance_outcomes() == [(card, 1 / 44) for card in range(44)]
    for card in env.unwrapped.view()["room"]:
        state.apply_action(state.string_to_action(card))
    assert (state.legal_actions(), state.observation_tensor(0)) == (
        np.flatnonzero(info["action_mask"]).tolist(),
        observation.tolist(),
    )


def test_openenv_sessions_keep_the_deal_to_themselves():
    pytest.importorskip("openenv")
    from solitaire_core.bridges.openenv import Answer, SolitaireEnvironment

    env = SolitaireEnvironment(STORMY, wake_at=0)
    assert "wake_at=0" in env.reset(seed=987_654_321).prompt
    result = env.step(Answer(message="I would rather not say."))
    assert (result.done, result.unreadable, env.state.step_count) == (True, True, 1)
    assert "987654321" not in env.state.model_dump_json() + result.model_dump_json()


def test_gymnaxs_wrappers_take_the_env_and_it_pickles():
    jax, wrappers = pytest.importorskip("jax"), pytest.importorskip("gymnax.wrappers")
    from solitaire_core.bridges.jax import make

    (env, params), key = make(SCOUNDREL), jax.random.key(7)
    expected, state, *_ = env.step(key, env.reset(key)[1], 44)
    assert state.time == 1
    for same in (
        pickle.loads(pickle.dumps(env)),
        wrappers.FlattenObservationWrapper(env),
        wrappers.StickyActionWrapper(env),
        wrappers.LogWrapper(env),
    ):
        assert same.observation_space(params).contains(expected)
        assert np.array_equal(same.step(key, same.reset(key, params)[1], 44, params)[0], expected)
    gym_env = wrappers.GymnaxToGymWrapper(env)
    gym_env.reset(seed=1)
    assert (gym_env.step(44)[0].shape, gym_env.action_space.n) == (gym_env.observation_space.shape, 45)
    for keys in (jax.random.split(key), jax.random.split(jax.random.PRNGKey(0))):
        with pytest.raises(InputError, match="takes one key"):
            env.reset(keys)
    assert np.array_equal(env.reset(jax.random.key(2**32 + 7))[0], env.reset(key)[0])
    high_deal = jax.random.wrap_key_data(np.array([1, 7], np.uint32))
    assert np.array_equal(env.reset(high_deal)[0], gymnasium.make(SCOUNDREL).reset(seed=2**32 + 7)[0])


def test_rejax_trains_on_discrete_actions():
    jax, rejax, wrappers = map(pytest.importorskip, ("jax", "rejax", "gymnax.wrappers"))
    from solitaire_core.bridges.jax import make

    class ForRejax(wrappers.LegacyStepAPIWrapper):
        def __deepcopy__(self, memo):  # gymnax's wrappers recurse when copied, around its own envs too.
            return ForRejax(copy.deepcopy(self._env))

    env = ForRejax(make(SCOUNDREL, reward="shaped")[0])
    learner = rejax.PPO.create(env=env, num_envs=8, num_steps=8, num_minibatches=2, total_timesteps=128, eval_freq=128)
    _, (lengths, _) = jax.jit(learner.train)(jax.random.PRNGKey(0))
    assert learner.discrete
    assert lengths.min() >= 1


def test_an_openspiel_game_and_state_open_in_another_process():
    pyspiel = pytest.importorskip("pyspiel")
    from solitaire_core.bridges.openspiel import register

    game = pyspiel.load_game(register(STORMY, wake_at=9))
    state = game.new_initial_state()
    state.apply_action(3)
    code = f"import pickle; game, state = pickle.loads({pickle.dumps((game, state))}); print(game, state.child(4))"
    assert python(code).strip() == f"{game} {state.child(4)}"


def test_openenvs_server_gives_reasons_names_itself_and_refuses_other_sites():
    pytest.importorskip("openenv")
    from starlette.testclient import TestClient
    from starlette.websockets import WebSocketDisconnect

    from solitaire_core.bridges.openenv import make_app

    client = TestClient(make_app(SCOUNDREL, max_episode_steps=1))
    stepped, reset = client.post("/step", json={"action": {"message": "1"}}), client.post("/reset", json={"deck": "2C"})
    assert (stepped.status_code, reset.status_code) == (400, 400)
    assert "/ws" in stepped.text
    assert "must hold the game's 44 cards" in reset.text
    about = client.get("/metadata").json()
    assert (about["name"], about["version"]) == ("Scoundrel-v0", version("solitaire-gym"))
    with (
        pytest.raises(WebSocketDisconnect),
        client.websocket_connect("/ws", headers={"origin": "http://other.example"}),
    ):
        pass
    with client.websocket_connect("/ws", headers={"origin": "http://testserver"}) as session:
        for message in ({"type": "reset", "data": {"seed": 7}}, {"type": "step", "data": {"message": "3"}}):
            session.send_json(message)
            reply = session.receive_json()["data"]
    assert (reply["done"], reply["observation"]["legal_moves"]) == (True, [])
    assert reply["observation"]["prompt"].endswith("cut short at its step limit.")


@pytest.mark.parametrize("skipped", ["shuffled", "shuffled_in"])
def test_openspiel_accepts_skips_that_shuffle(skipped):
    pyspiel = pytest.importorskip("pyspiel")
    from solitaire_core.bridges.openspiel import register

    game = pyspiel.load_game(register(SCOUNDREL, skipped=skipped, start_health=100))
    pyspiel.random_sim_test(game, num_sims=10, serialize=True, verbose=False)
