"""`solitaire-gym bench`: agents on the same deals, and how they compare."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from solitaire_agents.kit import kit_of
from solitaire_agents.value.agent import SearchAgent
from solitaire_core.jit import Array
from solitaire_experiments.evaluation.deal_sets import DealSet, count_winnable
from solitaire_experiments.evaluation.games import play_deals
from solitaire_experiments.evaluation.recordings import Recording
from solitaire_experiments.parallel.packing import PackedAgent
from solitaire_experiments.parallel.pools import Pool
from solitaire_experiments.records import GameRecord, write_record
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.stats import paired_difference, wilson

RESULTS_VERSION = 1
CHUNK, SEARCH_CHUNK = 4096, 64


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
    statistics: Counter[str] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        for name, value in vars(other).items():
            if name != "statistics":
                vars(self)[name] += value
        self.statistics.update(other.statistics)  # Unlike +=, this keeps the zeros.


def _play_chunk(
    shared: tuple[PackedAgent, bool, bool], task: tuple[int, DealSet]
) -> tuple[Tally, list[tuple[GameRecord, bool]]]:
    (packed, keeps_actions, counts_statistics), (first_place, deals) = shared, task
    lines: list[list[int]] = [[] for _ in range(len(deals) * keeps_actions)]

    def note(places: Array, _observations: Array, _masks: Array, actions: Array) -> None:
        for place, action in zip(places.tolist(), actions.tolist(), strict=True):
            lines[place].append(action)

    kit = kit_of(packed.variant.game)
    statistics = kit.need(kit.statistics, "play statistics")(len(deals)) if counts_statistics else None
    with redirect_stdout(sys.stderr):  # A policy that prints must not spoil the results.
        played = play_deals(
            packed.open(),
            packed.variant,
            deals,
            packed.seed,
            first_place,
            note if keeps_actions else statistics.watch if statistics else None,
        )
    wins, score, steps, illegal, truncated = (
        int(each.sum()) for each in (played.won, played.scores, played.steps, played.illegal, played.truncated)
    )
    tally = Tally(
        len(deals), wins, score, steps, illegal, truncated, played.seconds, bytearray(np.packbits(played.won))
    )
    tally.statistics.update(statistics.totals() if statistics else {})
    games = zip(deals.array().tolist(), lines, played.illegal.tolist(), played.won.tolist(), strict=False)
    return tally, [
        (GameRecord(packed.variant, deal, None, line, packed.name, bad), won) for deal, line, bad, won in games
    ]


def play_all(
    packed: PackedAgent,
    deals: DealSet,
    pool: Pool,
    chunk: int,
    records: Recording | None = None,
    statistics: bool = False,
) -> Tally:
    total, shared = Tally(), (packed, records is not None, statistics)
    with progress(packed.name, len(deals)) as advance:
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


def usual_chunk(agents: Sequence[PackedAgent]) -> int:
    return SEARCH_CHUNK if any(isinstance(packed.open(), SearchAgent) for packed in agents) else CHUNK


def summarise(agents: Sequence[PackedAgent], tallies: Sequence[Tally], deals: DealSet) -> list[dict[str, Any]]:
    variant = agents[0].variant
    winnable = count_winnable(variant, deals)
    best_agent, best = max(zip(agents, tallies, strict=True), key=lambda pair: pair[1].wins)
    results = []
    for packed, tally in zip(agents, tallies, strict=True):
        games = tally.games
        interval = compare_wins(tally.won, best.won, games) if tally is not best else (0.0, 0.0)
        results.append(
            {
                "agent": packed.name,
                "games": games,
                "wins": tally.wins,
                "win_rate": tally.wins / games,
                "ci95": list(wilson(tally.wins, games)),
                "mean_score": tally.score / games,
                "mean_steps": tally.steps / games,
                "illegal_moves": tally.illegal,
                "truncated": tally.truncated,
                "games_per_second": games / tally.seconds,
                "best_agent": best_agent.name,
                "difference_to_best": (tally.wins - best.wins) / games,
                "difference_ci95": list(interval),
                "ceiling": None if winnable is None else winnable / games,
                "share_of_winnable": tally.wins / winnable if winnable else None,
                "caveat": packed.open().caveat,
                "env": variant.env_id,
                "options": variant.options,
                "deals": deals.name,
                "seed": packed.seed,
                "budget": packed.budget,
                "version": RESULTS_VERSION,
            }
        )
    return results
