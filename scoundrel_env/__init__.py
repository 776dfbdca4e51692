"""Scoundrel, by Zach Gage and Kurt Bieg. Importing this package registers its ids."""

from solitaire_core.authoring import register_game

_ENTRY_POINTS = ("scoundrel_env.env:ScoundrelEnv", "scoundrel_env.env:ScoundrelVectorEnv")
_STEP_LIMIT = 500  # Legal play takes at most 58 steps.

register_game("Scoundrel-v0", *_ENTRY_POINTS, max_episode_steps=_STEP_LIMIT)
register_game(
    "ScoundrelClassic-v0",
    *_ENTRY_POINTS,
    max_episode_steps=_STEP_LIMIT,
    weapon_hits_equal=True,
    max_health=20,
)
register_game(
    "ScoundrelSmall-v0",
    "scoundrel_env.small:ScoundrelSmallEnv",
    "scoundrel_env.small:ScoundrelSmallVectorEnv",
    max_episode_steps=_STEP_LIMIT,
)
