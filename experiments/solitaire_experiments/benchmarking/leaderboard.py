"""`solitaire-gym leaderboard`: the page and its charts, from the shipped entries and players' figures."""

from collections import defaultdict
from pathlib import Path

from solitaire_experiments.benchmarking.entries import Entry, shipped_entries, table_of
from solitaire_experiments.benchmarking.players import Board, Players, Reference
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
A chart's bands run from the worst seed to the best, on `dev`.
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
    boards = players.boards
    for track in all_tracks().values():
        if entries := shipped_entries(track.name):
            entries[0].plot(out / f"{track.name}.png")
            page += _track_section(track, entries, [each for each in players.references if each["track"] == track.name])
    _draw(out / "leaderboard.png", [board for board in boards if not board["changes"]] or boards)
    page += [_PLAYERS, "![Win rates of every player on each id](leaderboard.png)"]
    for board in boards:
        page += _section(board)
    write_atomically(out / "leaderboard.md", "\n\n".join(page) + "\n")


def _track_section(track: Track, entries: list[Entry], references: list[Reference]) -> list[str]:
    learners_by_cpu = defaultdict[str, list[str]](list)
    for entry in entries:
        learners_by_cpu[" and ".join(sorted({run.cpu for run in entry.runs}))].append(f"`{entry.learner}`")
    cpus = " ".join(f"{', '.join(learners)} ran on {cpu}." for cpu, learners in learners_by_cpu.items())
    head, rows = table_of(entries[0].labelled(None))
    if references:
        rates = {each["env"]: percent(each["win_rate"], each["ci95"]) for each in references}
        rows.append([f"Reference: `{track.reference}`, which plans", *(rates.get(name, "") for name in head[1:])])
    return [f"### {track.name}", track.about, markdown_table(head, rows), cpus, f"![Learning curves]({track.name}.png)"]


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


def _draw(path: Path, boards: list[Board]) -> None:
    from matplotlib.ticker import PercentFormatter

    from solitaire_experiments.reports.charts import new_figure, save

    figure, all_axes = new_figure(4.2 * len(boards), 4, len(boards))
    for axes, board in zip(all_axes, boards, strict=True):
        for agent in dict.fromkeys(row["agent"] for row in board["rows"]):
            row = next(row for row in board["rows"] if row["agent"] == agent)
            error = [[abs(end - row["win_rate"])] for end in row["ci95"]]
            axes.bar_label(
                axes.bar(agent, row["win_rate"], yerr=error, capsize=3), [f"{row['win_rate']:.1%}"], padding=2
            )
        if top := board["ceiling"]:
            axes.axhline(top["win_rate"], color="black", linestyle="--", linewidth=1)
            axes.text(
                -0.45, top["win_rate"] + 0.015, f"solver, sees every card: {top['win_rate']:.1%}", fontsize="small"
            )
        axes.set(title=board["title"], ylim=(0, 1.07))
        axes.tick_params("x", labelsize="small")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    all_axes[0].set_ylabel("Win rate on test deals (95% interval)")
    save(figure, path)
