"""The compiled step of a whole batch, with its resets."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.buffers import can_stream
from solitaire_core.deals import next_deal
from solitaire_core.game import Game
from solitaire_core.intrinsics import as_record, lowest_bit, prefetch, stream
from solitaire_core.jit import Array, Record, kernel, rule
from solitaire_core.kernels import DISABLED, RAISE, SAME_STEP, SHAPED, steps_of
from solitaire_core.threads import claim_blocks

# A block's states stay in the first-level cache from the moves to the observations, and its rows fit in a
# bit set. Sorting rows into such sets spares the branches that the CPU could not predict.
BLOCK = 60
_STREAM_LAG = 4  # Rows that have only just been written are slow to read back.
_CACHED_GAMES = 8192


class BatchKernels(NamedTuple):
    step: Callable[..., Any]
    check: Callable[..., Any]


@rule
def has_ended(state: Record, max_steps: int) -> Any:
    return state.over | (state.steps >= max_steps)


@rule
def _clear(results: Array, first: int, stop: int) -> None:
    for row in range(np.uint64(first), np.uint64(stop)):
        results[row] = 0


@cache
def batch_kernels_of(game: Game) -> BatchKernels:
    _, deal_afresh, attempt, payable, show = steps_of(game)
    legal_actions, cards_due, reveal = game.legal_actions, game.cards_due, game.reveal
    num_actions, state_dtype, observation_dtype = game.num_actions, game.state, game.layout.dtype
    may_stream = can_stream(game)

    @rule
    def first_refusal(states: Array, actions: Array, settings: Record) -> int:
        """The first row whose action must be refused, or -1."""
        highest = np.uint64(0)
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

    @rule
    def show_by_streaming(
        states: Array, observations: Array, masks: Array, block: int, size: int, staging: Array
    ) -> None:
        for place in range(size + _STREAM_LAG):
            if place < size:
                prefetch(as_record(states, block + place + BLOCK, state_dtype))
                show(states[np.uint64(block + place)], staging, masks[block:], place)
            if place >= _STREAM_LAG:
                ready = place - _STREAM_LAG
                stream(
                    as_record(observations, block + ready, observation_dtype),
                    as_record(staging, ready, observation_dtype),
                )

    def check_batch(states: Array, actions: Array, settings: Array) -> int:
        return first_refusal(states, actions, settings[0])

    def step_batch(
        states: Array,
        actions: Array,
        all_settings: Array,
        ended_by_block: Array,
        shares: Array,
        stagings: Array,
        observations: Array,
        masks: Array,
        rewards: Array,
        scores: Array,
        flags: Array,
        final_observations: Array,
        final_masks: Array,
        thread: int,
    ) -> int:
        """Step blocks until the shares are used up. A thread that works alone checks the actions first.

        If there are `stagings`, one a thread, observations are put together there and streamed out.
        """
        settings = all_settings[0]
        if len(shares) == 1:
            refused = first_refusal(states, actions, settings)
            if refused >= 0:
                return refused
            shares[0].next[0] = 0
        reward, on_illegal, max_steps = settings.reward, settings.on_illegal, settings.max_steps
        same_step, outgrows_cache = settings.autoreset == SAME_STEP, len(states) > _CACHED_GAMES
        terminated, truncated, successes, illegals = flags[0], flags[1], flags[2], flags[3]

        streaming = may_stream and len(stagings) > 0
        number = stop = 0
        while True:
            if number == stop:
                number, stop = claim_blocks(shares, thread)
                if number == stop:
                    return -1
                first_row, stop_row = number * BLOCK, min(stop * BLOCK, len(states))
                for results in (terminated, truncated, successes, illegals):
                    _clear(results, first_row, stop_row)
                _clear(rewards, first_row, stop_row)
                _clear(scores, first_row, stop_row)
            block = number * BLOCK
            size = min(BLOCK, len(states) - block)
            restarting = ended_by_block[np.uint64(number)]
            moved = playing = ~restarting & ((1 << size) - 1)
            due = ended = 0
            shown = stagings[thread] if streaming else observations[block:]

            while playing:
                place = lowest_bit(playing)
                playing &= playing - 1
                row = np.uint64(block + place)
                state = states[row]
                # While the rules run, memory has time to deliver what `show` will write.
                prefetch(as_record(shown, place, observation_dtype))
                if reward == SHAPED:
                    rewards[row] = payable(state, SHAPED)
                if attempt(state, actions[row], state.legal, on_illegal):
                    illegals[row] = True
                state.steps += 1
                due |= cards_due(state) << place
                ended |= has_ended(state, max_steps) << place

            while due:
                place = lowest_bit(due)
                due &= due - 1
                state = states[np.uint64(block + place)]
                reveal(state)
                ended |= state.over << place

            reporting = moved if reward == SHAPED else ended
            while reporting:
                row = np.uint64(block + lowest_bit(reporting))
                reporting &= reporting - 1
                state = states[row]
                rewards[row] = payable(state, reward) - rewards[row]
                terminated[row], truncated[row] = state.over, state.steps >= max_steps
                successes[row], scores[row] = state.won, state.score

            restarting, ended_by_block[np.uint64(number)] = (ended, 0) if same_step else (restarting, ended)
            while restarting:
                place = lowest_bit(restarting)
                row = np.uint64(block + place)
                restarting &= restarting - 1
                prefetch(as_record(shown, place, observation_dtype))
                if same_step:
                    show(states[row], final_observations, final_masks, row)
                deal_afresh(states[row], next_deal(states[row].deal))

            if streaming:
                show_by_streaming(states, observations, masks, block, size, shown)
            else:
                for index in range(np.uint64(block), np.uint64(block + size)):
                    if outgrows_cache:
                        prefetch(as_record(states, index + np.uint64(BLOCK), state_dtype))
                    show(states[index], observations, masks, index)
            number += 1

    return BatchKernels(kernel(step_batch), kernel(check_batch))
