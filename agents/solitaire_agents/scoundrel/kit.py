"""What the agents know of Scoundrel."""

from pathlib import Path

from scoundrel_env.env import SCOUNDREL
from solitaire_agents.kit import Heuristic, Kit, NetworkVersion, Search
from solitaire_agents.scoundrel import heuristic, solver
from solitaire_agents.scoundrel.features import FEATURES_V0, FEATURES_V1, FEATURES_V2
from solitaire_agents.scoundrel.last_rooms import MOST_UNSEEN, sharpen
from solitaire_agents.scoundrel.mistakes import name_mistakes
from solitaire_agents.scoundrel.rooms import list_all_outcomes, list_outcomes
from solitaire_agents.scoundrel.search import search_by
from solitaire_agents.scoundrel.spread import draw_rules

NETWORKS = (
    NetworkVersion(FEATURES_V0, Search(search_by(FEATURES_V0, most_unseen=0), default_budget=128)),
    NetworkVersion(FEATURES_V1, Search(search_by(FEATURES_V1, MOST_UNSEEN), default_budget=256)),
    NetworkVersion(
        FEATURES_V2, Search(search_by(FEATURES_V2, MOST_UNSEEN), default_budget=256), draw_rules, sharpen=sharpen
    ),
)
KIT = Kit(
    SCOUNDREL,
    networks=NETWORKS,
    features=NETWORKS[-1].features,
    weights=Path(__file__).parent / "weights",
    heuristic=Heuristic(heuristic.score, heuristic.WEIGHTS),
    choices=list_outcomes,
    all_plans=list_all_outcomes,
    mistakes=name_mistakes,
    endgame=solver.ENDGAME,
    solver=solver.solve,
)
