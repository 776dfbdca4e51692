"""Scoundrel's rules of thumb: weigh each way to play the whole room, and the skip, by what it leaves."""

from typing import Any

from scoundrel_env.rules import cards_in_dungeon, weapon_reach
from scoundrel_env.state import MONSTER, WEAPON
from solitaire_core.jit import Array, Record, rule

# In points of health. experiments/tune_heuristic.py found them on deals outside the named sets.
WEIGHTS = {
    "danger": 20.0,
    "weapon": 0.3,
    "reach": 1.5,
    "monster": 0.5,
    "potion": 0.7,
    "spare_weapon": 1.0,
    "kept_monster": 0.0,
    "skip": 2.0,
}


@rule
def worth(after: Record, all_weights: Array) -> Any:
    weights, kept = all_weights[0], after.room[0]
    sharpness = min(14, weapon_reach(after)) / 14
    weapons_left = WEAPON[kept] + 0
    for place in range(after.drawn, len(after.deck)):
        weapons_left += WEAPON[after.deck[place]]
    for place in range(after.tail_size):
        weapons_left += WEAPON[after.tail[place]]
    # Weapons lose their use as the dungeon runs out.
    future = min(1.0, (cards_in_dungeon(after) + after.room_size) / 8)
    return (
        after.health
        - weights.danger / (after.health + 3)
        + future * after.weapon * (weights.weapon + weights.reach * sharpness)
        - weights.monster * after.monsters_left
        + weights.potion * after.potions_left
        + weights.spare_weapon * future * weapons_left
        - weights.kept_monster * MONSTER[kept]
        - weights.skip * after.just_skipped
    )
