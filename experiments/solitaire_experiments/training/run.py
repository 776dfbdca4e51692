"""`train`: one learner, id and seed, in one folder."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from solitaire_agents.loading.trust import own_key, trusting
from solitaire_agents.task import BudgetSpent
from solitaire_core.engine.budget import budget_enforced
from solitaire_core.errors import InputError, check_whole
from solitaire_core.registry import find_variant
from solitaire_core.types import Function, Options, StrPath
from solitaire_experiments.benchmarking.tracks import find_track
from solitaire_experiments.reports.progress import run_progress
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage.files import check_folder, sole_use_of
from solitaire_experiments.training.folder import (
    Checkpoint,
    Run,
    as_stored,
    finished_run,
    has_work,
    read_checkpoint,
    write_curve,
    write_run,
)
from solitaire_experiments.training.learners import RUN_SETTINGS, Recipe, find_learner, make_recipe
from solitaire_experiments.training.recorder import Recorder

DEFAULT_STEPS = 3_000_000


def train(
    learner: str | Function,
    env_id: str,
    steps: int | None = None,
    seed: int = 0,
    *,
    out: StrPath,
    settings: Options | None = None,
    options: Options | None = None,
    observation: str | None = None,
    track: str | None = None,
    device: str = "cpu",
    resume: bool = False,
    workers: int = 1,
    trust_code: bool = False,
) -> Run:
    """Train one learner on one id with one seed. An interrupted run goes on from its checkpoint.

    Args:
        learner: A function of a `Task`; its name, as `module:function` or `file.py:function`; or one of `td`, `ppo`,
            `torch-ppo`, `pqn`, `gru-ppo` and `alphazero`.
        env_id: The environment.
        steps: The budget of moves. By default it is the track's, or three million.
        seed: Seeds the learner and its deals.
        out: The run's folder.
        settings: The learner's keyword arguments, and `evaluations`, `eval_deals` and `checkpoint_seconds`.
        options: Rule options.
        observation: What the learner sees.
        track: Train under this track's terms, to tune for it.
        device: The learner gets it as `task.device`.
        resume: If the folder holds this run finished, return it. Otherwise that is refused.
        workers: The learner gets it as `task.workers`.
        trust_code: Allow a checkpoint that someone else made. Loading it runs their code.

    Raises:
        Exception: Whatever the learner raises, as it is, with a note on what was kept.
    """
    terms = None if track is None else find_track(track)
    if terms and (options or observation):
        raise InputError(f"The track {track} fixes the rule options and the observation.")
    variant = terms.variant(env_id) if terms else find_variant(env_id, options, observation)
    steps = (terms and terms.budget) or DEFAULT_STEPS if steps is None else steps
    how = {"device": device, "workers": check_whole("workers", workers, 1, 256), "trust_code": trust_code}
    return run_recipe(
        make_recipe(variant, find_learner(learner), steps, seed, settings, track=terms, **how), Path(out), resume
    )


def run_recipe(recipe: Recipe, folder: Path, resume: bool = True) -> Run:
    own_key()  # Better to fail now than with a policy to save.
    check_folder(folder, "run")
    # A learner that prints must not spoil the results.
    with (
        _removed_if_empty(folder),
        sole_use_of(folder),
        trusting(recipe.trust_code),
        redirect_stdout(sys.stderr),
        _torch_as_it_was(),
    ):
        checkpoint = None
        if has_begun := check_folder(folder, "run"):
            if has_work(folder) or not recipe.is_in_plan:
                recipe = as_stored(recipe, folder)
            if run := finished_run(folder):
                if not resume:
                    raise InputError(
                        f"{folder} already holds a run, which has finished. Give --resume, or another folder."
                    )
                return run
            checkpoint = read_checkpoint(folder)
            then = f"goes on from {checkpoint.steps:,} moves" if checkpoint else "has no checkpoint, so it starts again"
            tell(f"The run in {folder} {then}.")
        if checkpoint:
            write_curve(folder, recipe, checkpoint.curve)
        else:
            write_run(recipe, folder)
        with run_progress(f"Training on {recipe.variant}", recipe.steps, folder, recipe.is_in_plan) as show:
            recorder = Recorder(recipe, folder, checkpoint or Checkpoint(), show)
            try:
                with closing(recorder.metrics):
                    model = recorder.finish(_learn(recipe, recorder))
            except (Exception, SystemExit) as error:
                kept = recorder.save_last_reported()
                error.add_note(f"The learner {recipe.learner.name} failed after {recorder.task.steps:,} moves.")
                if kept:
                    error.add_note(f"The last policy that it reported is kept as {kept}.")
                elif not has_begun and not recorder.task.steps:
                    _remove_run(folder)
                raise
    return Run(recorder.task.steps, recorder.points, model)


def _learn(recipe: Recipe, recorder: Recorder) -> Any:
    """The policy that the learner returns, or None if the last one that it reported counts."""
    name = recipe.learner.name
    settings = {key: value for key, value in recipe.settings.items() if key not in RUN_SETTINGS}
    try:
        with budget_enforced(bool(recipe.track and recipe.track.budget)):
            policy = recipe.learner.function(recorder.task, **settings)
    except BudgetSpent:
        if recorder.reported:
            return None
        advice = "Give model.learn callback=task.sb3_callback()." if recorder.task.uses_sb3 else "Call task.report."
        raise InputError(f"The learner {name} used up its budget before it reported any policy. {advice}") from None
    if policy is None and recorder.reported is None:
        raise InputError(f"The learner {name} returned no policy. End it with: return policy")
    if policy is None:
        tell(f"The learner {name} returned no policy, so the last one that it reported is kept.")
    return policy


def _remove_run(folder: Path) -> None:
    """One that never began, as for a wrong setting, should not block its folder."""
    ours = [folder / name for name in ("run.json", "sources", "metrics.csv", "tensorboard", ".progress", ".lock")]
    if all(each in ours for each in folder.iterdir()):  # The learner may have left files of its own.
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _removed_if_empty(folder: Path) -> Iterator[None]:
    """Windows lets no folder go while its lock is held."""
    try:
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _torch_as_it_was() -> Iterator[None]:
    """Our baselines use one thread, which is a setting of the whole process."""
    torch = sys.modules.get("torch")
    threads = torch and torch.get_num_threads()
    try:
        yield
    finally:
        if torch:
            torch.set_num_threads(threads)
