"""A position as a prompt. It is made from the public view and the moves' sure effects, so it holds no unseen card."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from solitaire_core.drawing.renderer import renderer_of
from solitaire_core.engine.rows import observe_games
from solitaire_core.game import Game
from solitaire_core.jit import Array
from solitaire_core.text.narrator import narrator_of

PROMPT_VERSION = 1
"""Results depend on the wording. Any change to it, or to a game's narration or text, needs a new number."""


def legal_moves(game: Game, state: Array) -> dict[int, str]:
    """Each legal action in words, with its effect. `state` is an array of one."""
    if state["over"][0]:
        return {}
    actions = np.flatnonzero(observe_games(game, state)[1][0]).tolist()
    return {action: narrator_of(game).describe(state, action) for action in actions}


def write_prompt(game: Game, options: Mapping[str, Any], state: Array, moves: Mapping[int, str]) -> str:
    view, narrator = game.view(state[0]), narrator_of(game)
    sections = {
        "Rules": narrator.RULES,
        "Rule options": ", ".join(f"{name}={value}" for name, value in options.items()),
        "The table": renderer_of(game).text(view),
        "What you know": narrator.remembered(view),
        "Legal moves": "\n".join(f"{number}. {words}" for number, words in enumerate(moves.values(), 1)),
    }
    question = narrator.question(view) if moves else ""
    closing = f'{question} End your reply with a line "Move: N", where N is the number of your move.'
    opening = f"You are playing {game.name}, a card game for one. Try to win. (Prompt version {PROMPT_VERSION})"
    parts = (f"## {title}\n{text}" for title, text in sections.items() if text)
    return "\n\n".join([opening, *parts, closing if moves else "The game is over."])
