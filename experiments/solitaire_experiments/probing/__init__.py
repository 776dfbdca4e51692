"""Probes: every agent scored on the same positions, by the chance to win that it gives up there."""
