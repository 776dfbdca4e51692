"""The spec of a run or an evaluation, and the comparison that decides whether stored work is the work asked for."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Any

import msgspec

from solitaire_core.errors import InputError
from solitaire_core.types import Json
from solitaire_experiments.provenance.code import Code, SuiteCode
from solitaire_experiments.provenance.data import setting_words

_MOST_SHOWN = 4
_ABSENT = "not set"


class Spec(msgspec.Struct, frozen=True, kw_only=True):
    """All that decides what a piece of work gives. How it is executed is no part of it."""

    algo: str
    """The learner, or the agent that is evaluated."""
    env: str
    options: Json
    observation: str | None = None
    """The one really used. None while the learner is still free to choose."""
    seed: int = 0
    steps: int | None = None
    track: str | None = None
    dev: str | None = None
    """The deals of the curve."""
    settings: Json = {}
    """As they were resolved, as plain data."""
    named: tuple[str, ...] = ()
    """The settings that the user gave, and `observation` if that was given."""
    captured: dict[str, str] | None = None
    """By name, a digest of each value that the code holds or reaches. None where it was never recorded."""
    captured_later: dict[str, str] | None = None
    """The same after the work had changed them, as by filling a table."""
    files: dict[str, str] = {}
    """The digest of each of the user's files that the work imported or read."""
    suite_code: tuple[SuiteCode, ...] = ()
    """Our own code that did the work. A run that went on under another release has more than one."""


def check_same(stored: Spec, asked: Spec, code: Code, work: object, kind: str, advice: str = "") -> None:
    """`code` is the live code behind `asked`. `work` says where the stored work lies, and `kind` what it is."""
    refuse(differences(stored, asked, code), work, kind, advice)


def refuse(found: list[str], work: object, kind: str, advice: str = "") -> None:
    if not found:
        return
    listed = "; ".join(found[:_MOST_SHOWN])
    if len(found) > _MOST_SHOWN:
        listed += f"; and {len(found) - _MOST_SHOWN} more"
    raise InputError(f"{work} holds another {kind}: {listed}. Undo that to go on, or choose another folder.{advice}")


def differences(stored: Spec, asked: Spec, code: Code) -> list[str]:
    """In words. A file that has changed explains the values that came from it, so it is named first."""
    found = _unequal(_identity(stored), _identity(asked))
    if _identity(stored)["algo"] != _identity(asked)["algo"] or stored.env != asked.env:
        return found
    return [
        *changed_files(stored, code),
        *found,
        *_unequal(stored.options, asked.options),
        *_other_observation(stored, asked),
        *_unequal(stored.settings, asked.settings | kept_defaults(stored, asked, code)),
        *changed_values(stored, asked, code),
    ]


def kept_defaults(stored: Spec, asked: Spec, code: Code) -> Json:
    """Our learners' defaults change from release to release. A run keeps those that it began with."""
    if not code.is_ours:
        return {}
    named = {*stored.named, *asked.named}
    return {name: value for name, value in stored.settings.items() if name in asked.settings and name not in named}


def changed_files(stored: Spec, code: Code) -> list[str]:
    return [f"{name} has changed" for name, digest in stored.files.items() if not code.has_file(name, digest)]


def changed_values(stored: Spec, asked: Spec, code: Code) -> list[str]:
    now = asked.captured
    if stored.captured is None or now is None or now in (stored.captured, stored.captured_later):
        return []
    names = [name for name in stored.captured | now if stored.captured.get(name) != now.get(name)]
    return [f"it differs in {name}" for name in names if name not in code.values_that_never_repeat()]


def disagreements(files_by_run: Iterable[dict[str, str]]) -> list[str]:
    """The files that one learner's runs have found with different contents."""
    digests = defaultdict(set)
    for files in files_by_run:
        for name, digest in files.items():
            digests[name].add(digest)
    return [f"{name} has changed" for name, found in digests.items() if len(found) > 1]


def _identity(spec: Spec) -> Json:
    """A learner's file is known by its content, from whichever folder it is named."""
    algo = PureWindowsPath(spec.algo).name  # It takes either kind of slash.
    return {"algo": algo, "env": spec.env, "track": spec.track, "steps": spec.steps, "seed": spec.seed}


def _other_observation(stored: Spec, asked: Spec) -> list[str]:
    if "observation" in asked.named and stored.observation not in (None, asked.observation):
        return [f"observation is {stored.observation} there, not {asked.observation}"]
    if "observation" in stored.named and "observation" not in asked.named:
        return [f"observation is {stored.observation} there, not the learner's choice"]
    return []


def _unequal(stored: Json, asked: Json) -> list[str]:
    pairs = [(name, stored.get(name, _ABSENT), asked.get(name, _ABSENT)) for name in stored | asked]
    return [
        f"{name} is {setting_words(old)} there, not {setting_words(new)}"
        for name, old, new in pairs
        if _differ(old, new)
    ]


def _differ(old: Any, new: Any) -> bool:
    """As JSON too, in which NaN equals itself."""
    return bool(old != new) and repr(old) != repr(new)
