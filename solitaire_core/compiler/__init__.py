"""What stands between the rules and Numba: the disk cache, and single machine instructions."""
