"""The small game in words: Scoundrel's, with its own dungeon."""

from scoundrel_env import wording
from scoundrel_env.narration import (
    SYNONYMS,
    describe,
    glance,
    house_rules,
    narrate,
    on_table,
    remembered,
)
from scoundrel_env.small import NAMES
from scoundrel_env.small import SCOUNDREL_SMALL as GAME

__all__ = [
    "GAME",
    "RULES",
    "SYNONYMS",
    "describe",
    "glance",
    "house_rules",
    "narrate",
    "on_table",
    "remembered",
]

RULES = wording.rules(f"Get through a dungeon of {len(NAMES)} cards alive: {' '.join(NAMES)}.\nQ is 12.")
