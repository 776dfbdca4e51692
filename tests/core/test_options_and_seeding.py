"""Rule options by row and between games, the other observations, and what other libraries expect of seeding."""

import contextlib
import threading
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from helpers import SCOUNDREL, STORMY, assert_same, play_out, python
from solitaire_core import ActionSampler, InputError, load_game


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(("env_id", "name"), [(SCOUNDREL, "start_health"), (STORMY, "dark_start_tokens")])
def test_options_by_row_and_between_games_equal_syncs(env_id, name, mode):
    shared = {"max_episode_steps": 7, "observation": "with_options"}
    native = gymnasium.make_vec(env_id, 3, autoreset_mode=mode, **shared, **{name: [10, 15, 20]})
    makers = [partial(gymnasium.make, env_id, **shared, **{name: value}) for value in (10, 15, 20)]
    sync, sample, seen = SyncVectorEnv(makers, autoreset_mode=mode), ActionSampler(0), set()
    assert_same(native.reset(seed=0), sync.reset(seed=0))
    for step in range(40):
        if change := {3: [1, 2, 3], 20: 30}.get(step):
            native.set_attr(name, change), sync.set_attr(name, change)
        actions = sample(native.action_masks())
        result = native.step(actions)
        assert_same(result, sync.step(actions))
        assert native.get_attr(name) == sync.get_attr(name)
        seen.update(load_game(env_id, observation="with_options").fields(result[0])[name].tolist())
        if mode is AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
            assert_same(*(envs.reset(options={"reset_mask": ended.copy()})[0] for envs in (native, sync)))
    assert seen == {1, 2, 3, 10, 15, 20, 30}


def test_a_refused_option_changes_nothing():
    envs, env = gymnasium.make_vec(SCOUNDREL, 2, max_health=[20, None]), gymnasium.make(SCOUNDREL)
    for values, message in [([5], "each of the 2 games"), (30, "In row 0: start_health"), ([1, True], "In row 1")]:
        with pytest.raises(InputError, match=message):
            envs.set_attr("start_health", values)
    with pytest.raises(AttributeError, match="Did you mean 'start_health'"):
        envs.set_attr("start_helth", 3)
    with pytest.raises(InputError, match="start_health"):
        env.set_wrapper_attr("start_health", 0)
    assert envs.get_attr("start_health") == (20, 20) == (env.unwrapped.start_health,) * 2


def test_stable_baselines_sets_options_by_index():
    pytest.importorskip("sb3_contrib")
    from solitaire_core.sb3 import SolitaireVecEnv

    envs = SolitaireVecEnv(SCOUNDREL, 3, start_health=np.array([4, 8, 12]))
    envs.set_attr("start_health", 40, indices=[1])
    assert envs.get_attr("start_health") == (4 * envs.reset()[:, 0]).tolist() == [4, 40, 12]
    assert envs.metadata["render_fps"] == 2


@pytest.mark.parametrize(("env_id", "forgotten"), [(SCOUNDREL, "unplayed"), (STORMY, "in_deck")])
def test_the_other_observations_agree_with_the_full_one(env_id, forgotten):
    seen = {}
    for name in ("full", "with_options", "table"):
        env = gymnasium.make(env_id, observation=name)
        observations = np.array([observation for observation, _ in play_out(env, 1)])
        assert all(each in env.observation_space for each in observations)
        seen[name] = load_game(env_id, observation=name).fields(observations)
    assert list(seen["with_options"])[: len(seen["full"])] == list(seen["full"])
    assert forgotten in seen["full"].keys() - seen["table"].keys()
    assert all(
        np.array_equal(seen["full"].get(name, own), own) for other in seen.values() for name, own in other.items()
    )
    with pytest.raises(InputError, match="leaves out too much"):
        load_game(env_id, observation="table").views(observations[:1])


@pytest.mark.parametrize("make", [gymnasium.make, partial(gymnasium.make_vec, num_envs=3, max_episode_steps=2)])
def test_an_assigned_generator_fixes_the_deals_that_follow(make):
    def deals(first_seed, generator_seed):
        env = make(STORMY)
        if first_seed:
            env.reset(seed=first_seed)
        env.np_random = np.random.default_rng(generator_seed)
        return [env.reset()[0].tobytes() for _ in range(8)]

    assert deals(None, 1) == deals(5, 1) == deals(6, 1) != deals(5, 2)


def test_an_assigned_generator_fixes_autoresets_and_leaves_the_games_in_progress_alone():
    def run(seed, assigns):
        envs = gymnasium.make_vec(STORMY, 3, max_episode_steps=40)
        envs.reset(seed=seed)
        if assigns:
            envs.np_random = np.random.default_rng(0)
        return [envs.step(envs.action_masks().argmax(axis=1))[0].tobytes() for _ in range(50)], envs.deals

    assert run(1, True)[0][:40] == run(1, False)[0][:40]
    assert run(1, True)[1] == run(2, True)[1] != run(1, False)[1]


@pytest.mark.parametrize("make", [gymnasium.make, partial(gymnasium.make_vec, num_envs=3)])
def test_the_seed_that_an_env_made_up_plays_its_first_deal_again(make):
    env = make(SCOUNDREL)
    first = env.reset(options={"minari_autoseed": False})
    assert_same(env.reset(seed=env.np_random_seed), first)
    env.reset(seed=np.uint64(9))
    assert (env.np_random_seed, env.np_random.random()) == (9, np.random.default_rng(9).random())


def test_a_batch_refuses_a_second_thread():
    envs, outcomes = gymnasium.make_vec(SCOUNDREL, 2), []
    envs.reset(seed=0)
    step = envs._step

    def intrude():
        for call in (partial(envs.step, [44, 44]), envs.reset, envs.action_masks):
            with contextlib.suppress(RuntimeError):
                outcomes.append(call())

    def step_while_another_thread_tries(*arguments):
        envs._step = step
        (thread := threading.Thread(target=intrude)).start()
        thread.join()
        step(*arguments)

    envs._step = step_while_another_thread_tries
    assert not envs.step([44, 44])[4]["illegal_action"].any()
    assert not outcomes


def test_the_tables_do_not_rest_on_the_width_of_a_plain_integer():
    """Under NumPy 1 on Windows, that is 32 bits."""
    code = """
import numba, numpy as np, gymnasium, charset_normalizer
arange = np.arange
np.arange = lambda *given, dtype=None: arange(*given, dtype=dtype or (np.int32 if NARROW else None))
import solitaire_agents.scoundrel.kit, solitaire_agents.stormy.kit, sys
for name in sorted(name for name in sys.modules if "scoundrel" in name or "stormy" in name):
    print([each.tolist() for each in vars(sys.modules[name]).values() if isinstance(each, np.ndarray)])
"""
    assert python(code.replace("NARROW", "True")) == python(code.replace("NARROW", "False"))
