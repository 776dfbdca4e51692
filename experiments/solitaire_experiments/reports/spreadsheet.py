"""CSV files in which a user's text stays text."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from solitaire_experiments.files import write_atomically
from solitaire_experiments.reports.terminal import plain


def _cell(value: Any) -> Any:
    """A spreadsheet would run a text that begins like a formula."""
    if isinstance(value, str):
        return f"'{plain(value)}" if value.lstrip().startswith(("=", "+", "-", "@")) else plain(value)
    return json.dumps(value) if isinstance(value, list) else value


def write_csv(path: Path, headers: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, headers))
    writer.writerows(map(_cell, row) for row in rows)
    write_atomically(path, text.getvalue())
