from .agent import Agent as Agent
from .agent import UntrainedRulesWarning as UntrainedRulesWarning
from .factory import make_agent as make_agent
from .planning.choice_list import ChoiceList as ChoiceList
from .planning.choice_list import list_choices as list_choices
from .storing import export_onnx as export_onnx
from .task import Range as Range
from .task import Task as Task
