"""Masks, altered observations, action values, and the public list of choices."""

import signal

import numpy as np
import pytest

from helpers import SCOUNDREL, STORMY, well_played
from solitaire_agents import list_choices, make_agent
from solitaire_agents.factory import make_judge
from solitaire_agents.solver import solve
from solitaire_core import InputError, States, load_game
from solitaire_core.positions.sampling import ActionSampler
from solitaire_core.registry import find_variant

pytestmark = pytest.mark.xdist_group("solver")
PLANNERS = ["heuristic", "value", "search(budget=4)"]


@pytest.mark.parametrize("name", PLANNERS)
@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_the_move_is_one_that_both_the_mask_and_the_rules_allow(env_id, name):
    (games, endings), agent = well_played(env_id), make_agent(name, env_id)
    (observations, masks), rows = games.observe(), np.arange(len(games))
    usual = agent.act(observations, masks, rows)
    assert np.array_equal(agent.act(observations, np.ones_like(masks), rows), usual)
    narrowed = masks.copy()
    narrowed[rows, usual] = masks.sum(axis=1) == 1
    assert narrowed[rows, agent.act(observations, narrowed | ~masks, rows)].all()
    assert len(agent.act(*endings.observe())) == len(endings)
    with pytest.raises(InputError, match="row 0 allows no legal action"):
        agent.act(observations, ~masks)


def test_under_a_narrower_mask_value_takes_the_best_that_is_left():
    (observations, masks), agent = well_played(STORMY)[0].observe(), make_agent("value", STORMY)
    rows, values = np.arange(len(masks)), agent.action_values(observations)
    masks[rows, np.nanargmax(values, axis=1)] = masks.sum(axis=1) == 1
    assert (values[rows, agent.act(observations, masks)] > np.where(masks, values, 0).max(axis=1) - 0.005).all()


@pytest.mark.parametrize("name", PLANNERS)
@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_rounding_is_tolerated_and_any_other_change_is_refused(env_id, name):
    (observations, masks), agent = well_played(env_id, 1)[0].observe(), make_agent(name, env_id)
    keys, noise = np.arange(len(masks)), np.random.default_rng(0).choice([-1e-6, 6e-8], observations.shape)
    assert np.array_equal(agent.act(observations + noise, masks, keys), agent.act(observations, masks, keys))
    for altered in (observations.clip(-1, 1), observations * 0.99, observations + 0.01, observations.round()):
        for given in (masks, np.ones_like(masks)):
            with pytest.raises(InputError, match="row 0 shows no game"):
                agent.act(altered, given)


def test_observations_may_track_gradients():
    torch = pytest.importorskip("torch")
    (observations, masks), agent = well_played(STORMY, 1)[0].observe(), make_agent("value", STORMY)
    assert np.array_equal(
        agent.act(torch.tensor(observations, requires_grad=True), masks), agent.act(observations, masks)
    )


@pytest.mark.parametrize("name", ["value", "search(budget=16)"])
@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_action_values_are_true_to_the_agent(env_id, name):
    (games, endings), agent = well_played(env_id, 2), make_agent(name, env_id)
    (observations, masks), rows = games.observe(), np.arange(len(games))
    values = agent.action_values(observations, rows)
    assert np.array_equal(~np.isnan(values), masks)
    assert 0 <= np.nanmin(values) < np.nanmax(values) <= 1
    shortfall = np.nanmax(values, axis=1) - values[rows, agent.act(observations, masks, rows)]
    # Without a search, a tie-break or a plan that another beats outright may be rated a little higher.
    assert shortfall.max() == 0 if name.startswith("search") else shortfall.mean() < 0.001
    assert np.array_equal(agent.action_values(observations[::-3], rows[::-3]), values[::-3], equal_nan=True)
    assert np.isnan(agent.action_values(endings.observe()[0])).all()
    if name.startswith("search"):
        assert not np.allclose(values, make_agent("value", env_id).action_values(observations), equal_nan=True)


@pytest.mark.parametrize("options", [{}, {"play_last_room": False, "max_health": 20, "weapon_hits_equal": True}])
def test_where_every_card_is_known_the_judges_values_are_the_solvers(options):
    games, game = well_played(SCOUNDREL, 25)[0], load_game(SCOUNDREL, **options)
    views = [view for view in map(games.view, range(len(games))) if len(view["unseen"]) <= 1 < view["cards_in_dungeon"]]
    views = [{**view, **options, "health": min(view["health"], 20)} for view in views]
    views = [{key: view[key] for key in games.view(0)} for view in views]
    values = make_judge(find_variant(SCOUNDREL, options)).action_values(game.states(views).observe()[0])
    for row, action in np.argwhere(~np.isnan(values)):
        assert values[row, action] == (
            solve(SCOUNDREL, position=views[row], actions=[action], options=options).verdict == "winnable"
        )
    assert 0.2 < np.nanmean(values) < 0.9


def test_an_agent_with_no_estimate_says_so():
    with pytest.raises(InputError, match="heuristic makes no estimate"):
        make_agent("heuristic", STORMY).action_values(np.zeros((1, 75)))


@pytest.mark.parametrize("env_id", [SCOUNDREL, STORMY])
def test_each_choice_is_where_its_plan_leads(env_id):
    games = States.join(well_played(env_id, 1))
    choices = list_choices(games)
    assert set(choices.rows) == set(np.flatnonzero(~games.over))
    for choice, row in enumerate(choices.rows):
        game = games[row]
        assert not any(game.move([action])[0] for action in choices.plan(choice))
        assert (game.view(0), choices.plan(choice)[0]) == (choices.afterstates.view(choice), choices.actions[choice])
    scores = np.random.default_rng(0).integers(3, size=len(choices))
    expected = [
        choices.actions[choices.rows == row][scores[choices.rows == row].argmax()] for row in range(len(games) - 1)
    ]
    assert choices.best(scores).tolist() == [*expected, 0]


def test_a_mask_narrows_the_choices():
    games = load_game(SCOUNDREL).deal(range(300))
    assert 44 not in list_choices(games, np.tile(np.arange(45) != 44, (300, 1))).actions
    assert np.count_nonzero(list_choices(games).fields["just_skipped"]) == 300


@pytest.mark.posix
def test_a_signal_stops_a_search_that_would_take_hours():
    agent, seen = make_agent("search", STORMY, budget=10**6), load_game(STORMY).deal(range(4096)).observe()
    make_agent("search", STORMY, budget=1).act(seen[0][:1], seen[1][:1])
    usual = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(KeyboardInterrupt):
        agent.act(*seen)
    signal.signal(signal.SIGALRM, usual)


def test_where_no_card_is_turned_an_action_is_worth_what_the_best_next_action_is():
    games, agent, sample, seen = (
        load_game(SCOUNDREL).deal(range(200)),
        make_agent("value", SCOUNDREL),
        ActionSampler(0),
        [],
    )
    while len(games := games[~games.over]):
        seen.append(games[:])
        games.step(sample(games.observe()[1]))
    games = States.join([*seen, well_played(SCOUNDREL, 10)[0]])
    observations, masks = games.observe()
    rows, actions = masks.nonzero()
    after = games[rows]
    after.move(actions)
    not_done = ~after.over & ~after.next_cards().any(axis=1)
    next_values = np.nanmax(agent.action_values(after[not_done].observe()[0]), axis=1)
    np.testing.assert_allclose(agent.action_values(observations)[rows, actions][not_done], next_values, atol=1e-6)
