"""Where games were lost: mistakes and luck, by the value network."""
