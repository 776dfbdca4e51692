"""Learners in PyTorch. Each is one file that uses public names alone, so they repeat one another on purpose."""
