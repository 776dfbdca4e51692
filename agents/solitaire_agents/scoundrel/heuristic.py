"""Scoundrel's rules of thumb: weigh each way to play the whole room, and the skip, by what it leaves."""

from scoundrel_env.rules import weapon_reach
from scoundrel_env.state import MONSTER, NEW_DECK, WEAPON, State
from solitaire_core.intrinsics import lowest_bit
from solitaire_core.jit import rule
from solitaire_core.types import Record

# In points of health. experiments/tune_heuristic.py found them on deals outside the named sets.
WEIGHTS = {
    "danger": 5.138,
    "protection": 1.004,
    "sharpness": 0.622,
    "monster": 0.621,
    "potion": 0.786,
    "spare_weapon": 1.546,
    "weak_weapon": 2.424,
    "skip": 2.066,
}


@rule
def score(after: State, weights: Record) -> float:
    reach = weapon_reach(after)
    total = after.health - weights.danger / (after.health + 3) - weights.skip * after.just_skipped
    total += weights.potion * after.potions_left + weights.sharpness * after.weapon**2 / 10 * reach / 14
    cards = after.unplayed
    monsters = 0
    absorbed = 0
    while cards:
        card = NEW_DECK[lowest_bit(cards)]
        cards &= cards - 1
        # Big monsters are a worse threat than their value says, and small weapons hardly help.
        total -= weights.monster * MONSTER[card] ** 2 / 14
        total += weights.spare_weapon * (WEAPON[card] - weights.weak_weapon) * (WEAPON[card] > 0)
        monsters += MONSTER[card] > 0
        absorbed += min(after.weapon, MONSTER[card]) * (MONSTER[card] <= reach)
    return float(total + weights.protection * absorbed / max(1, monsters))
