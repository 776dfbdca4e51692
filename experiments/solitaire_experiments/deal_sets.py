"""Sets of deals: by name from seeds/, as a range, or from a user's file."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from solitaire_core.deals import MAX_DEAL
from solitaire_core.errors import InputError, quote, unknown_name
from solitaire_core.jit import Array
from solitaire_core.registry import Rules
from solitaire_experiments.files import read_text

MAX_DEALS = 100_000_000
MAX_FILE_DEALS = 1_000_000
MAX_FILE_BYTES = 64 * 2**20
NAMES = ("dev", "test", "hard")

# A wheel carries seeds/ inside this package. A checkout has it at its root.
_PACKAGE = Path(__file__).resolve().parent
SEEDS = _PACKAGE / "seeds" if (_PACKAGE / "seeds").is_dir() else _PACKAGE.parents[1] / "seeds"

_RANGE = re.compile(r"([0-9][0-9_]{0,39})\s*:\s*([0-9][0-9_]{0,39})")
_WHOLE = re.compile(r"\+?([0-9]{1,40})(\.0+)?")
_NUMBER_LIKE = re.compile(r"[-+(\u2212$]?\s*\.?[0-9][0-9.,:_'\u2019 ]*([eE][-+]?[0-9]+)?[)%-]?|0[xX][0-9a-fA-F]+")
_GROUPED = re.compile(r"[0-9]{1,3}([,. '\u2019][0-9]{3})+")
_MISSING_VALUE = re.compile(r"[-+]?(nan|inf|infinity)|n/?a|null|none|#.+", re.IGNORECASE)
_SPREADSHEET_DIGITS = 15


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
        return read_deal_file(SEEDS / f"{text}.txt", text)
    if match := _RANGE.fullmatch(text.strip()):
        return DealSet(text, _checked_range(match, f"The range {text}", MAX_DEALS))
    if Path(text).exists():
        return read_deal_file(Path(text), text)
    if re.fullmatch(r"[-+0-9.,eE_ ]*:[-+0-9.,eE_ :]*", text):
        raise InputError(f"A range of deals is START:STOP, two whole numbers from 0 up, not {quote(text)}.")
    if re.fullmatch("[0-9]{1,20}", text):
        raise InputError(f"Write {text}:{int(text) + 1} for that one deal, or 0:{text} for that many.")
    error = unknown_name("deal set", text, NAMES)
    raise InputError(f"{error} Or give a range START:STOP, or a file (there is none of that name).")


def _checked_range(match: re.Match[str], what: str, limit: int) -> range:
    start, stop = (int(part.replace("_", "")) for part in match.groups())
    if stop > MAX_DEAL + 1:
        raise InputError(f"{what} goes past the last deal, {MAX_DEAL}.")
    if stop <= start:
        raise InputError(f"{what} is empty: STOP is left out, so it must be above START.")
    if stop - start > limit:
        raise InputError(f"{what} has {stop - start:,} deals, and the limit is {limit:,}.")
    return range(start, stop)


def read_deal_file(path: Path, name: str) -> DealSet:
    """One deal or range a line. Titles and a header may come first; comments and blank lines, anywhere."""
    entries: list[range] = []
    lines_of: dict[int, int] = {}
    column, vouched_for = None, False
    has_header, stray = False, ""  # Text under a header is a spoilt deal, unless the real header is still to come.
    for number, line in enumerate(read_text(path, MAX_FILE_BYTES).split("\n"), 1):
        where = f"{path}, line {number}"
        if line.isascii() and line.isdigit() and len(line) < _SPREADSHEET_DIGITS and column is None:
            entry = range(int(line), int(line) + 1)
        else:
            cells = _cells(line, where, column is not None)
            filled = [cell for cell in cells if cell]
            if not filled:
                continue
            if not entries and not _NUMBER_LIKE.fullmatch(filled[0]) and not _is_data(cells, column):
                named = [place for place, cell in enumerate(cells) if cell.lower() in ("deal", "deals", "seed")]
                if named:
                    column = named[0] if len(filled) > 1 or named[0] > 0 else None
                    has_header, stray = True, ""
                elif has_header and not stray and any(map(str.isalnum, line)):
                    stray = f"{where}: {quote(line.strip())} is under the header, but is not a deal."
                continue
            if column is None and len(filled) > 1:
                raise InputError(
                    f"{where}: {quote(line.strip())} is ambiguous. Write one deal a line, "
                    'or give the columns a header in which one is named "deal".'
                )
            cell = filled[0] if column is None else "".join(cells[column : column + 1])
            entry, vouched_for = _entry(cell, where), vouched_for or cell.startswith("+") or ":" in cell
        if stray:
            raise InputError(stray)
        if len(lines_of) + len(entry) > MAX_FILE_DEALS:
            raise InputError(f"{where}: a file holds at most {MAX_FILE_DEALS:,} deals. For more, use START:STOP.")
        for deal in entry:
            if lines_of.setdefault(deal, number) != number:
                raise InputError(f"{where}: deal {deal} is already on line {lines_of[deal]}, and would count twice.")
        entries.append(entry)
    if not entries:
        raise InputError(f"{path} holds no deals. Write one deal number a line.")
    if not vouched_for:
        _check_not_rounded(path, lines_of)
    return DealSet(name, entries[0] if len(entries) == 1 else np.fromiter(lines_of, np.uint64))


def _check_not_rounded(path: Path, lines_of: dict[int, int]) -> None:
    """A spreadsheet turns all digits past the fifteenth to zeros. One long number without them clears the file."""
    endings = {deal: str(deal)[_SPREADSHEET_DIGITS:] for deal in lines_of if deal >= 10**_SPREADSHEET_DIGITS}
    lost = "".join(endings.values())
    if len(lost) >= 3 and not lost.strip("0"):
        deal = next(iter(endings))
        raise InputError(
            f"{path}, line {lines_of[deal]}: {deal} looks rounded by a spreadsheet, which keeps "
            f"{_SPREADSHEET_DIGITS} digits. If it is exact, write +{deal}."
        )


def _cells(line: str, where: str, has_columns: bool) -> list[str]:
    plain = unicodedata.normalize("NFKC", line).replace("\ufeff", "").replace("\u200b", "").strip(" \x1a")
    plain = re.split(r"#(?![A-Z/]+[0-9]?[!?]|N/A|#+$)|//", plain, maxsplit=1)[0].strip(" ")
    if not has_columns and _GROUPED.fullmatch(plain.strip('",;\t')):
        raise InputError(f"{where}: {quote(plain)} is ambiguous. Write one deal a line, with no thousands separator.")
    cells = re.split(r'[,;\t|](?=(?:[^"]*"[^"]*")*[^"]*$)', plain[:1000])
    return [cell.strip().removeprefix("=").strip("\"'").strip() for cell in cells]


def _is_data(cells: list[str], column: int | None) -> bool:
    """Whether a line before the first deal, which does not begin with a number, is more than a title."""
    if column is not None and column < len(cells) and _NUMBER_LIKE.fullmatch(cells[column]):
        return True
    # A missing value, or a slip such as 12O4 or l234, must not pass for a title and so drop a deal unnoticed.
    word = "".join(cells)
    if _MISSING_VALUE.fullmatch(word):
        return True
    return " " not in word and 2 * sum(each.isdigit() for each in word) >= len(word) and word.isalnum()


def _entry(cell: str, where: str) -> range:
    if match := _RANGE.fullmatch(cell):
        return _checked_range(match, f"{where}: the range", MAX_FILE_DEALS)
    match = _WHOLE.fullmatch(cell)
    if match is None or _GROUPED.fullmatch(cell):
        if re.fullmatch(r"[0-9.,]+[eE][-+]?[0-9]+", cell):
            raise InputError(
                f"{where}: {cell} looks rounded by a spreadsheet. Format the column as text, and export again."
            )
        raise InputError(f"{where}: {quote(cell)} is not a deal, which is a whole number from 0, in plain digits.")
    deal = int(match[1])
    if deal > MAX_DEAL:
        raise InputError(f"{where}: {deal} is past the last deal, {MAX_DEAL}.")
    return range(deal, deal + 1)


def unwinnable_file(folder: Path, name: str, env_id: str) -> Path:
    return folder / f"{name}.{env_id}.unwinnable.txt"


def count_winnable(rules: Rules, deals: DealSet) -> int | None:
    """How many of the deals the solver can win, if the published verdicts cover them all under these rules."""
    if rules.changes:
        return None
    covered = unwinnable = 0
    for name in ("dev", "test"):
        path = unwinnable_file(SEEDS, name, rules.env_id)
        if not path.exists():
            return None
        covered += _count_shared(deals, find_deals(name).array())
        unwinnable += _count_shared(deals, read_deal_file(path, name).array())
    return covered - unwinnable if covered == len(deals) else None


def _count_shared(deals: DealSet, others: Array) -> int:
    if isinstance(deals.numbers, range):
        return int(((others >= np.uint64(deals.numbers[0])) & (others <= np.uint64(deals.numbers[-1]))).sum())
    return int(np.isin(others, deals.numbers).sum())
