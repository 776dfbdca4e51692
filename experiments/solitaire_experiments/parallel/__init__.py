"""Work on the local cores or on Ray, and agents packed to travel there."""

from contextlib import AbstractContextManager, nullcontext

from solitaire_core.errors import check_whole
from solitaire_experiments.parallel.pools import LocalPool, Pool
from solitaire_experiments.parallel.ray_pool import connect

MAX_WORKERS = 1024


class _DefaultWorkers(int):
    """One process here, but no limit on a cluster. A 1 that the user gives limits both."""


DEFAULT_WORKERS = _DefaultWorkers(1)


def open_pool(workers: int | None = None, ray_address: str | None = None) -> AbstractContextManager[Pool]:
    if workers is not None:
        check_whole("--workers", workers, 1, MAX_WORKERS)
    if ray_address is None:
        return nullcontext(LocalPool(workers))
    return connect(ray_address, None if workers is DEFAULT_WORKERS else workers)
