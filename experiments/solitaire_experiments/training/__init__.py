"""`train`: learners, their curves and their folders."""
