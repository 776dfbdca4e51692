"""Arguments that several commands take."""

import json
from functools import partial
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from solitaire_core.registry import Variant

_ENV_HELP = f"{', '.join(sorted(entry_points(group='solitaire_gym.games').names))}, or MODULE:ID for one of your own."
DEALS_HELP = "dev, test, hard, a range START:STOP, or a file of deal numbers."
AGENT_HELP = (
    "random, heuristic, value, search, optimal, a model file, or your own as MODULE:NAME or FILE.py:NAME(ARGUMENTS)."
)
LEARNER_HELP = "td, ppo, torch-ppo, pqn, gru-ppo, alphazero, or your own as MODULE:NAME or FILE.py:NAME."

SettingOptions = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="A learner's setting. Repeatable.")
]
EnvId = Annotated[str, Option(metavar="ID", help=_ENV_HELP)]
OptionalEnvId = Annotated[str | None, Option(metavar="ID", help=_ENV_HELP)]
RuleOptions = Annotated[list[str] | None, Option("--option", metavar="NAME=VALUE", help="A rule option. Repeatable.")]
Observation = Annotated[
    str | None, Option(metavar="NAME", help="What a policy sees: full, one_hot, with_options, with_rules or table.")
]
Judge = Annotated[
    str | None,
    Option(
        metavar="NETWORK", help="The judging network, such as an .npz file. By default value, or optimal if it can."
    ),
]
Deck = Annotated[
    str | None, Option(metavar="CARDS", help="The cards, top first, or a file of them, for a game that takes a deck.")
]
Workers = Annotated[int | None, Option(help="Processes to use. By default all cores, if the job is long enough.")]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on the Ray cluster there. 'local' starts a private one.")
]
Device = Annotated[str, Option(metavar="NAME", help="The learner's task.device, such as cuda.")]
JobNumber = Annotated[
    int | None, Option(metavar="N", help="Do only the plan's N-th run, from 0. Any number of jobs may share --out.")
]
TrustCode = Annotated[
    bool, Option("--trust-code", help="Allow pickles that someone else made. Loading one runs its author's code.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of a table.")]
Chunk = Annotated[int | None, Option(min=1, max=65_536, help="Deals in one task. It never changes a result.")]

_WORDS = {"true": True, "false": False, "none": None, "null": None}


def optional(default: Any, help: str, metavar: str | None = None, **limits: Any) -> Any:
    return Option(default, help=help, metavar=metavar, **limits)


def flag(name: str, help: str) -> Any:
    return Option(False, name, help=help)


file_option = partial(optional, None, metavar="FILE")
folder_option = partial(optional, None, metavar="DIR")


def read_assignments(flag: str, assignments: list[str] | None) -> dict[str, Any]:
    """`NAME=VALUE` pairs, whose values are JSON, Python's words for its constants, or plain text."""
    from solitaire_core.errors import InputError, quote

    values: dict[str, Any] = {}
    for assignment in assignments or ():
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not name:
            raise InputError(f"{flag} takes NAME=VALUE, not {quote(assignment)}.")
        if name in values:
            raise InputError(f"{flag} sets {quote(name)} twice.")
        try:
            values[name] = _WORDS[text.lower()] if text.lower() in _WORDS else json.loads(text)
        except (ValueError, RecursionError):
            values[name] = text
    return values


def load_variant(env: str, options: list[str] | None, observation: str | None = None) -> "Variant":
    from solitaire_core.registry import find_variant

    return find_variant(env, read_assignments("--option", options), observation)


def read_deck_argument(deck: str | None) -> str | None:
    import os
    from pathlib import Path

    from solitaire_experiments.storage.files import read_text

    is_file = deck is not None and os.path.isfile(deck)  # noqa: PTH113 (Path.is_file raises for a long text)
    return read_text(Path(str(deck)), 2**16) if is_file else deck
