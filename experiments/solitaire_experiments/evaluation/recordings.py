"""The records of an evaluation's games: a folder for each agent, and a file for each deal."""

from dataclasses import dataclass
from pathlib import Path

from solitaire_core.errors import InputError
from solitaire_core.registry import Variant
from solitaire_experiments.evaluation.deal_sets import DealSet
from solitaire_experiments.evaluation.games import Played
from solitaire_experiments.files import is_unused, safe_name
from solitaire_experiments.records import GameRecord, write_record

MAX_RECORDS = 1_000_000


def records_of(variant: Variant, player: str, deals: DealSet, played: Played) -> list[GameRecord]:
    games = zip(deals.array().tolist(), played.actions, played.outcomes["illegal"].tolist(), strict=True)
    records = [GameRecord(variant, deal, None, actions, player, illegal) for deal, actions, illegal in games]
    for record, transcript in zip(records, played.transcripts, strict=False):
        record.notes["transcript"] = transcript
    return records


@dataclass(frozen=True)
class Recording:
    folder: Path
    only_losses: bool

    def write(self, variant: Variant, player: str, deals: DealSet, played: Played) -> None:
        for record, won in zip(records_of(variant, player, deals, played), played.outcomes["won"], strict=True):
            if not (won and self.only_losses):
                write_record(self.folder / f"{record.deal}.json", record, durable=False)
        played.actions = []  # A million games' worth would fill the memory.


def plan_recordings(
    folder: Path | None, only_losses: bool, names: list[str], deals: DealSet, resumes: bool = False
) -> list[Recording | None]:
    """A new folder of records for each agent, if any were asked for."""
    if folder is None:
        if only_losses:
            raise InputError("--only-losses needs --records DIR.")
        return [None] * len(names)
    if len(deals) > MAX_RECORDS:
        raise InputError(f"--records takes at most {MAX_RECORDS:,} deals, not {len(deals):,}.")
    labels = [safe_name(name) for name in names]
    if len({label.lower() for label in labels}) < len(labels) or not all(labels):
        labels = [f"{number}-{label}" for number, label in enumerate(labels, 1)]
    for label in labels:
        if not resumes and not is_unused(folder / label):
            raise InputError(f"{folder / label} is in use. Choose another folder for --records.")
    return [Recording(folder / label, only_losses) for label in labels]
