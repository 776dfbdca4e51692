"""A game record: the rules, the deal or deck, and the actions. That is a whole game."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from solitaire_core.cards import read_cards
from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, check_whole, quote
from solitaire_core.registry import Variant, read_variant
from solitaire_core.states import States, deal_states
from solitaire_experiments.files import read_json, write_json

RECORD_VERSION = 1
MAX_ACTIONS = 10_000
MAX_BYTES = 2**20


@dataclass
class GameRecord:
    variant: Variant
    deal: int | None
    deck: Any
    actions: list[int]
    player: str | None = None
    forfeit: bool = False
    """The last action is known to be illegal: that is how the player lost."""

    def positions(self) -> Iterator[States]:
        """The opening position, then the one after each action. An illegal action forfeits, as in the env."""
        position = deal_states(self.variant, [self.deal or 0], self.deck)
        yield position
        for action in self.actions:
            position = position[0]
            position.step([action])
            yield position

    def __str__(self) -> str:
        return f"{self.variant}, {'a given deck' if self.deal is None else f'deal {self.deal}'}"


def write_record(path: Path, record: GameRecord, durable: bool = True) -> None:
    # As text, a deal number survives readers that keep JSON numbers as doubles. Small ones are safe as they are.
    deal = record.deal if record.deal is None or record.deal < 2**53 else str(record.deal)
    start = {"deck": read_cards(record.deck)} if record.deal is None else {"deal": deal}
    content = {**record.variant.stored(), **start, "actions": record.actions}
    content |= {"forfeit": True} if record.forfeit else {}
    write_json(path, "record", RECORD_VERSION, {**content, "player": record.player}, None, durable)


def read_record(path: Path) -> GameRecord:
    """A record whose every action has been checked against the rules."""
    content = read_json(path, "record", RECORD_VERSION, MAX_BYTES)
    try:
        return _checked(content)
    except InputError as error:
        raise InputError(f"{path} is not a valid record. {error}") from error


def _checked(content: dict[str, Any]) -> GameRecord:
    for key in ("env", "actions"):
        if key not in content:
            raise InputError(f'It has no "{key}".')
    variant, (deal, deck, actions) = read_variant(content), map(content.get, ("deal", "deck", "actions"))
    if (deal is None) == (deck is None):
        raise InputError('It must have either a "deal" or a "deck".')
    if isinstance(deal, str) and deal.isdecimal() and len(deal) <= 20:
        deal = int(deal)
    if not isinstance(actions, list) or len(actions) > MAX_ACTIONS:
        raise InputError(f'"actions" must be a list of at most {MAX_ACTIONS:,} numbers, not {quote(actions)}.')
    for number, action in enumerate(actions, 1):
        check_whole(f"Move {number} (actions[{number - 1}])", action, 0, variant.game.num_actions - 1)
    player, forfeit = content.get("player"), content.get("forfeit") is True
    deal = None if deal is None else check_deal(deal, '"deal"')
    record = GameRecord(variant, deal, deck, actions, None if player is None else str(player), forfeit)

    for number, (action, position) in enumerate(zip(actions, record.positions(), strict=False), 1):
        where, legal = f"Move {number} (actions[{number - 1}])", position.observe()[1][0]
        if position.over[0]:
            raise InputError(f"{where} comes after the end of the game.")
        if not legal[action] and not (forfeit and number == len(actions)):
            raise InputError(
                f"{where} is action {action}, which is illegal there. Legal: {legal.nonzero()[0].tolist()}."
            )
    return record
