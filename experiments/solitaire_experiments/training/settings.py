"""A learner's settings: its parameters, with a dataclass's fields as `config.field`, and its defaults by game."""

import copy
import dataclasses
import difflib
import inspect
import re
import sys
import typing
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Annotated, Any, NamedTuple

from solitaire_agents import Range
from solitaire_agents.users_code.signatures import defining, parameters_of
from solitaire_core.errors import InputError, check_choice, quote
from solitaire_core.registry import Variant, find_variant, installed_ids
from solitaire_core.types import Function, Json, Options
from solitaire_experiments.provenance.data import fields_of, is_dataclass_instance
from solitaire_experiments.training.setting_types import REQUIRED, Setting, bare_type, checked_value

RUN_SETTINGS = {
    "evaluations": Setting(10, Annotated[int, Range(1, 1000)]),
    "eval_deals": Setting(10_000, Annotated[int, Range(1, 10_000)]),
    "checkpoint_seconds": Setting(30, Annotated[float, Range(0, float("inf"))]),
}
"""Those that the run itself takes."""


class Resolved(NamedTuple):
    values: Json
    """By setting, with a dataclass's fields apart."""
    named: frozenset[str]
    arguments: Json
    """For the learner's call."""


class Settings:
    def __init__(self, function: Function, learner_name: str) -> None:
        self._function = function
        self._learner_name = learner_name
        _task, *parameters = parameters_of(function).values()
        hints = _hints_of(defining(function))
        self.takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters)
        self._parameters = {
            each.name: Setting(each.default, hints.get(each.name, each.annotation))
            for each in parameters
            if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        }
        self.known = RUN_SETTINGS | _leaves(self._parameters)

    def find(self, key: str) -> Setting | None:
        """The setting that a key names, whichever id it is for. None if the learner has none such."""
        name = self._split(key)[1]
        if name in self.known or name in self._parameters:
            return self.known.get(name) or self._parameters[name]
        is_field = name.partition(".")[0] in self._parameters
        return Setting() if self.takes_any and not is_field else None

    def has_parts(self, key: str) -> bool:
        """Whether `KEY.name` is a setting, as where the key names a dataclass, an id or a game."""
        scope, name = self._split(f"{key}.")
        return scope == key or any(each.startswith(name) for each in self.known)

    def defaults(self, variant: Variant, from_kit: Options) -> Json:
        """A partial's keywords hold against the `DEFAULTS` beside the function."""
        by_game = self._defaults_by_game()
        changes = {**from_kit, **by_game.get(variant.game.name, {}), **by_game.get(variant.env_id, {})}
        fixed = self._function.keywords if isinstance(self._function, partial) else {}
        changes = {name: value for name, value in changes.items() if name.partition(".")[0] not in fixed}
        return {name: value for name, value in changes.items() if self.find(name) or not self._is_anothers(name)}

    def _is_anothers(self, name: str) -> bool:
        """One file may hold several learners, beside one `DEFAULTS`."""
        own = defining(self._function)
        others = [each for each in vars(sys.modules[own.__module__]).values() if inspect.isfunction(each)]
        in_file = [each for each in others if each is not own and each.__module__ == own.__module__]
        return any(name.partition(".")[0] in parameters_of(each) for each in in_file)

    def resolve(self, variant: Variant, defaults: Options, given: Options) -> Resolved:
        named = self._for_this_id(variant, given)
        parameters = dict(self._parameters)
        changes: Json = {}
        named_leaves: set[str] = set()
        for source in (defaults, named):
            # A whole dataclass comes first, since it replaces the default that its fields then change.
            for name in sorted(source, key=lambda name: "." in name):
                leaves = self._take(name, source[name], parameters)
                changes |= leaves
                named_leaves |= leaves.keys() if source is named else set()
        known = RUN_SETTINGS | _leaves(parameters)
        values = {name: each.default for name, each in known.items()}
        values |= {name: checked_value(name, known.get(name, Setting()), value) for name, value in changes.items()}
        if missing := [name for name, value in values.items() if value is REQUIRED]:
            raise InputError(f"The learner {self._learner_name} needs a value for {', '.join(missing)}.")
        arguments = {name: _built(name, each, values, changes) for name, each in parameters.items()}
        arguments |= {name: value for name, value in values.items() if name not in known and "." not in name}
        return Resolved(values, frozenset(named_leaves), arguments)

    def _take(self, name: str, value: Any, parameters: dict[str, Setting]) -> Json:
        """The settings that one assignment gives. A dataclass that is given whole becomes its parameter's default."""
        if name in parameters and is_dataclass_instance(value):
            parameters[name] = parameters[name]._replace(default=value)
            return {leaf: each.default for leaf, each in _leaves({name: parameters[name]}).items()}
        known = RUN_SETTINGS | _leaves(parameters)
        if any(leaf.startswith(f"{name}.") for leaf in known):
            fields = fields_of(value) if is_dataclass_instance(value) else value
            if not isinstance(fields, Mapping):
                raise InputError(f"{name} is a dataclass, so set its fields, as {name}.FIELD, not {quote(value)}.")
            leaves: Json = {}
            for field, each in fields.items():
                leaves |= self._take(f"{name}.{field}", each, parameters)
            return leaves
        if not self.takes_any or "." in name:
            check_choice(f"{self._learner_name} setting", name, known)
        return {name: value}

    def _for_this_id(self, variant: Variant, given: Options) -> Json:
        """A setting for an id holds against one for its game, and that against one for all."""
        if not isinstance(given, Mapping):
            raise InputError(f"A learner's settings must be a dict, not {quote(given)}.")
        by_scope: dict[str | None, Json] = {None: {}, variant.game.name: {}, variant.env_id: {}}
        for key, value in given.items():
            scope, name = self._split(str(key), variant)
            if scope not in by_scope and self.find(name) is None:
                check_choice(f"{self._learner_name} setting", name, self.known)
            by_scope.setdefault(scope, {})[name] = value
        return by_scope[None] | by_scope[variant.game.name] | by_scope[variant.env_id]

    def _split(self, key: str, variant: Variant | None = None) -> tuple[str | None, str]:
        """The id or the game that a key is for, if any, and the setting's name."""
        scope, dot, name = key.partition(".")
        if not dot or scope in self._parameters:
            return None, key
        if re.search(r"-v[0-9]+$", scope):
            is_this = variant and scope == variant.env_id
            return scope if is_this else find_variant(scope).env_id, name
        if scope in _installed_games() or (variant and scope == variant.game.name):
            return scope, name
        return None, key

    def _defaults_by_game(self) -> Mapping[str, Options]:
        """A `DEFAULTS` of another shape is the user's own business."""
        found = getattr(sys.modules.get(defining(self._function).__module__), "DEFAULTS", None)
        if not isinstance(found, Mapping) or not all(isinstance(each, Mapping) for each in found.values()):
            return {}
        known = [*installed_ids(), *_installed_games()]
        for key in found:
            if key not in known and (near := difflib.get_close_matches(str(key), known, 1, cutoff=0.8)):
                with suppress(InputError):
                    find_variant(key)
                    continue
                raise InputError(f"DEFAULTS names {quote(key)}, which is no id or game. Did you mean {near[0]!r}?")
        return found


def _installed_games() -> set[str]:
    return {find_variant(each).game.name for each in installed_ids()}


def _hints_of(owner: Any) -> Json:
    """Annotations may be text, and may name what only a type checker can see."""
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except Exception:
        return {}


def _dataclass_of(setting: Setting) -> Any:
    if is_dataclass_instance(setting.default):
        return type(setting.default)
    is_open = setting.default is REQUIRED or setting.default is None
    return setting.kind if is_open and dataclasses.is_dataclass(setting.kind) else None


def _fields(setting: Setting) -> dict[str, Setting]:
    kind = _dataclass_of(setting)
    hints = _hints_of(kind)
    fields = {}
    for field in dataclasses.fields(kind):
        if not field.init:
            continue
        if is_dataclass_instance(setting.default):
            default = getattr(setting.default, field.name)
        elif field.default_factory is not dataclasses.MISSING:
            default = field.default_factory()
        else:
            default = REQUIRED if field.default is dataclasses.MISSING else field.default
        annotation = hints.get(field.name, Any)
        fields[field.name] = Setting(default, Any if default is None and bare_type(annotation) is kind else annotation)
    return fields


def _leaves(settings: dict[str, Setting]) -> dict[str, Setting]:
    leaves: dict[str, Setting] = {}
    for name, setting in settings.items():
        if _dataclass_of(setting):
            leaves |= {f"{name}.{field}": each for field, each in _leaves(_fields(setting)).items()}
        else:
            leaves[name] = setting
    return leaves


def _built(name: str, setting: Setting, values: Json, changes: Json) -> Any:
    """A parameter's or a field's value. A dataclass is made anew, since the learner may change it."""
    kind = _dataclass_of(setting)
    if kind is None:
        return values[name]
    fields = _fields(setting)
    changed = [each for each in changes if each.startswith(f"{name}.")]
    defaults = _leaves({name: setting})
    if setting.default is None and not changed:
        return None
    if is_dataclass_instance(setting.default) and all(changes[each] is defaults[each].default for each in changed):
        return copy.copy(setting.default)
    try:
        return kind(**{field: _built(f"{name}.{field}", each, values, changes) for field, each in fields.items()})
    except (TypeError, ValueError, AssertionError) as error:
        raise InputError(f"{kind.__name__} refuses these settings: {error}") from error
