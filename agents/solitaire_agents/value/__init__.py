"""The value network: its agents, its learner and its file."""
