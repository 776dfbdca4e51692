"""A game's words, read from its `narrator_module`. A game without one names its moves by its `action_names`."""

import importlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache

from solitaire_core.game import Game, View
from solitaire_core.types import Array


@dataclass(frozen=True)
class Narrator:
    """Each field is the name of the same spelling in the module. A state is an array of one."""

    describe: Callable[[Array, int], str]
    """A legal move and its sure effect. It gives away no unseen card."""
    narrate: Callable[..., list[str]] = lambda *_: []
    """All that followed from the move. At a real table it also gets the cards that were turned."""
    question: Callable[[View], str] = lambda _: "What do you do?"
    remembered: Callable[[View], str] = json.dumps
    """What a player with perfect memory knows beyond the table."""
    on_table: Callable[[View], str] | None = None
    """For prompts under the `table` observation: the position without what the player must remember."""
    glance: Callable[[View], str] = lambda _: ""
    """For their list of earlier turns: what showed then, beyond the move's own words."""
    house_rules: Callable[[View], str] = lambda _: ""
    """Where this game departs from `RULES`."""
    RULES: str = ""
    SYNONYMS: Mapping[str, str] = field(default_factory=dict)
    """Patterns to replace in a move's words."""


@cache
def narrator_of(game: Game) -> Narrator:
    """A module that names its `GAME` tells what moves do under those rules, so it cannot speak for changed ones."""
    names = vars(importlib.import_module(game.narrator_module)) if game.narrator_module else {}
    if not names or not game.has_rules_of(names.get("GAME", game)):
        return Narrator(lambda _, action: game.names_of_actions[action].capitalize())
    return Narrator(**{each.name: names[each.name] for each in fields(Narrator) if each.name in names})
