"""Tables and text for Markdown pages."""

import re
from collections.abc import Iterable, Sequence

from solitaire_experiments.reports.terminal import plain


def markdown_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def markdown_text(text: object) -> str:
    """A user's text, escaped so that it shows as typed."""
    return re.sub(r"[\\`*_\[\]<>|&~#$!]", r"\\\g<0>", plain(text).replace("\n", " "))
