"""`evaluate`: agents on the same deals. `bench`, sweeps and training's evaluations all go through it."""

import os
import sys
import warnings
from collections.abc import Iterable, Mapping, Set
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from solitaire_agents import UntrainedRulesWarning
from solitaire_agents.description import describe
from solitaire_agents.model_files.trust import trusting
from solitaire_agents.policies.text import DEFAULT_CALLS
from solitaire_agents.users_code.signatures import has_act
from solitaire_agents.users_code.watching import Watch
from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, check_choice, check_whole, quote
from solitaire_core.registry import Variant, find_variant
from solitaire_core.text.prompts import MAX_RETRIES, PROMPT_VERSION
from solitaire_core.types import Array, Json, Options, StrPath
from solitaire_experiments.evaluation.checkpoint import Checkpoint, checkpoint_file, deals_in
from solitaire_experiments.evaluation.deal_sets import SEEDS, DealSet, as_deal_set
from solitaire_experiments.evaluation.games import Played, PlaySettings, play_deals
from solitaire_experiments.evaluation.luck import find_judge
from solitaire_experiments.evaluation.recordings import Recording, plan_recordings
from solitaire_experiments.evaluation.results import AgentResult, Results
from solitaire_experiments.parallel.execution import Execution, Workers
from solitaire_experiments.parallel.packing import Packed, pack_agent
from solitaire_experiments.parallel.pools import LocalPool, Pool
from solitaire_experiments.provenance.files import digests_of, watched_files
from solitaire_experiments.reports.progress import progress

CHUNK = 4096
SLOW_CHUNK = 64
MAX_CHUNK = 65_536


def evaluate(
    agents: Mapping[str, Any] | Iterable[Any] | Any,
    env_id: str,
    deals: StrPath | Iterable[int] = "dev",
    options: Options | None = None,
    seed: int = 0,
    luck: Any = False,
    *,
    observation: str | None = None,
    budget: int | None = None,
    on_error: str = "raise",
    checkpoint: StrPath | None = None,
    records: StrPath | None = None,
    only_losses: bool = False,
    calls: int = DEFAULT_CALLS,
    retries: int = 0,
    workers: Workers = "default",
    ray: str | None = None,
    chunk: int | None = None,
    trust_code: bool = False,
) -> Results:
    """Play every agent on the same deals, each deal once and to its end.

    Args:
        agents: A dict by name, any other collection, or one. Each is what `bench --agent` takes, a function
            `(observations, masks) -> actions`, an object with `act` or with a memory, or a function from text to text.
        env_id: The environment.
        deals: A set's name, `START:STOP`, a file, a range, or a sequence of numbers.
        options: Rule options.
        seed: Seeds whatever the agents do at random.
        luck: `True` also gives win rates with the luck taken out. To choose the judge, give a network's name or
            file, or any object with `action_values`.
        observation: What your own policies see.
        budget: How far `search` looks.
        on_error: With `"lose"`, a policy's error loses that game and is counted, and the run goes on.
        checkpoint: A folder that keeps the games played so far. The same call goes on from there, and plays again
            any that an error lost.
        records: A folder for a record of each game.
        only_losses: Record only the games lost.
        calls: How many calls to a text agent run at once.
        retries: How often a text agent is asked again for one move.
        workers: Processes, or `None` for all cores. By default it is one, or with `ray` the whole cluster.
        ray: The address of a Ray cluster to run on.
        chunk: Deals in one task. It never changes a result.
        trust_code: Allow a `.policy` or `.zip` file that someone else made. Loading it runs their code.
    """
    variant = find_variant(env_id, options, observation)
    deal_set = as_deal_set(deals)
    survives_errors = check_choice("on_error", on_error, ("raise", "lose")) == "lose"
    how = PlaySettings(
        check_deal(seed, "seed"),
        survives_errors,
        records is not None,
        calls=check_whole("calls", calls, 1, 1024),
        retries=check_whole("retries", retries, 0, MAX_RETRIES),
    )
    execution = Execution(workers, ray, trust_code=trust_code)
    with trusting(trust_code), redirect_stdout(sys.stderr):  # A policy's module may print as it loads.
        packed = {
            name: pack_agent(each, name, variant, seed, bool(ray))
            for name, each in agents_by_name(agents, budget).items()
        }
    judge = None if luck is False or luck is None else Packed(find_judge(luck, variant))
    if not execution.is_in_this_process:
        for each in filter(None, [*packed.values(), judge]):
            assert each.pickled  # One that cannot travel is refused before any game is played.
    files = {name: checkpoint_file(Path(checkpoint), name) for name in packed} if checkpoint else {}
    deal_set = deals_in(files.values(), deal_set)
    with redirect_stdout(sys.stderr):
        saved = {name: Checkpoint(files.get(name), each, judge, deal_set, how) for name, each in packed.items()}
    recordings = plan_recordings(None if records is None else Path(records), only_losses, saved, deal_set)
    for caveat in filter(None, (each.agent.caveat for each in packed.values())):
        warnings.warn(caveat, UntrainedRulesWarning, stacklevel=2)
    with execution.pool() as pool:
        results = [play_all(name, each, variant, pool, chunk, recordings.get(name)) for name, each in saved.items()]
    return Results(variant, deal_set, results)


def agents_by_name(agents: Any, budget: int | None = None) -> Json:
    """Each is a `Description` or a policy. A name that comes again gets a number."""
    is_one = isinstance(agents, str) or callable(agents) or has_act(agents)
    if isinstance(agents, Mapping):
        named = [(str(name), agent) for name, agent in agents.items()]
    elif is_one or not isinstance(agents, Iterable):
        named = [(_name_of(agents), agents)]
    else:
        named = [
            (_name_of(agent), agent) for agent in (sorted(agents, key=_name_of) if isinstance(agents, Set) else agents)
        ]
    if not named:
        raise InputError(f"Give at least one agent, not {quote(agents)}.")
    found = dict[str, Any]()
    is_budget_used = budget is None
    for number, (name, agent) in enumerate(named, 1):
        if isinstance(agent, str | os.PathLike):
            agent = describe(str(agent))
            if agent.takes_budget:
                agent = agent.with_budget(budget)
                is_budget_used = True
        found[f"{name} #{number}" if name in found else name] = agent
    if not is_budget_used:
        raise InputError("--budget is for search or an .npz model, and neither is among the agents.")
    return found


def _name_of(agent: Any) -> str:
    if isinstance(agent, str | os.PathLike):
        return str(agent)
    return str(getattr(agent, "name", None) or getattr(agent, "__name__", type(agent).__name__))


class _Shared(NamedTuple):
    player: Packed
    judge: Packed | None
    how: PlaySettings
    watches_files: bool
    """Games that are kept must be kept with the files that the policy read."""


def _play_chunk(shared: _Shared, task: tuple[Array, Array]) -> tuple[Array, Played]:
    places, deals = task
    judge = shared.judge.agent if shared.judge else None
    play = partial(play_deals, shared.player.agent, deals, shared.how, places, judge)
    if not shared.watches_files:
        return places, play()
    with Watch([shared.player.code.root], ignored=filter(None, [SEEDS, shared.how.answers])) as watch:
        played = play()
    played.files = digests_of(watched_files(watch, {}))
    return places, played


def play_all(
    name: str,
    checkpoint: Checkpoint,
    variant: Variant,
    pool: Pool,
    chunk: int | None = None,
    recording: Recording | None = None,
) -> AgentResult:
    """The games that the checkpoint lacks."""
    agent = checkpoint.player.agent
    judge = checkpoint.judge
    deals = checkpoint.deals
    how = replace(checkpoint.how, answers=None if pool.is_remote else checkpoint.answers)
    kind = agent.description.kind
    usual_chunk = CHUNK // 8 if judge else CHUNK
    is_users = kind in ("policy", "text") and not agent.description.file
    shared = _Shared(checkpoint.player, judge, how, watches_files=is_users and checkpoint.file is not None)
    if kind in ("search", "text") or (is_users and checkpoint.file):
        usual_chunk = max(SLOW_CHUNK, how.calls)
    size = check_whole("chunk", chunk or usual_chunk, 1, MAX_CHUNK)
    total = checkpoint.played
    count, chunks = checkpoint.places_to_play(size)
    tasks = ((places, deals.at(places)) for places in chunks)
    # A policy that prints must not spoil the results.
    with checkpoint, progress(name, len(deals), checkpoint.done) as advance, redirect_stdout(sys.stderr):
        for places, played in pool.run(_play_chunk, shared, tasks, count):
            if recording:
                recording.write(variant, name, deals.at(places), played)
            checkpoint.add(places, played)
            advance(len(played.outcomes))

    notes = [agent.caveat]
    if agent.observation != variant.observation:
        notes.append(f"{agent.name} sees the observation {agent.observation!r}, not {variant.observation!r}.")
    if errors := np.count_nonzero(total.outcomes["errors"]):
        notes.append(f"Errors lost {errors:,} games. The first: {total.first_error}")
    caveat = " ".join(filter(None, notes)) or None
    judged_by = judge.agent.name if judge else None
    setup = {"observation": agent.observation, "seed": how.seed, "budget": agent.description.budget}
    if kind == "text":
        setup["prompt_version"] = PROMPT_VERSION
    return AgentResult(name, agent.name, caveat, judged_by, total, deals, setup, variant.game.usual_scores)


def evaluate_here(agent: Any, variant: Variant, deals: DealSet, how: PlaySettings | None = None) -> AgentResult:
    """One agent in this process, on a variant whose id need not be registered here."""
    how = how or PlaySettings()
    ((name, source),) = agents_by_name([agent]).items()
    with redirect_stdout(sys.stderr):
        player = pack_agent(source, name, variant, how.seed)
    return play_all(name, Checkpoint(None, player, None, deals, how), variant, LocalPool(1))
