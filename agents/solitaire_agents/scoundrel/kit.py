"""What the agents know of Scoundrel."""

from pathlib import Path

from scoundrel_env.env import SCOUNDREL
from solitaire_agents.kit import Heuristic, Kit, Search
from solitaire_agents.scoundrel import heuristic, search, solver
from solitaire_agents.scoundrel.features import FEATURES
from solitaire_agents.scoundrel.mistakes import name_mistakes
from solitaire_agents.scoundrel.rooms import list_outcomes

KIT = Kit(
    SCOUNDREL,
    features=FEATURES,
    weights=Path(__file__).parent / "weights",
    heuristic=Heuristic(heuristic.score, heuristic.WEIGHTS),
    choices=list_outcomes,
    mistakes=name_mistakes,
    search=Search(search.choose, search.DEFAULT_BUDGET, earlier_budgets={0: 128}),
    endgame=solver.ENDGAME,
    solver=solver.solve,
)
