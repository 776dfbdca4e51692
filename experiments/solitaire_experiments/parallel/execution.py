"""How work is executed. None of it changes what the work gives."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from solitaire_core.errors import check_flag, check_whole
from solitaire_experiments.parallel.pools import LocalPool, Pool
from solitaire_experiments.parallel.ray_pool import connect

MAX_WORKERS = 1024

Workers: TypeAlias = int | Literal["default"] | None
"""None is all the cores. The default is one process here, or the whole of a cluster."""


@dataclass(frozen=True)
class Execution:
    workers: Workers = "default"
    ray: str | None = None
    device: str = "cpu"
    trust_code: bool = False

    def __post_init__(self) -> None:
        check_flag("trust_code", self.trust_code)
        if self.workers not in (None, "default"):
            check_whole("--workers", self.workers, 1, MAX_WORKERS)

    @property
    def is_in_this_process(self) -> bool:
        return self.ray is None and self.workers in (1, "default")

    def on_one_core(self) -> "Execution":
        """For one run of a plan."""
        return replace(self, workers=1, ray=None)

    def pool(self) -> AbstractContextManager[Pool]:
        if self.ray is None:
            return nullcontext(LocalPool(1 if self.workers == "default" else self.workers))
        return connect(self.ray, None if self.workers == "default" else self.workers)
