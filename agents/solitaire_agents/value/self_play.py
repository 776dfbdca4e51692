"""The compiled half of TD(lambda): games that the network plays against the deck, and their positions' targets."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents.kit import Kit
from solitaire_agents.planning.choices import ACTION_BITS, ANY_ACTION, Choices, at_depth
from solitaire_agents.planning.features import Features
from solitaire_agents.value.greedy import Critic, chooser, evaluator, player_on, position_valuer
from solitaire_agents.value.network import Network, add_gradient, chance_from_inputs
from solitaire_core.deals import mix, next_deal
from solitaire_core.game import GameState
from solitaire_core.intrinsics import copy_record, scratch_copy
from solitaire_core.jit import kernel, routine, rule
from solitaire_core.types import Array, Record


class PlayStyle(NamedTuple):
    td_lambda: float
    guidance: float
    exploration: float
    score_scale: float
    draws: int
    runner_up_margin: float  # how close a runner-up must come to get a target, at even odds
    max_steps: int  # of one game
    budget: int  # of moves, in all the games


class Actor(NamedTuple):
    """What one thread plays with."""

    style: PlayStyle
    critic: Critic
    by_depth: Choices
    copies: Array  # room to count the cards that may come


class Trajectories(NamedTuple):
    """The afterstates chosen, game after game."""

    afterstates: Array
    estimates: Array  # the network's value of each, or NaN where a search has settled the target before it
    targets: Array
    runners_up: Array  # the afterstate of the next best choice
    action_gaps: Array  # the target for the action gap, or NaN where no runner-up came close


@rule
def _result(state: GameState, score_scale: float) -> Any:
    """A win or a loss, blurred by the score, so that even a player who never wins can tell better from worse."""
    if score_scale == 0 or not state.over:
        return 1.0 * state.won
    return 1 / (1 + np.exp(-(state.score + (0.5 if state.won else -0.5)) / score_scale))


@cache
def _expectation(kit: Kit) -> Callable[..., float]:
    position_value = position_valuer(kit)
    play_on = player_on(kit)
    reveal = kit.game.reveal
    count_next, turn = (kit.game.chance.count_next, kit.game.chance.turn) if kit.game.chance else (_idle, _idle)

    @routine
    def expected_value(chosen: Record, draws: int, key: Any, copies: Array, choices: Choices, critic: Critic) -> Any:
        """The mean value of the decision after the next card: over every card, or `draws` evenly spaced ones."""
        after = scratch_copy(chosen)
        play_on(after, choices, critic)
        if after.over:
            return 1.0 * after.won
        copies[:] = 0
        count_next(after, copies)
        cards = kinds = 0
        for count in copies:
            cards += count
            kinds += count > 0
        total = 0.0
        reached = mix(key) / 2.0**64
        for card in range(len(copies)):
            passed = reached
            reached += copies[card] * draws / cards
            weight = copies[card] / cards if kinds <= draws else (int(reached) - int(passed)) / draws
            if weight:
                state = scratch_copy(after)
                state.shuffle = mix(key + np.uint64(1 + card))
                turn(state, card)
                reveal(state)
                total += weight * position_value(state, choices, critic)
        return total

    return expected_value


@rule
def _idle(state: Record, _: Any) -> None:
    pass


@rule
def _runner_up(choices: Choices, count: int, chosen: int, margin: float) -> int:
    """The place of the best other choice, or -1 if none is within `margin`."""
    runner_up = -1
    highest = choices.values[chosen] - margin
    for place in range(count):
        if place != chosen and choices.values[place] > highest and not choices.afterstates[place].over:
            runner_up = place
            highest = choices.values[place]
    return runner_up


@rule
def _length_of(plan: int) -> int:
    length = 0
    while plan:
        length += 1
        plan = plan >> ACTION_BITS
    return length


@rule
def _std_of(value: float) -> Any:
    """Of the game's result: 1 at even odds, and 0 where it is settled."""
    return 2 * np.sqrt(max(0.0, value * (1 - value)))


@cache
def play_kernel(kit: Kit) -> Callable[..., tuple[int, int, int, float]]:
    features = kit.network_features
    refine = kit.last_rooms.refine
    start = kit.game.start
    reveal = kit.game.reveal
    cards_due = kit.game.cards_due
    list_choices = kit.list_choices
    evaluate_choices = evaluator(features)
    guided_choice = chooser(kit.game)
    all_known = kit.endgame.all_known
    position_value = position_valuer(kit.without_last_rooms)
    expected_value = _expectation(kit.without_last_rooms)

    @rule
    def decide(choices: Choices, listed: int, key: Any, actor: Actor) -> tuple[int, int]:
        """The places of the choice taken, with some exploring, and of the best."""
        top = evaluate_choices(choices, listed, actor.critic.network, actor.critic.work[0])
        noise = actor.style.exploration * _std_of(choices.values[top])
        return guided_choice(choices, listed, actor.style.guidance, noise, key), top

    @rule
    def look_ahead(after: Record, key: Any, actor: Actor) -> float:
        return expected_value(after, actor.style.draws, key, actor.copies, at_depth(actor.by_depth, 1), actor.critic)

    @rule
    def note_runner_up(choices: Choices, runner_up: int, key: Any, actor: Actor, out: Trajectories, place: int) -> None:
        if runner_up >= 0:
            copy_record(out.runners_up[place], choices.afterstates[runner_up])
            out.action_gaps[place] = out.targets[place] - look_ahead(out.runners_up[place], key, actor)

    @rule
    def play_game(state: Record, actor: Actor, out: Trajectories, first: int, moves: int) -> tuple[int, int]:
        """Note each afterstate from place `first` on, with the value of the decision that follows as its target."""
        style = actor.style
        choices = at_depth(actor.by_depth, 0)
        place = first
        limit = moves + actor.style.max_steps
        limit = min(limit, style.budget)
        while not state.over and moves < limit and not (actor.critic.solves_endgame and all_known(state)):
            listed = list_choices(state, ANY_ACTION, choices)
            key = state.deal ^ np.uint64(1 + moves) << np.uint64(32)
            is_decision = listed > 1 or style.draws > 1
            chosen, top = decide(choices, listed, key, actor) if is_decision else (0, 0)
            after = choices.afterstates[chosen]
            best = choices.values[top]
            if is_decision and not after.over:
                copy_record(out.afterstates[place], after)
                out.estimates[place] = choices.values[chosen]
                out.action_gaps[place] = np.nan
                if style.draws > 1:
                    is_same_line = place > first and not cards_due(out.afterstates[place - 1])
                    is_same_line &= choices.values[chosen] == best
                    out.targets[place] = out.targets[place - 1] if is_same_line else look_ahead(after, key, actor)
                    runner_up = _runner_up(choices, listed, chosen, style.runner_up_margin * _std_of(best))
                    note_runner_up(choices, runner_up, key, actor, out, place)
                elif place > first:
                    top = refine(state, choices, listed, top, evaluate_choices, actor.critic)
                    out.targets[place - 1] = choices.values[top]
                    if choices.values[top] != best:  # That target is exact, so it takes in no later TD error.
                        out.estimates[place] = np.nan
                place += 1
            copy_record(state, after)
            reveal(state)
            moves += _length_of(choices.plans[chosen])
        return place, moves

    @rule
    def to_lambda_returns(style: PlayStyle, out: Trajectories, first: int, stop: int) -> None:
        """Turn one-step targets into lambda-returns. The TD errors leave out what exploring gave up."""
        error = correction = 0.0
        for place in range(stop - 1, first - 1, -1):
            if style.draws == 1 or cards_due(out.afterstates[place]):
                correction = style.td_lambda * error
            out.targets[place] += correction
            error = 0.0 if np.isnan(out.estimates[place]) else out.targets[place] - out.estimates[place]

    def play(blanks: Array, deal: Any, wanted: int, actor: Actor, out: Trajectories) -> tuple[int, int, int, float]:
        """Play games until `wanted` positions have targets. Returns positions, moves, games and wins.

        Each game takes its rule options from one of the `blanks`.
        """
        count = moves = games = 0
        wins = 0.0
        while count < wanted and games < wanted and moves < actor.style.budget:
            deal = next_deal(deal)
            state = scratch_copy(blanks[deal % np.uint64(len(blanks))])
            state.deal = deal
            start(state)
            reveal(state)
            first = count
            limit = moves + actor.style.max_steps
            count, moves = play_game(state, actor, out, first, moves)
            if moves >= actor.style.budget:  # The game was cut short, so it teaches nothing.
                return first, actor.style.budget, games, wins
            if state.over or moves >= limit:
                result = _result(state, actor.style.score_scale)
            else:
                result = position_value(state, at_depth(actor.by_depth, 1), actor.critic)
            if actor.style.draws == 1 and count > first:
                out.targets[count - 1] = result
            to_lambda_returns(actor.style, out, first, count)
            games += 1
            wins += result
        return count, max(moves, 1), games, wins

    return kernel(play)


@cache
def gradient_kernel(features: Features) -> Callable[..., None]:
    write_context = features.write_context
    write = features.write

    @routine
    def estimate(after: Record, network: Network, work: Record) -> Any:
        work.count = 0
        write_context(after, work)
        write(after, work)
        return chance_from_inputs(network, work)

    def add_gradients(
        played: Trajectories, rows: Array, rival_weight: float, network: Network, works: Array, gradient: Network
    ) -> None:
        """The cross-entropy of each target, and the squared error of each action gap, on the same scale."""
        for row in rows:
            chance = estimate(played.afterstates[row], network, works[0])
            error = chance - played.targets[row]
            if not np.isnan(played.action_gaps[row]):
                other = estimate(played.runners_up[row], network, works[1])
                slope = chance * (1 - chance)
                other_slope = other * (1 - other)
                pull = 2 * rival_weight * (chance - other - played.action_gaps[row]) / (slope + other_slope + 1e-9)
                add_gradient(network, works[1], -pull * other_slope, gradient)
                error += pull * slope
            add_gradient(network, works[0], error, gradient)

    return kernel(add_gradients)
