"""The compiled loops that run any game's rules: for one game, and row by row for many."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_core.deals import next_deal
from solitaire_core.engine.restrictions import InForce, check_deals_are_given
from solitaire_core.engine.steps import FORFEIT, steps_of
from solitaire_core.errors import InputError
from solitaire_core.game import Game, View
from solitaire_core.intrinsics import as_record
from solitaire_core.jit import kernel, rule
from solitaire_core.types import Array, Function, Record
from solitaire_core.views import ViewReader, check_agreement


class Kernels(NamedTuple):
    step_one: Function
    reset_one: Function
    start_rows: Function
    reveal_rows: Function
    observe_rows: Function
    rebuild_rows: Function
    move_rows: Function
    chance_rows: Function
    turn_rows: Function
    forfeit_rows: Function
    reshuffle_rows: Function
    potential_rows: Function


class Setup(NamedTuple):
    """What a user gave in place of a deal's own cards."""

    kind: str  # "deck" or "position"
    given: Any
    is_seeded: bool = False


@rule
def is_close(given: Any, exact: Any) -> Any:
    """Within what rounding does to a float32 that is scaled and scaled back."""
    return np.abs(given - exact) <= np.float32(1e-4) + np.float32(1e-6) * np.abs(exact)


@cache
def kernels_of(game: Game) -> Kernels:
    begin, deal_afresh, attempt, potential, write_observation = steps_of(game)
    legal_actions = game.legal_actions
    reveal = game.reveal
    rebuild = game.rebuild
    observation_dtype = game.layout.dtype
    units = game.layout.units
    num_actions = game.num_actions
    cards_due = game.cards_due
    has_chance = bool(game.chance)
    count_next, turn = (game.chance.count_next, game.chance.turn) if game.chance else (None, None)

    @rule
    def awaits_card(state: Record) -> bool:
        return has_chance and cards_due(state) and not state.over

    def step_one(states: Array, action: int, settings: Array, observation: Array, mask: Array) -> Any:
        state = states[0]
        reward = settings[0].reward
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
            if awaits_card(states[row]):
                masks[row, :] = states[row].legal = 0

    def rebuild_rows(states: Array, observations: Array, keys: Array, spare: Array, mask: Array, fits: Array) -> None:
        """A row fits if its state gives the observation back. `spare` has room for one."""
        for row in range(len(states)):
            for place in range(len(units)):
                given = observations[row, place]
                nearest = np.rint(given * units[place]) / units[place]
                spare[0, place] = nearest if is_close(given, nearest) else given
            begin(states[row], keys[row])
            fit = bool(rebuild(states[row], as_record(spare, 0, observation_dtype)))
            if fit:
                write_observation(states[row], spare, mask, 0)
                for place in range(len(units)):
                    fit &= is_close(observations[row, place], spare[0, place])
                states[row].legal *= not awaits_card(states[row])
            fits[row] = fit

    def reshuffle_rows(states: Array, deals: Array, spare: Array, mask: Array) -> int:
        """Rebuild each game from what it shows. Returns -1, or the first row whose observation is not enough."""
        for row in range(len(states)):
            state = states[row]
            if not state.over:
                awaited = awaits_card(state)
                write_observation(state, spare, mask, 0)
                begin(state, deals[row])
                if not rebuild(state, as_record(spare, 0, observation_dtype)) or awaits_card(state) != awaited:
                    return row
        return -1

    def move_rows(states: Array, actions: Array, reveals: bool, illegals: Array) -> int:
        """Returns -1, or the first row that cannot take its action, and then changes nothing."""
        for row in range(len(states)):
            if not 0 <= actions[row] < num_actions or awaits_card(states[row]):
                return row
        for row in range(len(states)):
            state = states[row]
            illegals[row] = not state.over and attempt(state, actions[row], legal_actions(state), FORFEIT)
            if reveals:
                reveal(state)
        return -1

    def potential_rows(states: Array, reward: int, potentials: Array) -> None:
        for row in range(len(states)):
            potentials[row] = potential(states[row], reward)

    def forfeit_rows(states: Array, rows: Array) -> None:
        for row in rows:
            attempt(states[row], 0, 0, FORFEIT)

    def chance_rows(states: Array, chances: Array) -> None:
        for row in range(len(states)):
            if awaits_card(states[row]):
                count_next(states[row], chances[row])  # type: ignore[misc]
                total = chances[row].sum()
                for card in range(chances.shape[1]):
                    chances[row, card] /= total

    def turn_rows(states: Array, cards: Array, copies: Array) -> int:
        """Returns -1, or the first row in which the card cannot come, and then changes nothing."""
        for row in range(len(states)):
            if awaits_card(states[row]):
                copies[:] = 0
                count_next(states[row], copies)  # type: ignore[misc]
                if not 0 <= cards[row] < len(copies) or not copies[cards[row]]:
                    return row
        for row in range(len(states)):
            if awaits_card(states[row]):
                turn(states[row], cards[row])  # type: ignore[misc]
        return -1

    # They keep the GIL: giving it up would take longer than one game's step, and let two threads garble a state.
    loops = locals()
    return Kernels(*(kernel(loops[name], release_gil=False) for name in Kernels._fields))


def deal_games(game: Game, states: Array, deals: Array, setups: Mapping[int, Setup], reveal: bool = True) -> None:
    """Start the given deals in `states`. The rows in `setups` take a user's deck or position instead."""
    if InForce.now.withheld_deals:
        check_deals_are_given(deals, InForce.now)
    kernels = kernels_of(game)
    kernels.start_rows(states, deals)
    for row, (kind, given, is_seeded) in setups.items():
        if kind == "deck" and game.stack_deck:
            if not is_seeded and (option := game.deck_shuffled_by(states[row])):
                raise InputError(f"Under {option} the deck is shuffled in play, so give a seed or deal with it.")
            game.stack_deck(states[row], given)
        elif kind == "position" and game.read_view:
            try:
                game.read_view(states[row], ViewReader(given))
                check_agreement(given, game.view(states[row]))
            except InputError as error:
                where = f" in row {row}" if len(states) > 1 else ""
                raise InputError(f"The position{where} is impossible: {error}") from None
        else:
            raise InputError(f"{game.name} takes no {kind}. Give it a deal number.")
    if reveal:
        kernels.reveal_rows(states)


def observe_games(game: Game, states: Array) -> tuple[Array, Array]:
    """Fresh observations and int8 masks."""
    observations = np.empty((len(states), game.layout.size), np.float32)
    masks = np.empty((len(states), game.num_actions), np.int8)
    kernels_of(game).observe_rows(states, observations, masks)
    return observations, masks


def views_of_move(game: Game, state: Array, action: int, cards: list[int] | None = None) -> tuple[View, View, View]:
    """The views before a legal move, after it, and after the cards that it turns. `state` is left as it is."""
    kernels = kernels_of(game)
    state = state.copy()
    before = game.view(state[0])
    kernels.move_rows(state, np.array([action], np.int64), False, np.zeros(1, bool))
    after = game.view(state[0])
    if cards is None:
        kernels.reveal_rows(state)
    for card in cards or ():
        kernels.turn_rows(state, np.array([card], np.int64), np.zeros(len(game.chance.card_names)))  # type: ignore[union-attr]
    return before, after, game.view(state[0])
