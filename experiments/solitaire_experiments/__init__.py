"""Evaluation, review, training and the benchmark. Only the names here are public."""

import lazy_loader

from solitaire_agents.users_code.watching import start_watching

# A run keeps the text of each of the user's modules as it was imported, which may be long before the run.
start_watching()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
