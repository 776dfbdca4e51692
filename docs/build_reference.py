"""Writes api.md from the docstrings of the public names: python docs/build_reference.py

It reads the source without importing it, so no extra is needed. A test checks that the page is current.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference" / "api.md"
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
    "GameReview",
    "JaxEnv",
    "LoadedGame",
    "Results",
    "Review",
    "States",
)
INTRODUCTION = """# API reference

These are all the public names, and they [stay](development.md#what-stays-stable). Anything else is internal.
The names in `solitaire_core.authoring` also stay importable from the modules that define them.
`docs/build_reference.py` writes this page from their docstrings."""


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


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
