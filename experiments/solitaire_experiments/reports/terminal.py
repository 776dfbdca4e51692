"""What the commands print: results on standard output, and messages on standard error."""

import io
import re
import shutil
import sys
from collections.abc import Iterable, Sequence

from rich.box import Box
from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_RULE_UNDER_HEAD = Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)  # A pipe on Windows may be cp1252.
errors = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True, force_jupyter=False)


def plain(text: object) -> str:
    """Text with its control characters spelt out, so that a user's names cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def tell(message: object) -> None:
    errors.print(plain(message))


def text_table(
    title: str, headers: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1, notes: Iterable[str] = ()
) -> str:
    """The first `left` columns hold names; the others, figures."""
    table = Table(box=_RULE_UNDER_HEAD, pad_edge=False, show_edge=False, padding=(0, 1), collapse_padding=True)
    for place, header in enumerate(headers):
        table.add_column(
            header,
            justify="left" if place < left else "right",
            overflow="fold",
            no_wrap=place >= left and len(headers) < 6,
        )
    for row in rows:
        table.add_row(*map(plain, row))
    text = io.StringIO()
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 1000
    Console(file=text, width=width, markup=False, emoji=False, color_system=None, force_jupyter=False).print(table)
    return "\n".join([plain(title), *map(str.rstrip, text.getvalue().splitlines()), *map(plain, notes)])
