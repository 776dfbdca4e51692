"""`benchmark`: a learner's runs on a track, each kept as it ends."""

import hashlib
import inspect
import os
import platform
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from solitaire_agents.learner import Recipe
from solitaire_core.errors import InputError, check_choice, check_whole
from solitaire_core.registry import find_variant
from solitaire_experiments.benchmarking.entries import ENTRY_VERSION, Entry, SeedRun, write_seed_run
from solitaire_experiments.benchmarking.scoring import Scorer
from solitaire_experiments.benchmarking.tracks import Track, find_track
from solitaire_experiments.parallel import open_pool
from solitaire_experiments.parallel.pools import Pool
from solitaire_experiments.reports.progress import no_progress, progress
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage.files import is_unused, sole_use_of, write_atomically, write_json
from solitaire_experiments.training.folder import versions
from solitaire_experiments.training.learners import make_recipe
from solitaire_experiments.training.run import learner_class, run_recipe

_MAX_SEEDS = 100


def benchmark(
    learner: str | Callable[..., Any],
    track: str,
    *,
    out: str | os.PathLike[str],
    envs: Iterable[str] | None = None,
    seeds: int = 5,
    steps: int | None = None,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = 1,
    ray: str | None = None,
) -> Entry:
    """Train a learner on a track, once for each id and seed, and score each run's last policy on `test`.

    The folder `out` becomes the entry. Called again, it does only the runs that are missing. `steps` is the budget on
    the `open` track. `learner` and `settings` are as for `train`, and `workers` and `ray` as for `evaluate`.
    """
    rules = find_track(track)
    folder = Path(out)
    names = rules.envs if envs is None else [envs] if isinstance(envs, str) else list(envs)
    ids = dict.fromkeys(check_choice(f"id on {track}", str(each).rpartition(":")[2], rules.envs) for each in names)
    if not ids:
        raise InputError(f"Give at least one of {', '.join(rules.envs)}.")
    recipes = [
        _recipe(learner, rules, env_id, seed, steps, settings or {})
        for seed in range(check_whole("seeds", seeds, 1, _MAX_SEEDS))
        for env_id in ids
    ]
    about, source = _about(learner, rules, steps, settings or {})
    pool_context = open_pool(None if ray and workers == 1 else workers, ray)
    _check_folder(folder, about)
    with sole_use_of(folder):
        write_json(folder / "entry.json", "entry", ENTRY_VERSION, about)
        write_atomically(folder / about["source"]["file"], source)
        done = {(run.env, run.seed) for run in Entry(folder).runs}
        missing = [recipe for recipe in recipes if (recipe.variant.env_id, recipe.seed) not in done]
        if missing:
            with pool_context as pool:
                _fill(folder, rules, missing, pool)
    return Entry(folder)


def _recipe(
    learner: Any, track: Track, env_id: str, seed: int, steps: int | None, settings: Mapping[str, Any]
) -> Recipe:
    if track.budget is None and steps is None:
        raise InputError(f"The track {track.name} fixes no budget, so give the entry's own as steps.")
    if track.budget is not None and steps not in (None, track.budget):
        raise InputError(f"The track {track.name} fixes the budget at {track.budget:,} moves. Only open takes steps.")
    if learner == "td" and not track.gives_game:
        raise InputError(f"td plans with the rules, so it enters the track open, and not {track.name}.")
    curve = {"evaluations": track.curve_points, "eval_deals": track.curve_deals}
    if not isinstance(settings, Mapping) or curve.keys() & settings.keys():
        raise InputError("settings is a dict of the learner's own. The track fixes evaluations and eval_deals.")
    variant = find_variant(env_id, None, track.observation)
    recipe = make_recipe(variant, learner, track.budget or steps, seed, {**settings, **curve})
    return replace(recipe, rule_sets=track.variants(env_id, track.training_rules))


def _about(learner: Any, track: Track, steps: int | None, settings: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
    """The content of entry.json, and the learner's source."""
    recipes = {env_id: _recipe(learner, track, env_id, 0, steps, settings) for env_id in track.envs}
    by_env = {env_id: each.settings.as_json() for env_id, each in recipes.items()}
    first, *_ = recipes.values()
    function = inspect.unwrap(first.learn or learner_class(first.algo))
    source = _source_of(function)
    usual = by_env[track.envs[0]]
    return {
        "track": track.name,
        "track_version": track.version,
        "learner": first.algo,
        "budget": first.steps,
        "settings": usual if all(each == usual for each in by_env.values()) else by_env,
        "source": {"file": "source.txt", "sha256": hashlib.sha256(source.encode()).hexdigest()},
    }, source


def _source_of(function: Any) -> str:
    """Its whole file or notebook cell. A learner typed at the prompt has none, and says so."""
    try:
        function = function.func if isinstance(function, partial) else function
        return "".join(inspect.findsource(function if hasattr(function, "__qualname__") else type(function))[0])
    except (OSError, TypeError):
        return "# The learner was not defined in a file, so its source is not known.\n"


def _check_folder(folder: Path, about: dict[str, Any]) -> None:
    if is_unused(folder):
        return
    if not (folder / "entry.json").exists():
        raise InputError(f"{folder} is in use, and holds no entry. Choose a new or empty folder.")
    there = Entry(folder)
    if there.runs and (names := [name for name in about if there.about[name] != about[name]]):
        raise InputError(f"{folder} holds another entry: it differs in {', '.join(names)}. Choose another folder.")


def _fill(folder: Path, track: Track, recipes: list[Recipe], pool: Pool) -> None:
    failures = []
    with progress(f"Runs of {recipes[0].algo} on {track.name}", len(recipes)) as advance:
        advance(0)
        for place, outcome in pool.run_each(partial(_run_seed, track), recipes):
            if isinstance(outcome, Exception):
                failures.append(f"Seed {recipes[place].seed} on {recipes[place].variant}: {outcome}")
                tell(f"Failed: {failures[-1]}")
            else:
                write_atomically(folder / "policies" / outcome[0].policy, outcome[1])
                write_seed_run(folder, outcome[0])
            advance(1)
    if failures:
        kept = f"The finished runs are kept in {folder}, and the same call tries the rest again."
        raise InputError(f"{len(failures)} of {len(recipes)} runs failed. {failures[0]} {kept}")


def _run_seed(track: Track, recipe: Recipe) -> tuple[SeedRun, bytes]:
    """It may be on another machine, so the policy goes back as bytes."""
    with no_progress(), threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        run = run_recipe(recipe, Path(folder), on_track=True, gives_game=track.gives_game)
        policy = run.model.read_bytes()
        outcomes = Scorer(str(run.model), track, recipe.variant.env_id).play_all()
    env_id = recipe.variant.env_id
    seconds = run.curve[-1]["cpu_seconds"] or 0.0
    name = f"{env_id}-seed-{recipe.seed}{run.model.suffix}"
    digest = hashlib.sha256(policy).hexdigest()
    return SeedRun(
        env_id,
        recipe.seed,
        run.steps,
        seconds,
        run.curve,
        name,
        digest,
        _cpu_name(),
        versions(),
        outcomes["won"],
        outcomes["scores"],
    ), policy


def _cpu_name() -> str:
    listing = Path("/proc/cpuinfo")
    found = dict(re.findall(r"(model name|cpu family)\s*: (.*)", listing.read_text())) if listing.exists() else {}
    return (
        f"{found['model name']}, family {found['cpu family']}"
        if len(found) == 2
        else platform.processor() or platform.machine()
    )
