"""`solitaire-gym leaderboard`: the page and charts of every agent's results, from sweeps."""

import statistics
from base64 import b64decode
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from solitaire_core.errors import InputError, require_extra
from solitaire_experiments.files import write_atomically
from solitaire_experiments.reports.markdown import markdown_table
from solitaire_experiments.reports.terminal import plain
from solitaire_experiments.stats import paired_difference, percent, wilson
from solitaire_experiments.sweep.plan import Cell, read_plan
from solitaire_experiments.sweep.runner import fill_folder, read_results
from solitaire_experiments.sweep.time_chart import time_section

SWEEPS = ("baselines", "ppo", "search")
LEARNERS = "learners"  # A folder of sweeps may leave this one out.
_ORDER = ("random", "heuristic", "ppo", "value-v0", "value", "search")
_INTRODUCTION = """\
# Leaderboard

`solitaire-gym leaderboard` writes this page. It runs `baselines.toml`, `ppo.toml`, `search.toml` and `learners.toml`
from `experiments/`, keeps their results under `runs/`, and redoes only what is missing there.

![Win rates of every agent on each id](leaderboard.png)

Every agent sees observations and masks only. The ceiling is the [solver](solver.md)'s, which sees every card.
Intervals are Wilson 95%. `ppo` is `train` with its default settings: the mean over seeds, with Student's 95% interval
over those few seeds, and then each seed alone. Times are CPU time on one core; compare them only with each other.
`test` has 100,000 deals: `1000000:1020000` is its first 20,000, and `1000000:1050000` its first half. A bare `value` or
`search` means the newest version."""
_CLAIM = """\
The best public claim that we know of for Scoundrel is 69% under these rules. It is read off the training curve of
MaskablePPO at 50M steps in the README of [zlyuan9/scoundrel-rl](https://github.com/zlyuan9/scoundrel-rl), so it has no
deal set or interval."""


class Entry(NamedTuple):
    """One agent on one set of deals, under each of its seeds."""

    cell: Cell
    results: list[dict[str, Any]]

    @property
    def agent(self) -> str:
        return str(self.cell.settings["agent"])

    @property
    def name(self) -> str:
        """With its version, if it has one."""
        return str(self.results[0].get("agent_id", self.agent))

    def mean(self, name: str) -> float:
        return statistics.fmean(result[name] for result in self.results)

    def interval(self) -> tuple[float, float]:
        import numpy as np

        from solitaire_experiments.sweep.plots import across_seeds

        if len(self.results) == 1:
            return wilson(self.results[0]["wins"], self.results[0]["games"])
        _, low, high = across_seeds(np.array([result["win_rate"] for result in self.results]))
        return float(low), float(high)


def build_leaderboard(sweeps: Path, runs: Path, out: Path, workers: int | None, ray: str | None) -> None:
    require_extra("train", "The leaderboard", "sb3_contrib", "matplotlib")
    names = [*SWEEPS, LEARNERS] if (sweeps / f"{LEARNERS}.toml").exists() else SWEEPS
    plans = {name: read_plan(sweeps / f"{name}.toml", ray is not None) for name in names}
    boards: dict[str, dict[tuple[str, str], Entry]] = defaultdict(dict)
    for name, plan in plans.items():
        if fill_folder(plan, runs / name, workers, ray):
            raise InputError(f"Some cells of {name}.toml failed, so the leaderboard is left as it was.")
    for name in SWEEPS:
        results = read_results(plans[name], runs / name)
        for cell in plans[name].cells:
            entry = boards[str(cell.variant)].setdefault((cell.settings["agent"], cell.deals.name), Entry(cell, []))
            entry.results.append(results[cell.key])
    ranked = {
        title: sorted(board.values(), key=lambda entry: (_ORDER.index(entry.agent), -len(entry.cell.deals)))
        for title, board in boards.items()
    }
    sections = [part for title, entries in ranked.items() for part in _section(title, entries)]
    if learners := plans.get(LEARNERS):
        sections += time_section(learners.cells, read_results(learners, runs / LEARNERS), out / "learners.png")
    _draw(
        out / "leaderboard.png",
        {title: entries for title, entries in ranked.items() if not entries[0].cell.variant.changes},
    )
    write_atomically(out / "leaderboard.md", "\n\n".join([_INTRODUCTION, *sections]) + "\n")
    print(plain(f"Wrote {out / 'leaderboard.md'} and its charts."))


def _row(name: str, entry: Entry) -> list[str]:
    win_rate, ceiling = entry.mean("win_rate"), entry.results[0]["ceiling"]
    milliseconds = 1000 * entry.mean("cpu_seconds") / entry.mean("games")
    share = f"{win_rate / ceiling:.1%}" if ceiling else ""
    time = f"{milliseconds:.0f} ms" if milliseconds >= 10 else f"{milliseconds:.2g} ms"
    return [
        name,
        f"`{entry.cell.deals.name}`",
        percent(win_rate, entry.interval()),
        share,
        f"{entry.mean('mean_score'):.1f}",
        time,
    ]


def _section(title: str, entries: list[Entry]) -> list[str]:
    rows, notes = [], list[str]()
    for entry in entries:
        name, seeds = f"`{entry.name}`", len(entry.results)
        if "train" in entry.cell.settings:
            name += f", {entry.cell.settings['train']['steps'] / 1e6:g}M steps, {seeds} seed{'s' if seeds > 1 else ''}"
        rows.append(_row(name, entry))
        notes += filter(None, [entry.results[0]["caveat"]])
        if seeds > 1:
            rows += [_row(f"... seed {seed}", Entry(entry.cell, [each])) for seed, each in enumerate(entry.results)]
    first = entries[0].results[0]
    if first["ceiling"]:
        ceiling = percent(first["ceiling"], wilson(round(first["ceiling"] * first["games"]), first["games"]), 2)
        rows.append(
            [
                "Ceiling: the solver, which sees every card",
                f"`{entries[0].cell.deals.name}`",
                ceiling,
                "",
                "",
                "",
            ]
        )
    headers = ["Agent", "Deals", "Won", "Of winnable", "Mean score", "Time a game"]
    if not first["ceiling"]:
        headers, *rows = ([*row[:3], *row[4:]] for row in (headers, *rows))

    by_name = {(entry.agent, entry.cell.deals.name): entry.results[0] for entry in entries}
    for (agent, deals), search in by_name.items():
        if agent == "search" and (value := by_name.get(("value", deals))):
            one, other = (int.from_bytes(b64decode(each["won"])) for each in (search, value))
            low, high = paired_difference((one & ~other).bit_count(), (other & ~one).bit_count(), search["games"])
            gain = f"{100 * (search['win_rate'] - value['win_rate']):+.2f} points"
            notes.append(
                f"Paired on `{deals}`, `search` less `value` is {gain} ({100 * low:+.2f} to {100 * high:+.2f})."
            )
    if entries[0].cell.variant.changes == {"play_last_room": False}:
        notes.append(_CLAIM)
    return [f"## {title}", markdown_table(headers, rows), *notes]


def _draw(path: Path, boards: dict[str, list[Entry]]) -> None:
    from matplotlib.ticker import PercentFormatter

    from solitaire_experiments.reports.charts import new_figure, save

    figure, all_axes = new_figure(4.2 * len(boards), 4, len(boards))
    for axes, (title, entries) in zip(all_axes, boards.items(), strict=True):
        widest = {entry.agent: entry for entry in reversed(entries)}
        for agent, entry in reversed(widest.items()):
            win_rate, (low, high) = entry.mean("win_rate"), entry.interval()
            error = [[max(0.0, win_rate - low)], [max(0.0, high - win_rate)]]
            bars = axes.bar(entry.name, win_rate, color=f"C{_ORDER.index(agent)}", yerr=error, capsize=3)
            axes.bar_label(bars, [f"{win_rate:.1%}"], padding=2)
        if ceiling := entries[0].results[0]["ceiling"]:
            axes.axhline(ceiling, color="black", linestyle="--", linewidth=1)
            axes.text(-0.45, ceiling + 0.015, f"solver, sees every card: {ceiling:.1%}", fontsize="small")
        axes.set(title=title, ylim=(0, 1.07))
        axes.tick_params("x", labelsize="small")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    all_axes[0].set_ylabel("Win rate on test deals (95% interval)")
    save(figure, path)
