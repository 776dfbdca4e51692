"""A policy as a file in one of four formats, and whether such a file may be trusted."""
