"""Each interval covers what it says, by simulation."""

from functools import partial

import numpy as np
import pytest

from helpers import SCOUNDREL, STORMY
from solitaire_experiments import evaluate
from solitaire_experiments.reports.results import table_of
from solitaire_experiments.reports.stats import adjusted_interval, bounded_interval, paired_difference, wilson

pytestmark = pytest.mark.xdist_group("solver")
GAMES = [10, 50, 200]


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


@pytest.mark.parametrize("games", GAMES)
@pytest.mark.parametrize("rates", [(0, 0.03), (0.03, 0.97), (0.97, 1)])
def test_wilsons_interval_covers_on_average_over_nearby_rates(games, rates):
    generator = np.random.default_rng(0)
    truths = generator.uniform(*rates, 3000)
    lows, highs = np.array([wilson(wins, games) for wins in generator.binomial(games, truths)]).T
    assert np.mean((lows <= truths) & (truths <= highs)) > 0.92


@pytest.mark.parametrize("games", GAMES)
@pytest.mark.parametrize("shares", [(0.005, 0), (0.03, 0.01), (0.3, 0), (0.25, 0.2), (0.98, 0)])
def test_a_paired_difference_covers(games, shares):
    counts = np.random.default_rng(0).multinomial(games, [*shares, 1 - sum(shares)], 2000)
    assert coverage([paired_difference(one, other, games) for one, other, _ in counts], shares[0] - shares[1]) > 0.93


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "agent", "options"),
    [
        (SCOUNDREL, "heuristic", {"start_health": 50}),
        (SCOUNDREL, "heuristic", {"start_health": 3}),
        (SCOUNDREL, "value", {}),
        (STORMY, "heuristic", {}),
    ],
)
def test_adjusted_rates_and_scores_cover_on_real_games(env_id, agent, options):
    result, generator = evaluate(agent, env_id, range(1000), options, luck=True)[agent], np.random.default_rng(0)
    of_scores = partial(bounded_interval, low=result.score_range[0], high=result.score_range[1])
    for values, interval in ((result.won - result.luck, adjusted_interval), (result.scores, of_scores)):
        for games in GAMES:
            assert coverage(map(interval, generator.choice(values, (1000, games))), values.mean()) > 0.935


def test_a_run_with_no_loss_leaves_room_for_rare_ones():
    low, high = evaluate("heuristic", SCOUNDREL, range(100, 150), {"start_health": 50}, luck=True)[
        "heuristic"
    ].adjusted_ci95
    assert 0.9 < low < 0.9854 < high <= 1


def test_for_wins_and_losses_the_bounded_interval_is_wilsons():
    assert bounded_interval(np.arange(100_000) < 30, 0, 1) == pytest.approx(wilson(30, 100_000), rel=1e-4)


def test_the_table_prints_the_intervals_that_it_has():
    results = evaluate(["heuristic", "random", "value"], SCOUNDREL, [1])
    headers, (row, *_) = table_of(
        [results.summary()[1] | {"difference_to_best": -0.3, "difference_ci95": paired_difference(0, 3, 10)}]
    )
    assert row[headers.index("To best")] == "-30.0 (-54.4 to +4.4)"
    assert ("±0.0" in str(results), "picked on these deals" in str(results)) == (False, True)
