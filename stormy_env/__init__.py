"""Dark and Stormy Night, from the Board Game Designers Forum. Importing this package registers its id."""

from solitaire_core.authoring import register_game

register_game("Stormy-v0", "stormy_env.env:StormyEnv", "stormy_env.env:StormyVectorEnv", max_episode_steps=2000)
