"""The bridges, against the real libraries. `make examples` installs those and runs these."""

import gymnasium
import numpy as np
import pytest

from helpers import SCOUNDREL, STORMY, python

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
