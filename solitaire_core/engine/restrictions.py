"""What a track withholds from a learner and from its policy. The core checks it wherever a game is made or played."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from solitaire_core.errors import InputError
from solitaire_core.types import Array

_VARIABLE = "SOLITAIRE_GYM_RESTRICTIONS"  # It reaches the processes that a learner starts.


class Restrictions(NamedTuple):
    is_model_free: bool = False
    """Only the task's own envs may play, and nothing may plan with the rules."""
    first_withheld_deal: int = 0
    withheld_deals: int = 0


NO_RESTRICTIONS = Restrictions()


class InForce:
    now = Restrictions(*json.loads(os.environ.get(_VARIABLE, "[]")))
    is_model_free = now.is_model_free  # Every step asks.


def _enforce(restrictions: Restrictions) -> None:
    if restrictions != InForce.now:
        InForce.now = restrictions
        InForce.is_model_free = restrictions.is_model_free
        os.environ[_VARIABLE] = json.dumps(restrictions)


@contextmanager
def restricted(restrictions: Restrictions) -> Iterator[None]:
    before = InForce.now
    _enforce(restrictions)
    try:
        yield
    finally:
        _enforce(before)


def rules_withheld() -> InputError:
    return InputError(
        "This track gives no game, and counts every move against its budget. So play only in the envs of "
        "task.make_envs, and find an observation's fields in task.slices. A planner enters the track open."
    )


def check_rules_are_given() -> None:
    if InForce.is_model_free:
        raise rules_withheld()


def check_deals_are_given(deals: Array, restrictions: Restrictions) -> None:
    is_withheld = deals - np.uint64(restrictions.first_withheld_deal) < np.uint64(restrictions.withheld_deals)
    if is_withheld.any():
        raise InputError(f"Deal {deals[is_withheld][0]} belongs to dev or test, which a learner may not meet.")
