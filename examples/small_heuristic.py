"""A Scoundrel heuristic in plain NumPy: a score over the named arrays of each choice's afterstate.

solitaire-gym bench --env Scoundrel-v0 --agent examples/small_heuristic.py:policy --agent heuristic
"""

from typing import Any

import numpy as np

from solitaire_agents import list_choices
from solitaire_core import LoadedGame
from solitaire_experiments import evaluate

# What each card still to come is worth, in health: clubs, spades, diamonds, hearts. Big monsters weigh the most.
MONSTERS, OTHERS = np.arange(2, 15), np.arange(2, 11)
TO_COME = np.r_[-(MONSTERS**2) / 22, -(MONSTERS**2) / 22, 1.5 * (OTHERS - 2.5), 0.8 * OTHERS]


def policy(observations: Any, masks: Any, game: LoadedGame) -> Any:
    choices = list_choices(game.sample_states(observations), masks)
    after = choices.fields
    weapon = 1.3 * after["weapon"] * np.minimum(after["last_slain"], 14) / 14
    score = after["health"] + weapon + after["unplayed"] @ TO_COME - 2 * after["just_skipped"]
    return choices.best(np.where(after["health"] > 0, score, -np.inf))


if __name__ == "__main__":
    print(evaluate({"small": policy, "heuristic": "heuristic"}, "Scoundrel-v0", deals="1000000:1010000"))
