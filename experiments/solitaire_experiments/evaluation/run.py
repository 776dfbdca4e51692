"""`evaluate`: agents on the same deals. `bench`, sweeps and training's evaluations all go through it."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents import UntrainedRulesWarning
from solitaire_agents.policies import PolicyAgent
from solitaire_agents.text import DEFAULT_CALLS, TextAgent
from solitaire_agents.value.agent import SearchAgent
from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, check_choice, check_whole, quote
from solitaire_core.registry import Variant, find_variant
from solitaire_experiments.evaluation.checkpoint import Checkpoint
from solitaire_experiments.evaluation.deal_sets import DealSet, as_deal_set
from solitaire_experiments.evaluation.games import Played, Protocol, play_deals
from solitaire_experiments.evaluation.luck import find_judge
from solitaire_experiments.evaluation.recordings import Recording, plan_recordings
from solitaire_experiments.evaluation.results import AgentResult, Results
from solitaire_experiments.parallel import open_pool
from solitaire_experiments.parallel.packing import Packed, pack_agent, pack_agents, pack_judge
from solitaire_experiments.parallel.pools import LocalPool, Pool
from solitaire_experiments.reports.progress import progress

CHUNK, SLOW_CHUNK, MAX_CHUNK = 4096, 64, 65_536


def evaluate(
    agents: Mapping[str, Any] | Iterable[Any] | Any,
    env_id: str,
    deals: str | os.PathLike[str] | Iterable[int] = "dev",
    options: Mapping[str, Any] | None = None,
    seed: int = 0,
    luck: Any = False,
    *,
    observation: str | None = None,
    budget: int | None = None,
    on_error: str = "raise",
    checkpoint: str | os.PathLike[str] | None = None,
    records: str | os.PathLike[str] | None = None,
    only_losses: bool = False,
    calls: int = DEFAULT_CALLS,
    workers: int | None = 1,
    ray: str | None = None,
    chunk: int | None = None,
) -> Results:
    """Play every agent on the same deals, each deal once and to its end.

    - `agents`: a dict by name, a list, or one. Each is what `bench --agent` takes, a function
      `(observations, masks) -> actions`, an object with `act` or with a memory, or a function from text to text.
    - `deals`: a set's name, `START:STOP`, a file, a range, or a sequence of numbers.
    - `options`, `observation`: the rule options, and the observation that your own policies get.
    - `seed`, `budget`: the agents' seed, and how far `search` looks.
    - `luck`: `True` also gives win rates with the luck taken out. To choose the judge, give a network's name or
      file, or any object with `action_values`.
    - `on_error`: with `"lose"`, a policy's error loses that game and is counted, and the run goes on.
    - `checkpoint`: a folder that keeps the games played so far. The same call goes on from there.
    - `records`, `only_losses`: a folder for a record of each game, or of each loss.
    - `calls`: how many calls to a text agent run at once.
    - `workers`, `ray`, `chunk`: processes (`None` for all cores), a Ray address, and deals in one task.
    """
    variant, deal_set = find_variant(env_id, options, observation), as_deal_set(deals)
    protocol = Protocol(
        check_deal(seed, "seed"),
        check_choice("on_error", on_error, ("raise", "lose")) == "lose",
        records is not None,
        calls=check_whole("calls", calls, 1, 1024),
    )
    pool_context, travels = open_pool(None if ray and workers == 1 else workers, ray), workers != 1 or ray is not None
    with redirect_stdout(sys.stderr):  # A policy's module may print as it loads.
        packed = pack_agents(_by_name(agents), variant, seed, budget, travels, ray is not None)
    judge = None if luck is False or luck is None else pack_judge(find_judge, luck, variant, travels)
    saved = {name: Checkpoint(checkpoint, name, each, judge, deal_set, protocol) for name, each in packed.items()}
    resumes = any(each.done for each in saved.values())
    recordings = plan_recordings(
        None if records is None else Path(records), only_losses, list(packed), deal_set, resumes
    )
    for caveat in filter(None, (each.open().caveat for each in packed.values())):
        warnings.warn(caveat, UntrainedRulesWarning, stacklevel=2)
    with pool_context as pool:
        results = {
            name: play_all(packed[name], variant, deal_set, protocol, pool, chunk, judge, saved[name], recording)
            for name, recording in zip(packed, recordings, strict=True)
        }
    return Results(variant, deal_set, results)


def _by_name(agents: Any) -> list[tuple[str, Any]]:
    if isinstance(agents, Mapping):
        named = [(str(name), agent) for name, agent in agents.items()]
    else:
        listed = agents if isinstance(agents, list | tuple) else [agents]
        named = [(_name_of(agent), agent) for agent in listed]
    if not named:
        raise InputError(f"Give at least one agent, not {quote(agents)}.")
    return named


def _name_of(agent: Any) -> str:
    if isinstance(agent, str | os.PathLike):
        return str(agent)
    return str(getattr(agent, "name", None) or getattr(agent, "__name__", type(agent).__name__))


def _play_chunk(shared: tuple[Packed, Packed | None, Protocol], task: tuple[int, DealSet]) -> Played:
    (agent, judge, protocol), (first_place, deals) = shared, task
    with redirect_stdout(sys.stderr):  # A policy that prints must not spoil the results.
        return play_deals(agent.open(), deals.array(), protocol, first_place, judge.open()[1] if judge else None)


def play_all(
    packed: Packed,
    variant: Variant,
    deals: DealSet,
    protocol: Protocol,
    pool: Pool,
    chunk: int | None = None,
    judge: Packed | None = None,
    checkpoint: Checkpoint | None = None,
    recording: Recording | None = None,
) -> AgentResult:
    agent, checkpoint = packed.open(), checkpoint or Checkpoint(None, "", packed, judge, deals, protocol)
    is_slow = isinstance(agent, SearchAgent | TextAgent) or (isinstance(agent, PolicyAgent) and checkpoint.is_kept)
    size = check_whole(
        "chunk", chunk or (max(SLOW_CHUNK, protocol.calls) if is_slow else CHUNK // 8 if judge else CHUNK), 1, MAX_CHUNK
    )
    total, starts = checkpoint.played, range(checkpoint.done, len(deals), size)
    tasks = ((start, deals.part(start, start + size)) for start in starts)
    with checkpoint, progress(packed.name, len(deals), checkpoint.done) as advance:
        for start, played in zip(
            starts, pool.run(_play_chunk, (packed, judge, protocol), tasks, len(starts)), strict=True
        ):
            if recording:
                recording.write(variant, packed.name, deals.part(start, start + size), played)
            checkpoint.add(played)
            advance(len(played.outcomes))

    notes = [agent.caveat]
    if agent._variant.observation != variant.observation:
        notes.append(f"{agent.name} sees the observation {agent._variant.observation!r}, not {variant.observation!r}.")
    if errors := np.count_nonzero(total.outcomes["errors"]):
        notes.append(f"Errors lost {errors:,} games. The first: {total.first_error}")
    about = {"observation": agent._variant.observation, "seed": protocol.seed, "budget": packed.budget}
    about |= {"prompt_version": agent.prompt_version} if isinstance(agent, TextAgent) else {}
    caveat, judged_by = " ".join(filter(None, notes)) or None, judge.open()[0] if judge else None
    return AgentResult(packed.name, agent.name, caveat, judged_by, total, deals, about)


def evaluate_here(agent: Any, variant: Variant, deals: DealSet, protocol: Protocol | None = None) -> AgentResult:
    """One agent in this process, on a variant whose id need not be registered here."""
    protocol = protocol or Protocol()
    with redirect_stdout(sys.stderr):
        packed = pack_agent(_name_of(agent), agent, variant, protocol.seed, None, travels=False, remote=False)
    return play_all(packed, variant, deals, protocol, LocalPool(1))
