"""`optimal`: perfect and fair play, in a game so small that the exact search of its last rooms reaches its start."""

import numpy as np

from solitaire_agents.description import Description
from solitaire_agents.kit import kit_of
from solitaire_agents.value.agent import ValueAgent
from solitaire_agents.value.network import ValueModel
from solitaire_core.errors import InputError
from solitaire_core.positions.states import deal_states
from solitaire_core.registry import Variant

_win_rates: dict[Variant, float] = {}


class OptimalAgent(ValueAgent):
    """Its action values are the true chances to win. The network only says which moves to search first."""

    def __init__(self, variant: Variant, seed: int | None, description: Description, model: ValueModel) -> None:
        super().__init__(variant, seed, description, "optimal", model._replace(exact_endgame=True))
        self.caveat = None
        self.reach = optimal_reach(variant)

    def win_rate(self) -> float:
        """Over all deals: the mean of the values of every opening."""
        if self.variant not in _win_rates:
            games = deal_states(self.variant, [0], reveal=False)
            chances = np.ones(1)
            while (next_cards := games.next_cards()).any():
                rows, cards = np.nonzero(next_cards)
                games = games[rows]
                chances = chances[rows] * next_cards[rows, cards]
                games.turn(cards)
            _win_rates[self.variant] = float(chances @ self.position_values(games))
        return _win_rates[self.variant]


def optimal_reach(variant: Variant) -> int:
    solved = kit_of(variant.game).solved
    if solved is None:
        raise InputError(f"{variant.env_id} is too large for optimal, which plays only a game that is solved.")
    if reason := solved.obstacle(variant.options):
        raise InputError(f"optimal cannot play {variant} exactly: {reason}.")
    return solved.reach


def is_solved(variant: Variant) -> bool:
    solved = kit_of(variant.game).solved
    return solved is not None and not solved.obstacle(variant.options)
