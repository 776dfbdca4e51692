"""Sets of deals: by name from seeds/, as a range, or from a user's file."""

import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from solitaire_core.deals import check_deal
from solitaire_core.errors import InputError, quote, unknown_name
from solitaire_core.registry import Variant
from solitaire_core.types import Array
from solitaire_experiments.evaluation.deal_files import MAX_FILE_DEALS, RANGE, checked_range, read_deal_file

MAX_DEALS = 100_000_000
NAMES = ("dev", "test", "hard")

# A wheel carries seeds/ inside this package. A checkout has it at its root.
_PACKAGE = Path(__file__).resolve().parents[1]
SEEDS = _PACKAGE / "seeds" if (_PACKAGE / "seeds").is_dir() else _PACKAGE.parents[1] / "seeds"


@dataclass(frozen=True)
class DealSet:
    name: str
    numbers: range | Array

    def __len__(self) -> int:
        return len(self.numbers)

    def part(self, start: int, stop: int) -> "DealSet":
        return DealSet(self.name, self.numbers[start:stop])

    def at(self, places: Array) -> Array:
        if isinstance(self.numbers, range):
            return np.uint64(self.numbers.start) + places.astype(np.uint64)
        return self.numbers.take(places)

    def parts(self, size: int) -> Iterator[tuple[int, "DealSet"]]:
        """Consecutive parts, each with the place at which it starts."""
        return ((start, self.part(start, start + size)) for start in range(0, len(self), size))

    @property
    def digest(self) -> str:
        content = repr(self.numbers).encode() if isinstance(self.numbers, range) else self.numbers.tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def array(self) -> Array:
        return self.at(np.arange(len(self)))


def as_deal_set(deals: object) -> DealSet:
    """From what `--deals` takes, a path, a range, or a sequence of numbers."""
    if isinstance(deals, str | os.PathLike):
        return find_deals(deals) if isinstance(deals, str) else _from_file(Path(deals), str(deals))
    if isinstance(deals, range) and deals.step == 1:
        return find_deals(f"{deals.start}:{deals.stop}")
    if not isinstance(deals, Iterable) or isinstance(deals, bytes):
        raise InputError(f"deals is a set's name, a file, a range or a list of numbers, not {quote(deals)}.")
    numbers = list(itertools.islice(deals, MAX_FILE_DEALS + 1))
    if not 0 < len(numbers) <= MAX_FILE_DEALS:
        raise InputError(f"A list of deals holds from 1 to {MAX_FILE_DEALS:,}. For more, use a range.")
    array = np.array([check_deal(deal, f"deals[{place}]") for place, deal in enumerate(numbers)], np.uint64)
    distinct, counts = np.unique(array, return_counts=True)
    if len(distinct) < len(array):
        raise InputError(f"Deal {distinct[counts.argmax()]} is given more than once, and would count twice.")
    return DealSet("as listed", array)


def find_deals(text: str) -> DealSet:
    """The set that a user means by a name, `START:STOP`, or a file's path."""
    if text in NAMES:
        return _from_file(SEEDS / f"{text}.txt", text)
    if match := RANGE.fullmatch(text.strip()):
        return DealSet(text, checked_range(match, f"The range {text}", MAX_DEALS))
    if os.path.exists(text):  # noqa: PTH110 (Path.exists raises for a long text)
        return _from_file(Path(text), text)
    if re.fullmatch(r"[-+0-9.,eE_ ]*:[-+0-9.,eE_ :]*", text):
        raise InputError(f"A range of deals is START:STOP, two whole numbers from 0 up, not {quote(text)}.")
    if re.fullmatch("[0-9]{1,20}", text):
        raise InputError(f"Write {text}:{int(text) + 1} for that one deal, or 0:{text} for that many.")
    error = unknown_name("deal set", text, NAMES)
    raise InputError(f"{error} Or give a range START:STOP, or a file (there is none of that name).")


def _from_file(path: Path, name: str) -> DealSet:
    numbers = read_deal_file(path)
    return DealSet(name, numbers if isinstance(numbers, range) else np.array(numbers, np.uint64))


def unwinnable_file(folder: Path, name: str, env_id: str) -> Path:
    return folder / f"{name}.{env_id}.unwinnable.txt"


def count_winnable(variant: Variant, deals: DealSet) -> int | None:
    """How many of the deals the solver can win, if the published verdicts cover them all under these rules."""
    if variant.changes or variant.installed_id != variant.env_id:
        return None
    covered = unwinnable = 0
    for name in ("dev", "test"):
        path = unwinnable_file(SEEDS, name, variant.env_id)
        if not path.exists():
            return None
        covered += _count_shared(deals, find_deals(name).array())
        unwinnable += _count_shared(deals, _from_file(path, name).array())
    return covered - unwinnable if covered == len(deals) else None


def _count_shared(deals: DealSet, others: Array) -> int:
    if isinstance(deals.numbers, range):
        return int(((others >= np.uint64(deals.numbers[0])) & (others <= np.uint64(deals.numbers[-1]))).sum())
    return int(np.isin(others, deals.numbers).sum())
