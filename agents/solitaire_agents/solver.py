"""A game's exact solver. IT SEES THE WHOLE DECK: it is a ceiling for players, not one of them."""

from collections.abc import Sequence
from typing import Any

from solitaire_agents.kit import Solution, kit_of
from solitaire_core.deals import check_deal
from solitaire_core.engine.rows import Setup
from solitaire_core.env import SolitaireEnv
from solitaire_core.errors import InputError, check_whole, quote
from solitaire_core.game import Game, View
from solitaire_core.positions.states import deal_states, state_array
from solitaire_core.registry import find_variant
from solitaire_core.types import Array, Options

DEFAULT_MAX_NODES = 100_000_000

__all__ = ["Solution", "solve", "solve_env"]


def solve(
    env_id: str,
    deal: int | None = None,
    *,
    deck: Any = None,
    position: View | None = None,
    actions: Sequence[int] = (),
    options: Options | None = None,
    max_nodes: int = DEFAULT_MAX_NODES,
) -> Solution:
    """Can one who sees every card win this deal, or this deck, after playing `actions`?

    With `position`, a view, it starts from there. `deal` then orders the unseen cards, as `reset`'s seed does.
    It is 0 by default, and another order may have another verdict. Under a skip that shuffles, a `deck` needs a
    `deal` too, for its shuffles.
    """
    variant = find_variant(env_id, options)
    check_solvable(variant.game, variant.env_id)
    if position is not None and deck is None:
        deal = 0 if deal is None else deal
        setups = {0: Setup("position", position)}
    elif position is None and deck is not None and variant.deck_needs_seed:
        setups = {0: Setup("deck", deck, is_seeded=deal is not None)}
    elif position is not None or (deal is None) == (deck is None):
        raise InputError("Give the solver a deal, a deck or a position.")
    else:
        setups = {} if deck is None else {0: Setup("deck", deck)}
    states = deal_states(variant, [0 if deal is None else check_deal(deal)], setups)
    for place, action in enumerate(actions):
        if (
            states.over[0]
            or states.step([check_whole(f"actions[{place}]", action, 0, variant.game.num_actions - 1)])[0]
        ):
            raise InputError(f"actions[{place}], which is {action}, is not legal at that point.")
    return solve_state(variant.game, state_array(states), max_nodes)


def solve_env(env: Any, *, max_nodes: int = DEFAULT_MAX_NODES) -> Solution:
    """Can one who sees every card win this env's game from where it stands? The env is not changed."""
    unwrapped = getattr(env, "unwrapped", None)
    if not isinstance(unwrapped, SolitaireEnv):
        raise InputError(f"Expected a single solitaire env, not {quote(env)}.")
    check_solvable(unwrapped.game, unwrapped.game.name)
    return solve_state(unwrapped.game, unwrapped.copy_of_state(), max_nodes)


def check_solvable(game: Game, name: str) -> None:
    if kit_of(game).solver is None:
        reason = kit_of(game).why_bare or "It needs a short game that one deck fixes, such as Scoundrel."
        raise InputError(f"The solver can't solve {name}. {reason}")


def solve_state(game: Game, states: Array, max_nodes: int) -> Solution:
    """Solve the first of some state records."""
    max_nodes = check_whole("max_nodes", max_nodes, 1, 2**62)
    kit = kit_of(game)
    if states["over"][0]:
        return Solution("winnable" if states["won"][0] else "unwinnable", [], 0)
    return kit.need(kit.solver, "solver")(states, max_nodes)
