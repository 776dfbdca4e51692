"""Tables as Markdown, HTML, LaTeX and CSV, in which a user's text stays text."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any

from solitaire_experiments.reports.terminal import plain
from solitaire_experiments.storage.files import write_atomically


def markdown_table(headers: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def markdown_text(text: object) -> str:
    """A user's text, escaped so that it shows as typed."""
    return re.sub(r"[\\`*_\[\]<>|&~#$!]", r"\\\g<0>", plain(text).replace("\n", " "))


def html_table(headers: Sequence[str], rows: Iterable[Iterable[str]], notes: Iterable[str]) -> str:
    """The rows' cells are HTML already."""
    head = "".join(f"<th>{escape(header)}</th>" for header in headers)
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    paragraphs = "".join(f'<p class="note">{escape(note)}</p>' for note in notes)
    return f"<table><tr>{head}</tr>{body}</table>{paragraphs}"


_NAMED = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}
_ESCAPES = {each: f"\\{each}" for each in "&%$#_{}"} | {each: f"\\{name}{{}}" for each, name in _NAMED.items()}
_ESCAPES |= {"[": "{[}", "*": "{*}", "\n": " "}  # At a row's start, those two would join the line break before it.


def latex_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    escapes = str.maketrans(_ESCAPES)
    head, *body = (" & ".join(plain(cell).translate(escapes) for cell in row) + r" \\" for row in [headers, *rows])
    columns = "l" + "r" * (len(headers) - 1)
    lines = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        head,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def csv_cell(value: Any) -> Any:
    """A spreadsheet would run a text that begins like a formula."""
    if isinstance(value, str):
        return f"'{plain(value)}" if value.lstrip().startswith(("=", "+", "-", "@")) else plain(value)
    return json.dumps(value) if isinstance(value, list) else value


def write_csv(path: Path, headers: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    write_atomically(path, _csv_blocks(itertools.chain([headers], rows)))


def _csv_blocks(rows: Iterator[Iterable[Any]]) -> Iterator[str]:
    while block := list(itertools.islice(rows, 10_000)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(map(csv_cell, row) for row in block)
        yield text.getvalue()
