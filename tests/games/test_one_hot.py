"""The `one_hot` observation, beside the same facts worked out from `view()`."""

import gymnasium
import numpy as np
import pytest

from helpers import SCOUNDREL, STORMY, plain_task
from scoundrel_env.render import value_of
from solitaire_agents import make_agent
from solitaire_core import InputError, States, load_game
from solitaire_experiments import evaluate, train


def positions(env_id, **options):
    """Of some games by the heuristic, afterstates too."""
    game = load_game(env_id, observation="one_hot", **options)
    games, agent, seen = game.deal(range(6)), make_agent("heuristic", env_id, options=options), []
    while len(games := games[~games.over]):
        seen.append(games[:])
        games.move(agent.act(games.observe()[0][:, : agent.variant.game.layout.size], games.observe()[1]))
        seen.append(games[~games.over])
        games.reveal()
    return game, States.join(seen)


def kind_of(card):
    return value_of(card) + {"C": -2, "S": -2, "D": 11, "H": 20}[card[-1]]


@pytest.mark.parametrize("options", [{}, {"skipped": "shuffled", "max_health": 20}])
def test_scoundrels_blocks_hold_each_kind_of_card(options):
    game, games = positions(SCOUNDREL, **options)
    fields = game.fields(games.observe()[0])
    for row in range(len(games)):
        view, returning = games.view(row), np.zeros((60, 3))
        unseen = len(view["unseen"])
        places = view["room"], view["unseen"], view["skipped"], view["skipped"][: max(0, 3 - unseen)]
        counts = [np.bincount([kind_of(card) for card in cards], minlength=31) for cards in places]
        for depth, card in enumerate(view["skipped"], unseen):
            returning[depth, "DH".find(card[-1]) + 1] = value_of(card)
        assert np.array_equal(fields["cards"][row].reshape(31, 4).T, counts)
        assert np.array_equal(fields["returning"][row], returning[:16].ravel())
        assert np.array_equal(fields["health_over"][row], np.arange(30) < view["health"])
        assert np.array_equal(fields["unseen_over"][row], np.arange(16) < unseen)
    assert fields["cards"][:, 3::4].any()


def test_stormys_blocks_hold_each_character():
    game, games = positions(STORMY)
    fields = game.fields(games.observe()[0])
    parts = np.split(fields["characters"].reshape(-1, 4, 44), np.cumsum([1, 1, 1, 1, 11, 7, 4, 4, 4, 4]), axis=2)
    alive, has_card, upkeep_due, trader, hour, major, minor, lost, card_major, card_minor, tokens = (
        each.sum(2) for each in parts
    )
    named = {"alive": alive, "has_card": has_card, "upkeep_due": upkeep_due, "trader": trader, "hour": hour + alive}
    for name, found in (named | {"card_major": card_major, "card_minor": card_minor}).items():
        assert np.array_equal(found, fields[name]), name
    is_coming = (upkeep_due == 1) | (fields["phase"][:, 1:].sum(axis=1, keepdims=True) == 0)
    total = fields["major"] + fields["minor"] + is_coming * (fields["held_major"] + fields["held_minor"])
    assert np.array_equal(major + minor + lost, total)
    assert np.array_equal(tokens, np.minimum(6, fields["battle_tokens"] // 4))
    assert np.array_equal(fields["lead_over"].sum(axis=1), np.clip(fields["lead"] + 16, 0, 32))


@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_it_holds_with_rules_and_owes_nothing_to_the_hidden_order(env_id):
    game, games = positions(env_id)
    observations = games.observe()[0]
    with_rules = States.join([load_game(env_id, observation="with_rules").deal([]), games]).observe()[0]
    assert np.array_equal(observations[:, : with_rules.shape[1]], with_rules)
    games.reshuffle(1)
    assert np.array_equal(games.observe()[0], observations)
    assert np.array_equal(game.sample_states(observations, 2).observe()[0], observations)


def test_a_rotated_stormy_observation_is_that_of_the_rotated_game():
    game, games = positions(STORMY)
    symmetry = plain_task(STORMY, observation="one_hot").symmetry
    observations, masks = games.observe()
    rotated = game.sample_states(observations[:, symmetry.observation], 0).observe()
    assert np.array_equal(rotated[0], observations[:, symmetry.observation])
    assert np.array_equal(rotated[1], masks[:, symmetry.actions])


def test_slices_and_action_names_are_on_every_env():
    game = load_game(SCOUNDREL, observation="one_hot")
    env, envs = (make(SCOUNDREL, observation="one_hot").unwrapped for make in (gymnasium.make, gymnasium.make_vec))
    assert env.slices == envs.slices == game.slices
    assert env.action_names == envs.action_names == game.action_names
    assert env.reset(seed=0)[0][game.slices["health"]].tolist() == [20 / 4]


def test_a_learner_is_scored_on_the_observation_that_it_chose(here):
    def learn(task):
        size = task.make_envs(1, observation="one_hot").single_observation_space.shape
        return lambda observations, masks: masks.argmax(axis=1) * (observations.shape[1:] == size)

    run = train(learn, SCOUNDREL, track="model-free-1M", out="run", settings={"eval_deals": 9})
    (row,) = evaluate(run.model, SCOUNDREL, range(9)).summary()
    assert (row["observation"], row["illegal_moves"], run.curve[-1]["illegal_moves"]) == ("one_hot", 0, 0)
    with pytest.raises(InputError, match="observation is table"):
        train(learn, SCOUNDREL, track="memory-10M", out="other")
