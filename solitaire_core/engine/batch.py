"""The compiled step of a whole batch, with its resets."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.deals import next_deal
from solitaire_core.engine.buffers import StepOutputs
from solitaire_core.engine.steps import DISABLED, RAISE, SAME_STEP, SHAPED, steps_of
from solitaire_core.game import Game, GameState
from solitaire_core.intrinsics import as_record, copy_record, prefetch
from solitaire_core.jit import PLAIN_PYTHON, kernel, rule
from solitaire_core.types import Array, Function, Record

# A batch that outgrows the cache asks memory for its rows before their turn.
_CACHE_BYTES = 2**20
_ROWS_AHEAD = 4
# What has just been written is slow to read as vectors, so a long observation is made a few rows after its move.
_LONG_OBSERVATION = 100
_ROWS_BEHIND = 3


class Upcoming(NamedTuple):
    """How each row's next game differs from the next of its stream. Each array is empty until it is needed."""

    rules: Array  # blank states
    deals: Array  # drawn from a generator
    is_drawn: Array  # the row has yet to play that deal


class BatchKernels(NamedTuple):
    step: Function
    check: Function


@rule
def has_ended(state: GameState, max_steps: int) -> bool:
    return state.over | (state.steps >= max_steps)


@cache
def batch_kernels_of(game: Game) -> BatchKernels:
    _, deal_afresh, attempt, potential, write_observation = steps_of(game)
    legal_actions = game.legal_actions
    reveal = game.reveal
    num_actions = game.num_actions
    state_dtype = game.state
    observation_dtype = game.layout.dtype
    games_in_cache = _CACHE_BYTES // (state_dtype.itemsize + observation_dtype.itemsize)
    lag = _ROWS_BEHIND if game.layout.size > _LONG_OBSERVATION else 0

    @rule
    def restart(state: Record, upcoming: Upcoming, row: Any) -> None:
        deal = next_deal(state.deal)
        if len(upcoming.deals) and upcoming.is_drawn[row]:
            deal = upcoming.deals[row]
            upcoming.is_drawn[row] = False
        if len(upcoming.rules):
            copy_record(state, upcoming.rules[row])
        deal_afresh(state, deal)

    def first_refusal(states: Array, actions: Array, all_settings: Array) -> int:
        """The first row whose action must be refused, or -1."""
        settings = all_settings[0]
        highest = np.uint64(0)  # Unsigned, so that a negative action counts as too high.
        for row in range(len(actions)):
            highest = max(highest, np.uint64(actions[row]))
        if highest < np.uint64(num_actions) and settings.on_illegal != RAISE and settings.autoreset != DISABLED:
            return -1
        for row in range(len(actions)):
            if not 0 <= actions[row] < num_actions:
                return row
            if has_ended(states[row], settings.max_steps):
                if settings.autoreset == DISABLED:
                    return row
            elif settings.on_illegal == RAISE and not legal_actions(states[row]) >> actions[row] & 1:
                return row
        return -1

    def step_rows(
        states: Array, actions: Array, settings: Array, upcoming: Upcoming, out: StepOutputs, first: int, stop: int
    ) -> None:
        reward = settings[0].reward
        on_illegal = settings[0].on_illegal
        max_steps = settings[0].max_steps
        same_step = settings[0].autoreset == SAME_STEP
        rows = range(np.uint64(first), np.uint64(stop))
        ahead = np.uint64(_ROWS_AHEAD)
        behind = np.uint64(lag)
        # Most results are zero, and zeros are written fastest together.
        for flags in (out.terminated, out.truncated, out.won, out.illegal):
            for row in rows:
                flags[row] = False
        for row in rows:
            out.rewards[row] = out.scores[row] = 0
        for row in rows:
            if not PLAIN_PYTHON and len(states) > games_in_cache:
                prefetch(as_record(states, row + ahead, state_dtype))
                prefetch(as_record(out.observations, row + ahead, observation_dtype))
            state = states[row]
            if has_ended(state, max_steps):
                restart(state, upcoming, row)
            else:
                before = potential(state, reward) if reward == SHAPED else 0.0
                if attempt(state, actions[row], state.legal, on_illegal):
                    out.illegal[row] = True
                reveal(state)
                state.steps += 1
                if reward == SHAPED or state.over:
                    out.rewards[row] = potential(state, reward) - before
            if has_ended(state, max_steps):
                out.terminated[row] = state.over
                out.truncated[row] = state.steps >= max_steps
                out.won[row] = state.won
                out.scores[row] = state.score
                if same_step:
                    write_observation(state, out.final_observations, out.final_masks, row)
                    restart(state, upcoming, row)
            if row >= rows.start + behind:
                write_observation(states[row - behind], out.observations, out.masks, row - behind)
        for last in range(max(first, stop - lag), stop):
            write_observation(states[last], out.observations, out.masks, np.uint64(last))

    return BatchKernels(kernel(step_rows), kernel(first_refusal))
