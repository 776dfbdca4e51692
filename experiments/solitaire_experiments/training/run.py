"""`train`: one learner, id and seed, in one folder."""

import sys
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from solitaire_agents.learning.envs import BudgetSpent
from solitaire_agents.model_files.trust import own_key, trusting
from solitaire_agents.users_code.errors import users_traceback
from solitaire_agents.users_code.generators import generators_kept, seed_generators
from solitaire_agents.users_code.watching import after_each_import
from solitaire_core.deals import check_deal, derive
from solitaire_core.engine.restrictions import restricted
from solitaire_core.errors import InputError, check_whole
from solitaire_core.registry import find_variant
from solitaire_core.types import Function, Options, StrPath
from solitaire_core.vector_env import MAX_THREADS
from solitaire_experiments.parallel.execution import Execution
from solitaire_experiments.provenance.spec import Spec, check_same
from solitaire_experiments.reports.progress import run_progress
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage.files import WriteError, check_folder, remove, write_atomically
from solitaire_experiments.storage.locks import sole_use_of
from solitaire_experiments.tracks import find_track
from solitaire_experiments.training import folder as stored
from solitaire_experiments.training.checkpoints import FRESH, Restored, read_checkpoint
from solitaire_experiments.training.devices import find_device
from solitaire_experiments.training.folder import TRACEBACK, Run
from solitaire_experiments.training.learners import find_learner
from solitaire_experiments.training.recipe import Recipe, make_recipe
from solitaire_experiments.training.record import RunRecord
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
    """Train one learner on one id with one seed, in this process. An interrupted run goes on from its checkpoint.

    Args:
        learner: A function of a `Task`; its name, as `module:function` or `file.py:function`; or one of `td`, `ppo`,
            `torch-ppo`, `pqn`, `gru-ppo` and `alphazero`.
        env_id: The environment.
        steps: The budget of moves. By default it is the track's, or three million.
        seed: Seeds the deals, and the global generators of Python, NumPy and PyTorch.
        out: The run's folder.
        settings: The learner's keyword arguments, a dataclass's fields as `config.field`, and `evaluations`,
            `eval_deals` and `checkpoint_seconds`.
        options: Rule options.
        observation: What the learner sees. Without it, the learner chooses `full` or `one_hot`.
        track: Train under this track's terms, to tune for it.
        device: The learner gets it as `task.device`. One that is missing is refused.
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
    if steps is None:
        steps = terms.budget if terms and terms.budget else DEFAULT_STEPS
    execution = Execution(check_whole("workers", workers, 1, MAX_THREADS), device=device, trust_code=trust_code)
    folder = Path(out).absolute()
    with _seeded(check_deal(seed, "seed")), redirect_stdout(sys.stderr):  # Its file may draw or print as it loads.
        found = find_learner(learner)
    names_observation = observation is not None
    recipe = make_recipe(
        variant, found, steps, seed, settings, execution, track=terms, names_observation=names_observation
    )
    return run_recipe(recipe, folder, resume)


def run_recipe(recipe: Recipe, folder: Path, resume: bool = True) -> Run:
    """`folder` is absolute, since the learner may change the current one."""
    own_key()  # Better to fail now than with a policy to save.
    check_folder(folder, "run")
    recipe = replace(recipe, execution=replace(recipe.execution, device=find_device(recipe.execution.device)))
    with _removed_if_empty(folder), sole_use_of(folder), trusting(recipe.execution.trust_code), _process_as_it_was():
        if not check_folder(folder, "run"):
            return _train(recipe, folder, None, FRESH, is_new=True)
        spec = None
        if stored.has_work(folder):
            spec = stored.read_spec(folder, recipe)
            check_same(spec, recipe.spec, recipe.learner.code, folder, "run")
            recipe = recipe.as_stored(spec)
        elif not recipe.is_in_plan and not stored.has_left_nothing(folder):
            _check_is_same_request(recipe, folder)
        if run := stored.finished_run(folder):
            if not resume:
                raise InputError(f"{folder} already holds a run, which has finished. Give --resume, or another folder.")
            return run
        if restored := read_checkpoint(folder, recipe):
            tell(f"The run in {folder} goes on from {restored.checkpoint.steps:,} moves.")
            return _train(recipe, folder, spec, restored, is_new=False)
        place = stored.set_aside(folder)
        kept = f" What it wrote before is now in {place}." if place else ""
        tell(f"The run in {folder} has no checkpoint, so it starts again.{kept}")
        return _train(recipe, folder, None, FRESH, is_new=False)


def _check_is_same_request(recipe: Recipe, folder: Path) -> None:
    """A run that has nothing to reuse still holds its folder. Its code may have been mended since, and its defaults."""
    spec = stored.read_spec(folder, recipe)
    named = {name: value for name, value in spec.settings.items() if name in (*spec.named, *recipe.spec.named)}
    request = msgspec.structs.replace(spec, settings=recipe.spec.settings | named, files={}, captured=None)
    check_same(request, recipe.spec, recipe.learner.code, folder, "run")


def _train(recipe: Recipe, folder: Path, spec: Spec | None, restored: Restored, is_new: bool) -> Run:
    record = RunRecord(recipe, folder, spec)
    remove(folder / TRACEBACK)
    if restored is not FRESH:
        stored.write_curve(folder, record.spec, list(restored.checkpoint.curve))
    with run_progress(f"Training on {recipe.variant}", recipe.budget, folder, recipe.is_in_plan) as show:
        recorder = Recorder(recipe, folder, record, restored, show)
        try:
            with closing(recorder), recorder.checkpointer.heeding_sigterm():
                try:
                    model = recorder.finish(_learn(recipe, recorder, record))
                finally:
                    record.note_captured_values()
        except (Exception, SystemExit) as error:
            _note_failure(error, recipe, recorder, folder, is_new)
            raise
    return Run(recorder.task.steps, recorder.points, model)


def _learn(recipe: Recipe, recorder: Recorder, record: RunRecord) -> Any:
    """The policy that the learner returns, or None if the last one that it reported counts."""
    name = recipe.learner.name
    task = recorder.task
    # A resumed run does not repeat the draws that it began with.
    seed = int(derive(task.seed, [task.steps])[0]) if task.steps else task.seed
    try:
        with _seeded(seed), restricted(recipe.restrictions), record.watch:
            policy = recipe.learner.function(task, **recipe.settings.arguments)
    except BudgetSpent:
        if recorder.keeper.reported:
            return None
        advice = "Give model.learn callback=task.sb3_callback()." if task.uses_sb3 else "Call task.report."
        raise InputError(f"The learner {name} used up its budget before it reported any policy. {advice}") from None
    if policy is None and recorder.keeper.reported is None:
        raise InputError(f"The learner {name} returned no policy. End it with: return policy")
    if policy is None:
        tell(f"The learner {name} returned no policy, so the last one that it reported is kept.")
    return policy


def _note_failure(error: BaseException, recipe: Recipe, recorder: Recorder, folder: Path, is_new: bool) -> None:
    steps = recorder.task.steps
    if isinstance(error, WriteError):
        error.add_note(f"The run stopped after {steps:,} moves.")
        return
    error.add_note(f"The learner {recipe.learner.name} failed after {steps:,} moves.")
    trace = users_traceback(error)
    kept = None
    with suppress(InputError):  # The first error is the one to tell.
        if trace:
            write_atomically(folder / TRACEBACK, f"{trace}\n")
        kept = recorder.save_last_reported()
    if kept:
        error.add_note(f"The last policy that it reported is kept as {kept}.")
    elif is_new and not steps and not trace:
        stored.remove_run(folder)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """The caller's own generators come back afterwards, or a tuner would draw the same trial again and again."""
    lacks_torch = "torch" not in sys.modules

    def seed_torch_once_it_is_there(name: str) -> None:
        nonlocal lacks_torch
        torch: Any = sys.modules.get("torch")
        if lacks_torch and torch and not getattr(torch.__spec__, "_initializing", False):
            lacks_torch = False
            torch.manual_seed(seed)

    with generators_kept(), after_each_import(seed_torch_once_it_is_there):
        seed_generators(seed)
        yield


@contextmanager
def _removed_if_empty(folder: Path) -> Iterator[None]:
    """Windows lets no folder go while its lock is held."""
    try:
        yield
    finally:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _process_as_it_was() -> Iterator[None]:
    """A learner may change the current folder or PyTorch's threads. What it prints must not spoil the results."""
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else None
    try:
        with chdir(Path.cwd()), redirect_stdout(sys.stderr):
            yield
    finally:
        if torch:
            torch.set_num_threads(threads)
