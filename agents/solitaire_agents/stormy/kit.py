"""What the agents know of Stormy."""

from pathlib import Path

from solitaire_agents.kit import Heuristic, Kit, NetworkVersion, Search
from solitaire_agents.stormy import heuristic
from solitaire_agents.stormy.features import FEATURES_V0, FEATURES_V1, FEATURES_V2
from solitaire_agents.stormy.mistakes import name_mistakes
from solitaire_agents.stormy.search import search_by
from solitaire_agents.stormy.spread import draw_rules
from solitaire_agents.stormy.statistics import StormyStatistics
from solitaire_agents.stormy.symmetry import SYMMETRY
from stormy_env.env import STORMY

NETWORKS = (
    NetworkVersion(FEATURES_V0, Search(search_by(FEATURES_V0), default_budget=20)),
    NetworkVersion(FEATURES_V1, Search(search_by(FEATURES_V1), default_budget=1)),
    NetworkVersion(FEATURES_V2, Search(search_by(FEATURES_V2), default_budget=1), draw_rules, averages_symmetry=True),
)
KIT = Kit(
    STORMY,
    networks=NETWORKS,
    features=NETWORKS[-1].features,
    weights=Path(__file__).parent / "weights",
    training={
        "ppo": {"gae_lambda": 0.8, "net_arch": [192, 96]},
        "td": {
            "learning_rate": 5e-3,
            "exploration": 0.0,
            "td_lambda": 0.7,
            "positions_per_round": 4096,
            "guided_steps": 600_000,
            "least_guidance": 0.005,
            "score_scale": 10,
            # Each step costs three times as much with these two, but a minute teaches far more.
            "draws": 4,
            "rival_weight": 6,
        },
    },
    heuristic=Heuristic(heuristic.score, heuristic.WEIGHTS),
    symmetry=SYMMETRY,
    mistakes=name_mistakes,
    statistics=StormyStatistics,
)
