"""What the agents know of Bust: enough for `train --algo td`, `value` and `heuristic`."""

from pathlib import Path

from bust_game import BUST, CARDS, State
from solitaire_agents.kit import FeatureBank, Features, Heuristic, Kit, feature
from solitaire_core.authoring import Record, rule

bank = FeatureBank()
TOTAL_IS, DRAWN = bank.reserve(26), bank.reserve(CARDS)


@rule
def write_features(after: State, inputs: Record) -> None:
    feature(inputs, TOTAL_IS + after.total, 1)
    for place in range(after.drawn):
        feature(inputs, DRAWN + after.deck[place] - 1, 1)


@rule
def score(after: State, weights: Record) -> float:
    return float(weights.daring)  # Any game still going beats a lost one, and a won one beats it.


KIT = Kit(
    BUST,
    features=Features(bank.size, write_features),
    weights=Path(__file__).parent / "weights",
    training={"td": {"positions_per_round": 2048, "batch_size": 256}},
    heuristic=Heuristic(score, {"daring": 0.0}),
)
