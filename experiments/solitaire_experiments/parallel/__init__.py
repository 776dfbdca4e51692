"""Work on the local cores or on Ray, and agents packed to travel there."""

from contextlib import AbstractContextManager, nullcontext

from solitaire_core.errors import check_whole
from solitaire_experiments.parallel.pools import LocalPool, Pool
from solitaire_experiments.parallel.ray_pool import connect

MAX_WORKERS = 1024


def open_pool(workers: int | None = None, ray_address: str | None = None) -> AbstractContextManager[Pool]:
    if workers is not None:
        check_whole("--workers", workers, 1, MAX_WORKERS)
    return nullcontext(LocalPool(workers)) if ray_address is None else connect(ray_address, workers)
