"""MaskablePPO as an agent and as a learner. Both need the `train` extra."""
