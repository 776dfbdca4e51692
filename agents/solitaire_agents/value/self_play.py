"""The compiled half of TD(lambda): games that the network plays against the deck, and their positions' targets."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.kit import Kit
from solitaire_agents.planning.choices import ACTION_BITS, ANY_ACTION, Choices, at_level
from solitaire_agents.value.greedy import Tools, chooser, evaluator, player_on, position_valuer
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
    rival_margin: float  # how close a runner-up must come to get a target, at even odds
    max_steps: int


class Trajectories(NamedTuple):
    """The afterstates chosen, game after game."""

    afterstates: Array
    estimates: Array  # the network's value of each
    targets: Array
    rivals: Array  # the afterstate of the next best choice
    leads: Array  # the target for how much better the chosen one is, or NaN where no rival came close


@rule
def _result(state: Record, score_scale: float) -> Any:
    """A win or a loss, blurred by the score, so that even a player who never wins can tell better from worse."""
    if score_scale == 0 or not state.over:
        return 1.0 * state.won
    return 1 / (1 + np.exp(-(state.score + (0.5 if state.won else -0.5)) / score_scale))


@cache
def _expectation(kit: Kit) -> Callable[..., float]:
    position_value, play_on, reveal = position_valuer(kit), player_on(kit), kit.game.reveal
    count_next, turn = (kit.game.chance.count_next, kit.game.chance.turn) if kit.game.chance else (_idle, _idle)

    @routine
    def expected_value(chosen: Record, draws: int, key: Any, copies: Array, choices: Choices, tools: Tools) -> Any:
        """The mean value of the decision after the next card: over every card, or `draws` evenly spaced ones."""
        after = scratch_copy(chosen)
        play_on(after, choices, tools)
        if after.over:
            return 1.0 * after.won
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


@rule
def _runner_up(choices: Choices, count: int, chosen: int, margin: float) -> int:
    """The place of the best other choice, or -1 if none is within `margin`."""
    rival, highest = -1, choices.values[chosen] - margin
    for place in range(count):
        if place != chosen and choices.values[place] > highest and not choices.afterstates[place].over:
            rival, highest = place, choices.values[place]
    return rival


@cache
def play_kernel(kit: Kit) -> Callable[..., tuple[int, int, int, float]]:
    start, reveal, guided_choice, list_choices = kit.game.start, kit.game.reveal, chooser(kit.game), kit.list_choices
    evaluate_choices, all_known = evaluator(kit.need(kit.features, "value network")), kit.endgame.all_known
    position_value, expected_value, cards_due = position_valuer(kit), _expectation(kit), kit.game.cards_due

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
            first, limit, target_holds = count, moves + style.max_steps, False
            # For now, each target is the value of the decision that follows.
            while not state.over and moves < limit and not (tools.exact and all_known(state)):
                listed, chosen = list_choices(state, ANY_ACTION, choices), 0
                if listed > 1 or style.draws > 1:
                    top = choices.values[evaluate_choices(choices, listed, tools.network, tools.work[0])]
                    # The noise follows the spread of the game's result, so it fades where that is nearly settled.
                    spread = 2 * np.sqrt(max(0.0, top * (1 - top)))
                    key = deal ^ np.uint64(1 + moves) << np.uint64(32)
                    chosen = guided_choice(choices, listed, style.guidance, style.exploration * spread, key)
                    after = choices.afterstates[chosen]
                    if not after.over:
                        copy_record(out.afterstates[count], after)
                        out.estimates[count], out.leads[count] = choices.values[chosen], np.nan
                        if target_holds and choices.values[chosen] == top:
                            out.targets[count] = out.targets[count - 1]
                        elif style.draws > 1:
                            out.targets[count] = expected_value(after, style.draws, key, copies, below, tools)
                        elif count > first:
                            out.targets[count - 1] = top
                        rival = _runner_up(choices, listed, chosen, style.rival_margin * spread)
                        if style.draws > 1 and rival >= 0:
                            copy_record(out.rivals[count], choices.afterstates[rival])
                            value = expected_value(out.rivals[count], style.draws, key, copies, below, tools)
                            out.leads[count] = out.targets[count] - value
                        target_holds = style.draws > 1 and not cards_due(after)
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
            error = later = 0.0
            for place in range(count - 1, first - 1, -1):
                if style.draws == 1 or cards_due(out.afterstates[place]):
                    later = style.td_lambda * error
                out.targets[place] += later
                error = out.targets[place] - out.estimates[place]
            games, wins = games + 1, wins + result
        return count, moves + (moves == 0), games, wins

    return kernel(play)


@cache
def gradient_kernel(kit: Kit) -> Callable[..., None]:
    features = kit.need(kit.features, "value network")
    write_context, write = features.write_context, features.write

    @routine
    def estimate(after: Record, network: Network, work: Record) -> Any:
        work.count, work.room = 0, len(network.first) - 1
        write_context(after, work)
        write(after, work)
        return chance_from_inputs(network, work)

    def add_gradients(
        played: Trajectories, rows: Array, rival_weight: float, network: Network, works: Array, gradient: Network
    ) -> None:
        """The cross-entropy of each target, and the squared error of each lead, on the same scale."""
        for row in rows:
            chance = estimate(played.afterstates[row], network, works[0])
            error = chance - played.targets[row]
            if not np.isnan(played.leads[row]):
                other = estimate(played.rivals[row], network, works[1])
                slope, other_slope = chance * (1 - chance), other * (1 - other)
                pull = 2 * rival_weight * (chance - other - played.leads[row]) / (slope + other_slope + 1e-9)
                add_gradient(network, works[1], -pull * other_slope, gradient)
                error += pull * slope
            add_gradient(network, works[0], error, gradient)

    return kernel(add_gradients)
