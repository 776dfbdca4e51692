"""Writes api.md from the public names' docstrings, and settings.md from the dataclasses: python docs/build_reference.py

It needs no extra. A test checks that the pages are current.
"""

from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import griffe

from solitaire_agents.kit import kit_of
from solitaire_core.registry import find_variant
from solitaire_experiments.reports.tables import markdown_table
from solitaire_experiments.training.learners import RESUMABLE

ROOT = Path(__file__).parents[1]
BY_ALL = [
    "solitaire_core",
    "solitaire_core.wrappers",
    "solitaire_core.sb3",
    "solitaire_agents",
    "solitaire_agents.solver",
    "solitaire_experiments",
    "solitaire_core.bridges.openspiel",
    "solitaire_core.bridges.jax",
    "solitaire_core.bridges.openenv",
    "solitaire_agents.kit",
    "solitaire_core.authoring",
]
INTERNAL_PARTS_OF_A_KIT = ("choices", "baselines")
MADE_BY_FUNCTIONS = (
    "Agent",
    "AgentResult",
    "ChoiceList",
    "Entry",
    "Run",
    "Task",
    "GameReview",
    "JaxEnv",
    "LoadedGame",
    "Results",
    "Review",
    "States",
)
INTRODUCTION = """# API reference

These are all the public names, and they [stay](versions.md). Anything else is internal.
`docs/build_reference.py` writes this page from their docstrings."""

SETTINGS = """# Learners' settings

Change one with `--set NAME=VALUE`. Every learner has `evaluations` and `eval_deals`. A baseline's own settings are the
parameters of its `learn`. `docs/build_reference.py` writes this page."""
METHODS = {
    "ppo": """It takes gradient steps on centred observations, and folds the centre back into the first biases.
In Stormy it shares weights across the game's fourfold symmetry, if every layer's width is a multiple of four.
Where the CPU has bfloat16 instructions it trains with them, so a run repeats exactly only on the same kind of CPU.""",
    "td": """Its optimiser is a variant of [SOAP](https://arxiv.org/abs/2409.11321) (Vyas and others, 2024):
Adam along the principal axes of each layer's gradients. A run repeats exactly only with the same NumPy on the same kind
of CPU. Stormy's `score_scale`, `draws` and `rival_weight` triple a step's cost, but without them its first millions of
steps are erratic. A network in `start_from` is widened to `width`, if that is more.""",
}


def signature(name: str, function: Any) -> str:
    words: list[str] = []
    for each in function.parameters:
        kind = each.kind.value
        if kind == "keyword-only" and not any(word.startswith("*") for word in words):
            words.append("*")
        stars = {"variadic positional": "*", "variadic keyword": "**"}.get(kind, "")
        if each.name != "self":
            words.append(f"{each.name}={each.default}" if each.default and not stars else f"{stars}{each.name}")
    return f"{name}({', '.join(words)})"


def describe(name: str, thing: Any, shows_constructor: bool) -> Iterator[str]:
    if not thing.docstring:
        raise SystemExit(f"{thing.path} is public, and has no docstring.")
    constructor = thing if thing.is_function else thing.members.get("__init__") if shows_constructor else None
    yield f"### `{signature(name, constructor) if constructor else name}`"
    yield thing.docstring.value
    members = {} if thing.is_function else thing.all_members
    lines = [
        f"- `{signature(key, member) if member.is_function else key}`: {' '.join(member.docstring.value.split())}"
        for key, member in members.items()
        if not key.startswith("_") and member.docstring and not (name == "Kit" and key in INTERNAL_PARTS_OF_A_KIT)
    ]
    if lines:
        yield "\n".join(lines)


def reference() -> str:
    loader = griffe.GriffeLoader(search_paths=[ROOT, ROOT / "agents", ROOT / "experiments"], allow_inspection=False)
    packages: dict[str, Any] = {name: loader.load(name) for name in BY_ALL if "." not in name}
    parts = [INTRODUCTION]
    for path in BY_ALL:
        package, _, inner = path.partition(".")
        module = packages[package][inner] if inner else packages[package]
        parts.append(f"## `{path}`")
        for name in map(str, module.exports):
            parts += describe(name, module[name], name not in MADE_BY_FUNCTIONS)
    return "\n\n".join(parts) + "\n"


def settings() -> str:
    parts, stormy = [SETTINGS], kit_of(find_variant("Stormy-v0").game).training
    for name, kind in RESUMABLE.items():
        usual, own = kind().as_json(), stormy[name]
        rows = [
            [f"`{each.name}`", usual[each.name], own.get(each.name, ""), each.metadata["meaning"]]
            for each in fields(kind)
        ]
        parts += [f"## `{name}`", markdown_table(["Setting", "Default", "In Stormy", "Meaning"], rows), METHODS[name]]
    return "\n\n".join(parts) + "\n"


PAGES = {ROOT / "docs" / "reference" / "api.md": reference, ROOT / "docs" / "reference" / "settings.md": settings}

if __name__ == "__main__":
    for page, write in PAGES.items():
        page.write_text(write(), "utf-8")
