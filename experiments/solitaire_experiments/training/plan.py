"""A plan of runs in one folder, as a sweep or a benchmark makes: all of them, or one for each job of an array."""

import pickle
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
from threadpoolctl import threadpool_limits

from solitaire_agents.kit import Kit, register_kit, registered_kit
from solitaire_agents.model_files.pickles import pickle_by_value
from solitaire_agents.model_files.trust import is_own, sign, unsigned
from solitaire_agents.users_code.errors import CodeError, as_code_error
from solitaire_agents.users_code.importing import import_target
from solitaire_core.errors import InputError, check_whole
from solitaire_experiments.parallel.pools import Pool
from solitaire_experiments.provenance.code import captured_values
from solitaire_experiments.provenance.spec import changed_files
from solitaire_experiments.reports.progress import no_progress, plan_progress
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.training.recipe import Recipe

SHARED_LOCK_SECONDS = 600  # Many jobs may queue for the files that they share.


class Job(NamedTuple):
    name: str
    work: Callable[[Path], None]
    """It writes files of its own under the plan's folder."""
    result: Path
    """The last of those, relative to that folder."""
    trains: bool = False


def training_job(name: str, recipe: Recipe, work: Callable[[Recipe, Path], None], result: Path) -> Job:
    recipe.learner.code.check_is_fresh()
    return Job(name, _Training(recipe, work), result, trains=True)


@dataclass
class _Training:
    """It reaches its process with the user's code as that is loaded here, whatever the files hold by then."""

    recipe: Recipe
    work: Callable[[Recipe, Path], None]

    def __call__(self, folder: Path) -> None:
        self.work(self.recipe, folder)

    def __reduce__(self) -> tuple[Any, ...]:
        learner = self.recipe.learner
        whole = self.recipe, self.work, registered_kit(self.recipe.variant.game)
        try:
            return partial, (_train_pickled, pickle_by_value(whole, f"The learner {learner.name}"))
        except InputError:
            with suppress(Exception):  # Its module holds a lock, say. The new process can import that for itself.
                return partial, (_train_imported, learner.code.target, cloudpickle.dumps(whole))
            raise


def _train_pickled(pickled: bytes, folder: Path) -> None:
    recipe, work, kit = pickle.loads(pickled)
    _train(recipe, work, kit, folder)


def _train_imported(target: str | None, pickled: bytes, folder: Path) -> None:
    if target:
        import_target(target)
    recipe, work, kit = pickle.loads(pickled)
    learner = recipe.learner
    changed = changed_files(recipe.spec, learner.code)
    if not target and not changed:
        now = captured_values(learner.function)
        changed = [f"{name} is not as its file sets it" for name in now if now[name] != learner.code.captured.get(name)]
    if changed:
        raise InputError(f"The learner does not pickle, so each run imports it afresh. But {changed[0]}.")
    _train(recipe, work, kit, folder)


def _train(recipe: Recipe, work: Callable[[Recipe, Path], None], kit: Kit | None, folder: Path) -> None:
    if kit and not registered_kit(kit.game):
        register_kit(kit)
    work(recipe, folder)


def chosen(count: int, job: int | None) -> Sequence[int]:
    """The places in the plan that this call is to do."""
    return range(count) if job is None else [check_whole(f"--job, in a plan of {count:,} runs,", job, 0, count - 1)]


def run_jobs(label: str, jobs: list[Job], folder: Path, pool: Pool) -> dict[int, str]:
    """Each that trains gets a new process. One that fails stops no other. Returns those ones' errors, by place."""
    failures = {}
    work = _work_remotely if pool.is_remote else partial(_work, folder)
    with plan_progress(label, len(jobs), folder) as advance:
        for trains in (False, True):
            places = [place for place, job in enumerate(jobs) if job.trains == trains]
            for done, outcome in pool.run_each(work, [jobs[place] for place in places], in_new_processes=trains):
                job = jobs[places[done]]
                if isinstance(outcome, Exception):
                    outcome = _Outcome({}, as_code_error(outcome))
                for path, (content, is_signed) in outcome.files.items():
                    write_atomically(folder / path, sign(unsigned(content)) if is_signed else content)
                if outcome.error:
                    failures[places[done]] = str(outcome.error)
                    tell("\n".join(filter(None, [outcome.error.trace, f"Failed: {job.name}: {outcome.error}"])))
                advance(1)
    return failures


class _Outcome(NamedTuple):
    files: dict[Path, tuple[bytes, bool]]
    """From a worker that shares no disk: each file's content, and whether that worker signed it."""
    error: CodeError | None = None


def _work(folder: Path, job: Job) -> _Outcome:
    try:
        with no_progress(), threadpool_limits(1):
            job.work(folder)
    except (Exception, SystemExit) as error:  # A learner's own exception might not reach the driver.
        return _Outcome({}, as_code_error(error))
    return _Outcome({})


def _work_remotely(job: Job) -> _Outcome:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if (outcome := _work(folder, job)).error:
            return outcome
        paths = [each.relative_to(folder) for each in folder.rglob("[!.]*") if each.is_file()]
        paths.remove(job.result)
        paths.append(job.result)  # It marks the job as done, so it is written last.
        contents = {path: (folder / path).read_bytes() for path in paths}
    return _Outcome({path: (content, is_own(content)) for path, content in contents.items()})
