"""A position as a prompt. It is made from the public view and the moves' sure effects, so it holds no unseen card."""

from collections.abc import Mapping

import numpy as np

from solitaire_core.drawing.renderer import renderer_of
from solitaire_core.engine.rows import observe_games
from solitaire_core.errors import InputError
from solitaire_core.game import Game
from solitaire_core.text.narrator import narrator_of
from solitaire_core.types import Array, Options

PROMPT_VERSION = 1
"""Results depend on the wording. Any change to it, or to a game's narration or text, needs a new number."""
MAX_RETRIES = 100
_HOW_TO_ANSWER = 'End your reply with a line "Move: N", where N is the number of your move.'


def legal_moves(game: Game, state: Array) -> dict[int, str]:
    """Each legal action in words, with its effect. `state` is an array of one."""
    if state["over"][0]:
        return {}
    actions = np.flatnonzero(observe_games(game, state)[1][0]).tolist()
    return {action: narrator_of(game).describe(state, action) for action in actions}


class Prompter:
    """Writes one game's prompts. Under the `table` observation they list its earlier turns, and not what is left."""

    def __init__(self, game: Game, options: Options, observation: str) -> None:
        self._game = game
        self._narrator = narrator_of(game)
        unsaid = set(game.later_options) - set(game.later_changes(options))
        self._options = {name: value for name, value in options.items() if name not in unsaid}
        self._on_table = self._narrator.on_table if observation == "table" else None
        self._turns = list[str]()
        if observation == "table" and self._on_table is None:
            raise InputError(f"{game.name}'s narration has no on_table, which prompts under that observation need.")

    def note_move(self, state: Array, words: str) -> None:
        if self._on_table:
            self._turns.append(
                f"Turn {len(self._turns) + 1}. {self._narrator.glance(self._game.view(state[0]))}{words}."
            )

    def write(self, state: Array, moves: Mapping[int, str], is_cut_short: bool = False) -> str:
        view = self._game.view(state[0])
        narrator = self._narrator
        sections = {"Rules": narrator.RULES, "House rules": narrator.house_rules(view)}
        sections["Rule options"] = ", ".join(f"{name}={value}" for name, value in self._options.items())
        if self._on_table:
            sections |= {"Earlier turns": "\n".join(self._turns), "The table": self._on_table(view)}
        else:
            sections |= {"The table": renderer_of(self._game).text(view), "What you know": narrator.remembered(view)}
        sections["Legal moves"] = "\n".join(f"{number}. {words}" for number, words in enumerate(moves.values(), 1))
        version = f"{'Table prompt' if self._on_table else 'Prompt'} version {PROMPT_VERSION}"
        opening = f"You are playing {self._game.name}, a card game for one. Try to win. ({version})"
        if moves:
            closing = f"{narrator.question(view)} {_HOW_TO_ANSWER}"
        else:
            closing = "The game was cut short at its step limit." if is_cut_short else "The game is over."
        return "\n\n".join([opening, *(f"## {title}\n{text}" for title, text in sections.items() if text), closing])


def ask_again(prompt: str, fault: Exception) -> str:
    return f"{prompt}\n\nYour last reply could not be read: {fault}. {_HOW_TO_ANSWER}"
