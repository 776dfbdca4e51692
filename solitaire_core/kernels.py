"""The compiled loops that run any game's rules: for one game, and for a batch."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.deals import next_deal
from solitaire_core.game import Game, finish
from solitaire_core.intrinsics import lowest_bit, pick, write_bits
from solitaire_core.jit import Array, Record, kernel, rule

REWARDS = ("win", "score", "shaped")
WIN, SCORE, SHAPED = range(3)
ILLEGAL_POLICIES = ("forfeit", "ignore", "raise")
FORFEIT, IGNORE, RAISE = range(3)
NEXT_STEP, SAME_STEP, DISABLED = range(3)

SETTINGS = np.dtype(
    [("reward", np.int64), ("on_illegal", np.int64), ("autoreset", np.int64), ("max_steps", np.int64)],
    align=True,
)

# A block's states stay in the first-level cache from the moves to the observations, and its rows fit in a
# bit set. Sorting rows into such sets spares the branches that the CPU could not predict.
BLOCK = 32


class Kernels(NamedTuple):
    step_one: Callable[..., Any]
    reset_one: Callable[..., Any]
    step_batch: Callable[..., Any]
    check_batch: Callable[..., Any]
    start_rows: Callable[..., Any]
    reveal_rows: Callable[..., Any]
    observe_rows: Callable[..., Any]
    rebuild_rows: Callable[..., Any]
    play_rows: Callable[..., Any]


@rule
def has_ended(state: Record, settings: Record) -> Any:
    return state.over | (state.steps >= settings.max_steps)


@cache
def kernels_of(game: Game) -> Kernels:
    start, legal_actions, move, reveal = game.start, game.legal_actions, game.move, game.reveal
    observe, rebuild, progress, forfeit_score = game.observe, game.rebuild, game.progress, game.forfeit_score
    num_actions = game.num_actions

    @rule
    def begin(state: Record, deal: Any) -> None:
        state.deal = deal
        state.steps = 0
        state.score = 0
        state.over = False
        state.won = False
        start(state)

    @rule
    def play(state: Record, action: int, settings: Record) -> tuple[float, bool]:
        """Play one action. Returns the reward, and whether the action was illegal."""
        illegal = not legal_actions(state) >> action & 1
        progress_before = progress(state) if settings.reward == SHAPED else 0.0
        if not illegal:
            move(state, action)
            reveal(state)
        elif settings.on_illegal == FORFEIT:
            finish(state, False, forfeit_score(state))
        if settings.reward == SHAPED:
            return state.won + (progress(state) - progress_before), illegal
        return float(pick(settings.reward == SCORE, state.score, state.won)), illegal

    @rule
    def show(state: Record, observation: Record, mask: Record) -> None:
        observe(state, observation)
        write_bits(mask.legal, pick(state.over, -1, legal_actions(state)))

    def step_one(states: Array, action: int, settings: Array, observations: Array, masks: Array) -> Any:
        state = states[0]
        reward, illegal = play(state, action, settings[0])
        show(state, observations[0], masks[0])
        return reward, state.over, state.won, state.score, illegal

    def reset_one(states: Array, follow_on: bool, observations: Array, masks: Array) -> None:
        state = states[0]
        begin(state, next_deal(state.deal) if follow_on else state.deal)
        reveal(state)
        show(state, observations[0], masks[0])

    @rule
    def first_refusal(states: Array, actions: Array, settings: Record) -> int:
        """The first row whose action must be refused, or -1."""
        highest = np.uint64(0)
        for row in range(len(actions)):
            highest = max(highest, np.uint64(actions[row]))
        if (
            highest < np.uint64(num_actions)
            and settings.on_illegal != RAISE
            and settings.autoreset != DISABLED
        ):
            return -1
        for row in range(len(actions)):
            if not 0 <= actions[row] < num_actions:
                return row
            if has_ended(states[row], settings):
                if settings.autoreset == DISABLED:
                    return row
            elif settings.on_illegal == RAISE and not legal_actions(states[row]) >> actions[row] & 1:
                return row
        return -1

    def check_batch(states: Array, actions: Array, settings: Array) -> int:
        return first_refusal(states, actions, settings[0])

    def step_batch(
        states: Array,
        actions: Array,
        all_settings: Array,
        observations: Array,
        masks: Array,
        rewards: Array,
        scores: Array,
        flags: Array,
        final_observations: Array,
        final_masks: Array,
        first: int,
        stop: int,
    ) -> int:
        """Step rows `first` to `stop`. A call for the whole batch checks the actions before it starts."""
        settings = all_settings[0]
        if stop - first == len(states):
            refused = first_refusal(states, actions, settings)
            if refused >= 0:
                return refused
        terminated, truncated, successes, illegals = flags[0], flags[1], flags[2], flags[3]
        for block in range(first, stop, BLOCK):
            size = min(BLOCK, stop - block)
            restarting = 0
            for place in range(size):
                row = np.uint64(block + place)
                restarting |= has_ended(states[row], settings) << place
                rewards[row] = scores[row] = 0
                terminated[row] = truncated[row] = successes[row] = illegals[row] = False

            playing = ~restarting & ((1 << size) - 1)
            while playing:
                place = lowest_bit(playing)
                playing &= playing - 1
                row = np.uint64(block + place)
                state = states[row]
                rewards[row], illegals[row] = play(state, actions[row], settings)
                state.steps += 1
                terminated[row], truncated[row] = state.over, state.steps >= settings.max_steps
                successes[row], scores[row] = state.won, state.score
                if settings.autoreset == SAME_STEP and has_ended(state, settings):
                    show(state, final_observations[row], final_masks[row])
                    restarting |= 1 << place

            while restarting:
                state = states[np.uint64(block + lowest_bit(restarting))]
                restarting &= restarting - 1
                begin(state, next_deal(state.deal))
                reveal(state)

            for place in range(size):
                row = np.uint64(block + place)
                show(states[row], observations[row], masks[row])
        return -1

    def start_rows(states: Array, deals: Array) -> None:
        for row in range(len(states)):
            begin(states[row], deals[row])

    def reveal_rows(states: Array) -> None:
        for row in range(len(states)):
            reveal(states[row])

    def observe_rows(states: Array, observations: Array, masks: Array) -> None:
        for row in range(len(states)):
            show(states[row], observations[row], masks[row])

    def rebuild_rows(states: Array, observations: Array, keys: Array) -> int:
        """Returns the first row that shows no game in progress, or -1."""
        for row in range(len(states)):
            begin(states[row], keys[row])
            if not rebuild(states[row], observations[row]):
                return row
        return -1

    def play_rows(states: Array, actions: Array, settings: Array, illegals: Array) -> None:
        for row in range(len(states)):
            illegals[row] = not states[row].over and play(states[row], actions[row], settings[0])[1]

    # Giving up the GIL would take longer than one game's step does.
    for_one = (kernel(each, release_gil=False) for each in (step_one, reset_one))
    for_many = (step_batch, check_batch, start_rows, reveal_rows, observe_rows, rebuild_rows, play_rows)
    return Kernels(*for_one, *map(kernel, for_many))
