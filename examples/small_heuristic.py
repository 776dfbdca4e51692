"""A Scoundrel heuristic in plain NumPy: a score over the named arrays of each choice's afterstate.

solitaire-gym bench --env Scoundrel-v0 --agent examples/small_heuristic.py:policy --agent heuristic
"""

from typing import Any

import numpy as np

from solitaire_agents import list_choices
from solitaire_core import LoadedGame
from solitaire_experiments import evaluate


def policy(observations: Any, masks: Any, game: LoadedGame) -> Any:
    choices = list_choices(game.sample_states(observations), masks)
    after = choices.fields
    weapon = after["weapon"] * (0.2 + np.minimum(after["last_slain"], 14) / 12)
    to_come = 0.8 * after["potions_left"] + 1.0 * after["weapons_left"] - 0.55 * after["monsters_left"]
    score = after["health"] + weapon + to_come - 1.5 * after["just_skipped"]
    return choices.best(np.where(after["health"] > 0, score, -np.inf))


if __name__ == "__main__":
    print(evaluate({"small": policy, "heuristic": "heuristic"}, "Scoundrel-v0", deals="1000000:1010000"))
