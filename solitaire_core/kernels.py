"""The compiled loops that run any game's rules: for one game, and for a batch."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.deals import next_deal
from solitaire_core.game import Game, finish
from solitaire_core.intrinsics import as_record, lowest_bit, pick, prefetch, write_bits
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
BLOCK = 60
_CACHED_GAMES = 8192


class Kernels(NamedTuple):
    step_one: Callable[..., Any]
    reset_one: Callable[..., Any]
    step_batch: Callable[..., Any]
    check_batch: Callable[..., Any]
    start_rows: Callable[..., Any]
    reveal_rows: Callable[..., Any]
    observe_rows: Callable[..., Any]
    rebuild_rows: Callable[..., Any]
    move_rows: Callable[..., Any]


def mask_record(num_actions: int) -> np.dtype[Any]:
    return np.dtype([("legal", np.int8, (num_actions,))])


@rule
def has_ended(state: Record, max_steps: int) -> Any:
    return state.over | (state.steps >= max_steps)


@rule
def _clear(results: Array, first: int, stop: int) -> None:
    for row in range(np.uint64(first), np.uint64(stop)):
        results[row] = 0


@cache
def kernels_of(game: Game) -> Kernels:
    start, legal_actions, move, reveal = game.start, game.legal_actions, game.move, game.reveal
    observe, rebuild, progress, forfeit_score = game.observe, game.rebuild, game.progress, game.forfeit_score
    num_actions, cards_due = game.num_actions, game.cards_due
    observation_dtype, mask_dtype = game.layout.dtype, mask_record(num_actions)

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
    def payable(state: Record, reward: int) -> Any:
        """A step's reward is the change in this. Only `shaped` makes it other than 0 before the end."""
        if reward == SHAPED:
            return state.won + progress(state)
        return float(pick(reward == SCORE, state.score, state.won))

    @rule
    def show(state: Record, observation: Array, mask: Array) -> None:
        observe(state, as_record(observation, observation_dtype))
        legal = state.legal = pick(state.over, -1, legal_actions(state))
        write_bits(as_record(mask, mask_dtype).legal, legal)

    def step_one(states: Array, action: int, settings: Array, observation: Array, mask: Array) -> Any:
        state, reward = states[0], settings[0].reward
        before = payable(state, reward)
        illegal = attempt(state, action, legal_actions(state), settings[0].on_illegal)
        reveal(state)
        show(state, observation, mask)
        return payable(state, reward) - before, state.over, state.won, state.score, illegal

    def reset_one(states: Array, follow_on: bool, observation: Array, mask: Array) -> None:
        state = states[0]
        deal_afresh(state, next_deal(state.deal) if follow_on else state.deal)
        show(state, observation, mask)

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
        reward, on_illegal, max_steps = settings.reward, settings.on_illegal, settings.max_steps
        same_step, outgrows_cache = settings.autoreset == SAME_STEP, len(states) > _CACHED_GAMES
        terminated, truncated, successes, illegals = flags[0], flags[1], flags[2], flags[3]
        for results in (terminated, truncated, successes, illegals):
            _clear(results, first, stop)
        _clear(rewards, first, stop)
        _clear(scores, first, stop)

        for block in range(first, stop, BLOCK):
            size = min(BLOCK, stop - block)
            restarting = due = 0
            for place in range(size - 1, -1, -1):
                restarting = 2 * restarting + has_ended(states[np.uint64(block + place)], max_steps)
            moved = playing = ~restarting & ((1 << size) - 1)
            ended = 0

            while playing:
                place = lowest_bit(playing)
                playing &= playing - 1
                row = np.uint64(block + place)
                state = states[row]
                # While the rules run, memory has time to deliver what the later loops will write.
                prefetch(as_record(observations[row], observation_dtype))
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

            restarting = ended if same_step else restarting
            while restarting:
                row = np.uint64(block + lowest_bit(restarting))
                restarting &= restarting - 1
                if same_step:
                    show(states[row], final_observations[row], final_masks[row])
                deal_afresh(states[row], next_deal(states[row].deal))

            for place in range(size):
                row = np.uint64(block + place)
                if outgrows_cache:
                    prefetch(states[min(row + np.uint64(BLOCK), np.uint64(stop - 1))])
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
            if not rebuild(states[row], as_record(observations[row], observation_dtype)):
                return row
        return -1

    def move_rows(states: Array, actions: Array, illegals: Array) -> None:
        for row in range(len(states)):
            state = states[row]
            illegals[row] = not state.over and attempt(state, actions[row], legal_actions(state), FORFEIT)

    # Giving up the GIL would take longer than one game's step does.
    for_one = (kernel(each, release_gil=False) for each in (step_one, reset_one))
    for_many: tuple[Any, ...] = (
        step_batch,
        check_batch,
        start_rows,
        reveal_rows,
        observe_rows,
        rebuild_rows,
        move_rows,
    )
    return Kernels(*for_one, *(kernel(each) for each in for_many))
