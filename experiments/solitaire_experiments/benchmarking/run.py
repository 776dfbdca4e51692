"""`benchmark`: a plan with a run for each of a track's ids and seeds."""

import platform
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from solitaire_agents.model_files.files import file_digest
from solitaire_agents.model_files.trust import trusting
from solitaire_core.errors import InputError, check_whole, quote
from solitaire_core.types import Function, Options, StrPath
from solitaire_experiments.benchmarking import entries
from solitaire_experiments.benchmarking.entries import Entry, SeedRun, entry_digest, run_file, run_folder
from solitaire_experiments.benchmarking.folder import check_one_code, gather_sources, open_entry
from solitaire_experiments.benchmarking.scoring import Scorer
from solitaire_experiments.parallel.execution import Execution, Workers
from solitaire_experiments.provenance.files import digest_on_disk
from solitaire_experiments.provenance.spec import disagreements, refuse
from solitaire_experiments.storage.files import check_folder, write_atomically
from solitaire_experiments.storage.locks import sole_use_of
from solitaire_experiments.tracks import Track, find_track
from solitaire_experiments.training.devices import find_device
from solitaire_experiments.training.folder import read_spec, versions
from solitaire_experiments.training.learners import Learner, find_learner
from solitaire_experiments.training.plan import SHARED_LOCK_SECONDS, Job, chosen, run_jobs, training_job
from solitaire_experiments.training.recipe import Recipe, make_recipe
from solitaire_experiments.training.run import run_recipe
from solitaire_experiments.training.settings import RUN_SETTINGS

_MAX_NAME = 80
_MAX_SEEDS = 100


def benchmark(
    learner: str | Function,
    track: str,
    *,
    out: StrPath,
    envs: Iterable[str] | None = None,
    seeds: int = 5,
    steps: int | None = None,
    settings: Options | None = None,
    name: str | None = None,
    device: str = "cpu",
    job: int | None = None,
    workers: Workers = "default",
    ray: str | None = None,
    trust_code: bool = False,
) -> Entry:
    """Train a learner on a track, once for each id and seed, and score each run's last policy on `test`.

    Each run has a new process of its own.

    Args:
        learner: As for `train`.
        track: The track's name, such as `model-free-1M`.
        out: The entry's folder. A second call does only what is missing.
        envs: Only these of the track's ids.
        seeds: How many seeds, from 0. With fewer than five, the entry is partial.
        steps: The budget, on the `open` track.
        settings: As for `train`. A key such as `Stormy-v0.learning_rate` holds for that id alone.
        name: The entry's label in tables and figures. A second call may change it.
        device: As for `train`.
        job: Do only this run of the plan, counted from 0. Any number of jobs may share `out`.
        workers: Processes, or `None` for all cores. By default it is one, or with `ray` the whole cluster.
        ray: The address of a Ray cluster to run on.
        trust_code: As for `train`.
    """
    folder = Path(out).absolute()
    execution = Execution(workers, ray, device, trust_code)
    if name is not None and not (isinstance(name, str) and 0 < len(name.strip()) <= _MAX_NAME):
        raise InputError(f"An entry's name is a text of up to {_MAX_NAME} characters, not {quote(name)}.")
    stored = Entry(folder) if check_folder(folder, "entry") else None
    terms = stored.terms if stored and stored.runs and stored.track == track else find_track(track)
    ids = _chosen_ids(terms, envs)
    found = find_learner(learner)
    recipe_for = partial(_recipe, found, terms, steps, {} if settings is None else settings, execution.on_one_core())
    plan = [recipe_for(env_id, seed) for seed in range(check_whole("seeds", seeds, 1, _MAX_SEEDS)) for env_id in ids]
    recipes = [plan[place] for place in chosen(len(plan), job)]
    if ray is None:
        find_device(device)
    with sole_use_of(folder, SHARED_LOCK_SECONDS):
        entry = open_entry(folder, [recipe_for(env_id, 0) for env_id in terms.envs], name)
    missing = [recipe for recipe in recipes if not _is_done(entry, recipe)]
    check_one_code(entry, missing)
    jobs = [_job(recipe, entry_digest(entry.about)) for recipe in missing]
    failures = {}
    if jobs:
        with execution.pool() as pool:
            failures = run_jobs(f"Runs of {found.name} on {track}", jobs, folder, pool)
    with sole_use_of(folder, SHARED_LOCK_SECONDS):
        gather_sources(folder)
    if failures:
        place = min(failures)
        kept = f"The finished runs are kept in {out}, and the same call tries the rest again."
        raise InputError(f"{len(failures)} of {len(jobs)} runs failed. {jobs[place].name}: {failures[place]} {kept}")
    entry = Entry(folder)
    # Runs on a cluster cannot see one another.
    refuse(disagreements(run.files for run in entry.runs), folder, "version of this learner")
    return entry


def _chosen_ids(track: Track, envs: Iterable[str] | None) -> list[str]:
    if envs is None:
        return track.envs
    names = [envs] if isinstance(envs, str) else envs
    if not (ids := list(dict.fromkeys(track.variant(each).env_id for each in names))):
        raise InputError(f"Give at least one of {', '.join(track.envs)}.")
    return ids


def _recipe(
    learner: Learner, track: Track, steps: int | None, settings: Any, execution: Execution, env_id: str, seed: int
) -> Recipe:
    if track.budget is None and steps is None:
        raise InputError(f"The track {track.name} fixes no budget, so give the entry's own as steps.")
    if track.budget is not None and steps not in (None, track.budget):
        raise InputError(f"The track {track.name} fixes the budget at {track.budget:,} moves. Only open takes steps.")
    curve = {"evaluations": track.curve_points, "eval_deals": track.curve_deals}
    if not isinstance(settings, Mapping) or any(_is_fixed(str(key), curve, learner) for key in settings):
        raise InputError("settings is a dict of the learner's own. The track fixes evaluations and eval_deals.")
    budget = track.budget or steps
    given = {**settings, **curve}
    return make_recipe(track.variant(env_id), learner, budget, seed, given, execution, track=track, is_in_plan=True)


def _is_fixed(key: str, fixed: Options, learner: Learner) -> bool:
    """Also where it is given for one id."""
    return key.rpartition(".")[2] in fixed and learner.settings.find(key) in RUN_SETTINGS.values()


def _is_done(entry: Entry, recipe: Recipe) -> bool:
    runs = [run for run in entry.runs_on(recipe.spec.env) if run.seed == recipe.spec.seed]
    return any(file_digest(entry.folder / "policies" / run.policy) == run.policy_digest for run in runs)


def _job(recipe: Recipe, entry: str) -> Job:
    name = f"Seed {recipe.spec.seed} on {recipe.variant}"
    return training_job(name, recipe, partial(_train_and_score, entry), run_file(recipe.spec.env, recipe.spec.seed))


def _train_and_score(entry: str, recipe: Recipe, folder: Path) -> None:
    assert recipe.track is not None
    env_id = recipe.spec.env
    own_folder = folder / run_folder(env_id, recipe.spec.seed)
    run = run_recipe(recipe, own_folder)
    spec = read_spec(own_folder)
    names = [name for name in [*spec.files, *spec.suite_code[0].files] if not Path(name).is_absolute()]
    policy = folder / "policies" / (own_folder.name + run.model.suffix)
    with sole_use_of(own_folder), trusting(recipe.execution.trust_code):
        write_atomically(policy, run.model.read_bytes())
        result = SeedRun(
            env=env_id,
            seed=recipe.spec.seed,
            steps=run.steps,
            cpu_seconds=run.curve[-1]["cpu_seconds"] or 0.0,
            curve=[dict(point) for point in run.curve],
            policy=policy.name,
            policy_digest=str(file_digest(policy)),
            cpu=_cpu_name(),
            versions=versions(),
            outcomes=Scorer(str(policy), recipe.track, env_id).play_all(),
            entry=entry,
            sources={name: digest for name in names if (digest := digest_on_disk(own_folder / "sources" / name))},
            files=spec.files,
            suite_code=msgspec.to_builtins(list(spec.suite_code)),
        )
    with sole_use_of(folder, SHARED_LOCK_SECONDS):
        if (folder / "entry.json").exists() and entry_digest(entries.read_about(folder)) != entry:
            raise InputError(f"Another job has made {folder} another entry meanwhile.")
        entries.write_seed_run(folder, result)


def _cpu_name() -> str:
    listing = Path("/proc/cpuinfo")
    found = listing.exists() and re.search(r"cpu family\s*: (\d+).*?model name\s*: ([^\n]*)", listing.read_text(), re.S)
    return f"{found[2]}, family {found[1]}" if found else platform.processor() or platform.machine()
