"""The compiled loops that run any game's rules: for one game, and row by row for many."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.deals import next_deal
from solitaire_core.game import Game, finish
from solitaire_core.intrinsics import as_record, pick, write_bits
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


class Steps(NamedTuple):
    """The parts of a step that are the same for one game and for a batch. Compiled code calls them."""

    begin: Callable[..., Any]
    deal_afresh: Callable[..., Any]
    attempt: Callable[..., Any]
    payable: Callable[..., Any]
    show: Callable[..., Any]


class Kernels(NamedTuple):
    step_one: Callable[..., Any]
    reset_one: Callable[..., Any]
    start_rows: Callable[..., Any]
    reveal_rows: Callable[..., Any]
    observe_rows: Callable[..., Any]
    rebuild_rows: Callable[..., Any]
    move_rows: Callable[..., Any]


def mask_record(num_actions: int) -> np.dtype[Any]:
    return np.dtype([("legal", np.int8, (num_actions,))])


@cache
def steps_of(game: Game) -> Steps:
    start, legal_actions, move, reveal = game.start, game.legal_actions, game.move, game.reveal
    observe, progress, forfeit_score = game.observe, game.progress, game.forfeit_score
    observation_dtype, mask_dtype = game.layout.dtype, mask_record(game.num_actions)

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
    def show(state: Record, observations: Array, masks: Array, row: Any) -> None:
        observe(state, as_record(observations, row, observation_dtype))
        legal = state.legal = pick(state.over, -1, legal_actions(state))
        write_bits(as_record(masks, row, mask_dtype).legal, legal)

    return Steps(begin, deal_afresh, attempt, payable, show)


@cache
def kernels_of(game: Game) -> Kernels:
    begin, deal_afresh, attempt, payable, show = steps_of(game)
    legal_actions, reveal, rebuild, observation_dtype = game.legal_actions, game.reveal, game.rebuild, game.layout.dtype

    def step_one(states: Array, action: int, settings: Array, observation: Array, mask: Array) -> Any:
        state, reward = states[0], settings[0].reward
        before = payable(state, reward)
        illegal = attempt(state, action, legal_actions(state), settings[0].on_illegal)
        reveal(state)
        show(state, observation, mask, 0)
        return payable(state, reward) - before, state.over, state.won, state.score, illegal

    def reset_one(states: Array, follow_on: bool, observation: Array, mask: Array) -> None:
        state = states[0]
        deal_afresh(state, next_deal(state.deal) if follow_on else state.deal)
        show(state, observation, mask, 0)

    def start_rows(states: Array, deals: Array) -> None:
        for row in range(len(states)):
            begin(states[row], deals[row])

    def reveal_rows(states: Array) -> None:
        for row in range(len(states)):
            reveal(states[row])

    def observe_rows(states: Array, observations: Array, masks: Array) -> None:
        for row in range(len(states)):
            show(states[row], observations, masks, row)

    def rebuild_rows(states: Array, observations: Array, keys: Array) -> int:
        """Returns the first row that shows no game in progress, or -1."""
        for row in range(len(states)):
            begin(states[row], keys[row])
            if not rebuild(states[row], as_record(observations, row, observation_dtype)):
                return row
        return -1

    def move_rows(states: Array, actions: Array, illegals: Array) -> None:
        for row in range(len(states)):
            state = states[row]
            illegals[row] = not state.over and attempt(state, actions[row], legal_actions(state), FORFEIT)

    # Giving up the GIL would take longer than one game's step does.
    for_one = (kernel(each, release_gil=False) for each in (step_one, reset_one))
    for_many: tuple[Any, ...] = start_rows, reveal_rows, observe_rows, rebuild_rows, move_rows
    return Kernels(*for_one, *(kernel(each) for each in for_many))
