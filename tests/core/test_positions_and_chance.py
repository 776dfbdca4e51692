"""`load_game`, positions, afterstates and chance."""

import copy
import itertools
import json

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import CLASSIC, DATA, OUR_IDS, SCOUNDREL, STORMY, assert_same, mid_game, play_out
from solitaire_core import ActionSampler, InputError, States, load_game, sample_states

GOLDEN = [
    json.loads(line) for name in ("scoundrel", "stormy") for line in (DATA / f"{name}.jsonl").read_text().splitlines()
]
DEALS = st.integers(0, 2**64 - 1)


def every_node(game, deal, actions):
    """Each position of a game, one card at a time, and the cards that the env itself turned."""
    real, forced = game.deal([deal], reveal=False), game.deal([deal + 1 & 2**64 - 1], reveal=False)
    for action in [*actions, None]:
        real.reveal()
        while (chances := forced.next_cards()[0]).any():
            yield forced[:]
            forced.turn(
                [next(card for card in np.flatnonzero(chances) if can_lead_to(forced, card, real.view(0), game))]
            )
        assert forced.view(0) == real.view(0)
        yield forced[:]
        if action is not None:
            assert_same(real.move([action]), forced.move([action]))


def can_lead_to(games, card, view, game):
    if "room" in view:
        return view["room"][len(games.view(0)["room"])] == game.card_names[card]
    turned = games[:]
    turned.turn([card])
    return turned.view(0) == view or (turned.next_cards().any() and turned.view(0)["round"] <= view["round"])


@pytest.mark.parametrize("golden", GOLDEN, ids=lambda golden: f"{golden['env']}-{golden['deal']}")
def test_forcing_the_envs_own_cards_gives_the_envs_game_and_every_view_gives_its_state(golden):
    game = load_game(golden["env"], **golden["options"])
    nodes = States.join(every_node(game, golden["deal"], [step["action"] for step in golden["steps"]]))
    assert (nodes.over[-1], nodes.won[-1], nodes.scores[-1]) == (True, golden["won"], golden["score"])
    views = json.loads(json.dumps([nodes.view(row) for row in range(len(nodes))]))
    again = game.states(views, keys=0)
    assert [again.view(row) for row in range(len(again))] == views
    assert_same(again[:-1].observe(), nodes[:-1].observe())
    assert_same(again.next_cards(), nodes.next_cards())
    assert np.array_equal(nodes[:-1].next_cards().any(axis=1), ~nodes[:-1].observe()[1].any(axis=1))
    fits = [row for row, view in enumerate(views[:-1]) if len(view.get("skipped", ())) <= 24]
    assert game.views(nodes[fits].observe()[0]) == [views[row] for row in fits]


@given(deal=DEALS)
def test_move_then_reveal_is_step_and_chances_sum_to_one(env_id, deal):
    game, sample = load_game(env_id), ActionSampler(deal)
    whole = game.deal([deal, deal // 2, deal // 3])
    parts = whole[:]
    while not whole.over.all():
        actions = sample(whole.observe()[1])
        assert_same(whole.step(actions), parts.move(actions))
        assert set(parts.next_cards().sum(axis=1).round(12)) <= {0, 1}
        parts.reveal()
        assert not parts.next_cards().any()
        assert_same(whole.observe(), parts.observe())


@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_the_chances_are_the_envs_frequencies(env_id):
    game, (env, _, _) = load_game(env_id), mid_game(env_id, 2)
    view, envs = env.unwrapped.view(), gymnasium.make_vec(env_id, 2000)
    action = np.flatnonzero(env.unwrapped.action_masks())[-1]
    after = game.states([view])
    after.move([action])
    envs.reset(seed=0, options={"position": view})
    envs.step(np.full(2000, action))
    came = [each["room"][1] if "room" in each else each["card"] for each in envs.call("view")]
    counts, (chances,) = np.array([came.count(name) for name in game.card_names]), after.next_cards()
    assert counts.sum() == 2000
    assert (np.abs(counts - 2000 * chances) <= 4 * np.sqrt(2000 * chances)).all()


@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_turning_the_card_that_would_have_come_leaves_the_shuffle_as_it_was(env_id):
    game = load_game(env_id)
    natural, forced = game.deal([5]), game.deal([5], reveal=False)
    forced.turn([game.card_names.index(natural.view(0).get("card") or natural.view(0)["room"][0])])
    forced.reveal()
    for _ in range(5):
        actions = natural.observe()[1].argmax(axis=1)
        natural.step(actions), forced.step(actions)
    assert natural.view(0) == forced.view(0)


def test_what_cannot_happen_at_a_chance_node_is_refused_and_changes_nothing():
    game = load_game(SCOUNDREL)
    games = game.deal([1, 2])
    seen = game.card_names.index(games.view(1)["room"][0])
    games.move([44, 44])
    before = games.observe()
    for call, message in [
        (lambda: games.turn([games.next_cards()[0].argmax(), seen]), "cannot come next in row 1"),
        (lambda: games.turn([-1, 99]), "no card"),
        (lambda: games.turn([0.0, 1.0]), "Cards must be integers"),
        (lambda: games.step([0, 0]), "A card is due in row 0"),
        (lambda: sample_states(SCOUNDREL, before[0]), "afterstate"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert_same(games.observe(), before)


def test_states_can_be_joined_and_assigned_into():
    weak, usual = load_game(SCOUNDREL, start_health=5).deal([1, 2]), load_game(CLASSIC).deal([3])
    games = States.join([weak, usual, weak[:0]])
    games[[True, False, False]] = usual
    games[1:] = games[[2, 1]]
    assert [games.view(row)["health"] for row in range(3)] == [20, 20, 5]
    assert weak.view(0)["health"] == 5
    with pytest.raises(InputError, match="States of Scoundrel"):
        games[0] = load_game(STORMY).deal([0])
    with pytest.raises(InputError, match="2 games in 3 rows"):
        games[:] = weak


def test_names_and_fields():
    game = load_game("Scoundrel-v0", start_health=15)
    assert (game.action_names[44], game.action_names[13], len(set(game.action_names))) == (
        "skip",
        "fight 2 with weapon",
        45,
    )
    observations = game.deal([7, 8]).observe()[0]
    fields = game.fields(observations + 6e-8)
    assert (fields["health"].tolist(), fields["room"].shape, fields["room"].dtype) == ([15, 15], (2, 4), np.int64)
    with pytest.raises(InputError, match="row 0"):
        game.fields(observations / 3)


@pytest.mark.parametrize("env_id", OUR_IDS)
def test_an_env_resets_to_any_position_and_the_seed_orders_the_unseen_cards(env_id):
    env, other = gymnasium.make(env_id), gymnasium.make(env_id)
    for observation, info in play_out(env, 4):
        if not (view := env.unwrapped.view())["over"]:
            assert_same(other.reset(options={"position": view}), (observation, info))
    assert other.unwrapped.deal is None
    opening = load_game(env_id).deal([0], reveal=False).view(0)
    firsts = [other.reset(seed=seed, options={"position": opening})[0].tobytes() for seed in (1, 2, 3, 1)]
    assert firsts[0] == firsts[3] != firsts[1]
    with pytest.raises(InputError, match="over"):
        other.reset(options={"position": view})


def spoilt(view, changes):
    view = copy.deepcopy(view)
    for path, value in changes.items():
        *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
        place = view
        for key in parents:
            place = place[key]
        place[last] = value(view) if callable(value) else value
    return view


@pytest.mark.parametrize(
    ("env_id", "changes", "message"),
    [
        (SCOUNDREL, {"health": 0}, "health must be a whole number from 1"),
        (CLASSIC, {"health": 21}, "health must be a whole number from 1 to 20"),
        (SCOUNDREL, {"room.0": lambda view: view["unseen"][0]}, "in room, skipped and unseen 2 times"),
        (SCOUNDREL, {"room.0": "AH"}, "room has AH, which is not in this game"),
        (SCOUNDREL, {"weapon": 5}, "5D has not been played"),
        (SCOUNDREL, {"last_slain": 5}, "there is no weapon"),
        (SCOUNDREL, {"potion_used": True}, "potion_used is true"),
        (SCOUNDREL, {"just_skipped": True}, "skipped lacks that room"),
        (SCOUNDREL, {"unseen": lambda view: view["unseen"][1:]}, "No play leaves 4 cards in room, 0 skipped and 39"),
        (SCOUNDREL, {"cards_in_dungeon": 3}, "cards_in_dungeon is 3"),
        (SCOUNDREL, {"max_health": 20}, "max_health is 20"),
        (SCOUNDREL, {"won": True}, "won is True"),
        (SCOUNDREL, {"helth": 3}, "Did you mean 'health'"),
        (STORMY, {"characters.1.major": 8}, "Bruce's major must be"),
        (STORMY, {"characters.0.hour": 5, "characters.2.hour": 5}, "share hour 5"),
        (STORMY, {"characters.0.hour": 12}, "Abigail's hour is not before"),
        (STORMY, {"characters.3": None}, "dead, but the Dark is not awake"),
        (STORMY, {"dark.hour": 7}, "not awake"),
        (STORMY, {"dark": 3}, "dark must be a dict"),
        (STORMY, {"card": None}, "card must be set"),
        (STORMY, {"discards": ["AC"]}, "AC is in card, held, discards and unseen 3 times"),
        (STORMY, {"dark_will_gain": 9}, "dark_will_gain is 9"),
        (STORMY, {"upkeep_due": [1]}, "upkeep_due is not empty"),
        (STORMY, {"wake_at": 10}, "wake_at is 10"),
    ],
)
def test_an_impossible_position_is_refused_with_the_fact_that_is_wrong(env_id, changes, message):
    env, _, _ = mid_game(env_id, 0)
    view = env.unwrapped.view()
    with pytest.raises(InputError, match=message):
        env.reset(options={"position": spoilt(view, changes)})
    assert env.unwrapped.view() == view


@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_any_garbled_view_is_refused_cleanly_or_can_be_played_out(env_id):
    game, sample = load_game(env_id), ActionSampler(0)
    views = [mid_game(env_id, steps)[0].unwrapped.view() for steps in (1, 3, 9)]
    values = [
        None,
        True,
        -1,
        0,
        2,
        10**30,
        1.5,
        "",
        "2C",
        "trade",
        [],
        [0],
        [None] * 4,
        [[]] * 4,
        ["2C"],
        {},
        np.zeros(3),
    ]
    for view, key, value in itertools.product(views, views[0], values):
        try:
            games = game.states([{**view, key: value}], keys=0)
        except InputError:
            continue
        games.reveal()
        while not games.over[0]:
            assert not games.step(sample(games.observe()[1]))[0]


@pytest.mark.parametrize("observation", ["full", "table", "with_options"])
@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_scaled_and_clipped_observations_are_refused(env_id, observation):
    game = load_game(env_id, observation=observation)
    observations = game.deal([7]).observe()[0]
    for altered in (observations * 2, observations.clip(-1, 1), observations * np.nan):
        for read in (game.fields, game.views):
            with pytest.raises(InputError):
                read(altered)


def test_all_26_skipped_cards_survive_an_observation():
    game = load_game(SCOUNDREL, start_health=100)
    games = game.deal([0])
    for action in map(int, "44 35 12 8 44 28 36 7 44 24 23 1 44 13 33 31 44 5 27 32 44 24 39 34".split()):  # noqa: SIM905
        games.step([action])
    games.move([44])
    assert game.card_names[games.next_cards().argmax()] == "5C"
    for count in (26, 25, 24):
        rebuilt = game.sample_states(games.observe()[0])
        assert (rebuilt.view(0), len(games.view(0)["skipped"])) == (games.view(0), count)
        games.turn([games.next_cards().argmax()])


def test_a_typed_health_must_leave_room_for_the_potions():
    game = load_game(SCOUNDREL)
    view = game.deal([7]).view(0)
    assert game.states([{**view, "health": 100}]).view(0)["health"] == 100
    with pytest.raises(InputError, match="from 1 to 100"):
        game.states([{**view, "health": 154}])


def test_every_way_of_making_states_has_a_limit():
    game = load_game(SCOUNDREL)
    some, huge = game.deal(range(2**12)), np.broadcast_to(np.uint64(0), 10**10)
    for make in (
        lambda: game.deal(range(10**30)),
        lambda: game.deal(huge),
        lambda: game.states(itertools.repeat({})),
        lambda: some[huge],
        lambda: States.join([some] * 2**11),
    ):
        with pytest.raises(InputError, match="at most 4,194,304"):
            make()


@pytest.mark.parametrize("observation", ["full", "table"])
@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_a_reshuffle_keeps_the_position_and_forgets_the_order(env_id, observation):
    game = load_game(env_id, observation=observation)
    copies = game.deal([7] * 3400)
    copies.move(np.full(3400, np.flatnonzero(copies.observe()[1][0])[-1]))
    view, chances, twins = copies.view(0), copies.next_cards()[0], copies[:]
    twins.reshuffle(5)
    for each in (copies, twins):
        each.reshuffle(np.arange(3400))
        assert (each.view(9), len(set(each.position_keys()))) == (view, 1)
        each.reveal()
    assert np.array_equal(copies.position_keys(), twins.position_keys())
    came = [each["card"] if env_id == STORMY else each["room"][0] for each in map(copies.view, range(3400))]
    assert [came.count(name) / 3400 for name in game.card_names] == pytest.approx(chances, abs=0.015)


@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_position_keys_are_equal_just_where_the_views_are(env_id):
    games, seen = load_game(env_id).deal([deal % 40 for deal in range(200)]), []
    for step in range(12):
        games.step(ActionSampler(step)(games.observe()[1]))
        seen.append(games[:])
    games = States.join(seen)
    keys, observed = (
        games.position_keys(),
        [(row.tobytes(), score) for row, score in zip(games.observe()[0], games.scores, strict=True)],
    )
    assert len(set(keys)) == len(set(observed)) == len(set(zip(keys, observed, strict=True))) < len(games)
