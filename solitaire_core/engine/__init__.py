"""The compiled loops that run any game, with their output arrays and threads."""
