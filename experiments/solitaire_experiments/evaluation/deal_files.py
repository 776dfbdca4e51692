"""Reads a user's file of deals: JSON, a table with a `deal` column, or a plain list."""

import csv
import io
import itertools
import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from solitaire_core.deals import MAX_DEAL
from solitaire_core.errors import InputError, quote
from solitaire_experiments.storage.files import read_text

MAX_FILE_DEALS = 1_000_000
MAX_FILE_BYTES = 64 * 2**20
RANGE = re.compile(r"([0-9][0-9_]{0,39})\s*:\s*([0-9][0-9_]{0,39})")

_HEADERS = ("deal", "deals", "seed")  # by rank
_NUMBER = re.compile(r"\+?[0-9]{1,40}(\.([0-9]*))?([eE]\+?([0-9]{1,2}))?")
_GROUPED = re.compile(r"[0-9]{1,3}([,. '\u2019][0-9]{3})+(\.[0-9]+)?|[0-9]+,[0-9]+")
_COMMENT = re.compile(r"(#(?![A-Z/]+[0-9]?[!?]|N/A|#+$)|//).*")  # but not a spreadsheet's #DIV/0! or ####
_SOLUTION = re.compile(r"^([0-9]+) (winnable|unwinnable|unknown)( [0-9]+)*( +#.*)?$")
_DATE_OR_VERSION = re.compile(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}([ T][0-9:]{4,8})?|\bv[0-9]\b")
_MAY_BE_A_DEAL = re.compile(r".*[0-9].*|\W*(nan|inf|infinity|n/?a|null|none|#.+)\W*", re.IGNORECASE)
_FOOTER = re.compile(r"\W*((grand )?totals?|sum|mean|average)\W*", re.IGNORECASE)
_SPREADSHEET_DIGITS = 15


def read_deal_file(path: Path) -> range | list[int]:
    text = read_text(path, MAX_FILE_BYTES).translate(dict.fromkeys(map(ord, "\ufeff\u200b\x1a")))
    lines_of: dict[int, int] = {}
    entry = range(0)
    vouched_for = False
    try:
        header = _find_header(text)
        cells = _column(text, *header) if header else _listed(text)
        for line, cell in cells:
            entry = _entry(cell, line)
            vouched_for = vouched_for or cell.startswith("+") or ":" in cell
            if len(lines_of) + len(entry) > MAX_FILE_DEALS:
                raise InputError(f"line {line}: a file holds at most {MAX_FILE_DEALS:,} deals. For more, use a range.")
            for deal in entry:
                if deal in lines_of:
                    raise InputError(
                        f"line {line}: deal {deal} is already on line {lines_of[deal]}, and would count twice."
                    )
                lines_of[deal] = line
        # A spreadsheet turns all digits past the fifteenth to zeros. One long number without them clears the file.
        long = [deal for deal in lines_of if deal >= 10**_SPREADSHEET_DIGITS and not vouched_for]
        if re.fullmatch("000+", "".join(str(deal)[_SPREADSHEET_DIGITS:] for deal in long)):
            raise InputError(f"line {lines_of[long[0]]}: {long[0]} looks rounded. If it is exact, write +{long[0]}.")
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    if not lines_of:
        raise InputError(f"{path} holds no deals. Write one deal number a line.")
    return entry if len(entry) == len(lines_of) else list(lines_of)


def _find_header(text: str) -> tuple[str, int, int, int] | None:
    """The delimiter, line, column and width of a header that comes before any number. Above it are titles."""
    if text.lstrip()[:2] in ("[{", '{"', "[\n", "{\n"):
        return None
    csv.field_size_limit(MAX_FILE_BYTES)
    for name, delimiter in itertools.product(_HEADERS, ",;\t|"):
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        for row in rows:
            names = [cell.strip(" '\xa0").lower() for cell in row]
            line = rows.line_num - "".join(row).count("\n")
            if _NUMBER.fullmatch(_tidy(next(filter(None, names), ""))):
                break
            if names.count(name) == 1 and (row[0][:1] != "#" or len(next(rows, [])) == len(row)):
                return delimiter, line, names.index(name), len(row)
    return None


def _column(text: str, delimiter: str, header: int, column: int, width: int) -> Iterator[tuple[int, str]]:
    rows = csv.reader(
        itertools.islice(io.StringIO(text), header - 1, None), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    line = header
    try:
        for row in rows:
            cell = _tidy("".join(row[column : column + 1]))
            whole = _tidy(delimiter.join(row))
            if line > header and (_NUMBER.fullmatch(cell) or whole.strip(delimiter + " -:")):  # not a comment or a rule
                doubtful = _FOOTER.fullmatch(row[0]) or (any(row[width:]) and "#" not in row[width - 1])
                yield line, whole if doubtful else cell.rstrip(",;|")
            line = header + rows.line_num
    except csv.Error as error:
        raise InputError(f"line {line}: a quote is not closed as it should be ({error}).") from None


def _listed(text: str) -> Iterator[tuple[int, str]]:
    """JSON, all the deals on one line, or one on each line under any titles."""
    if isinstance(whole := _from_json(text), list):
        yield from ((1, str(_deal_in(item))) for item in whole)
        return
    if re.match(r"\s*\[\s*[0-9{\"]", text):
        try:
            json.loads(text, parse_int=str)
        except json.JSONDecodeError as error:
            where = f"line {error.lineno}: it begins as JSON, but at column {error.colno} it is not"
            raise InputError(f"{where} ({error.msg}). Write a list like [1, 2, 3], with no comma at its end.") from None
        except RecursionError:
            raise InputError("line 1: it is JSON, but nested far too deeply.") from None
    started = False
    alone = "\n" not in text.strip()
    for number, raw in enumerate(io.StringIO(text), 1):
        line = _tidy(_SOLUTION.sub(r"\1", str(_from_json(raw)) if raw[0] == "{" else raw)).strip(",;|\t\"' ")
        started = started or bool(_MAY_BE_A_DEAL.fullmatch(_DATE_OR_VERSION.sub("", line)))
        if started and line:
            yield from (
                (number, cell)
                for cell in (re.split(r"[\s,;]+", line) if alone and not _GROUPED.fullmatch(line) else [line])
            )


def _from_json(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return _deal_in(json.loads(text, parse_float=str))
    return text


def _deal_in(value: Any) -> Any:
    return next((value[key] for key in _HEADERS if key in value), value) if isinstance(value, dict) else value


def _tidy(cell: str) -> str:
    """Without a comment, and without the marks that keep a spreadsheet from rounding."""
    return _COMMENT.sub("", unicodedata.normalize("NFKC", cell).strip()).strip().removeprefix("=").strip("\"' ")


def _entry(cell: str, line: int) -> range:
    if match := RANGE.fullmatch(cell):
        return checked_range(match, f"line {line}: the range", MAX_FILE_DEALS)
    match = _NUMBER.fullmatch(cell)
    fault = None
    if _GROUPED.fullmatch(cell) or re.fullmatch(r"[0-9]+([\s,;|]+[0-9.]+)+", cell):
        fault = 'is ambiguous. Write plain digits, one deal a line or in a column named "deal".'
    elif match is None or (number := Decimal(cell)) != int(number):
        fault = "is not a deal, which is a whole number from 0. If the line is a title, begin it with #."
    elif match[4] and (len(match[2] or "") < int(match[4]) or number > 2**53):
        fault = "looks rounded by a spreadsheet. Format the column as text, and export again."
    elif number > MAX_DEAL:
        fault = f"is past the last deal, {MAX_DEAL}."
    if fault:
        raise InputError(f"line {line}: {quote(cell)} {fault}")
    return range(int(number), int(number) + 1)


def checked_range(match: re.Match[str], what: str, limit: int) -> range:
    start, stop = (int(part.replace("_", "")) for part in match.groups())
    if stop > MAX_DEAL + 1:
        raise InputError(f"{what} goes past the last deal, {MAX_DEAL}.")
    if stop <= start:
        raise InputError(f"{what} is empty: STOP is left out, so it must be above START.")
    if stop - start > limit:
        raise InputError(f"{what} has {stop - start:,} deals, and the limit is {limit:,}.")
    return range(start, stop)
