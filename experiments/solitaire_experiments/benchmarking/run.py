"""`benchmark`: a plan with a run for each of a track's ids and seeds."""

import platform
import re
import shutil
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from solitaire_agents.loading.model_files import file_digest
from solitaire_agents.loading.sources import check_sources, digest_of_source
from solitaire_agents.loading.trust import trusting
from solitaire_core.errors import InputError, check_whole
from solitaire_core.types import Function, Json, Options, StrPath
from solitaire_experiments.benchmarking import entries
from solitaire_experiments.benchmarking.entries import Entry, SeedRun, run_file, run_folder
from solitaire_experiments.benchmarking.tracks import Scorer, Track, find_track
from solitaire_experiments.parallel import DEFAULT_WORKERS, open_pool
from solitaire_experiments.storage.files import check_folder, sole_use_of, write_atomically, write_json
from solitaire_experiments.training.folder import has_work, stored_sources, versions
from solitaire_experiments.training.learners import Learner, Recipe, find_learner, make_recipe
from solitaire_experiments.training.plan import SHARED_LOCK_SECONDS, Job, chosen, run_jobs
from solitaire_experiments.training.run import run_recipe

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
    device: str = "cpu",
    job: int | None = None,
    workers: int | None = DEFAULT_WORKERS,
    ray: str | None = None,
    trust_code: bool = False,
) -> Entry:
    """Train a learner on a track, once for each id and seed, and score each run's last policy on `test`.

    Args:
        learner: As for `train`.
        track: The track's name, such as `model-free-1M`.
        out: The entry's folder. A second call does only what is missing.
        envs: Only these of the track's ids.
        seeds: How many seeds, from 0. With fewer than five, the entry is partial.
        steps: The budget, on the `open` track.
        settings: As for `train`.
        device: As for `train`.
        job: Do only this run of the plan, counted from 0. Any number of jobs may share `out`.
        workers: Processes, or `None` for all cores. By default it is one, or with `ray` the whole cluster.
        ray: The address of a Ray cluster to run on.
        trust_code: As for `train`.
    """
    folder = Path(out)
    stored = Entry(folder) if check_folder(folder, "entry") else None
    terms = stored.terms if stored and stored.runs and stored.track == track else find_track(track)
    names = terms.envs if envs is None else [envs] if isinstance(envs, str) else envs
    if not (ids := dict.fromkeys(terms.variant(each).env_id for each in names)):
        raise InputError(f"Give at least one of {', '.join(terms.envs)}.")
    found = find_learner(learner)
    recipe_for = partial(_recipe, found, terms, steps, settings or {}, {"device": device, "trust_code": trust_code})
    plan = [recipe_for(env_id, seed) for seed in range(check_whole("seeds", seeds, 1, _MAX_SEEDS)) for env_id in ids]
    recipes = [plan[place] for place in chosen(len(plan), job)]
    pool_context = open_pool(workers, ray)
    with sole_use_of(folder, SHARED_LOCK_SECONDS):
        entry = _open_entry(folder, found, _about(terms, [recipe_for(env_id, 0) for env_id in terms.envs]))
    done = [
        run_file(run.env, run.seed)
        for run in entry.runs
        if file_digest(folder / "policies" / run.policy) == run.policy_digest
    ]
    jobs = [_job(recipe, entries.entry_digest(entry.about)) for recipe in recipes]
    failures = {}
    if jobs := [each for each in jobs if each.result not in done]:
        with pool_context as pool:
            failures = run_jobs(f"Runs of {found.name} on {track}", jobs, folder, pool)
    with sole_use_of(folder, SHARED_LOCK_SECONDS):
        for root in folder.glob("runs/*/sources"):
            if has_work(root.parent):
                shutil.copytree(root, folder / "sources", dirs_exist_ok=True)
    if failures:
        place = min(failures)
        kept = f"The finished runs are kept in {folder}, and the same call tries the rest again."
        raise InputError(f"{len(failures)} of {len(jobs)} runs failed. {jobs[place].name}: {failures[place]} {kept}")
    return Entry(folder)


def _recipe(
    learner: Learner, track: Track, steps: int | None, settings: Any, how: Json, env_id: str, seed: int
) -> Recipe:
    if track.budget is None and steps is None:
        raise InputError(f"The track {track.name} fixes no budget, so give the entry's own as steps.")
    if track.budget is not None and steps not in (None, track.budget):
        raise InputError(f"The track {track.name} fixes the budget at {track.budget:,} moves. Only open takes steps.")
    curve = {"evaluations": track.curve_points, "eval_deals": track.curve_deals}
    if not isinstance(settings, Mapping) or curve.keys() & settings.keys():
        raise InputError("settings is a dict of the learner's own. The track fixes evaluations and eval_deals.")
    how = how | {"track": track, "dev": track.dev, "is_in_plan": True}
    return make_recipe(track.variant(env_id), learner, track.budget or steps, seed, {**settings, **curve}, **how)


def _about(track: Track, recipes: list[Recipe]) -> Json:
    """The content of entry.json."""
    first = recipes[0]
    by_env = {each.variant.env_id: each.stored_settings for each in recipes}
    return {
        "track": track.name,
        "track_version": track.version,
        "learner": first.learner.name,
        "budget": first.steps,
        "settings": first.stored_settings if all(each == first.stored_settings for each in by_env.values()) else by_env,
        "source": {"file": "source.txt", "sha256": digest_of_source(first.learner.source_text)},
    }


def _open_entry(folder: Path, learner: Learner, about: Json) -> Entry:
    """An entry with nothing to reuse, as after a learner's first crash, may become another."""
    entry = Entry(folder) if check_folder(folder, "entry") else None
    begun = [each for each in folder.glob("runs/*") if each.is_dir() and has_work(each)]
    if entry and (entry.runs or begun):
        if entry.learner == learner.name:
            for digests in (*(run.sources for run in entry.runs), *map(stored_sources, begun)):
                check_sources(learner.sources, digests, folder)
        if names := [name for name in about if entry.about[name] != about[name]]:
            advice = " The learner that it was made with is in its source.txt." if "source" in names else ""
            raise InputError(
                f"{folder} holds another entry: it differs in {', '.join(names)}. Choose another folder.{advice}"
            )
        return entry
    write_json(folder / "entry.json", "entry", entries.ENTRY_VERSION, about)
    write_atomically(folder / "source.txt", learner.source_text)
    shutil.rmtree(folder / "sources", ignore_errors=True)
    return Entry(folder)


def _job(recipe: Recipe, entry: str) -> Job:
    result = run_file(recipe.variant.env_id, recipe.seed)
    return Job(f"Seed {recipe.seed} on {recipe.variant}", partial(_train_and_score, recipe, entry), result)


def _train_and_score(recipe: Recipe, entry: str, folder: Path) -> None:
    assert recipe.track is not None
    env_id = recipe.variant.env_id
    run = run_recipe(recipe, folder / run_folder(env_id, recipe.seed))
    policy = folder / "policies" / (run.model.parent.name + run.model.suffix)
    with sole_use_of(run.model.parent), trusting(recipe.trust_code):
        write_atomically(policy, run.model.read_bytes())
        result = SeedRun(
            env=env_id,
            seed=recipe.seed,
            steps=run.steps,
            cpu_seconds=run.curve[-1]["cpu_seconds"] or 0.0,
            curve=run.curve,
            policy=policy.name,
            policy_digest=str(file_digest(policy)),
            cpu=_cpu_name(),
            versions=versions(),
            outcomes=Scorer(str(policy), recipe.track, env_id).play_all(),
            entry=entry,
            sources=stored_sources(run.model.parent),
        )
        entries.write_seed_run(folder, result)


def _cpu_name() -> str:
    listing = Path("/proc/cpuinfo")
    found = listing.exists() and re.search(r"cpu family\s*: (\d+).*?model name\s*: ([^\n]*)", listing.read_text(), re.S)
    return f"{found[2]}, family {found[1]}" if found else platform.processor() or platform.machine()
