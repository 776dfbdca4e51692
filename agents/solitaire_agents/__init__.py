"""Players for any game that has a kit. The names here are public; so are those of `solver` and `kit`."""

from solitaire_agents.agent import Agent, UntrainedRulesWarning
from solitaire_agents.choice_list import ChoiceList, list_choices
from solitaire_agents.factory import make_agent

__all__ = ["Agent", "ChoiceList", "UntrainedRulesWarning", "list_choices", "make_agent"]
