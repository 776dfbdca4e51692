"""The parts of a step that are the same for one game and for a batch. Compiled code calls them."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.game import Game, finish
from solitaire_core.intrinsics import as_record, write_bits
from solitaire_core.jit import record_dtype, rule
from solitaire_core.types import Array, Function, Record

REWARDS = ("win", "score", "shaped")
WIN, SCORE, SHAPED = range(3)
ILLEGAL_POLICIES = ("forfeit", "ignore", "raise")
FORFEIT, IGNORE, RAISE = range(3)
NEXT_STEP, SAME_STEP, DISABLED = range(3)

SETTINGS = record_dtype([(name, np.int64) for name in ("reward", "on_illegal", "autoreset", "max_steps")])


class Steps(NamedTuple):
    begin: Function
    deal_afresh: Function
    attempt: Function
    potential: Function
    write_observation: Function


def mask_record(num_actions: int) -> np.dtype[Any]:
    return record_dtype([("legal", np.int8, (num_actions,))])


@cache
def steps_of(game: Game) -> Steps:
    start = game.start
    legal_actions = game.legal_actions
    move = game.move
    reveal = game.reveal
    observe = game.observe
    progress = game.progress
    forfeit_score = game.forfeit_score
    observation_dtype = game.layout.dtype
    mask_dtype = mask_record(game.num_actions)

    @rule
    def begin(state: Record, deal: Any) -> None:
        state.deal = deal
        state.steps = 0
        state.score = 0
        state.over = False
        state.won = False
        start(state)

    @rule
    def deal_afresh(state: Record, deal: Any) -> None:
        begin(state, deal)
        reveal(state)

    @rule
    def attempt(state: Record, action: int, legal: int, on_illegal: int) -> bool:
        """Play an action up to its afterstate. Returns whether it was illegal."""
        if legal >> action & 1:
            move(state, action)
            return False
        if on_illegal == FORFEIT:
            finish(state, False, forfeit_score(state))
        return True

    @rule
    def potential(state: Record, reward: int) -> float:
        """A step's reward is the change in this. Only `shaped` makes it other than 0 before the end."""
        if reward == SHAPED:
            return float(state.won + progress(state))
        if reward == SCORE:
            return float(state.score)
        return 1.0 if state.won else 0.0  # Numba has no float(bool).

    @rule
    def write_observation(state: Record, observations: Array, masks: Array, row: Any) -> None:
        observe(state, as_record(observations, row, observation_dtype))
        legal = state.legal = legal_actions(state) | (-1 if state.over else 0)  # At the end, every action.
        write_bits(as_record(masks, row, mask_dtype).legal, legal)

    return Steps(begin, deal_afresh, attempt, potential, write_observation)
