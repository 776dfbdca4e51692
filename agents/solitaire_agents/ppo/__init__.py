"""MaskablePPO as an agent and as a learner. Both need the `train` extra."""

DEFAULT_SETTINGS = {
    "num_envs": 512,
    "n_steps": 32,
    "batch_size": 1024,
    "n_epochs": 2,
    "learning_rate": 3e-3,
    "gamma": 1.0,
    "gae_lambda": 0.7,
    "clip_range": 0.2,
    "ent_coef": 0.01,
    "net_arch": [128, 64],
    "reward": "shaped",
    "evaluations": 10,
    "eval_deals": 10_000,
}
