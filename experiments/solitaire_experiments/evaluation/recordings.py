"""The records of an evaluation's games: a folder for each agent, and a file for each deal."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from solitaire_core.errors import InputError
from solitaire_core.registry import Variant
from solitaire_core.types import Array, Json
from solitaire_experiments.evaluation.checkpoint import Checkpoint
from solitaire_experiments.evaluation.deal_sets import DealSet
from solitaire_experiments.evaluation.games import Played
from solitaire_experiments.storage.files import is_unused, remove, safe_name
from solitaire_experiments.storage.records import GameRecord, write_record

MAX_RECORDS = 1_000_000
_ENDINGS = {"errors": "error", "unreadable": "unreadable", "truncated": "step_limit"}


def records_of(variant: Variant, player: str, deals: Array, played: Played) -> list[GameRecord]:
    records = []
    for place, (deal, outcome) in enumerate(zip(deals.tolist(), played.outcomes, strict=True)):
        ending = next((name for flag, name in _ENDINGS.items() if outcome[flag]), None)
        notes: Json = {"ended_by": ending} if ending else {}
        if played.transcripts:
            notes["transcript"] = played.transcripts[place]
        records.append(GameRecord(variant, deal, None, played.actions[place], player, bool(outcome["illegal"]), notes))
    return records


@dataclass(frozen=True)
class Recording:
    folder: Path
    only_losses: bool

    def write(self, variant: Variant, player: str, deals: Array, played: Played) -> None:
        for record, won in zip(records_of(variant, player, deals, played), played.outcomes["won"], strict=True):
            if won and self.only_losses:  # It may have been lost to an error before.
                remove(self.folder / f"{record.deal}.json")
            else:
                write_record(self.folder / f"{record.deal}.json", record, durable=False)
        played.actions = []  # A million games' worth would fill the memory.

    def check(self, saved: Checkpoint) -> None:
        """A checkpoint keeps no moves, so its games can be in no folder but the one that they were written to."""
        if not saved.claim_records(self.folder) and not is_unused(self.folder):
            raise InputError(f"{self.folder} is in use. Choose another folder for --records.")
        done = np.arange(saved.done)
        wanted = saved.deals.at(done[~saved.played.outcomes["won"][done]] if self.only_losses else done)
        if missing := [deal for deal in wanted.tolist() if not (self.folder / f"{deal}.json").exists()]:
            raise InputError(
                f"{self.folder} lacks the records of {len(missing):,} games that the checkpoint has played, such as "
                f"deal {missing[0]}. Give the same --records and --only-losses as before, or another checkpoint."
            )


def plan_recordings(
    folder: Path | None, only_losses: bool, saved: dict[str, Checkpoint], deals: DealSet
) -> dict[str, Recording]:
    """A folder of records for each agent, if any were asked for."""
    if folder is None:
        if only_losses:
            raise InputError("--only-losses needs --records DIR.")
        return {}
    if len(deals) > MAX_RECORDS:
        raise InputError(f"--records takes at most {MAX_RECORDS:,} deals, not {len(deals):,}.")
    labels = [safe_name(name) for name in saved]
    if len({label.lower() for label in labels}) < len(labels) or not all(labels):
        labels = [f"{number}-{label}" for number, label in enumerate(labels, 1)]
    recordings = {name: Recording(folder / label, only_losses) for name, label in zip(saved, labels, strict=True)}
    for name, recording in recordings.items():
        recording.check(saved[name])
    return recordings
