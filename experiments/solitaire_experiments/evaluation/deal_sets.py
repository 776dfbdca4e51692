"""Sets of deals: by name from seeds/, as a range, or from a user's file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from solitaire_core.errors import InputError, quote, unknown_name
from solitaire_core.jit import Array
from solitaire_core.registry import Variant
from solitaire_experiments.evaluation.deal_files import RANGE, checked_range, read_deal_file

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

    def parts(self, size: int) -> Iterator[tuple[int, "DealSet"]]:
        """Consecutive parts, each with the place at which it starts."""
        return ((start, self.part(start, start + size)) for start in range(0, len(self), size))

    def array(self) -> Array:
        if isinstance(self.numbers, range):
            return np.uint64(self.numbers.start) + np.arange(len(self), dtype=np.uint64)
        return self.numbers


def find_deals(text: str) -> DealSet:
    """The set that a user means by a name, `START:STOP`, or a file's path."""
    if text in NAMES:
        return _from_file(SEEDS / f"{text}.txt", text)
    if match := RANGE.fullmatch(text.strip()):
        return DealSet(text, checked_range(match, f"The range {text}", MAX_DEALS))
    if Path(text).exists():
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
    if variant.changes:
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
