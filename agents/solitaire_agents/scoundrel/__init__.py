"""What the agents know of Scoundrel."""
