"""From a learner's name or function to its code and its settings."""

import importlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_agents.kit import kit_of
from solitaire_agents.users_code.ownership import has_own_file
from solitaire_agents.users_code.signatures import parameters_of
from solitaire_core.errors import InputError, quote, require_extra, unknown_name
from solitaire_core.registry import Variant
from solitaire_core.types import Function, Json
from solitaire_experiments.provenance.code import Code, code_of, import_afresh
from solitaire_experiments.training.settings import Settings

LEARNERS = ("td", "ppo", "torch-ppo", "pqn", "gru-ppo", "alphazero")


@dataclass(frozen=True)
class Learner:
    name: str
    function: Function
    code: Code
    command_name: str | None
    """What `--algo` takes for it, if a command can name it."""

    @property
    def settings(self) -> Settings:
        return Settings(self.function, self.name)

    def defaults(self, variant: Variant) -> Json:
        """Those that differ from its parameters' own in this game."""
        from_kit = kit_of(variant.game).training.get(self.name, {}) if self.code.is_ours else {}
        return self.settings.defaults(variant, from_kit)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker records the installed code that it really finds."""
        if self.code.is_ours:
            return find_learner, (self.name,)
        return Learner, (self.name, self.function, self.code, self.command_name)


def find_learner(learner: Any) -> Learner:
    if isinstance(learner, str) and learner in LEARNERS:
        function = _our_function(learner)
        return Learner(learner, function, code_of(function, is_ours=True), learner)
    if isinstance(learner, str) and ":" not in learner:
        raise InputError(f"{unknown_name('algorithm', learner, LEARNERS)} Or give your own, as module:function.")
    target = learner if isinstance(learner, str) else None
    function = import_afresh(target) if target else learner
    if not callable(function) or not parameters_of(function):
        raise InputError(f"A learner is a function that takes a task and returns a policy, not {quote(function)}.")
    name = target or str(getattr(function, "__name__", type(function).__name__))
    return Learner(name, function, code_of(function, target), target or _command_name(function))


def _our_function(name: str) -> Any:
    if name == "td":
        return importlib.import_module("solitaire_agents.value.td").learn
    require_extra("train", f"The learner {name}", "torch", "sb3_contrib")
    return importlib.import_module(f"solitaire_agents.baselines.{name.replace('-', '_')}").learn


def _command_name(function: Any) -> str | None:
    """A closure has no name to import. Importing a script would run it again."""
    module: Any = sys.modules.get(getattr(function, "__module__", ""))
    name = getattr(function, "__qualname__", "")
    if getattr(module, name, None) is not function or module.__name__ == "__main__":
        return None
    if not has_own_file(module) or module.__package__:
        return f"{module.__name__}:{name}"
    file = Path(module.__file__)
    return f"./{file.relative_to(Path.cwd()).as_posix()}:{name}" if Path.cwd() in file.parents else f"{file}:{name}"
