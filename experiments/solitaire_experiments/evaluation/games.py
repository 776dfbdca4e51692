"""Plays one agent through a run of deals."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from solitaire_agents import Agent
from solitaire_agents.kit import kit_of
from solitaire_agents.policies import PolicyError, take_rows
from solitaire_agents.text import DEFAULT_CALLS, UNREADABLE, TextAgent
from solitaire_core.deals import derive
from solitaire_core.jit import Array
from solitaire_core.states import deal_states, forfeit
from solitaire_experiments.evaluation.luck import PositionValues, reveal_with_luck

FLAGS = ("won", "illegal", "truncated", "errors", "unreadable")
OUTCOME = np.dtype(
    [*((name, np.bool_) for name in FLAGS), ("scores", np.int16), ("steps", np.int32), ("luck", np.float32)]
)
_FAILED = -1
_LUCK_STREAM = 0x1CC


@dataclass(frozen=True)
class Protocol:
    """How games are played, and what is kept of them."""

    seed: int = 0
    survives_errors: bool = False
    keeps_actions: bool = False
    counts_statistics: bool = False
    calls: int = DEFAULT_CALLS


@dataclass
class Played:
    outcomes: Array
    """A record of `OUTCOME` for each deal."""
    seconds: float = 0.0
    first_error: str | None = None
    statistics: Counter[str] = field(default_factory=Counter)
    actions: list[list[int]] = field(default_factory=list)
    transcripts: list[list[dict[str, str]]] = field(default_factory=list)


def play_deals(
    agent: Agent, deals: Array, protocol: Protocol, first_place: int = 0, judge: PositionValues | None = None
) -> Played:
    """Play each deal once to its end. An illegal move forfeits, and a game that reaches the step limit is lost.

    The agent's keys come from the seed, the game's place in the whole set and the step, never from the deal.
    """
    began, variant, going = time.perf_counter(), agent._variant, np.arange(len(deals))
    played = Played(np.zeros(len(deals), OUTCOME), actions=[[] for _ in range(len(deals) * protocol.keeps_actions)])
    outcomes, kit = played.outcomes, kit_of(variant.game)
    statistics = kit.need(kit.statistics, "play statistics")(len(deals)) if protocol.counts_statistics else None
    states, memory = deal_states(variant, deals, reveal=False), agent._first_memory(len(deals))
    if isinstance(agent, TextAgent):
        played.transcripts, agent.calls = list(memory), protocol.calls

    for step in range(variant.max_steps + 1):
        if judge is None:
            states.reveal()
        else:
            outcomes["luck"][going] += reveal_with_luck(
                states, judge, derive(protocol.seed, first_place + going, step, _LUCK_STREAM)
            )
        if (over := states.over).any():
            ended = going[over]
            outcomes["won"][ended], outcomes["scores"][ended], outcomes["steps"][ended] = (
                states.won[over],
                states.scores[over],
                step,
            )
            states, going, memory = states[~over], going[~over], take_rows(memory, ~over)
        if not len(going) or step == variant.max_steps:
            break
        given = *states.observe(), derive(protocol.seed, first_place + going, step)
        actions, memory = (
            _play_apart(agent, given, memory, played) if protocol.survives_errors else agent._play(*given, memory)
        )
        if statistics:
            statistics.watch(going, *states.observe(), actions)
        for place, action in zip(going.tolist(), actions.tolist(), strict=True) if protocol.keeps_actions else ():
            played.actions[place] += [action] * (action >= 0)
        if actions.min() < 0:
            outcomes["errors"][going], outcomes["unreadable"][going] = actions == _FAILED, actions == UNREADABLE
            forfeit(states, np.flatnonzero(actions < 0))
        outcomes["illegal"][going[states.move(np.maximum(actions, 0))]] = True

    outcomes["truncated"][going], outcomes["steps"][going] = True, variant.max_steps
    played.statistics, played.seconds = statistics.totals() if statistics else Counter(), time.perf_counter() - began
    return played


def _play_apart(agent: Agent, given: tuple[Array, ...], memory: Any, played: Played) -> tuple[Array, Any]:
    """If the policy raises, halve the batch until the games at fault stand alone."""
    actions, parts = np.full(len(given[0]), _FAILED, np.int64), [np.arange(len(given[0]))]
    while parts:
        rows = parts.pop()
        try:
            actions[rows], changed = agent._play(
                given[0][rows], given[1][rows], given[2][rows], take_rows(memory, rows)
            )
        except PolicyError as error:
            played.first_error = played.first_error or str(error)
            parts += np.array_split(rows, 2) if len(rows) > 1 else []
        else:
            memory = changed if len(rows) == len(actions) else _with_rows(memory, rows, changed)
    return actions, memory


def _with_rows(memory: Any, rows: Array, changed: Any) -> Any:
    if isinstance(memory, dict):
        return {key: _with_rows(memory[key], rows, changed[key]) for key in memory}
    if isinstance(memory, tuple | list):
        return getattr(memory, "_make", type(memory))(
            [_with_rows(old, rows, new) for old, new in zip(memory, changed, strict=True)]
        )
    if isinstance(memory, np.ndarray):
        memory = memory.astype(np.result_type(memory, changed))
    if memory is not None:
        memory[rows] = changed
    return memory
