"""A position as a prompt. It is made from the public view and the moves' sure effects, so it holds no unseen card."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from solitaire_core.engine.rows import observe_games
from solitaire_core.game import Game
from solitaire_core.jit import Array

PROMPT_VERSION = 1
"""Results depend on the wording. Any change to it, or to a game's narration or text, needs a new number."""


def legal_moves(game: Game, state: Array) -> dict[int, str]:
    """Each legal action in words, with its effect. `state` is an array of one."""
    if state["over"][0]:
        return {}
    actions = np.flatnonzero(observe_games(game, state)[1][0]).tolist()
    if game.narrator_module is None:
        return {action: game.names_of_actions[action].capitalize() for action in actions}
    return {action: game.narrator.describe(state, action) for action in actions}


def write_prompt(game: Game, options: Mapping[str, Any], state: Array, moves: Mapping[int, str]) -> str:
    view, narrator = game.view(state[0]), game.narrator if game.narrator_module else None
    remembered = getattr(narrator, "remembered", json.dumps)
    sections = {
        "Rules": narrator.RULES if narrator else "",
        "Rule options": ", ".join(f"{name}={value}" for name, value in options.items()),
        "The table": game.renderer.text(view),
        "What you know": remembered(view),
        "Legal moves": "\n".join(f"{number}. {words}" for number, words in enumerate(moves.values(), 1)),
    }
    question = narrator.question(view) if narrator and moves else "What do you do?"
    closing = f'{question} End your reply with a line "Move: N", where N is the number of your move.'
    opening = f"You are playing {game.name}, a card game for one. Try to win. (Prompt version {PROMPT_VERSION})"
    parts = (f"## {title}\n{text}" for title, text in sections.items() if text)
    return "\n\n".join([opening, *parts, closing if moves else "The game is over."])
