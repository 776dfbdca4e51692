"""`solitaire-gym leaderboard`: the page and its charts, from the shipped entries and players' figures."""

from collections import defaultdict
from pathlib import Path

from solitaire_experiments.benchmarking.entries import Entry, shipped_entries, table_of
from solitaire_experiments.benchmarking.players import Board, Players
from solitaire_experiments.benchmarking.tracks import Track, all_tracks
from solitaire_experiments.reports.stats import percent
from solitaire_experiments.reports.tables import markdown_table
from solitaire_experiments.storage.files import write_atomically

_LEARNERS = """\
# Leaderboard

`solitaire-gym leaderboard` writes this page from the data that ships in the package.

## Learners

Each figure is the mean over seeds on the first 20,000 deals of `test`, with a 95% interval that counts both seeds and
deals. CPU minutes are one run's, on one core; compare them only on the same CPU.
Each entry keeps the source that made it. An entry on version 1 of a track could not choose the `one_hot` observation.
[The benchmark's guide](../guides/benchmark.md) has the method."""
_PLAYERS = """\
## Players

These see observations and masks only. The ceiling is the [solver](../guides/solver.md)'s, which sees every card.
Intervals are Wilson 95%. Times are CPU time on one core; compare them only with each other. `test` has 100,000 deals,
and `1000000:1020000` is its first fifth. `solitaire-gym leaderboard --sweeps experiments` measures them all again."""
_CLAIM = """\
The best public claim that we know of for Scoundrel is 69% under these rules. It is read off the training curve of
MaskablePPO at 50M steps in the README of [zlyuan9/scoundrel-rl](https://github.com/zlyuan9/scoundrel-rl), so it has no
deal set or interval."""


def build_leaderboard(out: Path, players: Players) -> None:
    page = [_LEARNERS]
    for track in all_tracks().values():
        if entries := shipped_entries(track.name):
            entries[0].plot(out / f"{track.name}.png")
            page += _track_section(track, entries, players)
    page.append(_PLAYERS)
    for board in players.boards:
        page += _section(board)
    write_atomically(out / "leaderboard.md", "\n\n".join(page) + "\n")


def headline_table(players: Players) -> str:
    """The README's: a row for each player, and a column for each id."""
    boards = [board for board in players.boards if not board["changes"]]
    cells = defaultdict[str, dict[str, str]](dict)
    for board in boards:
        for row in board["rows"]:
            name = f"`{row['agent']}`" + ("" if row["deals"] == "test" else f", on deals `{row['deals']}`")
            is_headline = row["deals"] == "test" and row["agent"].startswith(("heuristic", "value"))
            if is_headline or row["agent"].startswith("search"):
                cells[name][board["title"]] = percent(row["win_rate"], row["ci95"])
        if top := board["ceiling"]:
            cells["The solver, which sees every card"][board["title"]] = percent(top["win_rate"], top["ci95"], 2)
    titles = [board["title"] for board in boards]
    rows = [[name, *(rates.get(title, "") for title in titles)] for name, rates in cells.items()]
    return markdown_table(["Player, on `test`, with 95% intervals", *titles], rows)


def _track_section(track: Track, entries: list[Entry], players: Players) -> list[str]:
    notes = []
    for entry in entries:
        cpus = " and ".join(sorted({run.cpu for run in entry.runs}))
        notes.append(f"- `{entry.label}`: version {entry.terms.version} of the track, on {cpus}.")
    head, rows = table_of(entries[0].labelled(None))
    if rates := players.references.get(track.name):
        rows.append([f"Reference: `{track.reference}`, which plans", *(rates.get(name, "") for name in head[1:])])
    table = markdown_table(head, rows)
    return [f"### {track.name}", track.about, table, "\n".join(notes), f"![Learning curves]({track.name}.png)"]


def _section(board: Board) -> list[str]:
    rows = [
        [
            f"`{row['agent']}`",
            f"`{row['deals']}`",
            percent(row["win_rate"], row["ci95"]),
            f"{row['mean_score']:.1f}",
            f"{row['milliseconds']:.2g} ms",
        ]
        for row in board["rows"]
    ]
    notes = [row["caveat"] for row in board["rows"] if row["caveat"]]
    if top := board["ceiling"]:
        rows.append(
            [
                "Ceiling: the solver, which sees every card",
                f"`{top['deals']}`",
                percent(top["win_rate"], top["ci95"], 2),
                "",
                "",
            ]
        )
    if gain := board["gain"]:
        points, low, high = (f"{100 * each:+.2f}" for each in (gain["difference"], *gain["ci95"]))
        notes.append(f"Paired on `{gain['deals']}`, `search` less `value` is {points} points ({low} to {high}).")
    if board["changes"] == {"play_last_room": False}:
        notes.append(_CLAIM)
    return [
        f"### {board['title']}",
        markdown_table(["Agent", "Deals", "Won", "Mean score", "Time a game"], rows),
        *notes,
    ]
