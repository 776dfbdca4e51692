"""The network's values for a position's choices, and the choice that they lead to. Both are compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from solitaire_agents.planning.choices import Choices, final_value
from solitaire_agents.planning.features import Features
from solitaire_agents.value.network import Network, chance_from_sums, sum_features
from solitaire_core.deals import next_deal
from solitaire_core.game import Game
from solitaire_core.jit import Record, routine

# Where a game is as good as decided, the network rates all moves alike. This much guidance keeps play sensible.
TIE_BREAK = 0.005


@cache
def evaluator(features: Features) -> Callable[[Choices, int, Network, Record], int]:
    write, write_context, context_of = features.write, features.write_context, features.context_of

    @routine
    def evaluate_choices(choices: Choices, count: int, network: Network, work: Record) -> int:
        """Fill in the values of the listed choices, and return the place of the best."""
        best, context = 0, -1
        for place in range(count):
            after = choices.afterstates[place]
            if after.over:
                choices.values[place] = final_value(after)
            else:
                if context != context_of(after):
                    context = context_of(after)
                    work.count = 0
                    write_context(after, work)
                    sum_features(network.first, work, network.first[-1], work.context)
                work.count = 0
                write(after, work)
                sum_features(network.first, work, work.context, work.first)
                choices.values[place] = chance_from_sums(network, work)
            if choices.values[place] > choices.values[best]:
                best = place
        return best

    return evaluate_choices


@cache
def chooser(game: Game) -> Callable[..., int]:
    progress = game.progress

    @routine
    def guided_choice(choices: Choices, count: int, guidance: float, noise: float = 0.0, key: Any = 0) -> int:
        """The place of the best evaluated choice, with `guidance` times the game's progress added.

        To explore, each choice also gains up to `noise`, at random from `key`.
        """
        best, highest, bits = 0, -np.inf, np.uint64(key)
        for place in range(count):
            rating = choices.values[place] + guidance * progress(choices.afterstates[place])
            if noise:
                bits = next_deal(bits)
                rating += noise * (bits / 2.0**64)
            if rating > highest:
                best, highest = place, rating
        return best

    return guided_choice
