"""The network's values for a position's choices, and the choice that they lead to. Both are compiled."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from solitaire_agents.kit import Kit
from solitaire_agents.planning.choices import ANY_ACTION, Choices, at_depth, final_value, first_action, one_action_left
from solitaire_agents.planning.features import Features
from solitaire_agents.value.network import Network, chance_from_sums, new_workspaces, sum_features
from solitaire_core.deals import next_deal
from solitaire_core.game import Game
from solitaire_core.intrinsics import copy_record
from solitaire_core.jit import kernel, routine, rule
from solitaire_core.types import Array, Record

# Where a game is as good as decided, the network rates all moves alike. This much guidance keeps play sensible.
TIE_BREAK = 0.005
REACH = 5


class Critic(NamedTuple):
    """A network, with the scratch space that one thread needs to compute its values."""

    network: Network
    work: Array
    solves_endgame: bool  # once every card left is known
    endgame_memory: Any
    reach: int  # the most unseen cards for which it searches the last rooms


class Effort(NamedTuple):
    """What is asked of a search."""

    budget: int
    rates_all: bool  # and not only the best choice
    scratch: Any


def new_critic(kit: Kit, network: Network, solves_endgame: bool, rotations: int = 1, reach: int = REACH) -> Critic:
    work = new_workspaces()
    work["extra_rotations"] = rotations - 1
    return Critic(network, work, solves_endgame, kit.endgame.memory(), reach)


Evaluate: TypeAlias = Callable[[Choices, int, Network, Record], int]


@cache
def evaluator(features: Features) -> Evaluate:
    write = features.write
    write_context = features.write_context
    context_of = features.context_of

    @routine
    def evaluate_choices(choices: Choices, count: int, network: Network, work: Record) -> int:
        """Fill in the values of the listed choices, and return the place of the best."""
        best = 0
        context = -1
        for place in range(count):
            after = choices.afterstates[place]
            if after.over:
                choices.values[place] = final_value(after)
            else:
                if context != context_of(after):
                    context = context_of(after)
                    work.count = 0
                    write_context(after, work)
                    sum_features(network.first, work, network.first[-1], work.context)
                work.count = 0
                write(after, work)
                sum_features(network.first, work, work.context, work.first)
                choices.values[place] = chance_from_sums(network, work)
            if choices.values[place] > choices.values[best]:
                best = place
        return best

    return evaluate_choices


@cache
def rater(kit: Kit) -> Callable[[Record, Choices, int, Critic], int]:
    evaluate_choices = evaluator(kit.network_features)
    refine = kit.last_rooms.refine

    @rule
    def rate_choices(state: Record, choices: Choices, count: int, critic: Critic) -> int:
        """The place of the best listed choice. Only its value is sure to be filled in well."""
        best = evaluate_choices(choices, count, critic.network, critic.work[0])
        return refine(state, choices, count, best, evaluate_choices, critic) if critic.solves_endgame else best

    return rate_choices


@cache
def position_valuer(kit: Kit) -> Callable[[Record, Choices, Critic], float]:
    list_choices = kit.list_choices
    rate_choices = rater(kit)
    all_known = kit.endgame.all_known
    winning_action = kit.endgame.winning_action

    @routine
    def position_value(state: Record, choices: Choices, critic: Critic) -> Any:
        """The chance to win where the player is to move, or the game is over."""
        if state.over:
            return 1.0 * state.won
        if critic.solves_endgame and all_known(state):
            return 1.0 * (winning_action(state, ANY_ACTION, critic.endgame_memory) >= 0)
        count = list_choices(state, ANY_ACTION, choices)
        return choices.values[rate_choices(state, choices, count, critic)]

    return position_value


@cache
def player_on(kit: Kit) -> Callable[[Record, Choices, Critic], None]:
    list_choices = kit.list_choices
    evaluate_choices = evaluator(kit.network_features)
    cards_due = kit.game.cards_due

    @routine
    def play_on(after: Record, choices: Choices, critic: Critic) -> None:
        """Make the network's choices in `after` until a card is due, or the game is over."""
        while not after.over and not cards_due(after):
            best = evaluate_choices(choices, list_choices(after, ANY_ACTION, choices), critic.network, critic.work[0])
            copy_record(after, choices.afterstates[best])

    return play_on


@cache
def greedy_kernel(kit: Kit) -> Callable[..., None]:
    list_choices = kit.list_choices
    rate_choices = rater(kit)
    guided_choice = chooser(kit.game)
    all_known = kit.endgame.all_known
    winning_action = kit.endgame.winning_action

    def greedy(states: Array, allowed: Array, by_depth: Choices, critic: Critic, actions: Array) -> None:
        choices = at_depth(by_depth, 0)
        for row in range(len(states)):
            state = states[row]
            actions[row] = -1
            if critic.solves_endgame and all_known(state):
                actions[row] = winning_action(state, allowed[row], critic.endgame_memory)
            if actions[row] < 0:
                count = list_choices(state, allowed[row], choices)
                best = 0
                if not one_action_left(choices, (1 << count) - 1):
                    rate_choices(state, choices, count, critic)
                    best = guided_choice(choices, count, TIE_BREAK)
                actions[row] = first_action(choices.plans[best])

    return kernel(greedy)


@cache
def chooser(game: Game) -> Callable[..., int]:
    progress = game.progress

    @routine
    def guided_choice(choices: Choices, count: int, guidance: float, noise: float = 0.0, key: Any = 0) -> int:
        """The place of the best evaluated choice, with `guidance` times the game's progress added.

        To explore, each choice also gains up to `noise`, at random from `key`.
        """
        best = 0
        highest = -np.inf
        bits = np.uint64(key)
        for place in range(count):
            rating = choices.values[place] + guidance * progress(choices.afterstates[place])
            if noise:
                bits = next_deal(bits)
                rating += noise * (bits / 2.0**64)
            if rating > highest:
                best = place
                highest = rating
        return best

    return guided_choice
