"""Games to plan on: `States`, a game by its id, and random moves."""
