"""`solitaire-gym play`: a game in the terminal, saved after every move."""

import itertools
import shlex
import sys
import textwrap
from functools import cached_property
from pathlib import Path

from solitaire_agents.factory import build_agent
from solitaire_agents.kit import kit_of
from solitaire_agents.solver import solve_state
from solitaire_agents.value.agent import ValueAgent
from solitaire_core.errors import InputError
from solitaire_core.states import States, state_array
from solitaire_experiments.play.replay import tell_move
from solitaire_experiments.records import GameRecord, write_record
from solitaire_experiments.reports.terminal import plain

_COMMANDS = """\
Type a move's number, or:
  hint       the chance to win after each move, as the value agent sees it
  undo       take back the last move
  board      show the table again
  save FILE  keep the game under another name (it is saved after every move)
  help       the rules, and this list
  quit       stop; go on later with --resume"""
_SHORT_FORMS = {
    "h": "help",
    "?": "help",
    "u": "undo",
    "b": "board",
    "q": "quit",
    "exit": "quit",
    "rules": "help",
}
_SOLVER_NODES = 20_000_000


def unused_path(record: GameRecord) -> Path:
    stem = f"{record.variant.game.name.lower()}-{'deck' if record.deal is None else record.deal}"
    names = (f"{stem}.json" if number == 1 else f"{stem}-{number}.json" for number in itertools.count(1))
    return next(Path(name) for name in names if not Path(name).exists())


def _say(words: str) -> None:
    print(textwrap.fill(plain(words), 80, break_long_words=False, break_on_hyphens=False))


class TerminalGame:
    def __init__(self, record: GameRecord, path: Path) -> None:
        self._record, self._path = record, path
        self._game, self._narrator = record.variant.game, record.variant.game.narrator
        self._positions = list(record.positions())

    @property
    def _position(self) -> States:
        return self._positions[-1]

    @property
    def _moves(self) -> list[int]:
        return [] if self._position.over[0] else self._position.observe()[1][0].nonzero()[0].tolist()

    @cached_property
    def _adviser(self) -> ValueAgent:
        agent = build_agent("value", self._record.variant, 0)
        assert isinstance(agent, ValueAgent)
        return agent

    def play(self) -> None:
        write_record(self._path, self._record)
        try:
            print(f"{self._record}\n\n{self._narrator.RULES}")
            self._print_table()
            while self._obey(self._ask()):
                pass
        except (EOFError, KeyboardInterrupt):
            print()
        write_record(self._path, self._record)
        path = plain(shlex.quote(str(self._path)))
        if self._position.over[0]:
            print(f"The game is saved. See it again with: solitaire-gym replay {path}")
        else:
            print(f"The game is saved. Go on with: solitaire-gym play --resume {path}")

    def _ask(self) -> str:
        count = len(self._moves)
        numbers = "" if not count else "1, " if count == 1 else f"1-{count}, "
        answer = input(f"[{numbers}{'hint, ' * bool(count)}undo, help, quit] > ")
        if not sys.stdin.isatty():
            print(plain(answer[:80]))
        return answer.strip().lstrip("\ufeff")

    def _obey(self, answer: str) -> bool:
        """Do what was typed. False means that it is time to leave."""
        word, _, argument = answer.partition(" ")
        word = _SHORT_FORMS.get(word.lower(), word.lower())
        numbered = {str(number): action for number, action in enumerate(self._moves, 1)}
        try:
            if (number := answer.rstrip(".)") or "1" * (len(numbered) == 1)) in numbered:
                self._move(numbered[number])
                return not self._position.won[0]
            if word == "quit":
                return False
            if word == "save":
                self._save_as(argument.strip().strip("\"'"))
            elif word == "help":
                print(f"\n{self._narrator.RULES}\n\n{_COMMANDS}")
            elif word == "hint" and numbered:
                self._list_moves(with_chances=True)
            elif word == "undo":
                self._undo()
            elif word == "board":
                self._print_table()
            else:
                choices = f"a number from 1 to {len(numbered)}, or help" if numbered else "undo or quit"
                print(f"Not a choice here. Type {choices}.")
        except InputError as error:
            _say(str(error))
        return True

    def _move(self, action: int) -> None:
        move, *events = tell_move(self._record, self._position, action)
        position = self._position[0]
        position.step([action])
        self._record.actions.append(action)
        self._positions.append(position)
        print("", textwrap.fill(move, 80), *(f"  {event}" for event in events), sep="\n")
        self._print_table()
        write_record(self._path, self._record)

    def _undo(self) -> None:
        if not self._record.actions:
            print("There is no move to take back.")
            return
        self._positions.pop()
        self._record.actions.pop()
        self._record.forfeit = False
        print(f"\nMove {len(self._positions)} is taken back.")
        self._print_table()
        write_record(self._path, self._record)

    def _save_as(self, name: str) -> None:
        path = Path(name).expanduser() if name else self._path
        if path != self._path and path.exists():
            raise InputError(f"{path} exists already. Choose another name.")
        write_record(path, self._record)
        self._path = path
        _say(f"Saved as {path}.")

    def _print_table(self) -> None:
        print(f"\n{self._game.renderer.text(self._position.view(0))}\n")
        if not self._position.over[0]:
            self._list_moves(with_chances=False)
        elif not self._position.won[0] and kit_of(self._game).solver:
            _say(self._solver_verdict())

    def _list_moves(self, with_chances: bool) -> None:
        chances = self._adviser.chances(self._position.observe()[0][0]) if with_chances else {}
        if chances and self._adviser.caveat:
            _say(f"Note: {self._adviser.caveat}")
        moves = {action: self._narrator.describe(state_array(self._position), action) for action in self._moves}
        question = f"Move {len(self._positions)}. {self._narrator.question(self._position.view(0))}"
        print("Estimated chance to win (* is best):" if chances else question)
        for number, (action, words) in enumerate(moves.items(), 1):
            margin = f"  {number}  "
            if chances:
                margin += f"{chances[action]:6.1%}{'*' if chances[action] == max(chances.values()) else ' '} "
            print(textwrap.fill(words, 80, initial_indent=margin, subsequent_indent=" " * len(margin)))

    def _solver_verdict(self) -> str:
        def verdict(moves_played: int) -> str:
            return solve_state(self._game, state_array(self._positions[moves_played]), _SOLVER_NODES).verdict

        solver = "The solver, which sees every card,"
        if (found := verdict(0)) != "winnable":
            return f"{solver} {'finds that no play wins' if found == 'unwinnable' else 'could not settle'} this deal."
        # A game that cannot be won stays so, which lets us halve the interval.
        winnable, lost = 0, len(self._record.actions)
        while lost - winnable > 1:
            middle = (winnable + lost) // 2
            if (found := verdict(middle)) == "unknown":
                return f"{solver} can win this deal. It was lost somewhere from move {winnable + 1} to move {lost}."
            winnable, lost = (middle, lost) if found == "winnable" else (winnable, middle)
        before = self._positions[winnable]
        played = tell_move(self._record, before, self._record.actions[winnable])[0][:-1]
        better = tell_move(
            self._record, before, solve_state(self._game, state_array(before), _SOLVER_NODES).actions[0]
        )[0][:-1]
        turning_point = f'It could not be won after move {lost} ("{played}").'
        return f'{solver} can win this deal. {turning_point} A winning line went on with "{better}".'
