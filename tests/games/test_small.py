"""`ScoundrelSmall-v0`, and the agent that plays it perfectly."""

import itertools
from functools import cache

import gymnasium
import numpy as np
import pytest
from plain_scoundrel import shuffled_deck

from helpers import SCOUNDREL, SMALL, play_out, succeeds, wins_by_any_play
from solitaire_agents import make_agent
from solitaire_agents.solver import solve
from solitaire_core import ActionSampler, InputError, load_game
from solitaire_core.registry import find_variant
from solitaire_experiments import evaluate, review
from solitaire_experiments.evaluation.optimum import optimum_of

pytestmark = pytest.mark.xdist_group("small")
CARDS = ["4C", "6C", "8C", "QC", "4S", "8S", "QS", "5D", "9D", "4H", "8H"]


@pytest.mark.parametrize("deal", range(4))
def test_a_deal_is_the_documented_shuffle_of_its_eleven_cards(deal):
    dealt, stacked = gymnasium.make(SMALL), gymnasium.make(SMALL)
    stacked.reset(options={"deck": shuffled_deck(CARDS, deal, 0)})
    for _, info in play_out(dealt, deal, lambda _, masks: masks.cumsum(axis=1).argmax(axis=1)):
        view = dealt.unwrapped.view()
        assert view == stacked.unwrapped.view()
        if not view["over"]:
            stacked.step(int(np.flatnonzero(info["action_mask"])[-1]))


def test_it_starts_with_eight_health_and_its_shaped_reward_divides_by_54():
    env = gymnasium.make(SMALL, reward="shaped")
    env.reset(options={"deck": CARDS})
    assert [env.unwrapped.view()[key] for key in ("health", "cards_in_dungeon")] == [8, 7]
    assert env.step(4 - 2)[1] == pytest.approx(4 / 54)
    assert env.observation_space == gymnasium.make(SCOUNDREL).observation_space


def test_a_card_from_outside_its_dungeon_is_refused():
    small, whole = load_game(SMALL), load_game(SCOUNDREL)
    view = small.deal([0]).view(0)
    with pytest.raises(InputError, match="2C is not in this game's dungeon"):
        small.states([view | {"room": ["2C", *view["room"][1:]]}])
    with pytest.raises(InputError, match="shows no game"):
        small.sample_states(whole.deal([0]).observe()[0])


def test_the_solver_agrees_with_trying_everything():
    verdicts = [solve(SMALL, deal).verdict == "winnable" for deal in range(40)]
    assert verdicts == [wins_by_any_play(load_game(SMALL).deal([deal])) for deal in range(40)]
    assert 0 < sum(verdicts) < 40


def test_its_rules_are_told_with_its_own_dungeon():
    prompts = []
    evaluate(lambda prompt: prompts.append(prompt) or "Move: 1", SMALL, [0])
    assert "dungeon of 11 cards" in prompts[0] and "44" not in prompts[0]


@pytest.mark.parametrize(
    ("options", "percent"),
    [
        pytest.param({}, 68.340, marks=pytest.mark.slow),
        ({"may_skip": False}, 25.838),
        pytest.param({"start_health": 12}, 92.823, marks=pytest.mark.slow),
        ({"start_health": 12, "may_skip": False}, 53.526),
    ],
)
def test_the_optimal_win_rate_over_every_first_room(options, percent):
    game = load_game(SMALL, **options)
    rooms = np.array(list(itertools.permutations(map(game.card_names.index, CARDS), 4)))
    games = game.deal([0] * len(rooms), reveal=False)
    for cards in rooms.T:
        games.turn(cards)
    values = make_agent("optimal", SMALL, options=options).action_values(games.observe()[0])
    found = np.nanmax(values, axis=1).mean()
    assert (round(100 * found, 3), optimum_of(find_variant(SMALL, options))) == (percent, pytest.approx(found))


def expectimax(options):
    """The chance to win after each action, by the rule page and nothing else. A card is its value and its suit."""
    cap, equal = options.get("max_health") or 999, options.get("weapon_hits_equal", False)

    @cache
    def after(health, weapon, slain, drunk, skipped, room, tail, unseen, is_dealing):
        if health <= 0 or not room + tail + unseen:
            return float(health > 0)
        if (len(room) <= 1 or is_dealing) and len(room) < 4 and tail + unseen:
            hero = health, weapon, slain, False, skipped
            if not unseen:
                return after(*hero, room + tail[:1], tail[1:], (), True)
            rests = [tuple(each for each in unseen if each != card) for card in unseen]
            return np.mean(
                [after(*hero, (*room, card), tail, rest, True) for card, rest in zip(unseen, rests, strict=True)]
            )
        return max(actions(health, weapon, slain, drunk, skipped, room, tail, unseen).values())

    def actions(health, weapon, slain, drunk, skipped, room, tail, unseen):
        found = {}
        for value, suit in reversed(room):  # Of two monsters with one value, the first goes.
            rest = False, tuple(each for each in room if each != (value, suit)), tail, unseen, False
            if suit == "D":
                found[24 + value] = after(health, value, 15, drunk, *rest)
            elif suit == "H":
                found[33 + value] = after(health if drunk else min(cap, health + value), weapon, slain, True, *rest)
            else:
                found[value - 2] = after(health - value, weapon, slain, drunk, *rest)
                if weapon and value < slain + equal:
                    found[11 + value] = after(health - max(0, value - weapon), weapon, value, drunk, *rest)
        if len(room) == 4 and not skipped:
            found[44] = after(health, weapon, slain, False, True, (), tail + room, unseen, False)
        return found

    def of_view(view):
        room, tail, unseen = (
            tuple((int(name[:-1].replace("Q", "12")), name[-1]) for name in view[key])
            for key in ("room", "skipped", "unseen")
        )
        hero = view["health"], view["weapon"] or 0, view["last_slain"] or 15, view["potion_used"], view["just_skipped"]
        return actions(*hero, room, tail, unseen)

    return of_view


@pytest.mark.parametrize(
    "options", [{}, pytest.param({"weapon_hits_equal": True, "max_health": 9}, marks=pytest.mark.slow)]
)
def test_its_action_values_are_those_of_a_plain_expectimax(options):
    agent, plain, uncertain = make_agent("optimal", SMALL, options=options), expectimax(options), 0
    games, sample = load_game(SMALL, **options).deal(range(200)), ActionSampler(0)
    for step in range(8):
        observations, masks = games.observe()
        values = agent.action_values(observations)
        # A first room takes the plain search some seconds.
        for row in range(len(games)) if step > 2 else range(step == 1):
            if step == 1 or len(games.view(row)["unseen"]) < 7:
                found = {action: values[row, action] for action in np.flatnonzero(masks[row])}
                assert found == pytest.approx(plain(games.view(row)), abs=1e-9)
                uncertain += any(0 < value < 1 for value in found.values())
        games.step(sample(values > 0.999 * np.nanmax(values, axis=1, keepdims=True) - 0.3))
        games = games[~games.over]
    assert uncertain > 20


@pytest.mark.parametrize(
    ("env_id", "options", "message"),
    [
        (SCOUNDREL, {}, "too large"),
        (SMALL, {"skipped": "shuffled"}, "shuffles"),
        (SMALL, {"skipped": "shuffled_in"}, "shuffles"),
    ],
)
def test_optimal_refuses_what_it_cannot_play_exactly(env_id, options, message):
    with pytest.raises(InputError, match=message):
        make_agent("optimal", env_id, options=options)


def test_a_review_is_exact_and_has_no_revision():
    found = review("heuristic", SMALL, range(40))
    assert max(np.abs(game.revisions).max() for game in found.games) < 1e-6
    assert {round(game.opening, 5) for game in found.games} == {0.6834}
    assert review("optimal", SMALL, range(40)).lost_per_game < 1e-6 < found.lost_per_game
    assert "heuristic on ScoundrelSmall-v0" in str(found) and "estimate" not in f"{found} {found.summary()}"


def test_bench_shows_the_optimum_and_takes_all_the_luck_out_of_optimal():
    printed = succeeds("bench", "--env", SMALL, "--deals", "0:50", "--luck")
    assert all(words in printed for words in ("Gap to optimum", "best fair play wins 68.34%", "judged by optimal"))
