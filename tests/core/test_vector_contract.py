"""What every game's native batch must do. The toy game passes these too."""

import copy
import multiprocessing
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers import vector as wrappers

from helpers import DECK, SCOUNDREL, assert_same
from solitaire_core import ActionSampler, InputError
from solitaire_core.wrappers import mask_in_observation

COUNT = 37


def native_and_sync(env_id, mode, count=COUNT, **arguments):
    native = gymnasium.make_vec(env_id, count, autoreset_mode=mode, **arguments)
    return native, gymnasium.make_vec(env_id, count, "sync", vector_kwargs={"autoreset_mode": mode}, **arguments)


def mostly_legal(envs, generator):
    masks = np.stack(envs.unwrapped.call("action_masks"))
    actions = ActionSampler(int(generator.integers(2**32)))(masks)
    return np.where(
        generator.random(len(actions)) < 0.04, generator.integers(masks.shape[1], size=len(actions)), actions
    )


def step_both(native, sync, mode, steps, comparable=lambda result: result):
    generator, endings = np.random.default_rng(0), 0
    assert_same(native.reset(seed=5), sync.reset(seed=5))
    for _ in range(steps):
        actions = mostly_legal(native, generator)
        result = native.step(actions)
        assert_same(comparable(result), comparable(sync.step(actions)))
        ended = result[2] | result[3]
        endings += ended.sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            ours, theirs = (envs.reset(options={"reset_mask": ended.copy()}) for envs in (native, sync))
            assert_same(ours[0], theirs[0])
            assert_same(ours[1]["action_mask"], np.stack(sync.unwrapped.call("action_masks")).astype(np.int8))
    assert endings > 0


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"reward": "shaped", "max_episode_steps": 3},
        {"reward": "score", "on_illegal": "ignore", "max_episode_steps": 40},
    ],
    ids=str,
)
def test_native_equals_sync_to_the_bit(env_id, mode, arguments):
    native, sync = native_and_sync(env_id, mode, **arguments)
    assert (native.observation_space, native.action_space) == (sync.observation_space, sync.action_space)
    step_both(native, sync, mode, 50)
    assert native.get_attr("deal") == sync.get_attr("deal")
    assert native.call("view") == sync.call("view")


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.RecordEpisodeStatistics,
        wrappers.NormalizeObservation,
        wrappers.NormalizeReward,
        wrappers.DictInfoToList,
        wrappers.FlattenObservation,
        lambda envs: wrappers.RescaleObservation(envs, np.float32(-1), np.float32(1)),
        lambda envs: wrappers.ClipReward(envs, 0, 0.1),
        mask_in_observation,
    ],
)
def test_vector_wrappers_work_wherever_they_do_on_sync(env_id, mode, wrap):
    def drive(envs):
        generator, results = np.random.default_rng(0), [envs.reset(seed=0)]
        for _ in range(14):
            results.append(envs.step(mostly_legal(envs, generator)))
            if isinstance(results[-1][4], dict):
                results[-1][4].get("episode", {}).pop("t", None)
            # Sync takes reset_mask out of the options, which makes the statistics forget the other rows.
            if mode is AutoresetMode.DISABLED and (results[-1][2] | results[-1][3]).any():
                results.append(envs.reset(seed=len(results)))
        return results

    native, sync = native_and_sync(env_id, mode, 5, reward="shaped", max_episode_steps=6)
    try:
        expected = drive(wrap(sync))
    except (AssertionError, ValueError) as refusal:  # Gymnasium's wrapper does not take this mode.
        with pytest.raises(type(refusal)):
            drive(wrap(native))
    else:
        assert_same(drive(wrap(native)), expected)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_masked_observation_equals_syncs(env_id, mode):
    native, sync = (
        mask_in_observation(envs, "tianshou") for envs in native_and_sync(env_id, mode, 5, max_episode_steps=9)
    )
    assert native.reset(seed=0)[0] in native.observation_space
    assert native.autoreset_mode is mode
    step_both(native, sync, mode, 20)


def test_the_hidden_order_equals_syncs():
    step_both(
        *native_and_sync(SCOUNDREL, AutoresetMode.SAME_STEP, show_hidden_order=True),
        AutoresetMode.SAME_STEP,
        20,
    )


def test_episode_statistics_survive_partial_resets(env_id):
    envs = wrappers.RecordEpisodeStatistics(
        gymnasium.make_vec(env_id, 8, autoreset_mode="Disabled", max_episode_steps=70)
    )
    envs.reset(seed=0)
    sampler, lengths = ActionSampler(0), np.zeros(8, int)
    for _ in range(80):
        *_, terminated, truncated, info = envs.step(sampler(envs.unwrapped.action_masks()))
        lengths += 1
        if (ended := terminated | truncated).any():
            assert info["episode"]["l"][ended].tolist() == lengths[ended].tolist()
            envs.reset(options={"reset_mask": ended})
            lengths[ended] = 0


def test_seeds_name_the_deals(env_id):
    envs = gymnasium.make_vec(env_id, 3)
    envs.reset(seed=2**64 - 2)
    assert envs.deals == (2**64 - 2, 2**64 - 1, 0)
    envs.reset(seed=[7, None, 2**63 + 1])
    assert envs.deals[::2] == (7, 2**63 + 1)
    assert envs.deals[1] != 2**64 - 1


def test_a_deck_is_dealt_in_every_row_and_the_stream_goes_on():
    native, sync = native_and_sync(SCOUNDREL, AutoresetMode.NEXT_STEP, 3)
    for arguments in ({"seed": 4}, {"options": {"deck": DECK}}, {}):
        assert_same(native.reset(**arguments), sync.reset(**arguments))
        assert native.deals == sync.get_attr("deal")


def test_autoreset_deals_a_new_game_each_time(env_id):
    envs = gymnasium.make_vec(env_id, 4, autoreset_mode=AutoresetMode.SAME_STEP, max_episode_steps=1)
    envs.reset(seed=0)
    deals = set()
    for _ in range(25):
        envs.step(np.zeros(4, int))
        deals.update(envs.deals)
    assert len(deals) == 100


def test_each_batch_has_its_own_metadata(env_id):
    first, second = (gymnasium.make_vec(env_id, 1, autoreset_mode=mode) for mode in list(AutoresetMode)[:2])
    assert [each.metadata["autoreset_mode"] for each in (first, second)] == list(AutoresetMode)[:2]
    assert first.autoreset_mode is AutoresetMode.NEXT_STEP


def run_steps(envs, steps):
    sampler = ActionSampler(0)
    for _ in range(steps):
        yield envs.step(sampler(envs.action_masks()))


@pytest.mark.parametrize("hold", [lambda array: array, lambda array: array[5:9, ::2], memoryview, np.from_dlpack])
def test_returned_arrays_never_change_however_they_are_held(env_id, hold):
    envs = gymnasium.make_vec(env_id, 2048)
    envs.reset(seed=0)
    kept = [
        (hold(step[0]), np.array(hold(step[0]))) for number, step in enumerate(run_steps(envs, 16)) if number % 3 == 0
    ]
    assert all(np.array_equal(held, snapshot) for held, snapshot in kept)


def test_without_copy_the_same_arrays_hold_the_same_results(env_id):
    fresh, reusing = gymnasium.make_vec(env_id, 9), gymnasium.make_vec(env_id, 9, copy=False)
    assert_same(fresh.reset(seed=0), reusing.reset(seed=0))
    addresses = set()
    for ours, theirs in zip(run_steps(fresh, 12), run_steps(reusing, 12), strict=True):
        assert_same(ours, theirs)
        addresses.add(theirs[0].ctypes.data)
    assert len(addresses) == 1


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda envs: pickle.loads(pickle.dumps(envs))])
def test_a_copied_batch_plays_on_identically(env_id, duplicate):
    envs = gymnasium.make_vec(env_id, 5, copy=False)
    envs.reset(seed=0)
    list(run_steps(envs, 3))
    for ours, theirs in zip(run_steps(duplicate(envs), 20), run_steps(envs, 20), strict=True):
        assert_same(ours, theirs)


def _step_in_child(envs, results):
    results.put(list(run_steps(envs, 3))[-1][0].sum())


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.posix
def test_threads_change_nothing_and_survive_a_fork(env_id):
    one, three = (gymnasium.make_vec(env_id, 13_001, num_threads=threads) for threads in (1, 3))
    assert_same(one.reset(seed=0), three.reset(seed=0))
    for ours, theirs in zip(run_steps(one, 8), run_steps(three, 8), strict=True):
        assert_same(ours, theirs)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=_step_in_child, args=(three, results), daemon=True)
    child.start()
    assert results.get(timeout=60) == list(run_steps(one, 3))[-1][0].sum()
    three.close()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_batch_big_enough_to_recycle_its_arrays_matches_small_ones(mode):
    size, part = 40_001, 61
    big = gymnasium.make_vec(SCOUNDREL, size, num_threads=2, autoreset_mode=mode)
    head, tail = (gymnasium.make_vec(SCOUNDREL, part, autoreset_mode=mode) for _ in range(2))
    sample, info = ActionSampler(0), big.reset(seed=0)[1]
    head.reset(seed=0)
    tail.reset(seed=size - part)
    for _ in range(12):
        actions = sample(info["action_mask"])
        *results, info = big.step(actions)
        for small, rows in ((head, slice(part)), (tail, slice(-part, None))):
            *expected, expected_info = small.step(actions[rows])
            assert_same(tuple(each[rows] for each in results), tuple(expected))
            assert_same(info["action_mask"][rows], expected_info["action_mask"])
    big.close()


@pytest.mark.parametrize("method", ["spawn", pytest.param("forkserver", marks=pytest.mark.posix)])
def test_ids_resolve_in_new_workers(env_id, method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        env = pool.apply(gymnasium.make, (env_id,))
    assert_same(env.reset(seed=1), gymnasium.make(env_id).reset(seed=1))


@pytest.mark.parametrize("threads", [1, 2])
def test_one_bad_action_anywhere_changes_no_game(env_id, threads):
    envs = gymnasium.make_vec(env_id, 8200, on_illegal="raise", num_threads=threads)
    _, info = envs.reset(seed=0)
    legal, before = ActionSampler(0)(info["action_mask"]), envs._states.tobytes()
    bad_ends = {
        -1: "Action -1 in row 8199 is outside",
        2**40: "outside",
        info["action_mask"][-1].argmin(): "row 8199 is illegal",
    }
    mistakes = [(np.append(legal[:-1], end), message) for end, message in bad_ends.items()]
    mistakes += [
        (legal[1:], "shape"),
        (legal[:, None], "shape"),
        (legal * 1.0, "integers"),
        (legal > 0, "integers"),
    ]
    mistakes += [
        ([*legal[1:], None], "integers"),
        ([*legal[1:], True], "bool"),
        ([*legal[1:], [0]], "flat array"),
    ]
    for actions, message in mistakes:
        with pytest.raises(InputError, match=message):
            envs.step(actions)
    assert envs._states.tobytes() == before


@pytest.mark.parametrize(
    "convert", [list, lambda a: a.astype(np.uint8), lambda a: a.astype(">i8"), lambda a: a.repeat(2)[::2]]
)
def test_any_integer_actions_are_read_alike(convert):
    envs = gymnasium.make_vec(SCOUNDREL, 6)
    actions = ActionSampler(0)(envs.reset(seed=0)[1]["action_mask"])
    expected = envs.step(actions)
    envs.reset(seed=0)
    assert_same(envs.step(convert(actions)), expected)


def test_steps_out_of_order_are_refused(env_id):
    envs = gymnasium.make_vec(env_id, 2, autoreset_mode=AutoresetMode.DISABLED, max_episode_steps=1)
    with pytest.raises(ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=0)
    envs.step([0, 0])
    with pytest.raises(ResetNeeded, match="row 0 has ended"):
        envs.step([0, 0])


@pytest.mark.parametrize(
    "arguments", [{"num_envs": 0}, {"num_envs": 10**9}, {"num_threads": 0}, {"autoreset_mode": "never"}]
)
def test_a_batch_past_its_limits_is_refused(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        gymnasium.make_vec(SCOUNDREL, **arguments)


@pytest.mark.parametrize(
    "arguments", [{"seed": [1]}, {"seed": [1, -1]}, {"seed": 0.5}, {"options": {"reset_mask": [True, False]}}]
)
def test_a_refused_reset_changes_no_game(arguments):
    envs = gymnasium.make_vec(SCOUNDREL, 2)
    envs.reset(seed=0)
    with pytest.raises(InputError):
        envs.reset(**arguments)
    assert envs.deals == (0, 1)


def test_the_sampler_is_uniform_over_the_legal_actions():
    mask = np.zeros(45, np.int8)
    mask[[0, 3, 7, 8, 20, 31, 32, 40, 44]] = 1
    counts = np.bincount(ActionSampler(0)(np.tile(mask, (90_000, 1))), minlength=45)
    assert np.abs(counts - 10_000 * mask.astype(int)).max() < 400
    assert not counts[mask == 0].any()
    with pytest.raises(InputError, match="row 1 allows no action"):
        ActionSampler(0)([[1, 0], [0, 0]])
