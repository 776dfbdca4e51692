"""What stands behind a `Task`: its envs, the wrappers around them, and its Stable-Baselines3 callback."""
