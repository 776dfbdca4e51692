"""What the agents know of Stormy."""
