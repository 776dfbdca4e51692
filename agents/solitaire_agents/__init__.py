"""Players for any game that has a kit. The names here are public; so are those of `solver` and `kit`."""

from solitaire_agents.agent import Agent, UntrainedRulesWarning
from solitaire_agents.loading.factory import make_agent
from solitaire_agents.planning.choice_list import ChoiceList, list_choices
from solitaire_agents.task import Range, Task

__all__ = ["Agent", "ChoiceList", "Range", "Task", "UntrainedRulesWarning", "list_choices", "make_agent"]
