"""The compiled half of TD(lambda): games that the network plays against the deck, and their positions' targets."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.kit import Kit
from solitaire_agents.planning.choices import ACTION_BITS, ANY_ACTION, Choices, at_level
from solitaire_agents.value.greedy import Tools, chooser, evaluator, position_valuer
from solitaire_agents.value.network import Network, add_gradient, chance_from_inputs
from solitaire_core.deals import mix, next_deal
from solitaire_core.intrinsics import copy_record, scratch_copy
from solitaire_core.jit import Array, Record, kernel, routine, rule


class PlayStyle(NamedTuple):
    td_lambda: float
    guidance: float
    exploration: float
    score_scale: float
    draws: int
    max_steps: int


class Trajectories(NamedTuple):
    """The afterstates chosen, game after game."""

    afterstates: Array
    estimates: Array  # the network's value of each
    targets: Array


@rule
def _result(state: Record, score_scale: float) -> Any:
    """A win or a loss, blurred by the score, so that even a player who never wins can tell better from worse."""
    if score_scale == 0 or not state.over:
        return 1.0 * state.won
    return 1 / (1 + np.exp(-(state.score + (0.5 if state.won else -0.5)) / score_scale))


@cache
def _expectation(kit: Kit) -> Callable[..., float]:
    position_value, cards_due, reveal = position_valuer(kit), kit.game.cards_due, kit.game.reveal
    count_next, turn = (kit.game.chance.count_next, kit.game.chance.turn) if kit.game.chance else (_idle, _idle)

    @routine
    def expected_value(after: Record, draws: int, key: Any, copies: Array, choices: Choices, tools: Tools) -> Any:
        """The mean value of the next decision over the next card: every card, or `draws` evenly spaced ones."""
        if not cards_due(after):
            return position_value(after, choices, tools)
        copies[:] = 0
        count_next(after, copies)
        cards = kinds = 0
        for count in copies:
            cards, kinds = cards + count, kinds + (count > 0)
        total, reached = 0.0, mix(key) / 2.0**64
        for card in range(len(copies)):
            passed, reached = reached, reached + copies[card] * draws / cards
            weight = copies[card] / cards if kinds <= draws else (int(reached) - int(passed)) / draws
            if weight:
                state = scratch_copy(after)
                state.shuffle = mix(key + np.uint64(1 + card))
                turn(state, card)
                reveal(state)
                total += weight * position_value(state, choices, tools)
        return total

    return expected_value


@rule
def _idle(state: Record, _: Any) -> None:
    pass


@cache
def play_kernel(kit: Kit) -> Callable[..., tuple[int, int, int, float]]:
    start, reveal, guided_choice, list_choices = kit.game.start, kit.game.reveal, chooser(kit.game), kit.list_choices
    evaluate_choices, all_known = evaluator(kit.need(kit.features, "value network")), kit.endgame.all_known
    position_value, expected_value = position_valuer(kit), _expectation(kit)

    def play(
        blank: Array,
        deal: Any,
        wanted: int,
        style: PlayStyle,
        levels: Choices,
        copies: Array,
        tools: Tools,
        out: Trajectories,
    ) -> tuple[int, int, int, float]:
        """Play games until `wanted` positions have targets. Returns positions, moves, games and wins."""
        choices, below = at_level(levels, 0), at_level(levels, 1)
        count = moves = games = 0
        wins = 0.0
        while count < wanted and games < wanted:
            state = scratch_copy(blank[0])
            deal = state.deal = next_deal(deal)
            start(state)
            reveal(state)
            first, limit = count, moves + style.max_steps
            # For now, each target is the value of the decision that follows.
            while not state.over and moves < limit and not (tools.exact and all_known(state)):
                listed, chosen = list_choices(state, ANY_ACTION, choices), 0
                if listed > 1 or style.draws > 1:
                    top = choices.values[evaluate_choices(choices, listed, tools.network, tools.work[0])]
                    # The noise follows the spread of the game's result, so it fades where that is nearly settled.
                    noise = style.exploration * 2 * np.sqrt(max(0.0, top * (1 - top)))
                    key = deal ^ np.uint64(1 + moves) << np.uint64(32)
                    chosen = guided_choice(choices, listed, style.guidance, noise, key)
                    after = choices.afterstates[chosen]
                    if not after.over:
                        copy_record(out.afterstates[count], after)
                        out.estimates[count] = choices.values[chosen]
                        if style.draws > 1:
                            out.targets[count] = expected_value(after, style.draws, key, copies, below, tools)
                        elif count > first:
                            out.targets[count - 1] = top
                        count += 1
                copy_record(state, choices.afterstates[chosen])
                reveal(state)
                plan = choices.plans[chosen]
                while plan:
                    moves, plan = moves + 1, plan >> ACTION_BITS
            is_solved = not state.over and moves < limit
            result = position_value(state, below, tools) if is_solved else _result(state, style.score_scale)
            if style.draws == 1 and count > first:
                out.targets[count - 1] = result
            # Each target gains a share of the later errors. Those leave out what exploring gave up.
            error = 0.0
            for place in range(count - 1, first - 1, -1):
                out.targets[place] += style.td_lambda * error
                error = out.targets[place] - out.estimates[place]
            games, wins = games + 1, wins + result
        return count, moves + (moves == 0), games, wins

    return kernel(play)


@cache
def gradient_kernel(kit: Kit) -> Callable[..., None]:
    features = kit.need(kit.features, "value network")
    write_context, write = features.write_context, features.write

    def add_gradients(
        afterstates: Array, targets: Array, rows: Array, network: Network, works: Array, gradient: Network
    ) -> None:
        work = works[0]
        work.room = len(network.first) - 1
        for row in rows:
            work.count = 0
            write_context(afterstates[row], work)
            write(afterstates[row], work)
            add_gradient(network, work, chance_from_inputs(network, work) - targets[row], gradient)

    return kernel(add_gradients)
