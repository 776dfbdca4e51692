"""An exact solver for Scoundrel. IT SEES THE WHOLE DECK: it is a ceiling for players, not one of them."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scoundrel_env.env import SCOUNDREL
from solitaire_agents.lookahead import actions_of
from solitaire_agents.scoundrel.proof import NODES, WIN_DEPTH, WINNABLE, Prover, new_prover, prove
from solitaire_core.deals import check_deal
from solitaire_core.env import SolitaireEnv
from solitaire_core.errors import InputError, check_whole, quote
from solitaire_core.jit import Array, kernel
from solitaire_core.planning import deal_states, state_array
from solitaire_core.registry import Rules, find_rules

DEFAULT_MAX_NODES = 100_000_000
VERDICTS = ("unwinnable", "winnable", "unknown")

_TABLE_BITS = 21  # 128 MiB, which is all the memory that a search takes.
_per_thread = threading.local()


@dataclass(frozen=True)
class Solution:
    verdict: str
    """`winnable`, `unwinnable`, or `unknown` if the node budget ran out."""
    actions: list[int]
    """A line that wins from the position given; empty unless the verdict is `winnable`."""
    nodes: int
    """The rooms that the search looked at."""


@kernel
def _prove_first(states: Array, prover: Prover, max_nodes: int) -> int:
    return prove(states[0], prover, max_nodes)


def solve(
    env_id: str,
    deal: int | None = None,
    *,
    deck: Any = None,
    actions: Sequence[int] = (),
    options: Mapping[str, Any] | None = None,
    max_nodes: int = DEFAULT_MAX_NODES,
) -> Solution:
    """Can one who sees every card win this deal, or this deck, after playing `actions`?"""
    rules = check_solvable(find_rules(env_id, options))
    if (deal is None) == (deck is None):
        raise InputError("Give the solver either a deal or a deck.")
    states = deal_states(rules, [0 if deal is None else check_deal(deal)], deck)
    for place, action in enumerate(actions):
        if states.over[0] or states.step([check_whole(f"actions[{place}]", action, 0, SCOUNDREL.num_actions - 1)])[0]:
            raise InputError(f"actions[{place}], which is {action}, is not legal at that point.")
    return solve_state(state_array(states), max_nodes)


def solve_env(env: Any, *, max_nodes: int = DEFAULT_MAX_NODES) -> Solution:
    """Can one who sees every card win this env's game from where it stands? The env is not changed."""
    unwrapped = getattr(env, "unwrapped", None)
    if not isinstance(unwrapped, SolitaireEnv):
        raise InputError(f"Expected a single Scoundrel env, not {quote(env)}.")
    if unwrapped.game is not SCOUNDREL:
        raise _cannot_solve(unwrapped.game.name)
    unwrapped._check_started("solve_env")
    return solve_state(unwrapped._states.copy(), max_nodes)


def can_solve(rules: Rules) -> bool:
    return rules.game is SCOUNDREL


def check_solvable(rules: Rules) -> Rules:
    if not can_solve(rules):
        raise _cannot_solve(rules.env_id)
    return rules


def _cannot_solve(name: str) -> InputError:
    return InputError(f"The solver can't solve {name}. It solves Scoundrel only, where one deck fixes a short game.")


def solve_state(states: Array, max_nodes: int) -> Solution:
    """Solve the first of some state records."""
    max_nodes = check_whole("max_nodes", max_nodes, 1, 2**62)
    if states["over"][0]:
        return Solution(VERDICTS[int(states["won"][0])], [], 0)
    if not hasattr(_per_thread, "prover"):
        _per_thread.prover = new_prover(_TABLE_BITS)
    prover = _per_thread.prover
    verdict = _prove_first(states, prover, max_nodes)
    depths = np.arange(prover.counters[WIN_DEPTH] + 1 if verdict == WINNABLE else 0)
    plans = prover.levels.plans[depths, prover.tried[depths]].tolist()
    line = [action for plan in plans for action in actions_of(plan)]
    return Solution(VERDICTS[verdict], line, int(prover.counters[NODES]))
