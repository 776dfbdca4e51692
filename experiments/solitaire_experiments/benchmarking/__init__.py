"""The benchmark for learning algorithms: tracks, entries, their checks, and the leaderboard."""
