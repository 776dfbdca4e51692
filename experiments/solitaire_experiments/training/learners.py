"""From a learner's name or function, and what the user asked of it, to a checked recipe."""

import importlib
import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from solitaire_agents.kit import kit_of
from solitaire_agents.learner import Recipe
from solitaire_agents.loading.policies import parameters_of
from solitaire_agents.loading.users_code import import_target
from solitaire_agents.ppo.settings import PPOSettings
from solitaire_agents.settings import MAX_STEPS, Settings
from solitaire_agents.value.settings import TDSettings
from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, check_choice, check_whole, quote, require_extra, unknown_name
from solitaire_core.registry import Variant
from solitaire_experiments.parallel.packing import PackedLearner

RESUMABLE: dict[str, type[Settings]] = {"ppo": PPOSettings, "td": TDSettings}
BASELINES = ("torch-ppo", "pqn", "gru-ppo", "alphazero")
LEARNERS = (*RESUMABLE, *BASELINES)


@dataclass
class FunctionSettings(Settings):
    """The suite's own two, and the further parameters of a learner's function."""

    own: dict[str, Any] = field(default_factory=dict, metadata={"check": lambda _, value: value})

    def as_json(self) -> dict[str, Any]:
        stored = json.loads(
            json.dumps(self.own, default=lambda value: getattr(value, "__qualname__", None) or str(value))
        )
        return {"evaluations": self.evaluations, "eval_deals": self.eval_deals, **stored}


def find_learner(learner: Any) -> tuple[str, Callable[..., Any] | None]:
    """Its name, and its function unless it is one of the two that resume."""
    if not isinstance(learner, str):
        name = getattr(learner, "__name__", type(learner).__name__)
        function = learner
        target = None
    elif learner in RESUMABLE:
        return learner, None
    elif learner in BASELINES:
        require_extra("train", f"The learner {learner}", "torch")
        return learner, importlib.import_module(f"solitaire_agents.baselines.{learner.replace('-', '_')}").learn
    elif ":" in learner:
        name = learner
        function = import_target(learner)
        target = learner
    else:
        raise InputError(f"{unknown_name('algorithm', learner, LEARNERS)} Or give your own, as module:function.")
    if not callable(function) or not parameters_of(function):
        raise InputError(f"A learner is a function that takes a task and returns a policy, not {quote(function)}.")
    return name, PackedLearner(function, f"The learner {name}", target)


def setting_names(learner: Any) -> list[str]:
    name, function = find_learner(learner)
    return RESUMABLE[name].names() if function is None else [*Settings.names(), *list(parameters_of(function))[1:]]


def make_recipe(variant: Variant, learner: Any, steps: object, seed: object, changes: Mapping[str, Any]) -> Recipe:
    name, function = find_learner(learner)
    if not isinstance(changes, Mapping):
        raise InputError(f"A learner's settings must be a dict, not {quote(changes)}.")
    if function is None:
        settings = RESUMABLE[name].make(variant, kit_of(variant.game).training.get(name, {}), changes)
    else:
        suites = {key: changes[key] for key in Settings.names() if key in changes}
        own = {key: value for key, value in changes.items() if key not in suites}
        settings = FunctionSettings(**suites, own=_own_settings(name, function, own))
    steps = check_whole("steps", steps, 1, MAX_STEPS)
    seed = check_deal(seed, "seed")
    return Recipe(variant, name, steps, seed, settings, function)


def _own_settings(name: str, function: Callable[..., Any], changes: dict[str, Any]) -> dict[str, Any]:
    parameters = list(parameters_of(function).values())[1:]
    defaults = {
        each.name: each.default for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
    }
    for key, value in changes.items():
        if not any(each.kind is each.VAR_KEYWORD for each in parameters):
            check_choice(f"{name} setting", key, [*defaults, *Settings.names()])
        if type(defaults.get(key)) in (int, float) and isinstance(value, str):
            raise InputError(f"{key} must be a number, not {quote(value)}.")
    if missing := [key for key, value in (defaults | changes).items() if value is inspect.Parameter.empty]:
        raise InputError(f"The learner {name} needs a value for {', '.join(missing)}.")
    return defaults | changes
