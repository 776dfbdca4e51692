"""The small game's table: Scoundrel's, with its own dungeon."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from scoundrel_env import markup, wording
from scoundrel_env.markup import OPTIONS, STYLE, board, cards_played, chores_to_undo
from scoundrel_env.small import NAMES
from solitaire_core.authoring import Options, View

__all__ = ["OPTIONS", "STYLE", "board", "cards_played", "chores_to_undo"]

CREDIT = f"{markup.CREDIT} This small form of it is our own."
TITLES = {
    "ScoundrelSmall-v0": ("Small Scoundrel", f"A dungeon of only {len(NAMES)} cards, which can be played perfectly.")
}
RULES = partial(wording.how_to_play, cards=len(NAMES))
UNIQUE_CARDS = True
tips = partial(markup.tips, cards=len(NAMES))


def difficulties(usual: Options) -> dict[str, dict[str, Any]]:
    return {"easy": {"start_health": 12}, "hard": {"start_health": 5}}


def chores(before: View | None, after: View) -> Iterator[str]:
    if before is None:
        yield f"Take {' '.join(NAMES)} from a deck, and shuffle them."
    else:
        yield from markup.chores(before, after)
