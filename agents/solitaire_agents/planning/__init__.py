"""What planning agents share: choices and their afterstates, features, and greedy play."""
