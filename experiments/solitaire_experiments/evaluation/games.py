"""Plays one agent through a run of deals."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from solitaire_agents import Agent
from solitaire_core.deals import derive
from solitaire_core.jit import Array
from solitaire_core.registry import Variant
from solitaire_core.states import deal_states
from solitaire_experiments.evaluation.deal_sets import DealSet

Watcher = Callable[[Array, Array, Array, Array], None]
"""Told of each step: the places of the games still going, their observations, their masks and the actions."""


@dataclass
class Outcomes:
    """One entry a deal, and the time that they took together."""

    won: Array
    scores: Array
    steps: Array
    illegal: Array
    truncated: Array
    seconds: float


def play_deals(
    agent: Agent,
    variant: Variant,
    deals: DealSet,
    seed: int = 0,
    first_place: int = 0,
    watch: Watcher | None = None,
) -> Outcomes:
    """Play each deal once to its end. An illegal move forfeits, and a game that reaches the step limit is lost.

    The agent's keys come from `seed`, the game's place in the whole set and the step, never from the deal.
    """
    began, count = time.perf_counter(), len(deals)
    won, illegal, truncated = np.zeros((3, count), np.bool_)
    scores, steps = np.zeros((2, count), np.int64)
    states, going = deal_states(variant, deals.array()), np.arange(count)
    for step in range(variant.max_steps):
        observations, masks = states.observe()
        actions = agent.act(observations, masks, derive(seed, first_place + going, step))
        if watch is not None:
            watch(going, observations, masks, actions)
        forfeits = states.step(actions)
        over = states.over
        if over.any():
            ended = going[over]
            won[ended], scores[ended], illegal[ended] = states.won[over], states.scores[over], forfeits[over]
            steps[ended] = step + 1
            states, going = states[~over], going[~over]
            if not len(going):
                break
    truncated[going], steps[going] = True, variant.max_steps
    return Outcomes(won, scores, steps, illegal, truncated, time.perf_counter() - began)
