"""Plays one agent through a run of deals."""

import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents import Agent
from solitaire_agents.kit import kit_of
from solitaire_agents.policies.agent import PolicyError, take_rows
from solitaire_agents.policies.networks import map_memory
from solitaire_agents.policies.text import DEFAULT_CALLS, UNREADABLE, TextAgent
from solitaire_core.deals import derive
from solitaire_core.engine.restrictions import NO_RESTRICTIONS, Restrictions, restricted
from solitaire_core.positions.states import deal_states, forfeit
from solitaire_core.types import Array
from solitaire_experiments.evaluation.luck import reveal_with_luck
from solitaire_experiments.storage.outcomes import OUTCOME

_FAILED = -1
_LUCK_STREAM = 0x1CC


@dataclass(frozen=True)
class PlaySettings:
    """How games are played, and what is kept of them."""

    seed: int = 0
    survives_errors: bool = False
    keeps_actions: bool = False
    counts_statistics: bool = False
    calls: int = DEFAULT_CALLS
    retries: int = 0
    answers: Path | None = None
    """A folder in which a text agent's answers are kept as they come."""
    restrictions: Restrictions = NO_RESTRICTIONS
    """A track's, on the policy."""


@dataclass
class Played:
    outcomes: Array
    """A record of `OUTCOME` for each deal."""
    seconds: float = 0.0
    first_error: str | None = None
    statistics: Counter[str] = field(default_factory=Counter)
    actions: list[list[int]] = field(default_factory=list)
    transcripts: list[list[dict[str, str]]] = field(default_factory=list)
    cpu_seconds: float = 0.0
    files: dict[str, str] = field(default_factory=dict)
    """The digests of the user's files that the policy imported or read as it played."""


def play_deals(
    agent: Agent, deals: Array, how: PlaySettings, places: Array | None = None, judge: Agent | None = None
) -> Played:
    """Play each deal once to its end. An illegal move forfeits, and so does a game that reaches the step limit.

    The agent's keys come from the seed, the game's place in the whole set and the step, never from the deal.
    """
    with restricted(how.restrictions):
        agent = agent.reload() if agent.reload else agent
        memory = agent.new_memory(len(deals))
    began = time.perf_counter()
    cpu_began = time.process_time()
    variant = agent.variant
    going = np.arange(len(deals))
    places = going if places is None else places
    played = Played(np.zeros(len(deals), OUTCOME), actions=[[] for _ in deals] if how.keeps_actions else [])
    outcomes = played.outcomes
    kit = kit_of(variant.game)
    statistics = kit.need(kit.statistics, "play statistics")(len(deals)) if how.counts_statistics else None
    states = deal_states(variant, deals, reveal=False)
    if isinstance(agent, TextAgent):
        talks = list(memory)
        agent.calls = how.calls
        agent.retries = how.retries
        played.transcripts = [talk.turns for talk in talks]
        if how.answers:
            for talk, place in zip(talks, places, strict=True):
                talk.keep_in(how.answers / f"{place}.jsonl")

    for step in range(variant.max_steps + 1):
        if judge is None:
            states.reveal()
        else:
            keys = derive(how.seed, places[going], step, _LUCK_STREAM)
            outcomes["luck"][going] += reveal_with_luck(states, judge, keys)
        if (over := states.over).any():
            ended = going[over]
            outcomes["won"][ended] = states.won[over]
            outcomes["scores"][ended] = states.scores[over]
            outcomes["steps"][ended] = step
            states = states[~over]
            going = going[~over]
            memory = take_rows(memory, ~over)
        if not len(going) or step == variant.max_steps:
            break
        given = *states.observe(), derive(how.seed, places[going], step)
        with restricted(how.restrictions):
            if how.survives_errors:
                actions, memory = _play_apart(agent, given, memory, played)
            else:
                actions, memory = agent.step(*given, memory)
        if statistics:
            statistics.watch(going, *states.observe(), actions)
        if how.keeps_actions:
            for place, action in zip(going[actions >= 0].tolist(), actions[actions >= 0].tolist(), strict=True):
                played.actions[place].append(action)
        if actions.min() < 0:
            outcomes["errors"][going] = actions == _FAILED
            outcomes["unreadable"][going] = actions == UNREADABLE
            forfeit(states, np.flatnonzero(actions < 0))
        outcomes["illegal"][going[states.move(np.maximum(actions, 0))]] = True

    if isinstance(agent, TextAgent):
        outcomes["retries"] = [talk.retries for talk in talks]
    forfeit(states, np.arange(len(going)))
    outcomes["scores"][going] = states.scores
    outcomes["truncated"][going] = True
    outcomes["steps"][going] = variant.max_steps
    played.statistics = statistics.totals() if statistics else Counter()
    played.seconds = time.perf_counter() - began
    played.cpu_seconds = time.process_time() - cpu_began
    return played


def _play_apart(agent: Agent, given: tuple[Array, ...], memory: Any, played: Played) -> tuple[Array, Any]:
    """If the policy raises, halve the batch until the games at fault stand alone."""
    actions = np.full(len(given[0]), _FAILED, np.int64)
    parts = [np.arange(len(given[0]))]
    while parts:
        rows = parts.pop()
        try:
            observations, masks, keys = take_rows(given, rows)
            actions[rows], changed = agent.step(observations, masks, keys, take_rows(memory, rows))
        except PolicyError as error:
            played.first_error = played.first_error or str(error)
            parts += np.array_split(rows, 2) if len(rows) > 1 else []
        else:
            memory = changed if len(rows) == len(actions) else map_memory(partial(_with_rows, rows), memory, changed)
    return actions, memory


def _with_rows(rows: Array, part: Any, changed: Any) -> Any:
    if isinstance(part, np.ndarray):
        part = part.astype(np.result_type(part, changed))
    part[rows] = changed
    return part
