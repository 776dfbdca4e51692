"""What the commands print: results on standard output, and messages on standard error."""

import re
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
errors = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def plain(text: object) -> str:
    """Text with its control characters spelt out, so that a user's names cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], str(text))


def tell(message: object) -> None:
    errors.print(plain(message))


def print_table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns hold names; the others, figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 1), collapse_padding=True)
    for place, header in enumerate(headers):
        table.add_column(header, justify="left" if place < left else "right", overflow="fold", no_wrap=place >= left)
    for row in rows:
        table.add_row(*map(plain, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    console.print(plain(title), style="bold", soft_wrap=True)
    console.print(table)
