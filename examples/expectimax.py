"""Exact expectimax over Stormy's next card: for each move, the mean over every card of the best that can follow."""

from typing import Any

import numpy as np

from solitaire_agents import make_agent
from solitaire_core import LoadedGame, States
from solitaire_experiments import evaluate


class Expectimax:
    def __init__(self, game: LoadedGame) -> None:
        self.game, self.network = game, make_agent("value", game.env_id, options=game.options)

    def act(self, observations: Any, masks: Any) -> Any:
        rows, actions = np.nonzero(masks)
        afterstates = self.game.sample_states(observations)[rows]
        afterstates.move(actions)
        values = np.full(masks.shape, -np.inf)
        values[rows, actions] = self.expected_values(afterstates)
        return values.argmax(axis=1)

    def expected_values(self, games: States) -> Any:
        chances, values = games.next_cards(), games.won.astype(float)
        deciding = ~games.over & ~chances.any(axis=1)
        values[deciding] = np.nanmax(self.network.action_values(games[deciding].observe()[0]), axis=1)
        rows, cards = np.nonzero(chances)
        if len(rows):
            outcomes = games[rows]
            outcomes.turn(cards)
            # After a second joker another card is due at once, and this goes one level deeper.
            values += np.bincount(rows, chances[rows, cards] * self.expected_values(outcomes), len(games))
        return values


if __name__ == "__main__":
    print(evaluate({"expectimax": Expectimax, "value": "value"}, "Stormy-v0", deals="1000000:1000300", luck=True))
