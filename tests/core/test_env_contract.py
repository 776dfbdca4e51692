"""What every game's single env must do. The toy game passes these too."""

import copy
import json
import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

from helpers import OUR_IDS, SCOUNDREL, STORMY, assert_same, mid_game, play_out
from solitaire_core import ActionSampler, InputError, sample_states
from solitaire_core.positions.states import state_array

DEALS = st.integers(0, 2**64 - 1)
INFO_KEYS = {"action_mask", "is_success", "score", "illegal_action"}


def illegal_in(info):
    return int(np.flatnonzero(info["action_mask"] == 0)[0])


def mix(z):
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def test_gymnasium_checker_passes_without_a_warning(env_id, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with warnings.catch_warnings(action="error"):
        check_env(gymnasium.make(env_id).unwrapped)


@given(deal=DEALS)
def test_every_position_is_well_formed(env_id, deal):
    env = gymnasium.make(env_id)
    positions = []
    for observation, info in play_out(env, deal):
        assert observation in env.observation_space
        assert info.keys() == INFO_KEYS
        assert info["action_mask"].dtype == np.int8
        assert info["action_mask"].any()
        assert_same(env.unwrapped.action_masks(), info["action_mask"].astype(bool))
        positions.append(info)
    view = env.unwrapped.view()
    assert json.loads(json.dumps(view)) == view
    assert positions[-1]["action_mask"].all()
    assert not any(info["score"] or info["is_success"] for info in positions[:-1])


@given(deal=DEALS)
def test_a_state_can_be_rebuilt_from_its_observation(env_id, deal):
    env = gymnasium.make(env_id)
    seen = [(observation, info["action_mask"], env.unwrapped.view()) for observation, info in play_out(env, deal)]
    observations, masks, views = zip(*seen[:-1], strict=True)
    rebuilt = sample_states(env_id, np.array(observations), keys=1)
    assert_same(rebuilt.observe(), (np.array(observations), np.array(masks, bool)))
    assert [rebuilt.view(row) for row in range(len(views))] == list(views)


def test_the_order_of_unseen_cards_shows_nowhere(env_id):
    env, observation, info = mid_game(env_id, 0, on_illegal="ignore", render_mode="rgb_array")
    shown, futures = [], set()
    for key in range(6):
        env.unwrapped._states[:] = state_array(sample_states(env_id, observation[None], keys=key))
        # An ignored action makes the env observe the reordered state afresh.
        step = env.step(illegal_in(info))
        shown.append((step, env.unwrapped.view(), env.render()))
        games = sample_states(env_id, observation[None], keys=key)
        future = b""
        for _ in range(4):  # The last legal action is Scoundrel's skip, which is sure to turn cards.
            games.step(games.observe()[1].cumsum(axis=1).argmax(axis=1))
            future += games.observe()[0].tobytes()
        futures.add(future)
    assert_same(shown, shown[:1] * 6)
    assert len(futures) > 1


@given(deal=DEALS)
def test_seed_and_deal_agree_and_the_stream_goes_on_from_them(env_id, deal):
    env = gymnasium.make(env_id)
    assert_same(env.reset(seed=deal), env.reset(options={"deal": deal}))
    assert env.unwrapped.deal == deal
    following = env.reset()
    assert env.unwrapped.deal == mix((deal + 0x9E3779B97F4A7C15) % 2**64)
    assert_same(following, env.reset(seed=env.unwrapped.deal))


def test_unseeded_envs_play_different_deals(env_id):
    envs = [gymnasium.make(env_id) for _ in range(3)]
    assert envs[0].unwrapped.deal is None
    for env in envs:
        env.reset()
    assert len({env.unwrapped.deal for env in envs}) == 3


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_game_plays_on_alone_and_identically(env_id, duplicate):
    env, _, info = mid_game(env_id)
    twin = duplicate(env)

    def play_on(each, mask=info["action_mask"]):
        sampler, steps = ActionSampler(1), []
        while not steps or not steps[-1][2]:
            steps.append(each.step(sampler(mask)))
            mask = steps[-1][4]["action_mask"]
        return steps, each.reset()

    assert_same(play_on(env), play_on(twin))


def test_returned_arrays_never_change(env_id):
    kept = [(position, copy.deepcopy(position)) for position in play_out(gymnasium.make(env_id), 3)]
    assert_same(*zip(*kept, strict=True))


def test_an_illegal_action_forfeits_by_default(env_id):
    env, _, info = mid_game(env_id, 0)
    _, reward, terminated, _, info = env.step(illegal_in(info))
    assert (reward, terminated, info["illegal_action"], info["is_success"]) == (0, True, True, False)


@pytest.mark.parametrize("reward", ["win", "score", "shaped"])
def test_an_ignored_action_changes_nothing_until_the_step_limit(env_id, reward):
    env, observation, info = mid_game(env_id, 0, on_illegal="ignore", reward=reward)
    steps = [env.step(illegal_in(info)) for _ in range(env.spec.max_episode_steps)]
    assert_same(steps[0][:4], (observation, 0.0, False, False))
    assert [step[3] for step in steps[-2:]] == [False, True]


def test_a_raised_action_changes_nothing(env_id):
    env, _, info = mid_game(env_id, 0, on_illegal="raise")
    before = env.unwrapped.view()
    with pytest.raises(ValueError, match="legal actions are"):
        env.step(illegal_in(info))
    assert env.unwrapped.view() == before


def test_a_policy_that_ignores_masks_still_ends_its_episode(env_id):
    env = gymnasium.make(env_id)
    env.reset(seed=0)
    assert any(env.step(0)[2] for _ in range(50))


@pytest.mark.parametrize("reward", ["win", "score", "shaped"])
def test_a_forfeit_never_pays_better_than_playing_on(env_id, reward):
    env, sampler = gymnasium.make(env_id, reward=reward), ActionSampler(0)
    for deal in range(4):
        _, info = env.reset(seed=deal)
        forfeits, rewards, over = [], [], False
        while not over:
            can_forfeit = not info["action_mask"].all()
            forfeits.append(copy.deepcopy(env).step(illegal_in(info))[1] if can_forfeit else -np.inf)
            _, paid, over, _, info = env.step(sampler(info["action_mask"]))
            rewards.append(paid)
        assert all(forfeit <= sum(rewards[step:]) + 1e-9 for step, forfeit in enumerate(forfeits))
        if reward != "shaped":
            assert sum(rewards) == rewards[-1] == info["score" if reward == "score" else "is_success"]


@pytest.mark.parametrize(
    ("env_id", "expected"),
    [
        (SCOUNDREL, lambda view: (208 + view["score"] - view["health"]) / 208),
        (STORMY, lambda view: view["score"] / 16),
    ],
)
def test_shaped_rewards_add_up_to_their_formula(env_id, expected):
    env, sampler = gymnasium.make(env_id, reward="shaped"), ActionSampler(0)
    (_, info), total, over = env.reset(seed=1), 0, False
    while not over:
        _, reward, over, _, info = env.step(sampler(info["action_mask"]))
        total += reward
    assert total == pytest.approx(expected(env.unwrapped.view()))


@pytest.mark.parametrize("action", [-1, 63, 2**70, 1.0, "1", None, True, np.True_, [0], np.array([0]), np.float32(0)])
def test_an_action_outside_the_space_raises_and_changes_nothing(env_id, action):
    env, _, _ = mid_game(env_id)
    before = env.unwrapped.view()
    with pytest.raises(ValueError, match="integer from 0 to"):
        env.step(action)
    assert env.unwrapped.view() == before


def test_steps_before_reset_and_after_the_end_are_refused(env_id):
    env = gymnasium.make(env_id)
    with pytest.raises(ResetNeeded, match="reset"):
        env.step(0)
    list(play_out(env, 0))
    with pytest.raises(ResetNeeded, match="over"):
        env.step(0)


@pytest.mark.parametrize(
    "arguments",
    [
        {"seed": -1},
        {"seed": 1.5},
        {"seed": 2**64},
        {"options": {"deal": "7"}},
        {"options": {"deal": True}},
        {"options": {"deals": 1}},
        {"options": {"deck": "2C"}},
        {"options": 7},
    ],
)
def test_a_refused_reset_changes_nothing(env_id, arguments):
    env, _, _ = mid_game(env_id)
    before = env.unwrapped.view(), env.unwrapped.deal
    with pytest.raises(InputError):
        env.reset(**arguments)
    assert (env.unwrapped.view(), env.unwrapped.deal) == before


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        (SCOUNDREL, {"start_helth": 5}, "Did you mean 'start_health'"),
        (SCOUNDREL, {"start_health": 0}, "from 1 to 100"),
        (SCOUNDREL, {"start_health": 20.0}, "whole number"),
        (SCOUNDREL, {"max_health": 10}, "above max_health"),
        (SCOUNDREL, {"play_last_room": "no"}, "true or false"),
        (SCOUNDREL, {"reward": "shape"}, "Did you mean 'shaped'"),
        (STORMY, {"wake_at": 201}, "from 0 to 200"),
        (STORMY, {"ties": "dark"}, "Did you mean 'dark_wins'"),
        (STORMY, {"on_ilegal": "raise"}, "Did you mean 'on_illegal'"),
    ],
)
def test_a_wrong_option_is_named(env_id, options, message):
    for make in (gymnasium.make, gymnasium.make_vec):
        with pytest.raises(InputError, match=message):
            make(env_id, **options)


def test_a_game_with_no_hidden_order_says_so():
    with pytest.raises(InputError, match="no hidden order"):
        gymnasium.make("bust_game:Bust-v0", show_hidden_order=True)


@pytest.mark.parametrize("env_id", OUR_IDS)
def test_the_hidden_order_comes_after_the_usual_observation(env_id):
    plain, peeking = gymnasium.make(env_id), gymnasium.make(env_id, show_hidden_order=True)
    for (usual, _), (more, _) in zip(play_out(plain, 2), play_out(peeking, 2), strict=True):
        assert more in peeking.observation_space
        assert_same(more[: len(usual)], usual)


@pytest.mark.parametrize("env_id", OUR_IDS)
def test_state_takes_at_most_256_bytes(env_id):
    assert gymnasium.make(env_id).unwrapped.game.state.itemsize <= 256


@given(seed=st.integers(0, 2**32))
def test_no_garbled_observation_gets_past_the_rebuild_unchecked(env_id, seed):
    """Under `make test-bounds`, this also shows that what is accepted stays within every array."""
    generator = np.random.default_rng(seed)
    env, observation, _ = mid_game(env_id, 1 + seed % 3)
    for _ in range(20):
        garbled = observation.copy()
        garbled[generator.integers(len(garbled), size=2)] = generator.choice([0, 1, -1, 0.5, 1e9, np.nan, -np.inf], 2)
        try:
            games = sample_states(env_id, garbled[None], keys=0)
        except InputError:
            continue
        sampler = ActionSampler(0)
        for _ in range(env.spec.max_episode_steps):
            assert not games.step(sampler(games.observe()[1]))[0]
            if games.over[0]:
                break
        assert games.over[0]
