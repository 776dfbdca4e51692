"""What the agents know of Scoundrel."""

from dataclasses import replace
from pathlib import Path

from scoundrel_env.env import SCOUNDREL
from scoundrel_env.small import NAMES, SCOUNDREL_SMALL
from scoundrel_env.state import ROOM_SIZE
from solitaire_agents.kit import Heuristic, Kit, LastRooms, Search, Solved
from solitaire_agents.scoundrel import heuristic, search, solver
from solitaire_agents.scoundrel.features import FEATURES
from solitaire_agents.scoundrel.last_rooms import is_within_reach, refine
from solitaire_agents.scoundrel.mistakes import name_mistakes
from solitaire_agents.scoundrel.rooms import list_all_outcomes, list_outcomes
from solitaire_agents.scoundrel.spread import draw_rules
from solitaire_core.types import Options

KIT = Kit(
    SCOUNDREL,
    features=FEATURES,
    search=Search(search.choose, search.new_tally, default_budget=256),
    last_rooms=LastRooms(is_within_reach, refine),
    draw_rules=draw_rules,
    weights=Path(__file__).parent / "weights",
    heuristic=Heuristic(heuristic.score, heuristic.WEIGHTS),
    choices=list_outcomes,
    all_plans=list_all_outcomes,
    mistakes=name_mistakes,
    endgame=solver.ENDGAME,
    solver=solver.solve,
)


def _shuffles_skips(options: Options) -> str | None:
    if options["may_skip"] and options["skipped"] != "in_order":
        return "a skip that shuffles hides more than the unseen cards, and its search follows only those"
    return None


SMALL_KIT = replace(KIT, game=SCOUNDREL_SMALL, solved=Solved(len(NAMES) - ROOM_SIZE, _shuffles_skips))
