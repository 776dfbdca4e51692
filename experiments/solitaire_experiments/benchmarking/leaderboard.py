"""`solitaire-gym leaderboard`: the page and its charts, from the shipped entries and players' figures."""

from collections import defaultdict
from pathlib import Path

from solitaire_core.types import Json
from solitaire_experiments.benchmarking.entries import Entry, shipped_entries, table_of
from solitaire_experiments.benchmarking.players import is_headline
from solitaire_experiments.reports.tables import markdown_table
from solitaire_experiments.storage.files import write_atomically
from solitaire_experiments.tracks import Track, all_tracks

_LEARNERS = """\
# Leaderboard

`solitaire-gym leaderboard` writes this page from the data that ships in the package.

## Learners

Each figure is the mean over seeds on the first 20,000 deals of `test`, with a 95% interval that counts both seeds and
deals. CPU minutes are one run's, on one core; compare them only on the same CPU.
Each entry keeps the source that made it. [The benchmark's guide](../guides/benchmark.md) has the method."""
_PLAYERS = """\
## Players

These see observations and masks only. The ceiling is the [solver](../guides/solver.md)'s, which sees every card.
Intervals are Wilson 95%. Times are CPU time on one core; compare them only with each other. `test` has 100,000 deals,
and `1000000:1020000` is its first fifth. `solitaire-gym leaderboard --sweeps experiments` measures them all again."""
_CLAIM = """\
The best public claim that we know of for Scoundrel is 69% under these rules. It is read off the training curve of
MaskablePPO at 50M steps in the README of [zlyuan9/scoundrel-rl](https://github.com/zlyuan9/scoundrel-rl), so it has no
deal set or interval."""


def build_leaderboard(out: Path, players: Json) -> None:
    page = [_LEARNERS]
    for track in all_tracks().values():
        if entries := shipped_entries(track.name):
            entries[0].plot(out / f"{track.name}.png", x="steps" if track.budget else "cpu_seconds")
            page += _track_section(track, entries, players)
    page.append(_PLAYERS)
    for rules, board in players["boards"].items():
        page += _section(rules, board)
    write_atomically(out / "leaderboard.md", "\n\n".join(page) + "\n")


def headline_table(players: Json) -> str:
    """The README's: a row for each player, and a column for each id."""
    boards = {rules: board for rules, board in players["boards"].items() if not board["changes"]}
    cells = defaultdict[str, Json](dict)
    for env_id, board in boards.items():
        for row in board["rows"]:
            if is_headline(row):
                cells[f"`{row['agent']}`"][env_id] = row["won"]
            elif row["agent"].startswith("search"):
                cells[f"`{row['agent']}`, on deals `{row['deals']}`"][env_id] = row["won"]
        cells["The solver, which sees every card"][env_id] = board.get("ceiling", "")
    rows = [[name, *(rates.get(env_id, "") for env_id in boards)] for name, rates in cells.items()]
    return markdown_table(["Player, on `test`, with 95% intervals", *boards], rows)


def _track_section(track: Track, entries: list[Entry], players: Json) -> list[str]:
    notes = []
    for entry in entries:
        cpus = " and ".join(sorted({run.cpu for run in entry.runs}))
        notes.append(f"- `{entry.label}`: version {entry.terms.version} of the track, on {cpus}.")
    head, rows = table_of(entries[0].labelled(None))
    if rates := players["references"].get(track.name):
        rows.append([f"Reference: `{track.reference}`, which plans", *(rates.get(name, "") for name in head[1:])])
    table = markdown_table(head, rows)
    return [f"### {track.name}", track.about, table, "\n".join(notes), f"![Learning curves]({track.name}.png)"]


def _section(rules: str, board: Json) -> list[str]:
    formats = "`{agent}`", "`{deals}`", "{won}", "{mean_score:.1f}", "{milliseconds:.2g} ms"
    rows = [[each.format_map(row) for each in formats] for row in board["rows"]]
    if "ceiling" in board:
        rows.append(["Ceiling: the solver, which sees every card", "`test`", board["ceiling"], "", ""])
    table = markdown_table(["Agent", "Deals", "Won", "Mean score", "Time a game"], rows)
    claim = [_CLAIM] if board["changes"] == {"play_last_room": False} else []
    return [f"### {rules}", table, *board["notes"], *claim]
