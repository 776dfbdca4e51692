"""From a learner's name or function, and what the user asked of it, to the recipe of one run."""

import importlib
import inspect
import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Annotated, Any

from solitaire_agents import Range
from solitaire_agents.kit import kit_of
from solitaire_agents.loading.policies import parameters_of
from solitaire_agents.loading.sources import Sources, defining, import_afresh, source_text, sources_of
from solitaire_agents.value import td
from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, check_choice, check_flag, check_whole, quote, require_extra, unknown_name
from solitaire_core.registry import Variant
from solitaire_core.types import Function, Json, Options
from solitaire_experiments.benchmarking.tracks import Track
from solitaire_experiments.parallel.packing import PackedLearner

LEARNERS = ("td", "ppo", "torch-ppo", "pqn", "gru-ppo", "alphazero")
DEV = "1100000:1110000"
MAX_STEPS = 10**12


def _every_learner(
    evaluations: Annotated[int, Range(1, 1000)] = 10,
    eval_deals: Annotated[int, Range(1, 10_000)] = 10_000,
    checkpoint_seconds: Annotated[float, Range(0, float("inf"))] = 30,
) -> None:
    """The settings that the run itself takes."""


RUN_SETTINGS = parameters_of(_every_learner)


@dataclass(frozen=True)
class Learner:
    name: str
    function: Function
    sources: Sources
    source_text: bytes

    @property
    def is_ours(self) -> bool:
        return self.name in LEARNERS and not self.sources

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """Its settings."""
        own = list(parameters_of(self.function).values())[1:]
        return {
            **RUN_SETTINGS,
            **{each.name: each for each in own if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)},
        }

    def defaults(self, variant: Variant) -> Json:
        for_game = kit_of(variant.game).training.get(self.name, {}) if self.is_ours else {}
        return {name: each.default for name, each in self.parameters.items()} | dict(for_game)


@dataclass(frozen=True)
class Recipe:
    """One learner, id and seed."""

    variant: Variant
    learner: Learner
    steps: int
    seed: int
    settings: Json
    named: frozenset[str]
    """The settings that the user gave. The rest are defaults."""
    track: Track | None = None
    dev: str = DEV
    # These do not change what is learned.
    device: str = "cpu"
    workers: int = 1
    trust_code: bool = False
    is_in_plan: bool = False

    @property
    def stored_settings(self) -> Json:
        return _as_json({name: value for name, value in self.settings.items() if name != "checkpoint_seconds"})

    def with_stored(self, settings: Options) -> "Recipe":
        """Our learners go on with the defaults that a folder began with."""
        kept = {name: settings[name] for name in settings.keys() & self.settings.keys() - self.named}
        return replace(self, settings=self.settings | kept) if self.learner.is_ours else self

    def as_json(self) -> Json:
        track = self.track.name if self.track else None
        own = {"algo": self.learner.name, "steps": self.steps, "seed": self.seed, "track": track, "dev": self.dev}
        return {**self.variant.stored(), **own, "settings": self.stored_settings}

    @property
    def command(self) -> str:
        """It makes this run again."""
        words = ["solitaire-gym", "train", "--algo", self.learner.name, "--env", self.variant.env_id]
        if self.track:
            words += ["--track", self.track.name]
        elif self.variant.observation != "full":
            words += ["--observation", self.variant.observation]
        words += ["--steps", str(self.steps), "--seed", str(self.seed)]
        defaults = _as_json(self.learner.defaults(self.variant))
        changed = {name: value for name, value in self.stored_settings.items() if value != defaults.get(name, ...)}
        for flag, values in (("--option", self.variant.changes), ("--set", changed)):
            for name, value in values.items():
                words += [flag, f"{name}={json.dumps(value)}"]
        return shlex.join([*words, "--out", "DIR"])


def _as_json(settings: Options) -> Json:
    return dict(json.loads(json.dumps(settings, default=lambda each: getattr(each, "__qualname__", None) or str(each))))


def find_learner(learner: Any) -> Learner:
    target = None
    if not isinstance(learner, str):
        function = learner
    elif learner == "td":
        function = td.learn
    elif learner in LEARNERS:
        require_extra("train", f"The learner {learner}", "torch", "sb3_contrib")
        function = importlib.import_module(f"solitaire_agents.baselines.{learner.replace('-', '_')}").learn
    elif ":" in learner:
        function = import_afresh(target := learner)
    else:
        raise InputError(f"{unknown_name('algorithm', learner, LEARNERS)} Or give your own, as module:function.")
    if not callable(function) or not parameters_of(function):
        raise InputError(f"A learner is a function that takes a task and returns a policy, not {quote(function)}.")
    name = learner if isinstance(learner, str) else getattr(learner, "__name__", type(learner).__name__)
    sources = sources_of(function, target)
    text = next(iter(sources.values())).text if sources else source_text(defining(function)).encode()
    return Learner(name, PackedLearner(function, f"The learner {name}", target), sources, text)


def make_recipe(
    variant: Variant, learner: Learner, steps: object, seed: object, changes: Options | None, **more: Any
) -> Recipe:
    changes = {} if changes is None else changes
    if not isinstance(changes, Mapping):
        raise InputError(f"A learner's settings must be a dict, not {quote(changes)}.")
    parameters = learner.parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters_of(learner.function).values())
    settings = learner.defaults(variant)
    for name, value in changes.items():
        if name in parameters or not takes_any:
            value = _checked(parameters[check_choice(f"{learner.name} setting", name, parameters)], value)
        settings[name] = value
    if missing := [name for name, value in settings.items() if value is inspect.Parameter.empty]:
        raise InputError(f"The learner {learner.name} needs a value for {', '.join(missing)}.")
    steps = check_whole("steps", steps, 1, MAX_STEPS)
    return Recipe(variant, learner, steps, check_deal(seed, "seed"), settings, frozenset(changes), **more)


def _checked(parameter: inspect.Parameter, value: Any) -> Any:
    name = parameter.name
    if type(parameter.default) in (int, float) and isinstance(value, str):
        raise InputError(f"{name} must be a number, not {quote(value)}.")
    if type(parameter.default) is bool and isinstance(value, str):
        return check_flag(name, value)
    limits = next((each for each in getattr(parameter.annotation, "__metadata__", ()) if isinstance(each, Range)), None)
    if limits is None:
        return value
    low, high = limits
    if parameter.annotation.__origin__ is int:
        return check_whole(name, value, int(low), int(high))
    if parameter.annotation.__origin__ is float:
        if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
            raise InputError(f"{name} must be a number from {low} to {high}, not {quote(value)}.")
        return float(value)
    if not isinstance(value, list | tuple) or not value:
        raise InputError(f"{name} must be a list such as [128, 64], not {quote(value)}.")
    return [check_whole(f"Each of {name}", each, int(low), int(high)) for each in value]
