"""`solitaire-gym bench`: agents on the same deals, and how they compare."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from solitaire_agents.value import SearchAgent
from solitaire_core.errors import InputError
from solitaire_core.jit import Array
from solitaire_experiments.console import print_table, progress
from solitaire_experiments.deal_sets import DealSet, count_winnable
from solitaire_experiments.evaluation import play_deals
from solitaire_experiments.files import is_unused
from solitaire_experiments.habits import StormyHabits
from solitaire_experiments.parcels import Parcel
from solitaire_experiments.records import GameRecord, write_record
from solitaire_experiments.stats import paired_difference, percent, wilson
from solitaire_experiments.workers import Pool

RESULTS_VERSION = 1
CHUNK, SEARCH_CHUNK = 4096, 64
MAX_RECORDS = 1_000_000


@dataclass
class Tally:
    """Sums over games. Only the wins are kept deal by deal, a bit each, for the paired differences."""

    games: int = 0
    wins: int = 0
    score: int = 0
    steps: int = 0
    illegal: int = 0
    truncated: int = 0
    seconds: float = 0.0
    won: bytearray = field(default_factory=bytearray)
    habits: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            if name != "habits":
                vars(self)[name] += value
        self.habits.update(other.habits)  # Unlike +=, this keeps the zeros.


@dataclass(frozen=True)
class Recording:
    folder: Path
    only_losses: bool


def plan_recordings(folder: Path | None, only_losses: bool, names: list[str], deals: DealSet) -> list[Recording | None]:
    """A new folder of records for each agent, if any were asked for."""
    if folder is None:
        if only_losses:
            raise InputError("--only-losses needs --records DIR.")
        return [None] * len(names)
    if len(deals) > MAX_RECORDS:
        raise InputError(f"--records takes at most {MAX_RECORDS:,} deals, not {len(deals):,}.")
    labels = [re.sub(r"[^A-Za-z0-9_]+", "-", name).strip("-")[-80:] for name in names]
    if len(set(labels)) < len(labels) or not all(labels):
        labels = [f"{number}-{label}" for number, label in enumerate(labels, 1)]
    for label in labels:
        if not is_unused(folder / label):
            raise InputError(f"{folder / label} is in use. Choose another folder for --records.")
    return [Recording(folder / label, only_losses) for label in labels]


def _play_chunk(
    shared: tuple[Parcel, bool, bool], task: tuple[int, DealSet]
) -> tuple[Tally, list[tuple[GameRecord, bool]]]:
    (parcel, keeps_actions, counts_habits), (first_place, deals) = shared, task
    lines: list[list[int]] = [[] for _ in range(len(deals) * keeps_actions)]

    def note(places: Array, _observations: Array, _masks: Array, actions: Array) -> None:
        for place, action in zip(places.tolist(), actions.tolist(), strict=True):
            lines[place].append(action)

    habits = StormyHabits(len(deals)) if counts_habits else None
    with redirect_stdout(sys.stderr):  # A policy that prints must not spoil the results.
        played = play_deals(
            parcel.open(), parcel.rules, deals, parcel.seed, first_place, note if keeps_actions else habits
        )
    wins, score, steps, illegal, truncated = (
        int(each.sum()) for each in (played.won, played.scores, played.steps, played.illegal, played.truncated)
    )
    tally = Tally(
        len(deals), wins, score, steps, illegal, truncated, played.seconds, bytearray(np.packbits(played.won))
    )
    tally.habits.update(habits.totals() if habits else {})
    games = zip(deals.array().tolist(), lines, played.illegal.tolist(), played.won.tolist(), strict=False)
    return tally, [
        (GameRecord(parcel.rules, deal, None, line, parcel.name, bad), won) for deal, line, bad, won in games
    ]


def play_all(
    parcel: Parcel,
    deals: DealSet,
    pool: Pool,
    chunk: int,
    records: Recording | None = None,
    habits: bool = False,
) -> Tally:
    total, shared = Tally(), (parcel, records is not None, habits)
    with progress(parcel.name, len(deals)) as advance:
        for tally, games in pool.run(_play_chunk, shared, deals.parts(chunk), -(-len(deals) // chunk)):
            for record, won in games:
                if records is not None and not (won and records.only_losses):
                    write_record(records.folder / f"{record.deal}.json", record, durable=False)
            total.add(tally)
            advance(tally.games)
    return total


def compare_wins(first: bytes | bytearray, second: bytes | bytearray, games: int) -> tuple[float, float]:
    """The paired interval of two agents' difference, from their wins as bits, packed in the same chunks."""
    one, other = int.from_bytes(first), int.from_bytes(second)
    return paired_difference((one & ~other).bit_count(), (other & ~one).bit_count(), games)


def usual_chunk(parcels: Sequence[Parcel]) -> int:
    return SEARCH_CHUNK if any(isinstance(parcel.open(), SearchAgent) for parcel in parcels) else CHUNK


def summarise(parcels: Sequence[Parcel], tallies: Sequence[Tally], deals: DealSet) -> list[dict[str, Any]]:
    rules = parcels[0].rules
    winnable = count_winnable(rules, deals)
    best_parcel, best = max(zip(parcels, tallies, strict=True), key=lambda pair: pair[1].wins)
    results = []
    for parcel, tally in zip(parcels, tallies, strict=True):
        games = tally.games
        interval = compare_wins(tally.won, best.won, games) if tally is not best else (0.0, 0.0)
        results.append(
            {
                "agent": parcel.name,
                "games": games,
                "wins": tally.wins,
                "win_rate": tally.wins / games,
                "ci95": list(wilson(tally.wins, games)),
                "mean_score": tally.score / games,
                "mean_steps": tally.steps / games,
                "illegal_moves": tally.illegal,
                "truncated": tally.truncated,
                "games_per_second": games / tally.seconds,
                "best_agent": best_parcel.name,
                "difference_to_best": (tally.wins - best.wins) / games,
                "difference_ci95": list(interval),
                "ceiling": None if winnable is None else winnable / games,
                "share_of_winnable": tally.wins / winnable if winnable else None,
                "caveat": parcel.open().caveat,
                "env": rules.env_id,
                "options": rules.options,
                "deals": deals.name,
                "seed": parcel.seed,
                "budget": parcel.budget,
                "version": RESULTS_VERSION,
            }
        )
    return results


def print_results(title: str, results: list[dict[str, Any]]) -> None:
    first = results[0]
    columns: dict[str, Callable[[dict[str, Any]], str]] = {
        "Agent": lambda result: result["agent"],
        "Won (95% CI)": lambda result: percent(result["win_rate"], result["ci95"]),
        "To best": _difference,
        "Of winnable": lambda result: f"{result['share_of_winnable']:.1%}",
        "Score": lambda result: f"{result['mean_score']:.1f}",
        "Illegal": lambda result: f"{result['illegal_moves']:,}",
        "Games/s": lambda result: f"{result['games_per_second']:,.0f}",
    }
    if first["share_of_winnable"] is None:
        del columns["Of winnable"]
    rows = [[show(result) for show in columns.values()] for result in results]
    print_table(f"{title}, deals {first['deals']} ({first['games']:,} games)", list(columns), rows)
    if first["ceiling"] is not None:
        ceiling = percent(first["ceiling"], wilson(round(first["ceiling"] * first["games"]), first["games"]), 2)
        print(f"Ceiling: the solver, which sees every card, wins {ceiling}.")


def _difference(result: dict[str, Any]) -> str:
    low, high = result["difference_ci95"]
    return "best" if low == high else f"{100 * result['difference_to_best']:+.1f} ±{50 * (high - low):.1f}"
