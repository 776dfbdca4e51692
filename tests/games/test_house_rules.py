"""Scoundrel's options `skipped`, `may_skip` and `one_potion_a_room`."""

import itertools
import json
from collections import Counter

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_scoundrel import SKIP, PlainScoundrel

from helpers import DECK, SCOUNDREL, STORMY, assert_same, run, succeeds
from solitaire_agents.solver import solve
from solitaire_core import ActionSampler, InputError, load_game

KINDS = ["in_order", "shuffled", "shuffled_in"]
CHANGES = [{"skipped": "shuffled"}, {"skipped": "shuffled_in"}, {"may_skip": False}, {"one_potion_a_room": False}]
RULES = st.fixed_dictionaries(
    {
        "skipped": st.sampled_from(KINDS),
        "may_skip": st.sampled_from([True, True, True, False]),
        "one_potion_a_room": st.booleans(),
        "weapon_hits_equal": st.booleans(),
        "play_last_room": st.booleans(),
        "start_health": st.sampled_from([100, 90, 20]),
        "max_health": st.sampled_from([None, 100]),
    }
)


def careful_move(plain, generator):
    """It skips often and prefers its weapon, so that games last until the skipped rooms come up."""
    moves = sorted(plain.moves())
    weights = np.array([1 if move < 13 else 20 for move in moves])
    return int(generator.choice(moves, p=weights / weights.sum()))


@settings(max_examples=150)
@given(deal=st.integers(0, 2**64 - 1), rules=RULES, is_stacked=st.booleans())
def test_the_env_plays_as_a_plain_model_does(deal, rules, is_stacked):
    generator, env = np.random.default_rng(deal), gymnasium.make(SCOUNDREL, **rules).unwrapped
    deck = generator.permutation(DECK).tolist() if is_stacked else None
    plain, (_, info) = PlainScoundrel(deal, rules, deck), env.reset(seed=deal, options=deck and {"deck": deck})
    while plain.score is None:
        view = env.view()
        assert (view["room"], view["health"], view["weapon"]) == (plain.room, plain.health, plain.weapon)
        assert sorted(view["skipped"] + view["unseen"]) == sorted(plain.dungeon)
        assert np.flatnonzero(info["action_mask"]).tolist() == sorted(plain.moves())
        plain.step(action := careful_move(plain, generator))
        _, _, over, _, info = env.step(action)
        assert over == (plain.score is not None)
    assert (info["score"], info["is_success"]) == (plain.score, plain.won)


def test_each_row_of_a_batch_has_its_own_rules():
    rows = [
        {"skipped": kind, "may_skip": may_skip, "one_potion_a_room": one_potion}
        for kind, may_skip, one_potion in itertools.product(KINDS, (True, False), (True, False))
    ]
    same = {"start_health": 100, "observation": "with_rules"}
    batch = gymnasium.make_vec(SCOUNDREL, len(rows), **same, **{name: [row[name] for row in rows] for name in rows[0]})
    envs, (seen, infos) = [gymnasium.make(SCOUNDREL, **same, **row) for row in rows], batch.reset(seed=[3] * len(rows))
    assert_same(seen, np.array([env.reset(seed=3)[0] for env in envs]))
    assert len(np.unique(seen, axis=0)) == len(rows)
    for _ in range(25):
        actions = SKIP - infos["action_mask"][:, ::-1].argmax(axis=1)
        seen, _, _, _, infos = batch.step(actions)
        assert_same(seen, np.array([env.step(action)[0] for env, action in zip(envs, actions, strict=True)]))


@pytest.mark.parametrize("observation", ["full", "with_rules", "table"])
@pytest.mark.parametrize("kind", ["shuffled", "shuffled_in"])
def test_nothing_shows_the_order_of_a_shuffled_room(kind, observation):
    game, shown = load_game(SCOUNDREL, skipped=kind, observation=observation), set()
    opening = game.deal([7]).view(0)
    for key, room in enumerate(itertools.permutations(opening["room"])):
        games = game.states([{**opening, "room": list(room)}], keys=key)
        games.move([SKIP])
        arrays = games.observe()[0], games.position_keys(), games.next_cards()
        shown.add((json.dumps(games.view(0)), *(each.tobytes() for each in arrays)))
    assert len(shown) == 1


def test_a_shuffled_room_comes_up_in_every_order_equally_often():
    game, skipped = load_game(SCOUNDREL, skipped="shuffled"), ["2C", "9S", "4D", "5H"]
    changes = {"room": ["3C"], "skipped": skipped, "unseen": [], "cards_in_dungeon": 4}
    games = game.states([game.deal([7]).view(0) | changes])
    assert dict(zip(game.card_names, games.next_cards()[0], strict=True)) == {
        card: 0.25 * (card in skipped) for card in game.card_names
    }
    copies = games[[0] * 2400]
    copies.reshuffle(np.arange(2400))
    copies.reveal()
    orders = Counter(tuple(copies.view(row)["room"]) for row in range(2400))
    assert len(orders) == 24
    assert all(65 < count < 135 for count in orders.values())


def test_a_card_that_is_shuffled_in_may_come_straight_back():
    games = load_game(SCOUNDREL, skipped="shuffled_in").deal(range(2200))
    rooms = [games.view(row)["room"] for row in range(2200)]
    games.move(np.full(2200, SKIP))
    assert games.next_cards() == pytest.approx(1 / 44)
    games.reveal()
    assert sum(games.view(row)["room"][0] in room for row, room in enumerate(rooms)) == pytest.approx(200, abs=45)


@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_views_and_observations_give_their_position_back(change):
    game, sample = load_game(SCOUNDREL, start_health=100, observation="with_rules", **change), ActionSampler(0)
    games = game.deal(range(12))
    while len(games):
        views = json.loads(json.dumps([games.view(row) for row in range(len(games))]))
        for again in (game.states(views), game.sample_states(games.observe()[0])):
            assert_same(again.observe(), games.observe())
            assert_same(again.position_keys(), games.position_keys())
        masks = games.observe()[1]
        games.step(np.where(masks[:, SKIP], SKIP, sample(masks)))
        games = games[~games.over]


@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_with_options_refuses_what_it_cannot_show(change):
    for make in (gymnasium.make, lambda *given, **more: gymnasium.make_vec(*given, 2, **more), load_game):
        with pytest.raises(InputError, match=f"cannot show {next(iter(change))}. with_rules does"):
            make(SCOUNDREL, observation="with_options", **change)


@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_with_rules_begins_as_with_options(env_id):
    short, long = (
        load_game(env_id, observation=name).deal([1]).observe()[0] for name in ("with_options", "with_rules")
    )
    assert np.array_equal(short, long[:, : short.shape[1]])


def test_what_the_rules_rule_out_is_refused_by_name():
    games = load_game(SCOUNDREL).deal([7])
    games.step([SKIP])
    for change, message in [({"may_skip": False}, "may_skip is false"), (CHANGES[1], "they belong in unseen")]:
        with pytest.raises(InputError, match=message):
            load_game(SCOUNDREL, **change).states([games.view(0)])
    with pytest.raises(InputError, match="Did you mean 'shuffled'"):
        load_game(SCOUNDREL, skipped="shufled")
    with pytest.raises(InputError, match=r"shuffled_in.*seed"):
        gymnasium.make(SCOUNDREL, skipped="shuffled_in").reset(options={"deck": DECK})


@pytest.mark.parametrize("kind", ["shuffled", "shuffled_in"])
@pytest.mark.xdist_group("solver")
def test_an_own_deck_and_its_seed_are_the_same_game_everywhere(here, kind):
    env, options = gymnasium.make(SCOUNDREL, skipped=kind), {"skipped": kind}
    with pytest.raises(InputError, match="give a seed"):
        env.reset(options={"deck": DECK})
    for seed in range(1, 6):
        deck = np.random.default_rng(seed).permutation(DECK).tolist()
        line = solve(SCOUNDREL, seed, deck=deck, options=options).actions
        env.reset(seed=seed, options={"deck": deck})
        assert [env.step(action)[4] for action in line][-1]["is_success"]
        record = {"format": "solitaire-gym-record", "version": 1, "env": SCOUNDREL, "options": options, "deck": deck}
        (here / "game.json").write_text(json.dumps(record | {"deal": seed, "actions": line}))
        assert "Won" in succeeds("replay", "game.json")
    (here / "game.json").write_text(json.dumps(record | {"actions": []}))
    assert run("replay", "game.json").code == (0 if kind == "shuffled" else 2)  # as release 5b40ba8 stored it
