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
    heuristic=Heuristic(heuristic.score, heuristic.WEIGHTS),
    symmetry=SYMMETRY,
    mistakes=name_mistakes,
    statistics=StormyStatistics,
)
