"""Learners in PyTorch. Each is one file to fork, which uses public names alone."""
