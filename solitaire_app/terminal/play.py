"""`solitaire-gym play`: a game in the terminal, saved after every move."""

import itertools
import shlex
import sys
import textwrap
from functools import cached_property
from pathlib import Path

from solitaire_agents.factory import make_review_judge
from solitaire_agents.kit import kit_of
from solitaire_agents.value.agent import ValueAgent
from solitaire_app.open_game import OpenGame
from solitaire_core.errors import InputError
from solitaire_core.positions.states import state_array
from solitaire_core.text.answers import read_typed
from solitaire_core.text.prompts import legal_moves
from solitaire_experiments.reports.terminal import plain
from solitaire_experiments.reviewing.report import short_review, wrap
from solitaire_experiments.reviewing.run import review_records
from solitaire_experiments.storage.files import exists
from solitaire_experiments.storage.records import GameRecord, write_record

_COMMANDS = """\
Type a move's number or its words, or:
  hint       the chance to win after each move, as the value agent sees it
  undo       take back the last move
  board      show the table again
  save FILE  keep the game under another name (it is saved after every move)
  help       the rules, and this list
  quit       stop; go on later with --resume"""
_SHORT_FORMS = {"h": "help", "?": "help", "u": "undo", "b": "board", "q": "quit", "exit": "quit", "rules": "help"}


def unused_path(record: GameRecord) -> Path:
    stem = f"{record.variant.game.name.lower()}-{'deck' if record.deal is None else record.deal}"
    names = (f"{stem}.json" if number == 1 else f"{stem}-{number}.json" for number in itertools.count(1))
    return next(Path(name) for name in names if not Path(name).exists())


def _say(words: str) -> None:
    print(wrap(words))


class TerminalGame(OpenGame):
    def __init__(self, record: GameRecord, path: Path) -> None:
        self._path = path
        self._game = record.variant.game
        self._narrator = record.variant.narrator
        if not self._narrator.RULES:
            raise InputError(f"{self._game.name} has no narration of its own rules, so it cannot be played in words.")
        if record.cards is not None:
            raise InputError("That game is at a real table. Go on with it in the browser: solitaire-gym web")
        super().__init__(record)
        house_rules = self._narrator.house_rules(self.view)
        self._rules = self._narrator.RULES + (
            f"\n\nBut by this game's house rules:\n{house_rules}" if house_rules else ""
        )

    @property
    def _moves(self) -> dict[int, str]:
        return legal_moves(self._game, state_array(self.position))

    @cached_property
    def _adviser(self) -> ValueAgent:
        return make_review_judge(self.variant)

    def play(self) -> None:
        write_record(self._path, self.record)
        try:
            print(f"{self.record}\n\n{self._rules}")
            self._print_table()
            while self._obey(self._ask()):
                pass
        except (EOFError, KeyboardInterrupt):
            print()
        write_record(self._path, self.record)
        path = plain(shlex.quote(str(self._path)))
        if self.is_over:
            print(f"The game is saved. See it again with: solitaire-gym replay {path}")
        else:
            print(f"The game is saved. Go on with: solitaire-gym play --resume {path}")

    def _ask(self) -> str:
        count = len(self._moves)
        choices = ["undo", "help", "quit"]
        if count:
            choices = ["1" if count == 1 else f"1-{count}", "hint", *choices]
        answer = input(f"[{', '.join(choices)}] > ")
        if not sys.stdin.isatty():
            print(plain(answer[:80]))
        return answer.strip().lstrip("\ufeff")

    def _obey(self, answer: str) -> bool:
        """Do what was typed. False means that it is time to leave."""
        word, _, argument = answer.partition(" ")
        word = _SHORT_FORMS.get(word.lower(), word.lower())
        moves = self._moves
        try:
            if word == "quit":
                return False
            if word == "save":
                self._save_as(argument.strip().strip("\"'"))
            elif word == "help":
                print(f"\n{self._rules}\n\n{_COMMANDS}")
            elif word == "hint" and moves:
                self.record.notes["used_hints"] = True
                self._list_moves(with_chances=True)
            elif word == "undo":
                self._undo()
            elif word == "board":
                self._print_table()
            elif (
                action := read_typed(self._game, "1" if not answer and len(moves) == 1 else answer, moves)
            ) is not None:
                self._move(action)
                return not self.position.won[0]
            else:
                choices = f"a number from 1 to {len(moves)}, one move in words, or help" if moves else "undo or quit"
                print(f"Not a choice here. Type {choices}.")
        except InputError as error:
            _say(str(error))
        return True

    def _move(self, action: int) -> None:
        self.move(action)
        move, *events = self.told(len(self.record.actions))
        print("", textwrap.fill(move, 80), *(f"  {event}" for event in events), sep="\n")
        self._print_table()
        write_record(self._path, self.record)

    def _undo(self) -> None:
        self.undo()
        print(f"\nMove {len(self.turns)} is taken back.")
        self._print_table()
        write_record(self._path, self.record)

    def _save_as(self, name: str) -> None:
        path = Path(name) if name else self._path
        if path.parts[:1] == ("~",):  # In ~old.json, the rest is not a user's name.
            path = path.expanduser()
        if path != self._path and exists(path):
            raise InputError(f"{path} exists already. Choose another name.")
        write_record(path, self.record)
        self._path = path
        _say(f"Saved as {path}.")

    def _print_table(self) -> None:
        print(f"\n{self.variant.renderer.text(self.view)}\n")
        if not self.is_over:
            self._list_moves(with_chances=False)
        elif kit_of(self._game).has_weights:
            print("Review:", *short_review(review_records([self.record]).games[0]), sep="\n")

    def _list_moves(self, with_chances: bool) -> None:
        chances = self._adviser.chances(self.position.observe()[0][0]) if with_chances else {}
        if chances and self._adviser.caveat:
            _say(f"Note: {self._adviser.caveat}")
        question = f"Move {len(self.turns)}. {self._narrator.question(self.view)}"
        print("Estimated chance to win (* is best):" if chances else question)
        for number, (action, words) in enumerate(self._moves.items(), 1):
            margin = f"  {number}  "
            if chances:
                margin += f"{chances[action]:6.1%}{'*' if chances[action] == max(chances.values()) else ' '} "
            print(textwrap.fill(words, 80, initial_indent=margin, subsequent_indent=" " * len(margin)))
