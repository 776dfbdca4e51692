"""Players for both games, and Scoundrel's solver. Only the names here are public."""

from solitaire_agents.base import Agent, UntrainedRulesWarning
from solitaire_agents.factory import make_agent

__all__ = ["Agent", "UntrainedRulesWarning", "make_agent"]
