"""Tables for LaTeX, in which a user's text stays text."""

from collections.abc import Iterable, Sequence

from solitaire_experiments.reports.terminal import plain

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
