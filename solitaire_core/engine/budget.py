"""On a track with a budget, only the task's own envs may play, since no other move would be counted."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from solitaire_core.errors import InputError

_VARIABLE = "SOLITAIRE_GYM_COUNTS_MOVES"  # It reaches the processes that a learner starts.


class Budget:
    is_enforced = os.environ.get(_VARIABLE) == "1"


@contextmanager
def budget_enforced(is_enforced: bool) -> Iterator[None]:
    before = Budget.is_enforced
    Budget.is_enforced = is_enforced
    os.environ[_VARIABLE] = str(int(is_enforced))
    try:
        yield
    finally:
        Budget.is_enforced = before
        os.environ[_VARIABLE] = str(int(before))


def uncounted_move() -> InputError:
    return InputError("This track counts every move against its budget, so play only in the envs of task.make_envs.")
