"""A plan of runs in one folder, as a sweep or a benchmark makes: all of them, or one for each job of an array."""

import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from solitaire_agents.loading.trust import is_own, sign, unsigned
from solitaire_agents.loading.users_code import describe_failure
from solitaire_core.errors import InputError, check_whole
from solitaire_experiments.parallel.pools import Pool
from solitaire_experiments.reports.progress import no_progress, plan_progress
from solitaire_experiments.reports.terminal import tell
from solitaire_experiments.storage.files import write_atomically

SHARED_LOCK_SECONDS = 600  # Many jobs may queue for the files that they share.


class Job(NamedTuple):
    name: str
    work: Callable[[Path], None]
    """It writes files of its own under the plan's folder."""
    result: Path
    """The last of those, relative to that folder."""


def chosen(count: int, job: int | None) -> Sequence[int]:
    """The places in the plan that this call is to do."""
    return range(count) if job is None else [check_whole(f"--job, in a plan of {count:,} runs,", job, 0, count - 1)]


def run_jobs(label: str, jobs: list[Job], folder: Path, pool: Pool) -> dict[int, str]:
    """One that fails stops no other. Returns those ones' errors, by place."""
    failures = {}
    with plan_progress(label, len(jobs), folder) as advance:
        for place, outcome in pool.run_each(
            _work_remotely if pool.is_remote else partial(_work, folder.absolute()), jobs
        ):
            if isinstance(outcome, Exception):
                failures[place] = describe_failure(outcome)
                tell(f"Failed: {jobs[place].name}: {failures[place]}")
            else:
                for path, (content, is_signed) in outcome.items():
                    write_atomically(folder / path, sign(unsigned(content)) if is_signed else content)
            advance(1)
    return failures


def _work(folder: Path, job: Job) -> dict[Path, tuple[bytes, bool]]:
    try:
        with no_progress(), threadpool_limits(1):
            job.work(folder)
    except (Exception, SystemExit) as error:  # A learner's own exception might not reach the driver.
        raise InputError(describe_failure(error)) from error
    return {}


def _work_remotely(job: Job) -> dict[Path, tuple[bytes, bool]]:
    """No disk is shared, so the files go back as bytes. The driver signs again those that this worker signed."""
    with tempfile.TemporaryDirectory() as folder:
        _work(Path(folder), job)
        paths = [each.relative_to(folder) for each in Path(folder).rglob("[!.]*") if each.is_file()]
        contents = {path: Path(folder, path).read_bytes() for path in sorted(paths, key=job.result.__eq__)}
    return {path: (content, is_own(content)) for path, content in contents.items()}
