"""The compiled loops that run any game's rules: for one game, and row by row for many."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.deals import next_deal
from solitaire_core.engine.steps import FORFEIT, steps_of
from solitaire_core.errors import InputError
from solitaire_core.game import Game, View
from solitaire_core.intrinsics import as_record
from solitaire_core.jit import Array, kernel, rule


class Kernels(NamedTuple):
    step_one: Callable[..., Any]
    reset_one: Callable[..., Any]
    start_rows: Callable[..., Any]
    reveal_rows: Callable[..., Any]
    observe_rows: Callable[..., Any]
    rebuild_rows: Callable[..., Any]
    move_rows: Callable[..., Any]


@rule
def _is_close(given: Any, exact: Any) -> Any:
    """Within what rounding does to a float32 that is scaled and scaled back."""
    return abs(given - exact) <= np.float32(1e-4) + np.float32(1e-6) * abs(exact)


@cache
def kernels_of(game: Game) -> Kernels:
    begin, deal_afresh, attempt, potential, write_observation = steps_of(game)
    legal_actions, reveal, rebuild, observation_dtype = game.legal_actions, game.reveal, game.rebuild, game.layout.dtype
    units = game.layout.units

    def step_one(states: Array, action: int, settings: Array, observation: Array, mask: Array) -> Any:
        state, reward = states[0], settings[0].reward
        before = potential(state, reward)
        illegal = attempt(state, action, legal_actions(state), settings[0].on_illegal)
        reveal(state)
        write_observation(state, observation, mask, 0)
        return potential(state, reward) - before, bool(state.over), bool(state.won), int(state.score), illegal

    def reset_one(states: Array, follow_on: bool, observation: Array, mask: Array) -> None:
        state = states[0]
        deal_afresh(state, next_deal(state.deal) if follow_on else state.deal)
        write_observation(state, observation, mask, 0)

    def start_rows(states: Array, deals: Array) -> None:
        for row in range(len(states)):
            begin(states[row], deals[row])

    def reveal_rows(states: Array) -> None:
        for row in range(len(states)):
            reveal(states[row])

    def observe_rows(states: Array, observations: Array, masks: Array) -> None:
        for row in range(len(states)):
            write_observation(states[row], observations, masks, row)

    def rebuild_rows(states: Array, observations: Array, keys: Array, spare: Array, mask: Array, fits: Array) -> None:
        """A row fits if its state gives the observation back. `spare` has room for one."""
        for row in range(len(states)):
            for place in range(len(units)):
                given = observations[row, place]
                nearest = np.rint(given * units[place]) / units[place]
                spare[0, place] = nearest if _is_close(given, nearest) else given
            begin(states[row], keys[row])
            fit = bool(rebuild(states[row], as_record(spare, 0, observation_dtype)))
            if fit:
                write_observation(states[row], spare, mask, 0)
                for place in range(len(units)):
                    fit &= _is_close(observations[row, place], spare[0, place])
            fits[row] = fit

    def move_rows(states: Array, actions: Array, illegals: Array) -> None:
        for row in range(len(states)):
            state = states[row]
            illegals[row] = not state.over and attempt(state, actions[row], legal_actions(state), FORFEIT)

    # They keep the GIL: giving it up would take longer than one game's step, and let two threads garble a state.
    loops: tuple[Any, ...] = step_one, reset_one, start_rows, reveal_rows, observe_rows, rebuild_rows, move_rows
    return Kernels(*(kernel(each, release_gil=False) for each in loops))


def deal_games(game: Game, states: Array, deals: Array, decks: Mapping[int, Any]) -> None:
    """Start the given deals in `states`. The rows in `decks` play a user's deck instead."""
    kernels = kernels_of(game)
    kernels.start_rows(states, deals)
    for row, deck in decks.items():
        if game.stack_deck is None:
            raise InputError(f"{game.name} takes no deck. Give it a deal number.")
        game.stack_deck(states[row], deck)
    kernels.reveal_rows(states)


def observe_games(game: Game, states: Array) -> tuple[Array, Array]:
    """Fresh observations and int8 masks."""
    observations = np.empty((len(states), game.layout.size), np.float32)
    masks = np.empty((len(states), game.num_actions), np.int8)
    kernels_of(game).observe_rows(states, observations, masks)
    return observations, masks


def views_of_move(game: Game, state: Array, action: int) -> tuple[View, View, View]:
    """The views before a legal move, after it, and after the cards that it turns. `state` is left as it is."""
    kernels, state = kernels_of(game), state.copy()
    before = game.view(state[0])
    kernels.move_rows(state, np.array([action], np.int64), np.zeros(1, np.bool_))
    after = game.view(state[0])
    kernels.reveal_rows(state)
    return before, after, game.view(state[0])
