"""Runs the contenders in turns, so that a busy moment hurts them all alike, and compares their medians."""

import statistics
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from solitaire_core.errors import check_whole
from solitaire_core.registry import Variant
from solitaire_core.types import Json
from solitaire_core.vector_env import MIN_ROWS_PER_THREAD
from solitaire_experiments.reports.progress import progress
from solitaire_experiments.reports.terminal import text_table
from solitaire_experiments.speed import contenders
from solitaire_experiments.speed.contenders import Laps, measure_startup

SPEED_VERSION = 2
MAX_SIZE = 2**20
_TURNS = 9
_PEER_SIZE = 4096
_CARTPOLE = "CartPole-v1"
_BLACKJACK = "Blackjack-v1"
_LEDUC = "Pgx Leduc hold'em"


class Line(NamedTuple):
    env: str
    mode: str
    games: int = 1
    threads: int = 1


def _lines(variants: Sequence[Variant], sizes: Sequence[int]) -> Iterator[tuple[Line, Laps]]:
    yield Line(_BLACKJACK, "single"), contenders.single(_BLACKJACK)
    for variant in variants:
        yield Line(variant.env_id, "single"), contenders.single(variant.env_id)
    if contenders.is_installed("pyspiel"):
        yield Line("OpenSpiel solitaire", "single"), contenders.open_spiel_solitaire()
    for size in sizes:
        yield Line(_CARTPOLE, "batch", size), contenders.batch(_CARTPOLE, size)
        if size == _PEER_SIZE and contenders.is_installed("pgx"):
            yield Line(_LEDUC, "scan", size), contenders.in_scan(None, size)
        for env_id in (variant.env_id for variant in variants):
            yield Line(env_id, "batch", size), contenders.batch(env_id, size)
            yield Line(env_id, "batch", size, 2), contenders.batch(env_id, size, num_threads=2)

            if size == _PEER_SIZE and contenders.is_installed("jax"):
                yield Line(env_id, "scan", size), contenders.in_scan(env_id, size)


def _peer_of(line: Line) -> Line:
    peers = {"single": Line(_BLACKJACK, "single"), "scan": Line(_LEDUC, "scan", line.games)}
    return peers.get(line.mode, Line(_CARTPOLE, "batch", line.games))


def _rate(laps: Laps, seconds: float) -> float:
    next(laps)  # The other contenders have had the caches since the last turn.
    moves = 0
    timed = 0.0
    deadline = time.perf_counter() + seconds
    while not moves or time.perf_counter() < deadline:
        lap_moves, lap_seconds = next(laps)
        moves += lap_moves
        timed += lap_seconds
    return moves / timed


def measure_speed(variants: Sequence[Variant], sizes: Sequence[int], seconds: float, startup: bool) -> Json:
    lines = dict(_lines(variants, [check_whole("--size", size, 1, MAX_SIZE) for size in sizes]))
    rates: dict[Line, list[float]] = {line: [] for line in lines}
    with progress("Timing", (1 + _TURNS) * len(lines)) as advance:
        for line, laps in lines.items():
            # Play on until the games are at all stages, and not all in their first moves.
            for _ in range(100 if line.mode == "batch" and line.games <= 2**17 else 10):
                next(laps)
            advance(1)
        for _ in range(_TURNS):
            for line, laps in lines.items():
                rates[line].append(_rate(laps, seconds / _TURNS))
                advance(1)

    def ratio(line: Line, other: Line) -> float | None:
        if other == line or other not in rates:
            return None
        return statistics.median(own / others for own, others in zip(rates[line], rates[other], strict=True))

    results = [
        {
            **line._asdict(),
            "steps_per_second": statistics.median(rates[line]),
            "to_peer": ratio(line, _peer_of(line)),
            "to_one_thread": ratio(line, line._replace(threads=1)),
        }
        for line in lines
    ]
    return {
        "version": SPEED_VERSION,
        "lines": results,
        "startup": [measure_startup(variant) for variant in variants] if startup else [],
    }


def print_speed(results: Json) -> None:
    def row(line: Json) -> list[str]:
        ratios = ("" if line[key] is None else f"{line[key]:.2f}" for key in ("to_peer", "to_one_thread"))
        rate = line["steps_per_second"]
        return [
            line["env"],
            line["mode"],
            f"{line['games']:,}",
            line["threads"],
            f"{rate / 1e6:.{1 if rate >= 1e6 else 3}f}M",
            *ratios,
        ]

    headers = ["Env", "Mode", "Games", "Threads", "Steps/s", "x peer", "x 1 thread"]
    print(text_table("Moves a second under random play", headers, map(row, results["lines"]), left=2))
    print(f"The peer is {_BLACKJACK} for a single env, Pgx inside scan, and otherwise {_CARTPOLE}'s batch.")
    print(f"A batch uses a thread for each {MIN_ROWS_PER_THREAD:,} games at most.")

    for each in results["startup"]:
        print(
            f"{each['env']}: first compile {each['first_compile_seconds']:.1f} s. Warm, import and first step take "
            f"{each['one_env_ratio']:.2f}x a trivial cached kernel's {each['trivial_kernel_seconds']:.2f} s "
            f"({each['batch_ratio']:.2f}x for a batch)."
        )
