"""What the agents know of Stormy."""

from pathlib import Path

from solitaire_agents.kit import Heuristic, Kit, Search
from solitaire_agents.stormy import heuristic, search
from solitaire_agents.stormy.features import FEATURES, FIRST_FEATURES
from solitaire_agents.stormy.mistakes import name_mistakes
from solitaire_agents.stormy.spread import draw_rules
from solitaire_agents.stormy.statistics import StormyStatistics
from solitaire_agents.stormy.symmetry import SYMMETRY
from stormy_env.env import STORMY

KIT = Kit(
    STORMY,
    features=FEATURES,
    first_features=FIRST_FEATURES,
    search=Search(search.choose, search.new_lines, default_budget=1),
    draw_rules=draw_rules,
    weights=Path(__file__).parent / "weights",
    training={
        "ppo": {"gae_lambda": 0.8, "net_arch": [192, 96]},
        "torch-ppo": {"gae_lambda": 0.3, "final_shaping": 1.0},
        "alphazero": {
            "batch_size": 1024,
            "simulations": 4,
            "final_simulations": 10,
            "weight_decay": 0.1,
            "gap_weight": 2.0,
            "least_guidance": 0.3,
        },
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
