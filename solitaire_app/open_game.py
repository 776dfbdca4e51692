"""A game that is being played, in the terminal or the browser: its record, its positions, moves and undo."""

from dataclasses import dataclass

import numpy as np

from solitaire_core import InputError, States
from solitaire_core.errors import check_choice, check_whole
from solitaire_core.game import View
from solitaire_core.positions.loading import LoadedGame
from solitaire_experiments.reviewing.narration import tell_move
from solitaire_experiments.storage.records import MAX_ACTIONS, GameRecord, replay, swapped


@dataclass
class Turn:
    """A move, or the opening deal, and where it has led."""

    position: States
    cards: list[int] | None
    """At a real table, the cards turned since."""


class OpenGame:
    def __init__(self, record: GameRecord) -> None:
        self.record = record
        self.variant = record.variant
        self.card_names = LoadedGame(record.variant).card_names
        self._reload()
        self._turn_known_cards()

    def _reload(self) -> None:
        self.turns = [Turn(step.dealt, step.turned.get(0)) for step in replay([self.record])]

    @property
    def position(self) -> States:
        return self.turns[-1].position

    @property
    def is_over(self) -> bool:
        return bool(self.position.over[0])

    @property
    def view(self) -> View:
        return self.position.view(0)

    @property
    def possible_cards(self) -> list[str]:
        """At a real table, the cards that can be turned now."""
        if self.record.cards is None:
            return []
        return [self.card_names[card] for card in np.flatnonzero(self.position.next_cards())]

    def told(self, number: int) -> list[str]:
        """Move `number`, from 1, in words, and what followed."""
        return tell_move(
            self.record, self.turns[number - 1].position, self.record.moves[number - 1], self.turns[number].cards
        )

    def move(self, action: object, may_forfeit: bool = False) -> None:
        action = check_whole("action", action, 0, self.variant.game.num_actions - 1)
        if self.is_over or len(self.record.actions) >= MAX_ACTIONS:
            raise InputError("The game is over.")
        position = self.position[0]
        if position.observe()[1][0, action]:
            position.move([action])
        elif may_forfeit:
            self.record.forfeit = bool(position.move([action])[0])
        else:
            raise InputError("That move is not legal now.")
        if self.record.cards is None:
            position.reveal()
        self.record.actions.append(action)
        self.turns.append(Turn(position, None if self.record.cards is None else []))
        self._turn_known_cards()

    def swap(self, one: str, other: str) -> None:
        self.turns[-1].position = swapped(self.position, one, other)
        self.record.swaps = [*self.record.swaps, [len(self.record.actions), one, other]]

    def tap(self, card: object) -> None:
        if not self.possible_cards:
            raise InputError("No card is due now.")
        self._turn(check_choice("card", card, self.possible_cards))
        self._turn_known_cards()

    def _turn(self, name: str) -> None:
        turn = self.turns[-1]
        card = self.card_names.index(name)
        turn.position.turn([card])
        turn.cards = [*(turn.cards or ()), card]
        self.record.cards = [*(self.record.cards or ()), name]

    def _turn_known_cards(self) -> None:
        while len(self.possible_cards) == 1:
            self._turn(self.possible_cards[0])

    @property
    def can_undo(self) -> bool:
        return bool(self.record.moves or self.record.cards)

    def undo(self) -> None:
        """Take back the last move, or at a real table the last tap."""
        if not self.can_undo:
            raise InputError("There is nothing to take back.")
        self.record.forfeit = False
        while self.turns[-1].cards:
            self.record.cards = (self.record.cards or [])[:-1]
            self._retrace_last_turn(self.turns[-1].cards[:-1])
            if len(self.possible_cards) > 1:
                return
        if self.record.ending:
            del self.record.notes["ended_by"]
            self.record.notes.pop("transcript", None)
        else:
            self.record.actions.pop()
        self.turns.pop()
        if self.record.swaps and self.record.swaps[-1][0] == len(self.record.actions):
            self.record.swaps = self.record.swaps[:-1]
            self._reload()
        self.record.notes["used_undo"] = True

    def _retrace_last_turn(self, cards: list[int]) -> None:
        if not self.record.actions:
            self._reload()
            return
        position = self.turns[-2].position[0]
        position.move(self.record.actions[-1:])
        for card in cards:
            position.turn([card])
        self.turns[-1] = Turn(position, cards)
